"""Gives each value a small code. A real or a wide integer is cut into bins."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.induction.factors import Factor
from hierarq.compiler.types import Type

NARROW_DOMAIN = 128  # An integer declared with so few values keeps them all.
MANY_LABELS = 1_024
FEW_VALUES = 20  # So does any number that was seen to take so few.
BINS = 24


@dataclass(frozen=True, eq=False)
class Bins:
    lows: np.ndarray  # The least value of each code.
    is_wide: bool

    def __len__(self) -> int:
        return len(self.lows)

    def codes(self, values: np.ndarray) -> np.ndarray:
        codes: np.ndarray = (self.lows.searchsorted(values, side="right") - 1).clip(0)
        return codes


def may_be_wide(factors: Iterable[Factor]) -> bool:
    return any(_may_be_binned(each.type) for each in factors)


def _may_be_binned(type: Type) -> bool:
    return type.count > (MANY_LABELS if type.categorical else NARROW_DOMAIN)


def bins_for(type: Type, values: np.ndarray) -> Bins:
    if type.count <= 2:
        return Bins(np.unique([values.min(), values.max()]), is_wide=False)
    distinct = np.unique(values)
    is_whole = bool((distinct == distinct.round()).all())
    # A real takes few values in a few steps whatever it is, so there they must also recur.
    is_few = len(distinct) <= (FEW_VALUES if is_whole else min(FEW_VALUES, len(values) / 10))
    if is_few or not _may_be_binned(type):
        return Bins(distinct, is_wide=False)
    low, high = float(distinct[0]), float(distinct[-1])
    digits = 0 if is_whole else digits_for((high - low) / BINS)
    edges = np.linspace(low, high, BINS, endpoint=False).round(digits)
    return Bins(np.unique([low, *edges[1:]]), is_wide=True)


def digits_for(precision: float) -> int:
    """How many decimals tell apart two numbers that are this far apart."""
    return 1 - int(np.floor(np.log10(precision or 1)))
