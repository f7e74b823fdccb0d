"""The Fourier basis: cosines of the numbers that a node sees, each scaled to 0..1."""

from itertools import combinations, product
from math import comb, isfinite

import numpy as np

from hierarq.compiler.types import Type

MOST_TERMS = 4_096


def extent(type: Type) -> tuple[float, float] | None:
    low, high = type.scale or (type.low, type.high)
    return (low, high) if isfinite(high - low) and high - low < 1e30 else None


def terms(numbers: int, order: int, coupled: int) -> int:
    return sum(comb(numbers, count) * order**count for count in range(coupled + 1))


def frequencies(numbers: int, order: int, most: int = MOST_TERMS) -> np.ndarray:
    """[term, number]. Where all the terms would be too many, each couples fewer numbers."""
    coupled = min(numbers, 1)
    while coupled < numbers and terms(numbers, order, coupled + 1) <= most:
        coupled += 1
    rows = np.zeros((terms(numbers, order, coupled), numbers))
    parts = (
        (list(which), multiples)
        for count in range(coupled + 1)
        for which in combinations(range(numbers), count)
        for multiples in product(range(1, order + 1), repeat=count)
    )
    for row, (which, multiples) in zip(rows, parts, strict=True):
        row[which] = multiples
    return np.pi * rows
