"""Cells and boxes among states. A box is its lows, then its highs."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from hierarq.compiler.induction.experience import row_keys


class Grid:
    """Gives one key to all the states whose factors lie in the same cell."""

    def __init__(
        self,
        factors: Sequence[int],
        widths: Sequence[float] | np.ndarray | None = None,
        corner: np.ndarray | float = 0.0,
    ) -> None:
        self.factors, self.corner = np.array(factors, int), corner
        self.widths = np.ones(len(factors)) if widths is None else np.array(widths, float)

    def keys(self, states: np.ndarray) -> np.ndarray:
        cells = np.floor((states[..., self.factors] - self.corner) / self.widths)
        return row_keys(cells.astype(np.int64))

    def numbers(self, states: np.ndarray) -> np.ndarray:
        return np.unique(self.keys(states), return_inverse=True)[1]


def within(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    are_inside: np.ndarray = ((box[0] <= points) & (points <= box[1])).all(axis=-1)
    return are_inside


def grown(
    box: np.ndarray, strides: np.ndarray, may_grow: Callable[[np.ndarray, np.ndarray], bool]
) -> np.ndarray:
    """Pushes the faces out in turn, each until `may_grow(box, wider)` refuses."""
    faces = list(product(range(2), range(len(strides))))
    for side, axis in faces:
        wider = box.copy()
        wider[side, axis] += strides[axis] if side else -strides[axis]
        if may_grow(box, wider):
            box = wider
            faces.append((side, axis))
    return box
