"""Backward induction over a chain. Only actions take time."""

import numpy as np

from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.solving.chain import Chain, Sort

MOST_SWEEPS = 10_000


def best_values(chain: Chain, horizon: int) -> np.ndarray:
    """Each point's best expected return, undiscounted, with so many steps left."""
    backup = _Backup(chain, horizon)
    values = change = np.zeros(len(chain.points))
    for left in range(horizon - 1, -1, -1):
        following = backup(values)
        is_steady = np.allclose(following - values, change, rtol=0, atol=1e-12)
        values, change = following, following - values
        # A backup is convex, so if it adds the same at three points on a line, it does all along.
        if is_steady and left:
            far = values + left * change
            if np.allclose(backup(far - change), far, rtol=0, atol=1e-9):
                values = far
                break
    if (values[chain.starts] < backup.least).any():
        raise HierarqError("from some start, the spec goes on choosing without ever acting")
    return values


class _Backup:
    def __init__(self, chain: Chain, horizon: int) -> None:
        sorts = chain.points["sort"][chain.edges["tail"]]
        self.groups = {}
        for sort in (Sort.ACTION, Sort.CHOICE, Sort.DRAW):
            if len(edges := chain.edges[sorts == sort]):
                columns = (edges[name].copy() for name in ("head", "chance", "reward"))
                self.groups[sort] = (*np.unique(edges["tail"], return_index=True), *columns)
        self.is_timeless = chain.points["sort"] <= Sort.DRAW
        self.least = -horizon * np.abs(chain.edges["reward"]).max(initial=0) - 1

    def __call__(self, later: np.ndarray) -> np.ndarray:
        # Choices start from far below, so that going round without acting is never best.
        values = np.where(self.is_timeless, 1_000 * self.least, 0.0)
        self._update(Sort.ACTION, later, values)
        for _ in range(MOST_SWEEPS):
            before = values.copy()
            self._update(Sort.CHOICE, values, values)
            self._update(Sort.DRAW, values, values)
            if np.array_equal(values, before):
                break
        return values

    def _update(self, sort: Sort, source: np.ndarray, into: np.ndarray) -> None:
        if sort in self.groups:
            tails, firsts, heads, chances, rewards = self.groups[sort]
            if sort is Sort.CHOICE:
                into[tails] = np.maximum.reduceat(source[heads], firsts)
            else:
                into[tails] = np.add.reduceat(chances * (rewards + source[heads]), firsts)
