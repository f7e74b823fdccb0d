"""Resolves the names in an expression and checks its types, giving terms."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf, pi

from hierarq.compiler import effort, operators, terms, vectors
from hierarq.compiler.functions import FUNCTIONS
from hierarq.compiler.inputs import Part
from hierarq.compiler.terms import Term, constant
from hierarq.compiler.types import Sort
from hierarq.compiler.unknowns import unknown
from hierarq.compiler.vectors import Vector, vector
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import SpecError, counted
from hierarq.grammar.problems import is_fatal
from hierarq.grammar.scopes import Role
from hierarq.grammar.sources import Span

Value = Vector | Part
MAX_REPEATS = 10_000
CONSTANTS = {"pi": vector(constant(pi)), "inf": vector(constant(inf))}


@dataclass(frozen=True)
class Scope:
    """The names that an expression may use. A function's body sees only the shared ones."""

    shared: Mapping[str, Value]
    functions: Mapping[str, syntax.Function]
    explanations: Mapping[str, tuple[str, str]]  # Why a name that exists cannot be used here.
    own: Mapping[str, Value] = field(default_factory=dict)
    calling: tuple[str, ...] = ()

    def with_own(self, names: Mapping[str, Value]) -> Scope:
        return replace(self, own={**self.own, **names})

    def with_shared(self, names: Mapping[str, Value]) -> Scope:
        return replace(self, shared=ChainMap(dict(names), self.shared))  # type: ignore[arg-type]

    def vector(self, expression: syntax.Expression) -> Vector:
        """The value of a whole expression."""
        with effort.metering(expression.span):
            value = self._numbers(expression)
        terms.reject_certain_faults(value.flat)
        return value

    def image(self, expression: syntax.Expression) -> Part | None:
        """The part of `obs` that the expression names, if that holds an image."""
        with effort.metering(expression.span):
            value = self._value(expression)
        return value if isinstance(value, Part) and value.has_image else None

    def scalar(self, expression: syntax.Expression) -> Term:
        return vectors.scalar(expression.span, self.vector(expression))

    def integer(self, expression: syntax.Expression) -> Term:
        return operators.integer(expression.span, self.scalar(expression))

    def condition(self, expression: syntax.Expression | None, absent: Term = terms.TRUE) -> Term:
        if expression is None:
            return absent
        return operators.condition(expression.span, self.scalar(expression))

    def fixed_integer(self, expression: syntax.Expression, least: float = -inf) -> int:
        value = self.integer(expression)
        if not value.is_constant:
            raise SpecError(
                expression.span, "this must be a constant", "write a number or a `const`"
            )
        if value.value < least:
            message = f"this must be at least {least}, not {value.value}"
            raise SpecError(expression.span, message, "raise it")
        return int(value.value)

    def repeats(self, repeat: syntax.Repeat) -> list[Scope]:
        """One scope for each value of `for name in values`."""
        return [self.with_own({repeat.name.id: item}) for item in self.items(repeat.values)]

    def items(self, values: syntax.Expression) -> list[Vector]:
        if not isinstance(values, syntax.Range):
            return vectors.sequence(values.span, self._numbers(values))
        low, high = self.fixed_integer(values.low), self.fixed_integer(values.high)
        if high - low >= MAX_REPEATS:
            message = f"a range here may have at most {MAX_REPEATS:,} values"
            raise SpecError(values.span, message, "shorten it")
        effort.spend(high - low + 1 if high > low else 1)
        type = self.integer(values.low).type
        like = type if type.enum else None
        return [vector(constant(number, like)) for number in range(low, high + 1)]

    def look_up(self, name: syntax.Name) -> Value:
        for names in (self.own, self.shared, CONSTANTS):
            if name.id in names:
                return names[name.id]
        if name.id in self.explanations:
            why, remedy = self.explanations[name.id]
            raise SpecError(name.span, f"`{name.id}` {why}", remedy)
        raise unknown(Role.VALUE, name, [*self.own, *self.shared])

    def _numbers(self, expression: syntax.Expression) -> Vector:
        value = self._value(expression)
        return value.numbers(expression.span) if isinstance(value, Part) else value

    def _test(self, expression: syntax.Expression) -> Term:
        span = expression.span
        return operators.condition(span, vectors.scalar(span, self._numbers(expression)))

    def _value(self, expression: syntax.Expression) -> Value:
        span = expression.span
        effort.spend(1)
        match expression:
            case syntax.Literal(_, value):
                return vector(constant(value))
            case syntax.Name():
                return self.look_up(expression)
            case syntax.Vector(_, items):
                return vectors.stack(span, [self._numbers(item) for item in items])
            case syntax.Comprehension(_, item, repeat):
                return vectors.stack(span, [each._numbers(item) for each in self.repeats(repeat)])
            case syntax.Unary(_, symbol, operand):
                negate = partial(operators.unary, operand.span, symbol)
                return vectors.elementwise(span, negate, self._numbers(operand))
            case syntax.Binary(_, left, "and", right):
                return vector(terms.both(self._test(left), self._test(right)))
            case syntax.Binary(_, left, "or", right):
                return vector(terms.either(self._test(left), self._test(right)))
            case syntax.Binary(_, left, symbol, right):
                return vectors.binary(span, symbol, self._numbers(left), self._numbers(right))
            case syntax.Comparison():
                return self._comparison(expression)
            case syntax.Conditional(_, then, test, otherwise):
                parts = vector(self._test(test)), self._numbers(then), self._numbers(otherwise)
                return vectors.elementwise(span, terms.conditional, *parts)
            case syntax.Index():
                return self._index(expression)
            case syntax.Apply():
                return self._apply(expression)
            case syntax.Method():
                return self._get(expression)
        found = "a string" if isinstance(expression, syntax.String) else f"`{span.text}`"
        remedy = "text serves only as a key of `obs` or `info`, and in settings"
        raise SpecError(span, f"expected a number, found {found}", remedy)

    def _comparison(self, chain: syntax.Comparison) -> Vector:
        span = chain.span
        result = vector(terms.TRUE)
        for at, symbol in enumerate(chain.operators):
            left, right = self._numbers(chain.operands[at]), chain.operands[at + 1]
            if symbol.endswith("in"):
                link = vector(self._contains(span, right, left))
            elif isinstance(right, syntax.Range):
                raise SpecError(span, f"cannot use `{symbol}` with a range", "write `in`")
            elif symbol in ("==", "!="):
                link = vector(vectors.equal(span, left, self._numbers(right)))
            else:
                link = vectors.binary(span, symbol, left, self._numbers(right))
            if symbol in ("!=", "not in"):
                link = vector(operators.unary(span, "not", link.item()))
            result = vectors.elementwise(span, terms.both, result, link)
        return result

    def _contains(self, span: Span, values: syntax.Expression, item: Vector) -> Term:
        if not isinstance(values, syntax.Range):
            matches = vectors.matches(span, self._numbers(values), item)
            return vectors.reduce(terms.either, [*matches.flat], terms.FALSE)
        above = vectors.binary(span, "<=", self._numbers(values.low), item)
        below = vectors.binary(span, "<=", item, self._numbers(values.high))
        return vectors.reduce(terms.both, vectors.flat([above, below]), terms.TRUE)

    def _index(self, index: syntax.Index) -> Value:
        value = self._value(index.base)
        axis = 0
        for subscript in index.subscripts:
            if isinstance(value, Part) and (key := self._key(value, subscript)) is not None:
                value = value.at(subscript.span, key)
                continue
            if isinstance(value, Part):
                value = value.numbers(index.base.span)
            if axis >= value.ndim:
                found = value.item().type if value.ndim == 0 else vectors.describe(value.shape)
                remedy = "leave out this index"
                raise SpecError(subscript.span, f"too many indices for {found}", remedy)
            if isinstance(subscript, syntax.Slice):
                ends = [end and self.fixed_integer(end) for end in subscript.bounds]
                if ends[2:] == [0]:
                    raise SpecError(subscript.span, "a slice's step cannot be 0", "leave it out")
                value = value[(slice(None),) * axis + (slice(*ends),)]
                axis += 1
            else:
                position = vectors.scalar(subscript.span, self._numbers(subscript))
                value = vectors.index(index.span, value, axis, position)
        return value

    def _key(self, part: Part, subscript: syntax.Expression) -> str | int | None:
        """The key that a subscript names, unless it indexes the part's numbers."""
        if isinstance(subscript, syntax.String):
            return subscript.value
        if not part.keys or isinstance(subscript, syntax.Slice):
            return None
        position = self.scalar(subscript)
        if not position.is_constant or position.type.sort is not Sort.INTEGER:
            return None
        return int(position.value) + (len(part.keys) if position.value < 0 else 0)

    def _get(self, method: syntax.Method) -> Vector:
        match self._value(method.base), method.name.id, method.arguments:
            case Part() as part, "get", (syntax.String(span, key), default):
                return part.at(span, key).or_default(method.span, self._numbers(default))
        remedy = f"call a function instead, as in `{method.name.id}(x)`"
        remedy = "give a key in quotes, and a default" if method.name.id == "get" else remedy
        raise SpecError(method.span, 'the only method is `info.get("key", default)`', remedy)

    def _apply(self, call: syntax.Apply) -> Value:
        name = call.function.id
        if function := self.functions.get(name):
            names = [each.id for each in function.parameters]
            expect_arguments(call.span, name, names, len(call.arguments))
            if name in self.calling:
                raise SpecError(call.span, f"`{name}` calls itself", "functions cannot recurse")
            pairs = zip(function.parameters, call.arguments, strict=True)
            own = {parameter.id: self._value(argument) for parameter, argument in pairs}
            try:
                return replace(self, own=own, calling=(*self.calling, name))._value(function.body)
            except SpecError as error:
                if self.calling or not names or is_fatal(error):
                    raise
                # The fault may lie with the arguments, which the function's own line does not show.
                found, place = error.diagnostic, call.span.seen_from(error.diagnostic.span)
                message = f"{found.message}, in the call `{call.span.words}` on {place}"
                raise SpecError(found.span, message, found.remedy) from None
        if name not in FUNCTIONS:
            raise unknown(Role.FUNCTION, call.function, [*self.functions, *FUNCTIONS])
        count, builtin = FUNCTIONS[name]
        if count or not call.arguments:
            expect_arguments(call.span, name, "abc"[: count or 1], len(call.arguments))
        return builtin(call.span, *map(self._numbers, call.arguments))


def expect_arguments(span: Span, name: str, parameters: Sequence[str], given: int) -> None:
    if len(parameters) != given:
        message = f"`{name}` takes {counted(len(parameters), 'argument')}, but is given {given}"
        remedy = f"write `{name}({', '.join(parameters)})`" if parameters else "leave them out"
        raise SpecError(span, message, remedy)
