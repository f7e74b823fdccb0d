"""Reasons about conditions from the ranges of their terms. It never rules out what can happen."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from math import inf, nextafter

from hierarq.compiler import terms
from hierarq.compiler.bytecode import Op
from hierarq.compiler.terms import FALSE, Form, Term
from hierarq.compiler.types import Sort

Bounds = tuple[float, float]
Known = Mapping[Term, Bounds]
Claim = tuple[Term, bool]  # A condition, and whether it holds.

MOST_STEPS = 2_000  # Past these, anything counts as possible.
RELATIONS = {
    **dict.fromkeys((Op.EQUAL, Op.REAL_EQUAL), "=="),
    **dict.fromkeys((Op.NOT_EQUAL, Op.REAL_NOT_EQUAL), "!="),
    **dict.fromkeys((Op.LESS, Op.REAL_LESS), "<"),
    **dict.fromkeys((Op.LESS_EQUAL, Op.REAL_LESS_EQUAL), "<="),
}
OPPOSITES = {"==": "!=", "!=": "==", "<": "<=", "<=": "<"}  # With the two sides swapped.


class Undecided(Exception):
    """The claims have too many cases to go through."""


def is_possible(*claims: Claim) -> bool:
    with suppress(Undecided):
        return next(cases(claims), None) is not None
    return True


def cases(claims: Iterable[Claim]) -> Iterator[Known]:
    """Ways in which the claims might all be true, as what each then says about terms."""
    waiting: list[tuple[tuple[Claim, ...], Known]] = [(tuple(claims), {})]
    for _ in range(MOST_STEPS):
        if not waiting:
            return
        open_claims, known = waiting.pop()
        if not open_claims:
            yield known
            continue
        (test, holds), rest = open_claims[0], open_claims[1:]
        test = bare(test)
        if test.form is Form.IF:
            first, then, otherwise = test.arguments
            for taken, branch in ((False, otherwise), (True, then)):
                if not branch.is_constant or bool(branch.value) == holds:
                    waiting.append((((first, taken), (branch, holds), *rest), known))
        elif _is_negation(test):
            waiting.append((((test.arguments[0], not holds), *rest), known))
        elif (narrowed := _narrowed(test, holds, known)) is not None:
            waiting.append((rest, narrowed))
    raise Undecided


def subjects(test: Term) -> set[Term]:
    """What its parts are about: each term that it compares with a constant, or else the part."""
    test = bare(test)
    if test.form is Form.IF or _is_negation(test):
        return set().union(*map(subjects, test.arguments))
    sides = [bare(each) for each in test.arguments if not each.is_constant]
    return (
        set()
        if test.is_constant
        else {*sides}
        if test.form in RELATIONS and len(sides) < 2
        else {test}
    )


def bare(value: Term) -> Term:
    """Without the wrappers that leave its value as it is."""
    while value.form in (Form.SAME, Op.CHECK, Op.TO_REAL, Op.FINITE):
        value = value.arguments[0]
    return value


def rebuilt(value: Term, arguments: Mapping[int, Term] | None = None) -> Term:
    """As a call's start sees it: `prev(e)` is `e`, and the parameters are these arguments."""
    done: dict[Term, Term] = {}

    def visit(each: Term) -> Term:
        if each not in done:
            inner = tuple(map(visit, each.arguments))
            if each.form is Form.PREVIOUS:
                done[each] = inner[0]
            elif each.form is Form.LOCAL and arguments is not None:
                done[each] = arguments[int(each.value)]
            else:
                done[each] = terms.term(each.form, each.type, inner, each.value, each.fault)
        return done[each]

    changes = {Form.PREVIOUS} if arguments is None else {Form.PREVIOUS, Form.LOCAL}
    return visit(value) if any(each.form in changes for each in terms.parts([value])) else value


def _is_negation(test: Term) -> bool:
    is_equality = test.form is Op.EQUAL
    return is_equality and test.arguments[1] is FALSE and test.arguments[0].type.sort is Sort.BOOL


def _narrowed(test: Term, holds: bool, known: Known) -> Known | None:
    low, high = known.get(test, (test.type.low, test.type.high))
    if not low <= holds <= high:
        return None
    if test.form not in RELATIONS:
        return {**known, test: (holds, holds)}
    relation, sides = RELATIONS[test.form], test.arguments
    if not holds:
        relation, sides = OPPOSITES[relation], sides[::-1]
    left, right = map(bare, sides)
    if left is right and relation in ("<", "!="):
        return None
    (a, b), (c, d) = (_bounds(each, known) for each in sides)
    if relation == "==":
        a, b = c, d = max(a, c), min(b, d)
    elif relation == "<=":
        b, c = min(b, d), max(a, c)
    elif relation == "<":
        b, c = min(b, _next(d, -1, sides[0])), max(_next(a, 1, sides[0]), c)
    elif c == d:
        a, b = (_next(end, way, sides[0]) if end == c else end for end, way in ((a, 1), (b, -1)))
    elif a == b:
        c, d = (_next(end, way, sides[0]) if end == a else end for end, way in ((c, 1), (d, -1)))
    if a > b or c > d:
        return None
    return {**known, left: (a, b), right: (c, d), test: (holds, holds)}


def _bounds(value: Term, known: Known) -> Bounds:
    inner = bare(value)
    low, high = known.get(inner, (inner.type.low, inner.type.high))
    return max(low, value.type.low), min(high, value.type.high)


def _next(end: float, way: int, like: Term) -> float:
    return nextafter(end, way * inf) if like.type.is_real else end + way
