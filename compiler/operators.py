"""The operators on scalars: which types they take, and the type and range that they give."""

from dataclasses import replace
from math import inf, isfinite

from hierarq.compiler import terms
from hierarq.compiler.bytecode import Op
from hierarq.compiler.terms import VALUE, Term, constant, operation
from hierarq.compiler.types import BOOL, INTEGER, REAL, Sort, Type, spanning
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.sources import Span

ARITHMETIC = {
    "+": (Op.ADD, Op.REAL_ADD),
    "-": (Op.SUBTRACT, Op.REAL_SUBTRACT),
    "*": (Op.MULTIPLY, Op.REAL_MULTIPLY),
    "/": (Op.REAL_DIVIDE, Op.REAL_DIVIDE),
    "//": (Op.FLOOR_DIVIDE, Op.REAL_FLOOR_DIVIDE),
    "%": (Op.MODULO, Op.REAL_MODULO),
    "**": (Op.POWER, Op.REAL_POWER),
    "min": (Op.MINIMUM, Op.REAL_MINIMUM),
    "max": (Op.MAXIMUM, Op.REAL_MAXIMUM),
}
BITS = {
    "&": Op.BIT_AND,
    "|": Op.BIT_OR,
    "^": Op.BIT_XOR,
    "<<": Op.SHIFT_LEFT,
    ">>": Op.SHIFT_RIGHT,
}
COMPARISONS = {
    "==": (Op.EQUAL, Op.REAL_EQUAL),
    "!=": (Op.NOT_EQUAL, Op.REAL_NOT_EQUAL),
    "<": (Op.LESS, Op.REAL_LESS),
    "<=": (Op.LESS_EQUAL, Op.REAL_LESS_EQUAL),
}
TO_INTEGER = "use `round`, `floor` or `//`; a domain of reals is written like `0.0..1.0`"
MIRRORED = {">": "<", ">=": "<="}


def binary(span: Span, symbol: str, a: Term, b: Term) -> Term:
    if symbol in BITS:
        return _bits(span, symbol, integer(span, a), integer(span, b))
    if symbol in ARITHMETIC:
        return _arithmetic(span, symbol, a, b)
    if symbol in MIRRORED:
        symbol, a, b = MIRRORED[symbol], b, a
    same_enum(span, a.type, b.type)
    on_integers, on_reals = COMPARISONS[symbol]
    if a.type.is_real or b.type.is_real:
        return operation(on_reals, BOOL, terms.real(a), terms.real(b))
    return operation(on_integers, BOOL, a, b)


def unary(span: Span, symbol: str, a: Term) -> Term:
    if symbol == "not":
        return operation(Op.EQUAL, BOOL, condition(span, a), terms.FALSE)
    if symbol == "~":
        return binary(span, "-", constant(-1), integer(span, a))
    return binary(span, "*", constant(-1 if symbol == "-" else 1), a)


def absolute(span: Span, a: Term) -> Term:
    result = binary(span, "max", a, unary(span, "-", a))
    return terms.retyped(result, replace(result.type, low=max(result.type.low, 0)))


def condition(span: Span, a: Term) -> Term:
    if a.type.sort is Sort.BOOL:
        return a
    is_flag = not a.type.enum and a.type.low >= 0 and a.type.high <= 1
    if a.type.sort is Sort.NUMBER or (a.type.sort is Sort.INTEGER and is_flag):
        return binary(span, "!=", a, constant(0))
    remedy = f"compare it with something, as in `{span.words} != 0`"
    raise SpecError(span, f"expected a condition, found {a.type}", remedy)


def integer(span: Span, a: Term) -> Term:
    if a.type.sort is Sort.REAL:
        raise SpecError(span, "expected an integer, found a real number", TO_INTEGER)
    return whole(span, a) if a.type.is_real else a


def whole(span: Span, a: Term) -> Term:
    """A real that should have no fraction, as an integer."""
    ends = [int(end) if isfinite(end) else end for end in (a.type.low, a.type.high)]
    fault = Diagnostic(span, f"expected a whole number, but this is {VALUE}", TO_INTEGER)
    return operation(Op.TO_INTEGER, spanning(Sort.INTEGER, ends), a, fault=fault)


def finite(span: Span, a: Term, what: str) -> Term:
    """`a` as a real, stopping the run before NaN or an infinity can reach a learner."""
    if not a.type.is_real:
        return terms.real(a)
    fault = Diagnostic(span, f"{what} is {VALUE}", "learners need finite numbers")
    return operation(Op.FINITE, a.type, a, fault=fault)


def same_enum(span: Span, a: Type, b: Type) -> None:
    if a.enum and b.enum and a.enum != b.enum:
        raise SpecError(span, f"expected {a}, found {b}", "members of different enums do not mix")


def _arithmetic(span: Span, symbol: str, a: Term, b: Term) -> Term:
    sort = max(a.type.sort, b.type.sort, Sort.INTEGER)
    if symbol == "/" or (symbol == "**" and b.type.high < 0):
        sort = Sort.REAL
    elif symbol == "//":
        sort = min(sort, Sort.NUMBER)
    type = spanning(sort, _extremes(symbol, a.type, b.type, sort))
    fault = None
    if symbol in ("/", "//", "%") and not (b.is_constant and b.value != 0):
        fault = Diagnostic(span, "division by zero", "test the divisor first, with `if`")
    elif symbol == "**" and not (b.is_constant and b.value >= 0 and not b.type.is_real):
        remedy = "a negative power needs a real base other than 0, a fractional one a base >= 0"
        fault = Diagnostic(span, f"this power of {VALUE} is undefined", remedy)
    op = ARITHMETIC[symbol][type.is_real]
    return operation(op, type, terms.stored_as(a, type), terms.stored_as(b, type), fault=fault)


def _extremes(symbol: str, a: Type, b: Type, sort: Sort) -> list[float]:
    """Values between which the result lies."""
    corners = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    bounded = all(map(isfinite, (a.low, a.high, b.low, b.high)))
    match symbol:
        case "+":
            return [a.low + b.low, a.high + b.high]
        case "-":
            return [a.low - b.high, a.high - b.low]
        case "*":
            return [x * y if x and y else 0 for x, y in corners]
        case "min":
            return [min(x, y) for x, y in corners]
        case "max":
            return [max(x, y) for x, y in corners]
        case "/" | "//" if bounded and (b.low > 0 or b.high < 0):
            return [x / y if symbol == "/" else x // y for x, y in corners]
        case "%" if b.low > 0:
            return [0, b.high - (sort is Sort.INTEGER)]
        case "**" if bounded and sort is Sort.INTEGER and 0 <= b.low <= b.high <= 64:
            largest = max(abs(a.low), abs(a.high), 1) ** b.high
            return [0 if a.low >= 0 else -largest, largest]
    return [-inf, inf]


def _bits(span: Span, symbol: str, a: Term, b: Term) -> Term:
    type, fault = INTEGER, None
    naturals = [each.type.high for each in (a, b) if each.type.low >= 0]
    if symbol in ("<<", ">>"):
        if not (b.is_constant and 0 <= b.value < 63):
            fault = Diagnostic(span, "shift by a negative count", "shift the other way")
        if len(naturals) == 2 and (symbol == ">>" or b.type.high < 63):
            widest = a.type.high * 2**b.type.high if symbol == "<<" else a.type.high
            if symbol == ">>" and isfinite(widest):
                widest = int(widest) >> int(b.type.low)
            type = spanning(Sort.INTEGER, [0, widest])
    elif a.type.sort is b.type.sort is Sort.BOOL:
        type = BOOL
    elif symbol == "&" and naturals:
        type = Type(Sort.INTEGER, 0, min(naturals))
    elif len(naturals) == 2 and isfinite(max(naturals)):
        type = Type(Sort.INTEGER, 0, 2 ** int(max(naturals)).bit_length() - 1)
    return operation(BITS[symbol], type, a, b, fault=fault)


def real_function(span: Span, op: Op, *arguments: Term, needs: str = "") -> Term:
    """A function such as `sqrt`. `needs` says where it is defined, if not everywhere."""
    name = op.name.lower()
    message, remedy = f"`{name}` needs {needs}, but got {VALUE}", "keep it in range with `clip`"
    fault = Diagnostic(span, message, remedy) if needs else None
    type = REAL
    if op in (Op.FLOOR, Op.ROUND):
        ends = [arguments[0].type.low, arguments[0].type.high]
        rounding = round if op is Op.ROUND else lambda end: end // 1
        type = spanning(Sort.REAL, [rounding(end) if isfinite(end) else end for end in ends])
    elif op in (Op.SQRT, Op.EXP):
        type = Type(Sort.REAL, low=0)
    elif op in (Op.SIN, Op.COS, Op.TANH):
        type = Type(Sort.REAL, -1, 1)
    return operation(op, type, *map(terms.real, arguments), fault=fault)
