"""The built-in functions. Each takes the call's span and its arguments."""

from collections.abc import Callable
from functools import partial, reduce

from hierarq.compiler import operators, terms, vectors
from hierarq.compiler.bytecode import Op
from hierarq.compiler.terms import Term, constant
from hierarq.compiler.types import Sort, Type
from hierarq.compiler.vectors import Vector, flat, vector
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.sources import Span

Function = Callable[..., Vector]


def _each(function: Callable[..., Term]) -> Function:
    return lambda span, *values: vectors.elementwise(span, partial(function, span), *values)


def _real(op: Op, needs: str = "") -> Function:
    return _each(lambda span, *values: operators.real_function(span, op, *values, needs=needs))


def _rounded(op: Op, span: Span, a: Term) -> Term:
    if not a.type.is_real:
        return operators.unary(span, "+", a)
    return operators.whole(span, operators.real_function(span, op, a))


def _ceil(span: Span, a: Term) -> Term:
    return operators.unary(span, "-", _rounded(Op.FLOOR, span, operators.unary(span, "-", a)))


def _truncate(span: Span, a: Term) -> Term:
    negative = operators.binary(span, "<", a, constant(0))
    return terms.conditional(negative, _ceil(span, a), _rounded(Op.FLOOR, span, a))


def _float(_: Span, a: Term) -> Term:
    return terms.retyped(terms.real(a), Type(Sort.REAL, a.type.low, a.type.high))


def _sign(span: Span, a: Term) -> Term:
    above, below = (operators.binary(span, symbol, a, constant(0)) for symbol in "><")
    return operators.binary(span, "-", above, below)


def _clip(span: Span, a: Term, low: Term, high: Term) -> Term:
    return operators.binary(span, "min", operators.binary(span, "max", a, low), high)


def _items(span: Span, value: Vector) -> list[Term]:
    return flat(vectors.sequence(span, value))


def _extreme(symbol: str, span: Span, first: Vector, *others: Vector) -> Vector:
    if others:
        return reduce(partial(vectors.binary, span, symbol), others, first)
    if not (items := _items(span, first)):
        raise SpecError(span, f"an empty vector has no `{symbol}`", "give it an item")
    return vector(vectors.reduce(partial(operators.binary, span, symbol), items, items[0]))


def _position_of(symbol: str, span: Span, value: Vector) -> Vector:
    best = _extreme(symbol, span, value).item()
    items = _items(span, value)
    last = constant(len(items) - 1)
    positions = [
        terms.conditional(operators.binary(span, "==", item, best), constant(i), last)
        for i, item in enumerate(items)
    ]
    return _extreme("min", span, vector(positions))


def _sum(span: Span, value: Vector) -> Vector:
    items = [constant(0), *_items(span, value)]
    return vector(vectors.reduce(partial(operators.binary, span, "+"), items, items[0]))


def _count(span: Span, values: Vector, item: Vector) -> Vector:
    return _sum(span, vectors.matches(span, values, item))


def _find(span: Span, values: Vector, item: Vector) -> Vector:
    matches = vectors.matches(span, values, item)
    is_there = vectors.reduce(terms.either, [*matches.flat], terms.FALSE)
    first = _position_of("max", span, matches).item()
    indices: list[Term] = []
    for length in reversed(matches.shape):
        index = operators.binary(span, "%", first, constant(length))
        indices.insert(0, terms.conditional(is_there, index, constant(-1)))
        first = operators.binary(span, "//", first, constant(length))
    return vector(indices if indices[1:] else indices[0])


def _dot(span: Span, a: Vector, b: Vector) -> Vector:
    return _sum(span, vectors.binary(span, "*", a, b))


def _norm(span: Span, value: Vector) -> Vector:
    reals = _each(_float)(span, value.reshape(-1))
    return vector(operators.real_function(span, Op.SQRT, _dot(span, reals, reals).item()))


def _quantifier(combine: Callable[[Term, Term], Term], empty: Term) -> Function:
    def quantify(span: Span, value: Vector) -> Vector:
        tests = [operators.condition(span, item) for item in _items(span, value)]
        return vector(vectors.reduce(combine, tests, empty))

    return quantify


# Name: (how many arguments it takes, or None for one or more; the function)
FUNCTIONS: dict[str, tuple[int | None, Function]] = {
    "prev": (1, _each(lambda _, a: terms.previous(a))),
    "abs": (1, _each(operators.absolute)),
    "sign": (1, _each(_sign)),
    "clip": (3, _each(_clip)),
    "min": (None, partial(_extreme, "min")),
    "max": (None, partial(_extreme, "max")),
    "argmin": (1, partial(_position_of, "min")),
    "argmax": (1, partial(_position_of, "max")),
    "sum": (1, _sum),
    "count": (2, _count),
    "find": (2, _find),
    "dot": (2, _dot),
    "norm": (1, _norm),
    "hypot": (2, lambda span, a, b: _norm(span, vectors.stack(span, [a, b]))),
    "any": (1, _quantifier(terms.either, terms.FALSE)),
    "all": (1, _quantifier(terms.both, terms.TRUE)),
    "len": (1, lambda span, value: vector(constant(len(vectors.sequence(span, value))))),
    "int": (1, _each(_truncate)),
    "float": (1, _each(_float)),
    "bool": (1, _each(lambda span, a: operators.binary(span, "!=", a, constant(0)))),
    "round": (1, _each(partial(_rounded, Op.ROUND))),
    "floor": (1, _each(partial(_rounded, Op.FLOOR))),
    "ceil": (1, _each(_ceil)),
    "sqrt": (1, _real(Op.SQRT, needs="a number that is not negative")),
    "log": (1, _real(Op.LOG, needs="a positive number")),
    "exp": (1, _real(Op.EXP)),
    "sin": (1, _real(Op.SIN)),
    "cos": (1, _real(Op.COS)),
    "tan": (1, _real(Op.TAN)),
    "tanh": (1, _real(Op.TANH)),
    "asin": (1, _real(Op.ASIN, needs="a number in -1..1")),
    "acos": (1, _real(Op.ACOS, needs="a number in -1..1")),
    "atan": (1, lambda span, a: _real(Op.ATAN2)(span, a, vector(constant(1.0)))),
    "atan2": (2, _real(Op.ATAN2)),
}
