"""Fits a tree that loses as little of a teacher's value as it can, with few leaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10
from typing import Any

import numpy as np

TRIES = 24
GROWTH = 3  # A tree is grown to so many times the leaves that it may keep, and then pruned.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Lessons:
    """Distinct states of a choice, with what each alternative would lose there."""

    features: np.ndarray
    regrets: np.ndarray  # [row, alternative]
    available: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Leaf:
    order: tuple[int, ...]  # It takes the first of these that is available.
    leaves = 1

    def leaf_for(self, _: np.ndarray) -> Leaf:
        return self


@dataclass(frozen=True)
class Split:
    feature: int
    threshold: float
    low: Tree  # Where the feature is at most the threshold.
    high: Tree

    @property
    def leaves(self) -> int:
        return self.low.leaves + self.high.leaves

    def leaf_for(self, features: np.ndarray) -> Leaf:
        return (self.low if features[self.feature] <= self.threshold else self.high).leaf_for(
            features
        )


Tree = Leaf | Split
Frontier = list[tuple[float, Tree]]  # The least loss with 1, 2, ... leaves, and a tree that has it.


def pick(tree: Tree, features: np.ndarray, available: np.ndarray) -> int | None:
    return next((each for each in tree.leaf_for(features).order if available[each]), None)


def candidates(lessons: Lessons, most_leaves: int, seed: int) -> list[Tree]:
    """The best tree of each size that is better than all smaller ones, largest first."""
    best: dict[int, tuple[float, Tree]] = {}
    for grown in _grown(lessons, most_leaves, seed):
        for loss, tree in _pruned(grown, 0, np.arange(len(lessons.weights)), lessons, most_leaves):
            if loss < best.get(tree.leaves, (np.inf,))[0]:
                best[tree.leaves] = loss, tree
    kept: Frontier = []
    for _, (loss, tree) in sorted(best.items()):
        if not kept or loss < kept[-1][0] - NEGLIGIBLE:
            kept.append((loss, tree))
    return [tree for _, tree in reversed(kept)]


def _grown(lessons: Lessons, most_leaves: int, seed: int) -> Iterator[Any]:
    """Greedy trees differ with what they may look at, and how sharply the best is told apart."""
    from sklearn.tree import DecisionTreeRegressor  # It takes a second to load.

    if not lessons.features.shape[1]:
        yield None
        return
    stakes = lessons.regrets.mean(axis=1, keepdims=True) + NEGLIGIBLE
    for attempt in range(TRIES):
        merits = np.exp(-lessons.regrets / (stakes * (0.01, 0.2, 1.0)[attempt % 3]))
        if attempt % 2:
            merits /= merits.sum(axis=1, keepdims=True)
        grower = DecisionTreeRegressor(
            max_leaf_nodes=max(2, GROWTH * most_leaves),
            max_features=None if attempt < 6 else 0.5,
            random_state=(seed * TRIES + attempt) % 2**32,
        )
        yield grower.fit(
            lessons.features, merits, lessons.weights * stakes[:, 0] / stakes.mean()
        ).tree_


def _pruned(grown: Any, node: int, rows: np.ndarray, lessons: Lessons, most: int) -> Frontier:
    frontier: Frontier = [_leaf(lessons, rows)]
    if grown is None or grown.children_left[node] < 0 or frontier[0][0] <= NEGLIGIBLE:
        return frontier
    feature = int(grown.feature[node])
    values = lessons.features[rows, feature]
    is_low = values.astype(np.float32) <= grown.threshold[node]
    if is_low.all() or not is_low.any():
        return frontier
    threshold = _roundest(values[is_low].max(), values[~is_low].min())
    lows = _pruned(grown, grown.children_left[node], rows[is_low], lessons, most)
    highs = _pruned(grown, grown.children_right[node], rows[~is_low], lessons, most)
    for leaves in range(2, min(most, len(lows) + len(highs)) + 1):
        shares = range(max(1, leaves - len(highs)), min(leaves - 1, len(lows)) + 1)
        share = min(shares, key=lambda x: lows[x - 1][0] + highs[leaves - x - 1][0])
        (low_loss, low), (high_loss, high) = lows[share - 1], highs[leaves - share - 1]
        is_better = low_loss + high_loss < frontier[-1][0] - NEGLIGIBLE
        split = Split(feature, threshold, low, high)
        frontier.append((low_loss + high_loss, split) if is_better else frontier[-1])
    return frontier


def _leaf(lessons: Lessons, rows: np.ndarray) -> tuple[float, Leaf]:
    """Its best alternative, then the best where that is not available, and so on."""
    order, loss = [], 0.0
    while len(rows):
        regrets, available = lessons.regrets[rows], lessons.available[rows]
        totals = np.where(available.any(axis=0), lessons.weights[rows] @ regrets, np.inf)
        order.append(best := int(totals.argmin()))
        served = available[:, best]
        loss += float(lessons.weights[rows[served]] @ regrets[served, best])
        rows = rows[~served]
    return loss, Leaf(tuple(order))


def _roundest(low: float, high: float) -> float:
    """A number with few digits, near the middle of a gap: at least `low`, and below `high`."""
    if low == int(low) and high == int(high):
        return float((low + high - 1) // 2)
    digits = -floor(log10(high - low))
    return next(
        x for x in (round((low + high) / 2, digits + more) for more in range(20)) if low <= x < high
    )
