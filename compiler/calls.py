"""Checks calls, and expands `for` and `?` in a `choose` into plain alternatives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, product
from math import prod

from hierarq.compiler import operators, terms, vectors
from hierarq.compiler.bytecode import Effect, Op
from hierarq.compiler.checked import Alternative, Hole, Parameter
from hierarq.compiler.domains import Domain
from hierarq.compiler.expressions import MAX_REPEATS, Scope, expect_arguments
from hierarq.compiler.observation import World
from hierarq.compiler.terms import Term, constant
from hierarq.compiler.types import REAL, Sort, Type
from hierarq.compiler.unknowns import unknown
from hierarq.compiler.vectors import vector
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.problems import Problems
from hierarq.grammar.scopes import Role
from hierarq.grammar.sources import Span


@dataclass(frozen=True)
class Calls:
    world: World
    signatures: Mapping[str, list[Parameter]]
    problems: Problems
    by_lot: bool = False  # Whether real holes are filled at random.
    controls: Iterator[int] = field(default_factory=count)

    def for_new_body(self) -> Calls:
        """Each node numbers its controls from 0."""
        return replace(self, controls=count())

    def written(self, call: syntax.Call, scope: Scope) -> Alternative:
        """The call of a `do`, where an argument outside its domain is an error."""
        arguments: list[Term] = []
        for parameter, argument in self._pairs(call):
            subject = f"`{parameter.name}` of `{call.name.id}`"
            remedy = "test it first with `if`, or use `choose`, which skips such calls"
            arguments += [
                parameter.domain.enforce(argument.span, value, subject, remedy)
                for value in values_for(parameter, argument, scope)
            ]
        alternative = self._alternative(call, arguments, terms.TRUE, terms.TRUE)
        return replace(alternative, written=syntax.Alternative(call.span, call, (), None))

    def expand(
        self, alternatives: tuple[syntax.Alternative, ...], scope: Scope
    ) -> list[Alternative]:
        expanded: list[Alternative] = []
        for each in alternatives:
            with self.problems.attempt():
                for tried, inner in enumerate(_repeated(each.repeats, scope)):
                    guard = inner.condition(each.guard)
                    if not (guard.is_constant and not guard.value):
                        picks = {x.name.id: inner.own[x.name.id] for x in each.repeats}
                        filled = self._filled(each.call, guard, inner)
                        expanded += [replace(x, written=each, picks=picks) for x in filled]
                    _limit(each.span, max(len(expanded), tried / 10))
        return expanded

    def primitives(self, span: Span) -> list[Alternative]:
        """The alternatives of a leaf: every action."""
        if not self.world.spaces.is_discrete:
            return [Alternative(Effect.ACT_CONTINUOUSLY, span)]
        _limit(span, len(numbers := self.world.action_numbers))
        return [Alternative(Effect.ACT, span, outputs=(constant(each),)) for each in numbers]

    def _filled(self, call: syntax.Call, guard: Term, scope: Scope) -> Iterator[Alternative]:
        """One alternative for each way to fill the call's finite holes."""
        options: list[list[Term]] = []
        holes: list[Hole] = []
        admissible = terms.TRUE
        for parameter, argument in self._pairs(call):
            domain, span = parameter.domain, argument.span
            if not isinstance(argument, syntax.Hole):
                values = [domain.convert(span, x) for x in values_for(parameter, argument, scope)]
                options += [[value] for value in values]
                for value in values:
                    admissible = terms.both(admissible, domain.contains(span, value))
            elif domain.type.is_finite:
                _limit(span, domain.type.count)
                options += [terms.members(domain.type)] * parameter.values.size
            elif domain.type.scale:
                for _ in range(parameter.values.size):
                    holes.append(Hole(len(options), next(self.controls), *domain.type.scale))
                    options.append([self._filling(span, holes[-1])])
            else:
                message = f"`?` needs a domain with ends, but `{parameter.name}` is `{domain.text}`"
                raise SpecError(span, message, "give it a range, such as `0..9` or `-1.0..1.0`")
        _limit(call.span, prod(map(len, options)))
        for arguments in product(*options):
            alternative = self._alternative(call, list(arguments), guard, admissible)
            yield replace(alternative, holes=tuple(holes))

    def _filling(self, span: Span, hole: Hole) -> Term:
        if self.by_lot:
            source = terms.term(Op.RANDOM, REAL, value=hole.control)
            offset, stretch = hole.low, hole.high - hole.low
        else:
            source = self.world.state.control(hole.control)
            offset, stretch = (hole.low + hole.high) / 2, (hole.high - hole.low) / 2
        stretched = operators.binary(span, "*", source, constant(float(stretch)))
        return operators.binary(span, "+", stretched, constant(float(offset)))

    def _alternative(
        self, call: syntax.Call, arguments: list[Term], guard: Term, admissible: Term
    ) -> Alternative:
        name, span = call.name.id, call.span
        if action := self.world.actions.get(name):
            number = constant(action.first)
            if arguments:
                number = operators.binary(span, "+", number, arguments[0])
            return Alternative(Effect.ACT, span, None, (number,), guard, admissible)
        return Alternative(Effect.CALL, span, name, tuple(arguments), guard, admissible)

    def _pairs(self, call: syntax.Call) -> Iterator[tuple[Parameter, syntax.Expression]]:
        action = self.world.actions.get(call.name.id)
        if action is None:
            if call.name.id not in self.signatures:
                raise unknown(Role.CALL, call.name, self.signatures)
            parameters = self.signatures[call.name.id]
        elif action.length:
            last = action.length - 1
            domain = Domain(Type(Sort.INTEGER, 0, last), f"0..{last}")
            parameters = [Parameter("index", domain, vector(constant(0)))]
        else:
            parameters = []
        if action and action.length and not call.arguments:
            remedy = f"pick one, as in `{call.name.id}[0]`, or let it learn: `{call.name.id}[?]`"
            raise SpecError(call.span, f"`{call.name.id}` is a row of actions", remedy)
        names = [each.name for each in parameters]
        expect_arguments(call.span, call.name.id, names, len(call.arguments))
        return zip(parameters, call.arguments, strict=True)


def values_for(parameter: Parameter, argument: syntax.Expression, scope: Scope) -> list[Term]:
    value = scope.vector(argument)
    if value.shape != parameter.values.shape:
        wanted, found = map(vectors.describe, (parameter.values.shape, value.shape))
        remedy = f"a parameter that is a vector is declared like `{parameter.name}[2]: 0..9`"
        message = f"`{parameter.name}` takes {wanted}, but this is {found}"
        raise SpecError(argument.span, message, remedy)
    return list(value.flat)


def _repeated(repeats: tuple[syntax.Repeat, ...], scope: Scope) -> Iterator[Scope]:
    if not repeats:
        yield scope
        return
    for inner in scope.repeats(repeats[0]):
        yield from _repeated(repeats[1:], inner)


def _limit(span: Span, count: float) -> None:
    if count > MAX_REPEATS:
        message = f"a choice may have at most {MAX_REPEATS:,} alternatives"
        raise SpecError(span, message, "split it into two choices")
