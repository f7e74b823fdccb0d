"""Finds which columns an outcome depends on, by growing a tree of contexts under BDeu.

A conjunction that is seldom met gets a branch to itself. A table over all the parents at once
would bury its evidence under the cost of the cells where nothing happens.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import chdtrc, gammaln

from hierarq.compiler.induction.experience import row_keys

LEAF_PRIOR = 0.5  # The equivalent sample size of one leaf.
MAX_SPLITS = 96
SPLIT_COST = 1.0  # nats, beside the cost of saying which test it is


def bdeu(counts: np.ndarray, prior: float = LEAF_PRIOR) -> np.ndarray:
    """The log marginal likelihood of each row's counts of outcomes."""
    each = prior / counts.shape[-1]
    within = (gammaln(counts + each) - gammaln(each)).sum(axis=-1)
    score: np.ndarray = within + gammaln(prior) - gammaln(counts.sum(axis=-1) + prior)
    return score


@dataclass(frozen=True)
class Fit:
    score: float  # After the cost of its splits.
    gains: Counter[int]  # What the tests of each column add to the score.
    misfit: float  # The nats that its leaves leave unexplained.
    is_whole: bool = True  # False if it ran out of splits.


class Sample:
    """Rows of codes, each with an outcome and a weight. A *test* is `== code` or `<= code`."""

    def __init__(
        self,
        codes: np.ndarray,
        outcomes: np.ndarray,
        weights: np.ndarray,
        are_ordered: Sequence[bool],
    ) -> None:
        self._codes, self._weights = codes, weights
        self._classes = int(outcomes.max()) + 1
        self._outcomes = outcomes
        sizes = codes.max(axis=0).astype(int) + 1
        firsts = np.cumsum(sizes) - sizes
        self._column = np.repeat(np.arange(len(sizes)), sizes)
        self._first = firsts[self._column]
        self._slots = ((codes + firsts) * self._classes + outcomes[:, None]).astype(np.int32)
        code, size = np.arange(sizes.sum()) - self._first, sizes[self._column]
        equals = np.flatnonzero((size > 2) | (code == 1))
        below = np.flatnonzero(np.array(are_ordered)[self._column] & (code > 0) & (code < size - 2))
        self._equals, self._below = equals, below
        self._tests = np.concatenate([equals, below])
        self._choices = np.bincount(self._column[self._tests], minlength=len(sizes))

    def fit(self, allowed: np.ndarray, free: np.ndarray) -> Fit:
        """A tree on the allowed columns. A test of a free one costs less, as it is expected."""
        costs = SPLIT_COST + np.log(self._choices.clip(1)) + ~free * np.log(len(allowed))
        self._costs = np.where(allowed, costs, np.inf)[self._column[self._tests]]
        self._splits = MAX_SPLITS
        rows = np.arange(len(self._codes))
        return self._grow(rows, self._count(rows))

    def support(self, column: int, given: Sequence[int]) -> float:
        """The nats for a column, among rows that agree on the given ones. It is not greedy.

        It is the larger of what single contexts show under BDeu, and what all show together under
        Pearson's test, so that both a rare strong effect and a common weak one count.
        """
        contexts = np.unique(row_keys(self._codes[:, list(given)]), return_inverse=True)[1]
        shape = (int(contexts.max()) + 1, int(self._codes[:, column].max()) + 1, self._classes)
        cells = np.ravel_multi_index((contexts, self._codes[:, column], self._outcomes), shape)
        counts = np.bincount(cells, self._weights, prod(shape)).reshape(shape)
        totals, sizes = counts.sum(axis=1, keepdims=True), counts.sum(axis=2, keepdims=True)
        passing = np.concatenate([counts, counts.cumsum(axis=1)], axis=1)
        gains = (bdeu(passing) + bdeu(totals - passing) - bdeu(totals)).max(axis=1)
        tests = self._choices[column] * ((sizes > 0).sum(axis=1) > 1).sum()
        in_some = (gains - SPLIT_COST - np.log(max(tests, 1))).clip(0).sum()
        expected = sizes * totals / totals.sum(axis=2, keepdims=True)
        statistic = ((counts - expected) ** 2 / expected.clip(1)).sum()
        freedom = (((sizes > 0).sum(axis=1) - 1) * ((totals > 0).sum(axis=2) - 1)).sum()
        return float(max(in_some, -np.log(chdtrc(max(freedom, 1), statistic) + 1e-300)))

    def _count(self, rows: np.ndarray) -> np.ndarray:
        """[slot, outcome], where a slot is one code of one column."""
        weights = np.repeat(self._weights[rows], self._slots.shape[1])
        counts = np.bincount(self._slots[rows].ravel(), weights, len(self._column) * self._classes)
        return counts.reshape(-1, self._classes)

    def _grow(self, rows: np.ndarray, counts: np.ndarray) -> Fit:
        totals = counts[self._column == 0].sum(axis=0)
        present = totals[totals > 0]
        misfit = -float(present @ np.log(present / present.sum()))
        leaf = Fit(float(bdeu(totals)), Counter(), misfit, self._splits > 0)
        if len(present) < 2 or not self._splits or not len(self._tests):
            return leaf
        running = np.vstack([0 * totals, counts.cumsum(axis=0)])
        below = running[self._below + 1] - running[self._first[self._below]]
        passing = np.vstack([counts[self._equals], below])
        gains = bdeu(passing) + bdeu(totals - passing) - leaf.score
        best = int((np.where(gains > 1e-6, gains, -np.inf) - self._costs).argmax())
        # One part of a conjunction may not pay for itself, so the cost is charged afterwards.
        if gains[best] < 1 or self._costs[best] == np.inf:
            return leaf
        self._splits -= 1
        slot = self._tests[best]
        column, code = int(self._column[slot]), slot - self._first[slot]
        codes = self._codes[rows, column]
        passes = codes == code if best < len(self._equals) else codes <= code
        few, many = sorted((rows[passes], rows[~passes]), key=len)
        of_few = self._count(few)
        first, second = self._grow(few, of_few), self._grow(many, (counts - of_few).clip(0))
        split = Fit(
            first.score + second.score - self._costs[best],
            first.gains + second.gains + Counter({column: gains[best]}),
            first.misfit + second.misfit,
            first.is_whole and second.is_whole,
        )
        return split if split.score > leaf.score else leaf
