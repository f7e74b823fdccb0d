"""Writes values, calls and actions in a spec's own words."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.spaces import path_text
from hierarq.compiler.terms import Term
from hierarq.compiler.types import Sort, Type
from hierarq.compiler.vectors import Vector
from hierarq.grammar import syntax

SHORT = 4  # items
LONGEST_VALUE = 60  # characters


class Vocabulary:
    def __init__(self, spec: CheckedSpec) -> None:
        self.spec = spec
        self.labels: dict[str | None, dict[int, str]] = {
            enum.name.id: dict(enumerate(member.id for member in enum.members))
            for enum in spec.hierarchy.spec.all(syntax.Enum)
        }
        self.actions: dict[int, str] = {}
        for name, action in spec.world.actions.items():
            for at, number in enumerate(action.numbers):
                self.actions.setdefault(number, f"{name}[{at}]" if action.length else name)
        if spec.world.spaces.is_discrete:
            none = int(spec.world.spaces.action_low[0]) - 1
            self.labels.setdefault("action", self.actions | {none: "none"})

    @property
    def readouts(self) -> dict[str, Vector]:
        """What describes a state: the variables, or with none, the inputs that are read."""
        world = self.spec.world
        inputs = {path_text(leaf.path): each.values for leaf, each in world.state.inputs.items()}
        return {each.name: each.cells for each in world.variables} or inputs

    @property
    def columns(self) -> dict[str, Term]:
        """Each number of the readouts, with those of short ones first."""
        readouts = sorted(self.readouts.items(), key=lambda each: each[1].size > SHORT)
        return {
            f"{name}{list(index) if index else ''}": term
            for name, terms in readouts
            for index, term in np.ndenumerate(terms)
        }

    def names_of(self, type: Type) -> dict[int, str]:
        """The values of a type that have names."""
        return {0: "false", 1: "true"} if type.sort is Sort.BOOL else self.labels.get(type.enum, {})

    def number(self, type: Type, value: float) -> str:
        if type.is_real:
            return figure(value)
        return self.names_of(type).get(int(value)) or str(int(value))

    def range(self, type: Type) -> str:
        low, high = (self.number(type, x) if isfinite(x) else "" for x in (type.low, type.high))
        if low == high:
            return low
        return (
            f"in {low}..{high}" if low and high else f"at least {low}" if low else f"at most {high}"
        )

    def value(self, terms: Vector, numbers: Sequence[float] | np.ndarray) -> str:
        """`numbers` are flat, and `terms` give their shape and types."""
        if not terms.ndim:
            return self.number(terms.item().type, numbers[0])
        rows = zip(terms, np.reshape(numbers, (len(terms), terms[:1].size)), strict=True)
        return f"[{', '.join(self.value(np.asarray(each), row) for each, row in rows)}]"

    def arguments(self, name: str, numbers: Sequence[float] | np.ndarray) -> list[str]:
        spelled, at = [], 0
        for parameter in self.spec.nodes[name].parameters:
            spelled.append(self.value(parameter.values, numbers[at : at + parameter.values.size]))
            at += parameter.values.size
        return spelled

    def call(self, name: str, numbers: Sequence[float] | np.ndarray) -> str:
        arguments = self.arguments(name, numbers)
        return f"{name}({', '.join(arguments)})" if arguments else name

    def action(self, numbers: Sequence[float] | np.ndarray) -> str:
        if not self.spec.world.spaces.is_discrete:
            return f"[{', '.join(f'{each:.2f}' for each in numbers)}]"
        return self.actions.get(int(numbers[0])) or f"action {int(numbers[0])}"


def figure(value: float) -> str:
    """A real number to four digits, which is enough for a person."""
    if isfinite(value) and 1_000 <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value + 0.0:.4g}"


def pairs(values: dict[str, str]) -> str:
    return ", ".join(f"{name} = {clipped(value)}" for name, value in values.items())


def clipped(value: str) -> str:
    is_long = len(value) > LONGEST_VALUE and "," in value[:LONGEST_VALUE]
    return f"{value[:LONGEST_VALUE].rpartition(',')[0]}, ...]" if is_long else value
