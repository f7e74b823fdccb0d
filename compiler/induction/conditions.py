"""Tests of a state, and how a spec writes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from hierarq.compiler.induction.factors import Factor, spell_number
from hierarq.compiler.types import Sort


@dataclass(frozen=True)
class Column:
    """A factor, or how far it is from another."""

    factor: int
    origin: int | None = None

    @property
    def factors(self) -> tuple[int, ...]:
        return (self.factor,) if self.origin is None else (self.factor, self.origin)

    def read(self, states: np.ndarray) -> np.ndarray:
        values: np.ndarray = states[..., self.factor]
        return values if self.origin is None else values - states[..., self.origin]


@dataclass(frozen=True)
class Condition:
    """The column has one of the `values`, or, if it is wide, lies within the `bounds`."""

    column: Column
    values: tuple[float, ...] = ()
    bounds: tuple[float, float] | None = None

    @staticmethod
    def equal(factor: int, *values: float) -> Condition:
        return Condition(Column(factor), values)

    @property
    def factor(self) -> int:
        return self.column.factor

    @property
    def is_point(self) -> bool:
        return len(self.values) == 1

    def holds(self, states: np.ndarray) -> np.ndarray:
        read = self.column.read(states)
        if self.bounds:
            return (self.bounds[0] <= read) & (read < self.bounds[1])
        return np.asarray(read == self.values[0]) if self.is_point else np.isin(read, self.values)

    def spell_value(self, factors: Sequence[Factor]) -> str:
        """For a point: what the factor must equal."""
        if self.column.origin is None:
            return factors[self.factor].spell(self.values[0])
        origin, gap = factors[self.column.origin].name, self.values[0]
        return f"{origin} {'-+'[gap > 0]} {spell_number(abs(gap))}" if gap else origin

    def spell(self, factors: Sequence[Factor]) -> str:
        factor, values = factors[self.factor], self.values
        name = " - ".join(factors[each].name for each in self.column.factors)
        spell = factor.spell if self.column.origin is None else spell_number
        if self.bounds:
            low, high = self.bounds
            above = "" if low == -inf else f"{spell_number(low)} <= "
            return above + name + ("" if high == inf else f" < {spell_number(high)}")
        if self.is_point and factor.type.sort is Sort.BOOL:
            return name if values[0] else f"not {name}"
        if self.is_point:
            return f"{factor.name} == {self.spell_value(factors)}"
        low, high = (
            (factor.type.low, factor.type.high) if self.column.origin is None else (-inf, inf)
        )
        if len(values) == high - low:
            missing = next(x for x in range(int(low), int(high) + 1) if x not in values)
            return f"{name} != {spell(missing)}"
        if not is_run(values):
            return f"{name} in [{', '.join(map(spell, values))}]"
        if factor.is_ordered and values[-1] == high:
            return f"{name} >= {spell(values[0])}"
        return f"{name} in {spell(values[0])}..{spell(values[-1])}"


def is_run(values: Sequence[float]) -> bool:
    """Whether they are consecutive integers."""
    return list(values) == list(range(int(values[0]), int(values[-1]) + 1))


def all_hold(conditions: Iterable[Condition], states: np.ndarray) -> np.ndarray:
    holds = np.ones(states.shape[:-1], bool)
    for condition in conditions:
        holds &= condition.holds(states)
    return holds


def spell_all(conditions: Iterable[Condition], factors: Sequence[Factor]) -> str:
    return " and ".join(each.spell(factors) for each in conditions)
