"""Conditions that are settled before the program runs, and values that cannot fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from hierarq.compiler import terms
from hierarq.compiler.analyses.ranges import bare, is_possible, rebuilt, subjects
from hierarq.compiler.bytecode import Op
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Alternative, Jump, Node
from hierarq.compiler.locals import terms_read
from hierarq.compiler.terms import TRUE, VALUE, Form, Term
from hierarq.compiler.vocabulary import Vocabulary
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import Diagnostic, in_words, warning

CONSEQUENCES = {
    "when": "`{}` can never start",
    "until": "`{}` can never succeed by it",
    "fail": "it never ends `{}`",
    "guard": "`{}` can never pick this alternative",
    "test": "its block never runs",
}


@dataclass(frozen=True)
class Condition:
    """One that the user wrote. It has a term for each alternative that it was expanded into."""

    node: Node
    kind: str  # One of CONSEQUENCES.
    written: syntax.Expression
    tests: tuple[Term, ...]


def conditions_of(node: Node) -> Iterator[Condition]:
    for keyword in ("when", "until", "fail"):
        if written := getattr(node.declaration, keyword):
            test = getattr(node, keyword)
            yield Condition(node, keyword, written, (rebuilt(test) if keyword == "when" else test,))
    for step in node.body:
        if isinstance(step, Jump) and step.written and step.unless:
            yield Condition(node, "test", step.written, (step.unless,))
    for expanded in _as_written(node):
        if (written := expanded[0].written) and written.guard:
            guards = dict.fromkeys(rebuilt(each.guard) for each in expanded)
            yield Condition(node, "guard", written.guard, tuple(guards))


def warnings(spec: CheckedSpec) -> Iterator[Diagnostic]:
    yield from _missing_keys(spec)
    words = Vocabulary(spec)
    for variable in spec.world.variables:
        yield from _misfits(list(variable.later.flat), words)
    for node in spec.nodes.values():
        for condition in conditions_of(node):
            yield from _settled(condition, words)
        clauses = [node.when, node.until, node.fail, node.reward or TRUE, *node.seen]
        # What stands under a guard may be there only for the cases that the guard lets through.
        read = (terms_read(step) for step in node.body if not getattr(step, "is_choice", False))
        yield from _misfits([*clauses, *(each for step in read for each in step)], words)
        for expanded in _as_written(node):
            if not any(x.admissible is TRUE or is_possible((x.admissible, True)) for x in expanded):
                message = "an argument is always outside its domain, so this is never available"
                remedy = "mend the argument, or widen the parameter's domain"
                yield warning("out-of-domain", expanded[0].span, message, remedy)
        for parameter in node.declaration.parameters:
            yield from _three_dots(parameter.domain)
    for declared in spec.hierarchy.spec.all(syntax.Variable):
        yield from _three_dots(declared.domain)


def _as_written(node: Node) -> Iterator[list[Alternative]]:
    for site in node.choices:
        yield from (list(x) for _, x in groupby(site.alternatives, lambda x: id(x.written)))


def _settled(condition: Condition, words: Vocabulary) -> Iterator[Diagnostic]:
    name, kind, span = condition.node.name, condition.kind, condition.written.span
    if all(each.is_constant for each in condition.tests) and not isinstance(
        condition.written, syntax.Comparison
    ):
        return  # A switch, which is meant to be settled.
    if kind in ("guard", "test") and all(each.is_constant for each in condition.tests):
        return
    if not any(is_possible((each, True)) for each in condition.tests):
        message = f"this can never hold, so {CONSEQUENCES[kind].format(name)}"
        yield warning("never-holds", span, message, _ranges(condition, words))
    elif kind in ("until", "fail") and not is_possible((condition.tests[0], False)):
        message = f"this always holds, so `{name}` ends before it acts"
        yield warning("always-holds", span, message, _ranges(condition, words))


def _ranges(condition: Condition, words: Vocabulary) -> str:
    """A remedy, with the ranges of the variables that settle it."""
    about = subjects(condition.tests[0])
    named = {
        **words.columns,
        **{x.name: x.values.item() for x in condition.node.parameters if not x.values.ndim},
    }
    facts = [
        f"`{name}` is {words.range(x.type)}"
        for name, x in named.items()
        if x in about and x.type.is_finite
    ]
    is_event = any(x.form is Form.PREVIOUS for x in terms.parts([condition.node.when]))
    if condition.kind == "when" and is_event:
        facts.append("`prev(e)` is `e` when a call starts")
    return f"{in_words(facts)}: mend the condition" if facts else "mend the condition"


def _misfits(values: list[Term], words: Vocabulary) -> Iterator[Diagnostic]:
    for each in terms.parts(values, skip=Form.IF):
        if each.form is Op.CHECK and each.fault:
            given = bare(each).type
            if given.high < each.type.low or given.low > each.type.high:
                message = each.fault.message.replace(VALUE, words.range(given))
                yield warning(
                    "out-of-domain", each.fault.span, message, "mend it, or the run will stop here"
                )


def _three_dots(domain: syntax.Name | syntax.Range | None) -> Iterator[Diagnostic]:
    if domain and "..." in domain.span.text:
        low, _, high = domain.span.words.partition("...")
        message = f"this is the real range from {low} to 0.{high}"
        yield warning("three-dots", domain.span, message, f"write `{low}..{high}`")


def _missing_keys(spec: CheckedSpec) -> Iterator[Diagnostic]:
    """Keys of `info` that a variable is sure to read at a reset, which did not give them."""
    world = spec.world
    absent = {x.present for k, x in world.state.inputs.items() if k not in world.spaces.leaves}
    waiting = [x for each in world.variables for x in each.first.flat] if absent else []
    seen = set(waiting)
    for term in waiting:
        if term.fault and term.arguments[0] in absent:
            message = term.fault.message.replace("at this step", "at a reset")
            yield warning("missing-key", term.fault.span, message, term.fault.remedy)
        waiting += (fresh := set(term.arguments[: 1 if term.form is Form.IF else None]) - seen)
        seen |= fresh
