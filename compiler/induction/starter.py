"""The spec that induction starts from: the user's without its nodes, or one made from spaces."""

import json
from dataclasses import replace
from math import prod

from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.hierarchy import stand_in_root
from hierarq.compiler.induction.factors import moves_of
from hierarq.compiler.induction.naming import snake
from hierarq.compiler.induction.outline import Outline
from hierarq.compiler.spaces import Leaf, Spaces, path_text
from hierarq.compiler.types import Sort
from hierarq.grammar import editing, parser, syntax
from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.formatting import INDENT

MAX_NUMBERS = 512  # that induction reasons about
MAX_MOVES = 1_024
MAX_APART = 12  # Items of an array with different ranges become variables of their own.


def for_id(name: str) -> syntax.Spec:
    return parser.parse(f"env {json.dumps(name, ensure_ascii=False)}\n", name)


def without_nodes(spec: syntax.Spec) -> syntax.Spec:
    """Its text loses the nodes and practices too, with the comments that lead them."""
    dropped = [x for x in spec.declarations if isinstance(x, syntax.Node | syntax.Practice)]
    text = editing.edited(spec.source.text, [editing.removal(each) for each in dropped])
    return parser.parse(editing.tidied(text), spec.source.name) if dropped else spec


def with_stand_in(spec: syntax.Spec, *more: syntax.Element) -> syntax.Spec:
    """With a `Root` that is never run, so that the rest can be compiled."""
    # Settings of learners may not suit it, and mean nothing here.
    kinds = syntax.Node | syntax.Practice | syntax.Setting
    kept = (each for each in spec.declarations if not isinstance(each, kinds))
    return replace(spec, declarations=(*kept, *more, stand_in_root(spec)))


def with_variables(spec: syntax.Spec, spaces: Spaces) -> syntax.Spec:
    """If it has no `observe`, one with a variable for each part of the observation."""
    if spec.all(syntax.Variable):
        return spec
    leaves = [x for x in spaces.leaves if x.path[0] == "obs" and prod(x.shape) <= MAX_NUMBERS]
    if not leaves:
        raise HierarqError(
            "this observation has too many numbers: name the few that matter under `observe:`"
        )
    names = Outline(spec)
    lines = [INDENT + line for leaf in leaves for line in _variables(leaf, names)]
    text = "\n".join([spec.source.text, "observe:", *lines]).lstrip()
    return parser.parse(text, spec.source.name)


def check_size(spec: CheckedSpec, fewest: int = 2) -> None:
    variables, actions = spec.world.variables, len(moves_of(spec))
    numbers = sum(each.cells.size for each in variables)
    if numbers < fewest:
        has = f"only one, `{variables[0].name}`" if numbers else "none"
        remedy = "write a spec whose `observe:` splits the observation into its parts"
        remedy += ", or use --method betweenness or eigenoptions" * bool(numbers)
        raise HierarqError(f"induction relates variables, and there is {has}: {remedy}")
    if numbers > MAX_NUMBERS or actions > MAX_MOVES:
        raise HierarqError(
            f"there are {numbers:,} numbers in the variables and {actions:,} actions, and the "
            f"limits are {MAX_NUMBERS} and {MAX_MOVES:,}: keep those that matter"
        )


def _variables(leaf: Leaf, names: Outline) -> list[str]:
    keys = snake("_".join(map(str, leaf.path[1:])))
    name = keys if keys[:1].isalpha() else f"x{keys}"
    source = path_text(leaf.path)
    if leaf.sort is Sort.BOOL or (leaf.low, leaf.high) == ((0,), (1,)):
        return [f"{names.fresh(name if keys else 'flag')}: bool = {source}"]
    if not leaf.low or len(leaf.shape) != 1 or leaf.shape[0] > MAX_APART:
        return [f"{names.fresh(name)} = {source}"]
    lows, highs = (list(end) * (leaf.shape[0] // len(end)) for end in (leaf.low, leaf.high))
    domains = (
        "bool" if x == (0, 1) else "{}..{}".format(*x) for x in zip(lows, highs, strict=True)
    )
    return [f"{names.fresh(f'{name}{at}')}: {x} = {source}[{at}]" for at, x in enumerate(domains)]
