"""The states that have been visited, and options that lead back to any of them."""

import numpy as np
from scipy import sparse

from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.geometry import Grid

UNKNOWN = -1
GAMMA = 0.99
MAX_SWEEPS = 400
DOUBT = 0.1  # How many tries a guess counts for.


class Atlas:
    """Its arrays are [move, cell]."""

    def __init__(self, experience: Experience, grid: Grid, dead_ends: np.ndarray) -> None:
        self.grid = grid
        keys, self.examples, self.cells = np.unique(
            grid.keys(experience.states), return_index=True, return_inverse=True
        )
        self._by_key = dict(zip(keys.tolist(), range(len(keys)), strict=True))
        self._shape = (len(experience.moves), len(keys))
        self._pairs = experience.taken * len(keys) + self.cells[experience.origins]
        self.tries = self.total(np.ones(len(experience)))
        goes_on = ~(dead_ends | experience.terminated)
        pairs, arrivals = self._pairs[goes_on], self.cells[experience.origins + 1][goes_on]
        chances = GAMMA / (self.tries.ravel()[pairs] + DOUBT)
        self._steps = sparse.csr_array((chances, (pairs, arrivals)), (self.tries.size, len(keys)))

    def locate(self, state: np.ndarray) -> int:
        return self._by_key.get(int(self.grid.keys(state)), UNKNOWN)

    def total(self, of_steps: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._pairs, of_steps, self._shape[0] * self._shape[1])
        return sums.reshape(self._shape)

    def toward(self, prizes: np.ndarray, guesses: np.ndarray | float = 0.0) -> np.ndarray:
        """The worth of each move to an option that walks to one cell, and takes its prize.

        A move that has seldom been tried in a cell is worth nearly its guess.
        """
        values, guessed = prizes, guesses * DOUBT / (self.tries + DOUBT)
        for _ in range(MAX_SWEEPS):
            worths: np.ndarray = (self._steps @ values).reshape(self._shape) + guessed
            earlier, values = values, np.maximum(prizes, worths.max(axis=0))
            if (values <= 1.01 * earlier).all():
                break
        return worths
