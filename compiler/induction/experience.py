"""Recorded transitions, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from hierarq.compiler.induction.bins import Bins, bins_for
from hierarq.compiler.induction.factors import Factor, Moves


@dataclass(frozen=True, eq=False)
class Experience:
    """Step `i` leads from `states[origins[i]]` to the state in the row after it."""

    factors: list[Factor]
    moves: Moves
    states: np.ndarray  # [state, factor]
    starts: np.ndarray  # The states at which episodes began.
    origins: np.ndarray
    taken: np.ndarray  # Each step's move.
    rewards: np.ndarray
    terminated: np.ndarray

    def __len__(self) -> int:
        return len(self.origins)

    def only(self, steps: np.ndarray | slice) -> Experience:
        kept = ("origins", "taken", "rewards", "terminated")
        return replace(self, **{name: getattr(self, name)[steps] for name in kept})

    def before(self, factor: int) -> np.ndarray:
        values: np.ndarray = self.states[:, factor][self.origins]
        return values

    def after(self, factor: int) -> np.ndarray:
        values: np.ndarray = self.states[:, factor][self.origins + 1]
        return values

    @cached_property
    def changed(self) -> np.ndarray:
        """[step, factor]"""
        differs: np.ndarray = np.asfortranarray((self.states[1:] != self.states[:-1])[self.origins])
        return differs

    @cached_property
    def episodes(self) -> np.ndarray:
        """Each step's episode."""
        return np.searchsorted(self.starts, self.origins, side="right") - 1

    @cached_property
    def bins(self) -> list[Bins]:
        return [bins_for(each.type, self.states[:, at]) for at, each in enumerate(self.factors)]

    @cached_property
    def codes(self) -> np.ndarray:
        """[state, factor]"""
        codes = np.zeros(self.states.shape, np.min_scalar_type(max(map(len, self.bins))))
        for factor, bins in enumerate(self.bins):
            codes[:, factor] = bins.codes(self.states[:, factor])
        return codes

    @cached_property
    def rates(self) -> np.ndarray:
        """The share of steps in which each factor changes."""
        rates: np.ndarray = self.changed.sum(axis=0) / max(len(self), 1)
        return rates

    @cached_property
    def usual_start(self) -> np.ndarray:
        """Each factor's commonest value at the start of an episode."""
        return np.array([commonest(each) for each in self.states[self.starts].T])

    @cached_property
    def starts_alike(self) -> np.ndarray:
        """For each factor, whether nearly every episode starts at that value."""
        alike: np.ndarray = (self.states[self.starts] == self.usual_start).mean(axis=0) >= 0.95
        return alike

    @cached_property
    def usual_reward(self) -> float:
        """What a step earns before anything has been achieved."""
        early = self.origins - self.starts[self.episodes] < 10
        usual = float(np.median(self.rewards[early] if early.any() else self.rewards))
        # Where some moves cost less than others, to take one is no achievement.
        moves = np.unique(self.taken) if usual < 0 else ()
        costs = (float(np.median(self.rewards[self.taken == each])) for each in moves)
        return max([usual, *(each for each in costs if each < 0)])

    @cached_property
    def pays(self) -> np.ndarray:
        """The steps that earn more than usual, or that put an end to a cost."""
        ends_cost = self.terminated & (self.rewards >= self.usual_reward) & (self.usual_reward < 0)
        paying: np.ndarray = (self.rewards > self.usual_reward) | ends_cost
        return paying

    @cached_property
    def payments(self) -> np.ndarray:
        """How many steps of its episode have paid, up to and with each."""
        total = np.cumsum(self.pays)
        payments: np.ndarray = (
            total - (total - self.pays)[self.episodes.searchsorted(self.episodes)]
        )
        return payments

    @cached_property
    def ruins(self) -> np.ndarray:
        """The steps that end an episode with nothing gained."""
        ruining: np.ndarray = self.terminated & ~self.pays
        return ruining

    def changed_any(self, factors: Sequence[int]) -> np.ndarray:
        return np.asarray(self.changed[:, list(factors)].any(axis=1))

    def keys(self, factors: Sequence[int]) -> np.ndarray:
        """For each state, a number that stands for those factors' codes."""
        return row_keys(self.codes[:, list(factors)])

    def distinct(self, factors: Sequence[int]) -> int:
        return len(np.unique(self.keys(factors)))

    def leads_to(self, events: np.ndarray, within: int) -> np.ndarray:
        """For each step, whether it or one of the next few in its episode is among the events."""
        steps = np.arange(len(self))
        at = np.append(np.flatnonzero(events), len(self) + within)
        coming = at[at.searchsorted(steps)]
        is_same_episode = self.episodes[coming.clip(max=len(self) - 1)] == self.episodes
        leads: np.ndarray = (coming - steps < within) & is_same_episode
        return leads

    def best_episode(self, among: np.ndarray | bool = True) -> np.ndarray:
        """Up to its last payment: the episode that earned most, and then soonest. Or no steps."""
        pays = self.pays & among
        paid = np.unique(self.episodes[pays])
        if not len(paid):
            return paid
        returns = np.bincount(self.episodes, self.rewards * among).round(9)
        firsts, lasts = self.episodes.searchsorted(paid), np.zeros(len(returns), int)
        lasts[self.episodes[pays]] = np.flatnonzero(pays)
        best = np.lexsort((lasts[paid] - firsts, -returns[paid]))[0]
        return np.arange(firsts[best], lasts[paid[best]] + 1)


def row_keys(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of integers. Sorting those is far quicker than sorting rows."""
    keys: np.ndarray = np.einsum("...i,i", rows, _mixers(rows.shape[-1]), dtype=np.int64)
    return keys


@cache
def _mixers(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1, 2**62, count)


def commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])
