"""Finds the parents of one factor, or of the reward."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from hierarq.compiler.induction.bins import Bins, bins_for
from hierarq.compiler.induction.conditions import Column
from hierarq.compiler.induction.experience import Experience, row_keys
from hierarq.compiler.induction.trees import Fit, Sample
from hierarq.compiler.types import INTEGER

REWARD = -1  # Among factors: the objective, and whether the episode ends.

EDGE_COST = 4.0  # nats, beside the cost of saying whose parent it is
HINT = 0.7  # of that cost
BINNED_COST = 4  # times as much, since anything that marks an episode tells a little about a bin
MAX_WEIGHED = 10  # With more parents than this, none is tried without.
MAX_SCANNED = 32  # factors
MAX_PAIRED = 12
MAX_CELLS = 400_000  # of a sample
MAX_CLASSES = 8


@dataclass(frozen=True)
class Mechanism:
    columns: tuple[Column, ...] = ()
    evidence: dict[int, float] = field(default_factory=dict)  # For each parent, in nats.
    hints: frozenset[int] = frozenset()  # Factors that would be parents on a little more evidence.
    heeds_move: bool = False


def outcomes_of(experience: Experience, target: int, steps: np.ndarray) -> np.ndarray:
    """A class for what each step did to the target. 0 is nothing."""
    if target == REWARD:
        gains = experience.rewards[steps] - experience.usual_reward
        return np.asarray(2 * _classes(gains) + experience.terminated[steps])
    states, origins = experience.states[:, target], experience.origins[steps]
    changes, bins = states[origins + 1] - states[origins], experience.bins[target]
    if len(bins) <= 2:
        return np.asarray(changes != 0, int)
    if bins.is_wide:
        return _classes(changes)
    # A move either shifts a factor or sets it. The view with fewer outcomes is the truer one.
    settings = np.where(changes != 0, experience.codes[origins + 1, target] + 1, 0)
    return min((_ranks(each) for each in (settings, changes)), key=np.max)


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = np.zeros(len(values), int)
    ranks[values != 0] = 1 + np.unique(values[values != 0], return_inverse=True)[1]
    return ranks


def _classes(values: np.ndarray) -> np.ndarray:
    """Their ranks if they are few. Otherwise their signs, and whether they are large."""
    if (ranks := _ranks(values)).max(initial=0) < MAX_CLASSES:
        return ranks
    is_graded = (values != 0).mean() > 0.1
    is_large = is_graded & (np.abs(values) > np.median(np.abs(values[values != 0])))
    return _ranks(np.sign(values) * (1 + is_large))


def bins_of(experience: Experience, column: Column) -> Bins:
    if column.origin is None:
        return experience.bins[column.factor]
    gaps = column.read(experience.states)
    if any(experience.bins[each].is_wide for each in column.factors):
        return bins_for(INTEGER, gaps)
    return Bins(np.unique(gaps), is_wide=False)


def find_mechanism(
    experience: Experience, target: int, steps: np.ndarray, forbidden: Collection[int] = ()
) -> Mechanism:
    outcomes = outcomes_of(experience, target, steps) if len(steps) else steps
    if not outcomes.any():
        return Mechanism()
    varied = [at for at, x in enumerate(experience.bins) if len(x) > 1 and at not in forbidden]
    plain = _Search(experience, target, steps, outcomes, [Column(each) for each in varied])
    pairs = _pairs(experience, varied) if plain.first.misfit > 2 * plain.edge_cost else []
    if pairs:
        paired = _Search(experience, target, steps, outcomes, plain.columns + pairs, like=plain)
        if paired.first.score > plain.first.score + plain.edge_cost:
            return paired.narrowed()
    return plain.narrowed()


def _pairs(experience: Experience, varied: list[int]) -> list[Column]:
    """Gaps that may matter where neither side does alone: to a thing that lies still, or parity."""
    factors, rates = experience.factors, experience.rates
    flags = [each for each in varied if len(experience.bins[each]) == 2]
    others = sorted((each for each in varied if each not in flags), key=lambda each: -rates[each])
    pairs = [Column(*each) for each in combinations(flags, 2)] if len(flags) <= MAX_PAIRED else []
    for fast, slow in combinations(others if len(others) <= MAX_PAIRED else [], 2):
        if factors[fast].is_ordered and factors[slow].is_ordered and rates[fast] > 5 * rates[slow]:
            pairs.append(Column(fast, slow))
    return pairs


class _Search:
    """Its sample's last column is the move."""

    def __init__(
        self,
        experience: Experience,
        target: int,
        steps: np.ndarray,
        outcomes: np.ndarray,
        columns: list[Column],
        like: _Search | None = None,
    ) -> None:
        self.target, self.columns, self.factors = target, columns, len(experience.factors)
        self.edge_cost = EDGE_COST + np.log(self.factors)
        origins, moves = experience.origins[steps], experience.taken[steps]
        plain = [each.factor for each in columns if each.origin is None]
        codes = np.column_stack([experience.codes[origins][:, plain], moves.astype(np.uint16)])
        self.rows: np.ndarray
        self.weights: np.ndarray
        self.rows, self.weights = (like.rows, like.weights) if like else _distinct(codes, outcomes)
        self.is_binned = sum(experience.bins[each].is_wide for each in plain) > 1
        if self.is_binned:
            # Steps within one bin are not independent trials, so each counts only if it is new.
            self.weights = np.ones(len(self.rows))
            self.edge_cost *= BINNED_COST
        states = experience.states[origins[self.rows]]
        gaps = [
            bins_of(experience, each).codes(each.read(states)) for each in columns[len(plain) :]
        ]
        codes = np.column_stack([codes[self.rows, :-1], *gaps, moves[self.rows]])
        are_ordered = [experience.factors[each.factor].is_ordered for each in columns]
        self.sample = Sample(codes, outcomes[self.rows], self.weights, [*are_ordered, False])
        self.free = np.array([*(each == Column(target) for each in columns), True])
        self.first = self.sample.fit(np.ones(len(self.free), bool), self.free)
        if self.first.is_whole and len(self._gains(self.first)) > 0:
            self._try_without_stand_ins(codes[:, : len(plain)], outcomes[self.rows])

    def _try_without_stand_ins(self, codes: np.ndarray, outcomes: np.ndarray) -> None:
        """A greedy tree may start from a factor that merely comes with a conjunction.

        So it is grown again from the factors that were alike whenever the target left some value,
        and then without each of its parents in turn.
        """
        factors = np.array([each.factor for each in self.columns[: codes.shape[1]]])
        own = codes[:, factors == self.target].sum(axis=1)
        for value in np.unique(own[outcomes > 0])[:2]:
            effects = codes[(outcomes > 0) & (own == value)]
            self._adopt(self._fit(set(factors[(effects == effects[0]).all(axis=0)].tolist())))
        left = set(factors.tolist())
        for parent in list(self._gains(self.first))[:MAX_WEIGHED]:
            if parent in self._gains(self.first) and self._adopt(self._fit(left - {parent})):
                left.remove(parent)

    def _adopt(self, fit: Fit) -> bool:
        is_better = fit.score > self.first.score
        self.first = fit if is_better else self.first
        return is_better

    def narrowed(self) -> Mechanism:
        """Drops, weakest first, each parent that the tree does nearly as well without."""
        fit, hints = self.first, set()
        evidence = self._gains(fit)
        while fit.is_whole and 0 < len(evidence) <= MAX_WEIGHED:
            without = {each: self._fit(evidence.keys() - {each}) for each in evidence}
            evidence = {each: fit.score - other.score for each, other in without.items()}
            if not self.is_binned:
                evidence = {x: min(nats, self._support(x, fit)) for x, nats in evidence.items()}
            weakest = min(evidence, key=evidence.__getitem__)
            if evidence[weakest] >= self.edge_cost:
                break
            if evidence[weakest] > HINT * self.edge_cost:
                hints.add(weakest)
            fit = without[weakest]
            evidence = self._gains(fit)
        used = [each for each in fit.gains if not self.free[each]]
        while len(evidence) < MAX_WEIGHED and (overlooked := self._overlooked(fit, used)):
            used.append(overlooked[1])
            evidence[self.columns[overlooked[1]].factor] = overlooked[0]
        heeds_move = fit.gains[len(self.columns)] > 2 * self.edge_cost
        columns = tuple(self.columns[each] for each in sorted(used))
        hints -= evidence.keys()
        return Mechanism(columns, dict(sorted(evidence.items())), frozenset(hints), heeds_move)

    def _overlooked(self, fit: Fit, used: list[int]) -> tuple[float, int] | None:
        """A column that matters only together with the others, so that no one split shows it."""
        if self.is_binned or self.factors > MAX_SCANNED or fit.misfit < self.edge_cost:
            return None
        given = [*np.flatnonzero(self.free), *used]
        others = (at for at, x in enumerate(self.columns) if at not in given and x.origin is None)
        best = max(((self.sample.support(each, given), each) for each in others), default=None)
        return best if best and best[0] > 2 * self.edge_cost else None

    def _support(self, parent: int, fit: Fit) -> float:
        used = [each for each in fit.gains if not self.free[each]]
        own = [each for each in used if parent in self.columns[each].factors]
        given = [*np.flatnonzero(self.free), *(each for each in used if each not in own)]
        return max(self.sample.support(each, given) for each in own)

    def _gains(self, fit: Fit) -> dict[int, float]:
        gains: dict[int, float] = {}
        for at, gain in fit.gains.items():
            for factor in self.columns[at].factors if not self.free[at] else ():
                gains[factor] = gains.get(factor, 0.0) + gain
        gains.pop(self.target, None)
        return gains

    def _fit(self, parents: set[int]) -> Fit:
        parents = parents | {self.target}
        allowed = [parents.issuperset(each.factors) for each in self.columns]
        return self.sample.fit(np.array([*allowed, True]), self.free)


def _distinct(codes: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that differ, with their counts. A common outcome is thinned, which biases no odds."""
    random = np.random.default_rng(0)
    keys = row_keys(codes) + outcomes
    _, rows, counts = np.unique(keys, return_index=True, return_counts=True)
    most = max(2_000, MAX_CELLS // codes.shape[1] // (outcomes.max() + 1))
    counts = random.binomial(
        counts, (most / np.bincount(outcomes[rows])[outcomes[rows]]).clip(max=1)
    )
    return rows[counts > 0], counts[counts > 0].astype(float)
