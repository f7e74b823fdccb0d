"""Rewrites a hierarchy so that all it leaves open is a choice, made on the whole state."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.spaces import Spaces
from hierarq.grammar import syntax
from hierarq.grammar.sources import Span

DRAWN = "chance "  # Starts the name of a branch that was one of a `random`. No spec can write it.


def opened(hierarchy: Hierarchy) -> Hierarchy:
    kept = (
        x
        for x in hierarchy.spec.declarations
        if not isinstance(x, syntax.Setting | syntax.Practice)
    )
    declarations = tuple(_bare(each) if isinstance(each, syntax.Node) else each for each in kept)
    overrides = {k: v for k, v in hierarchy.overrides.items() if k.startswith("env.")}
    spec = replace(hierarchy.spec, declarations=declarations)
    return Hierarchy(spec, hierarchy.factory, overrides | {"learn": "table"})


def unconstrained(hierarchy: Hierarchy, spaces: Spaces) -> Hierarchy:
    """One leaf over all the environment's actions, those that the spec leaves out too."""
    flat, start = hierarchy.flat(), hierarchy.spec.start
    low, high = int(spaces.action_low[0]), int(spaces.action_high[0])
    ends = syntax.Literal(start, high - low + 1), syntax.Literal(start, low)
    every = syntax.Action(start, syntax.Name(start, "any action"), *ends)
    spec = replace(flat.spec, declarations=(*flat.spec.declarations, every))
    return opened(
        Hierarchy(
            spec, flat.factory, {k: v for k, v in flat.overrides.items() if k.startswith("env.")}
        )
    )


def weight_of(branch: object) -> syntax.Expression | None:
    if isinstance(branch, syntax.Branch) and branch.name.id.startswith(DRAWN):
        assert isinstance(branch.guard, syntax.Comparison)
        return branch.guard.operands[0]
    return None


def _bare(node: syntax.Node) -> syntax.Node:
    nothing = syntax.Sees(node.span, ())
    bare: syntax.Node = _drawn_as_choices(replace(node, reward=None, learn=None, sees=nothing))
    return bare


def _drawn_as_choices(element: Any) -> Any:
    if isinstance(element, tuple):
        return tuple(map(_drawn_as_choices, element))
    if not is_dataclass(element) or isinstance(element, syntax.Expression | Span | type):
        return element
    if isinstance(element, syntax.Random):
        branches = (
            syntax.Branch(
                each.span,
                syntax.Name(each.span, f"{DRAWN}{at}"),
                syntax.Comparison(
                    each.weight.span, (each.weight, syntax.Literal(each.span, 0)), (">",)
                ),
                each.body,
            )
            for at, each in enumerate(element.chances)
        )
        element = syntax.ChooseBranch(element.span, tuple(branches))
    return replace(
        element, **{x.name: _drawn_as_choices(getattr(element, x.name)) for x in fields(element)}
    )
