"""Enums, constants and functions: the names that need no environment."""

from collections.abc import Iterable
from typing import Any

from hierarq.compiler.expressions import CONSTANTS, Scope, Value
from hierarq.compiler.settings import Given
from hierarq.compiler.terms import Term, constant
from hierarq.compiler.types import Sort, Type
from hierarq.compiler.unknowns import unknown
from hierarq.compiler.vectors import vector
from hierarq.grammar import parser, syntax
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.problems import Problems
from hierarq.grammar.scopes import Role

FROM_ENVIRONMENT = ("obs", "info", "env_reward", "last_action")
OUTCOMES = ("succeeded", "failed", "timed_out")

# Why a name that exists cannot be used where it is not in scope, and what to do.
UNUSABLE: dict[Any, tuple[str, str]] = {
    syntax.Function: ("is a function, so it needs arguments", "call it, with brackets"),
    syntax.Node: ("is a node, not a value", "call it with `do`, `try` or `choose`"),
    syntax.Action: ("is an action, which is not known here", "write its number"),
    syntax.Const: (
        "is not a number that is known yet",
        "declare it earlier; if it holds text, it serves only in settings",
    ),
    syntax.Variable: (
        "is not known here: only later variables and nodes can read it",
        "declare it earlier; to read its own `prev`, a variable needs `initially`",
    ),
}
NOT_CONSTANT = ("is not a constant", "compute this in a variable, under `observe:`")
NOT_A_REWARD = (
    "is known only in the `reward` of a task or an option",
    "test the condition itself; in a machine, `try` with `else` tells how a call ended",
)


def reject_repeats(names: Iterable[syntax.Name], problems: Problems) -> None:
    seen: dict[str, syntax.Name] = {}
    for name in sorted(names, key=lambda each: each.span.start):
        if name.id in FROM_ENVIRONMENT + OUTCOMES:
            problems.note(SpecError(name.span, f"`{name.id}` is built in", "pick another name"))
        if first := seen.get(name.id):
            message = f"`{name.id}` is already declared on {first.span.seen_from(name.span)}"
            problems.note(SpecError(name.span, message, "rename one of them"))
        seen[name.id] = name


class Constants:
    def __init__(self, spec: syntax.Spec, problems: Problems) -> None:
        enums, consts = spec.all(syntax.Enum), spec.all(syntax.Const)
        functions, variables = spec.all(syntax.Function), spec.all(syntax.Variable)
        members = [member for enum in enums for member in enum.members]
        named = [x.name for each in (enums, consts, variables) for x in each]
        reject_repeats(members + named, problems)
        reject_repeats((each.name for each in functions), problems)
        for function in functions:
            reject_repeats(function.parameters, problems)

        explanations = {
            each.name.id: why for kind, why in UNUSABLE.items() for each in spec.all(kind)
        }
        explanations |= dict.fromkeys(FROM_ENVIRONMENT, NOT_CONSTANT)
        explanations |= dict.fromkeys(OUTCOMES, NOT_A_REWARD)
        values: dict[str, Value] = {}
        self.scope = Scope(values, {each.name.id: each for each in functions}, explanations)
        self.enums: dict[str, Type] = {}
        self._texts: dict[str, Any] = {}

        for enum in enums:
            type = Type(Sort.INTEGER, 0, len(enum.members) - 1, enum.name.id, categorical=True)
            self.enums[enum.name.id] = type
            numbered = [constant(number, type) for number in range(len(enum.members))]
            values |= {name.id: vector(numbered[at]) for at, name in enumerate(enum.members)}
            values[enum.name.id] = vector(numbered)
        for const in consts:
            with problems.attempt(const.name.id):
                if any(const.value.find(syntax.String)):
                    self._texts[const.name.id] = self.literal(const.value)
                else:
                    values[const.name.id] = self.scope.vector(const.value)

    def literal(self, expression: syntax.Expression) -> Any:
        """A setting's value, as plain Python data."""
        match expression:
            case syntax.String(_, text):
                return text
            case syntax.Vector(_, items):
                return [self.literal(item) for item in items]
            case syntax.Mapping(_, entries):
                return {key.value: self.literal(value) for key, value in entries}
            case syntax.Name(_, name) if name not in self.scope.shared and name not in CONSTANTS:
                if name == "none" or name in self._texts:
                    return self._texts.get(name)
                if name not in self.scope.explanations:
                    quoted = f'text goes in quotes: `"{name}"`'
                    raise unknown(Role.VALUE, expression, self.scope.shared, otherwise=quoted)
        return _plain(self.scope.vector(expression).tolist())

    def settings(self, settings: Iterable[syntax.Setting], problems: Problems) -> dict[str, Given]:
        given: dict[str, Given] = {}
        for each in settings:
            with problems.attempt():
                if each.name.id in given:
                    raise SpecError(each.span, f"`{each.name.id}` is set twice", "keep one")
                given[each.name.id] = Given(self.literal(each.value), each.span)
        return given


def parse_value(text: str) -> Any:
    """A setting from the command line. What is not a constant of the language is plain text."""
    text = {"True": "true", "False": "false", "None": "none"}.get(text, text)
    try:
        spec = parser.parse(f"reward {text}")
        return Constants(spec, Problems()).literal(spec.all(syntax.Objective)[0].value)
    except SpecError:
        return text


def _plain(value: Term | list[Any]) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return bool(value.value) if value.type.sort is Sort.BOOL else value.value
