"""Exploration that holds a random alternative for a while."""

import numpy as np

from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.compiler.networks import Network
from hierarq.compiler.settings import DQNSettings
from hierarq.runtime.networks.interface import Questions, Transitions

LENGTHS = np.arange(1, 17)
LENGTH_CHANCES = np.cumsum(LENGTHS**-2.0) / np.sum(LENGTHS**-2.0)
BOLDEST = 0.2  # The highest rate of a head that never succeeds.
SUCCESS_MEMORY = 20  # calls


class Repeats:
    """A head with a goal explores less as it succeeds more. Any other explores less with time."""

    lasting = ("success", "progress", "boldness")

    def __init__(
        self, plan: Network, settings: DQNSettings, streams: int, random: np.random.Generator
    ) -> None:
        self.settings, self.random = settings, random
        self.has_goal = np.array(plan.goal_heads)
        self.success = np.zeros(len(plan.goal_heads))
        self.progress: float | None = None  # None until learning starts.
        self.held = np.zeros(streams, np.int64)
        self.remaining = np.zeros(streams, np.int64)
        self.boldness = random.random(streams)  # Some calls explore hard, and some hardly at all.

    def perturb(self, questions: Questions, greedy: np.ndarray) -> np.ndarray:
        streams, available = questions.streams, questions.available
        each = np.arange(len(streams))
        holds = (self.remaining[streams] > 0) & available[each, self.held[streams]]
        starts = ~holds & (self.random.random(len(streams)) < self._rates(questions))
        if count := np.count_nonzero(starts):
            lots = self.random.random((count, available.shape[1])) + available[starts]
            self.held[streams[starts]] = lots.argmax(axis=1)
            lengths = LENGTHS[LENGTH_CHANCES.searchsorted(self.random.random(count))]
            self.remaining[streams[starts]] = lengths
        self.remaining[streams] -= 1
        return np.where(holds | starts, self.held[streams], greedy)

    def observe(self, transitions: Transitions) -> None:
        for row in np.flatnonzero((transitions.streams != NONE) & (transitions.outcomes > 0)):
            stream, head = transitions.streams[row], transitions.heads[row]
            succeeded = transitions.outcomes[row] == Outcome.SUCCEEDED
            self.success[head] += (succeeded - self.success[head]) / SUCCESS_MEMORY
            self.remaining[stream], self.boldness[stream] = 0, self.random.random()

    def _rates(self, questions: Questions) -> np.ndarray | float:
        if self.progress is None:
            return 1.0
        settings, heads = self.settings, questions.heads
        left = max(0.0, 1 - self.progress / max(settings.exploration_fraction, 1e-9))
        by_time = left * (settings.exploration_initial_eps - settings.exploration_final_eps)
        by_success = BOLDEST * self.boldness[questions.streams] * (1 - self.success[heads])
        return settings.exploration_final_eps + np.where(self.has_goal[heads], by_success, by_time)
