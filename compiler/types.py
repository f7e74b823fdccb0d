"""The types of scalars, with the range that each is known to lie in."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from math import inf, isfinite, isnan, prod


class Sort(IntEnum):
    """In order: mixing two sorts gives the later one."""

    BOOL = 0
    INTEGER = 1
    NUMBER = 2  # Stored as a real, but may serve as an integer if it proves whole.
    REAL = 3


@dataclass(frozen=True)
class Type:
    sort: Sort
    low: float = -inf
    high: float = inf
    enum: str | None = None
    categorical: bool = False  # Its values are labels, so their order says nothing.
    scale: tuple[float, float] | None = None  # A real domain: typical values, not a bound.

    @property
    def is_real(self) -> bool:
        return self.sort >= Sort.NUMBER

    @property
    def count(self) -> float:
        """How many values it has."""
        return inf if self.is_real else self.high - self.low + 1

    @property
    def is_finite(self) -> bool:
        return isfinite(self.count)

    def __str__(self) -> str:
        if self.enum:
            return f"a `{self.enum}`"
        return ("a bool", "an integer", "a number", "a real number")[self.sort]


BOOL = Type(Sort.BOOL, 0, 1, categorical=True)
INTEGER = Type(Sort.INTEGER)
NUMBER = Type(Sort.NUMBER)
REAL = Type(Sort.REAL)


def spanning(sort: Sort, values: Iterable[float]) -> Type:
    """The narrowest type of a sort that holds the values."""
    ends = list(values)
    if any(isnan(end) for end in ends):
        return Type(sort)
    low, high = min(ends), max(ends)
    if sort <= Sort.INTEGER and any(isfinite(end) and abs(end) >= 2**63 for end in ends):
        return Type(sort)  # It may wrap around.
    return Type(sort, low, high)


def join(types: Iterable[Type]) -> Type:
    """The type of a value that may come from any of several."""
    each = list(types)
    enums = {one.enum for one in each}
    return Type(
        max(one.sort for one in each),
        min(one.low for one in each),
        max(one.high for one in each),
        enum=enums.pop() if len(enums) == 1 else None,
        categorical=all(one.categorical for one in each),
    )


def combinations(types: Iterable[Type]) -> float:
    return prod(float(one.count) for one in types)
