"""A ring of transitions, sampled with n-step returns and a taste for rare states."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.compiler.networks import Network
from hierarq.compiler.types import Sort
from hierarq.runtime.lasting import Ring
from hierarq.runtime.memory import capacity_for
from hierarq.runtime.networks.encoder import waved
from hierarq.runtime.networks.film import Film
from hierarq.runtime.networks.interface import Transitions

AT_START = ("features", "available", "alternatives", "controls", "evidence", "heads")
AT_END = ("next_features", "next_available")
LESSON = ("rewards", "discounts", "applies")
KEPT = (*AT_START, *AT_END, *LESSON)
BINS = 32
CELLS = 2**18
BATCHES_PER_DRAW = 64
_RUNNING = int(Outcome.RUNNING)


@dataclass(frozen=True)
class Batch:
    features: np.ndarray
    available: np.ndarray
    alternatives: np.ndarray
    controls: np.ndarray
    evidence: np.ndarray
    heads: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    applies: np.ndarray
    next_features: np.ndarray
    next_available: np.ndarray


class Replay:
    lasting = ("ring", "oldest")

    def __init__(
        self, plan: Network, random: np.random.Generator, film: Film | None = None
    ) -> None:
        self.ring = Ring(capacity_for(plan))
        self.capacity, self.columns = self.ring.capacity, self.ring.columns
        self.film = film if plan.image else None
        self.oldest = 0  # The rows before it have lost their frames.
        self.random = random
        self.open_calls: dict[int, int] = {}

        # A state's cell is its wide integers, binned, and its flags.
        self.binned = waved(plan.features)
        flags = [at for at, each in enumerate(plan.features) if each.sort is Sort.BOOL]
        self.binned += flags if self.binned else []
        self.widths = np.array([max(1, plan.features[at].count / BINS) for at in self.binned])
        self.mixers = random.integers(1, 2**31, len(self.binned))
        self.drawn: Iterator[np.ndarray] = iter(())

    @property
    def count(self) -> int:
        return self.ring.count

    def add(self, transitions: Transitions) -> None:
        numbers = np.arange(self.count, self.count + len(transitions))
        columns = {name: getattr(transitions, name) for name in KEPT}
        # The next choice of the same call, if it was greedy.
        columns["following"] = np.full(len(numbers), NONE)
        if self.binned:
            bins = (transitions.features[:, self.binned] // self.widths).astype(np.int64)
            columns["cells"] = (bins @ self.mixers % CELLS).astype(np.int32)
        self.ring.add(columns)

        following, oldest = self.columns["following"], max(0, self.count - self.capacity)
        details = (numbers, transitions.streams, transitions.greedy, transitions.outcomes)
        for number, stream, greedy, outcome in zip(*(x.tolist() for x in details), strict=True):
            before = self.open_calls.pop(stream, NONE)
            if greedy and before >= oldest:
                following[before % self.capacity] = number % self.capacity
            if outcome == _RUNNING:
                self.open_calls[stream] = number

    def sample(self, size: int, n_steps: int) -> Batch:
        """Returns run on only over the chooser's own greedy choices, as in Watkins's Q(lambda)."""
        rows = last = self._rows(size)
        kept = self.columns
        rewards, discounts, applies = (kept[x].take(rows, axis=0) for x in LESSON)
        if n_steps > 1:
            # A longer return teaches one head, so with several, half the batch stays at one step.
            goes_on = np.arange(size) < (size if applies.shape[1] == 1 else size // 2)
            for _ in range(n_steps - 1):
                goes_on &= (following := kept["following"][last]) != NONE
                last = np.where(goes_on, following, last)
                rewards += goes_on[:, None] * discounts * kept["rewards"][last]
                discounts = np.where(
                    goes_on[:, None], discounts * kept["discounts"][last], discounts
                )
            is_chooser = np.arange(applies.shape[1]) == kept["heads"][rows, None]
            applies *= is_chooser | (last == rows)[:, None]
        return Batch(
            **{name: kept[name].take(rows, axis=0) for name in AT_START},
            **{name: kept[name].take(last, axis=0) for name in AT_END},
            rewards=rewards,
            discounts=discounts,
            applies=applies,
        )

    def _rows(self, size: int) -> np.ndarray:
        if self.film:
            return self._rows_with_frames(size, self.film)
        filled = min(self.count, self.capacity)
        if not self.binned:
            return self.random.integers(filled, size=size)
        if (rows := next(self.drawn, None)) is not None:
            return rows
        cells = self.columns["cells"][:filled]
        weights = np.bincount(cells)[cells] ** -0.5
        shape = (BATCHES_PER_DRAW, size)
        self.drawn = iter(self.random.choice(filled, shape, p=weights / weights.sum()))
        return next(self.drawn)

    def _rows_with_frames(self, size: int, film: Film) -> np.ndarray:
        while True:
            self.oldest = max(self.oldest, self.count - self.capacity)
            numbers = self.random.integers(self.oldest, self.count, size=size)
            lost = numbers[~film.holds(self.columns["features"][numbers % self.capacity])]
            if not len(lost) or self.oldest == self.count - 1:
                return numbers % self.capacity
            self.oldest = min(int(lost.max()) + 1, self.count - 1)
