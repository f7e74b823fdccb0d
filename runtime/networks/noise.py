"""Exploration: epsilon-greedy, and for real choices noise that drifts instead of cancelling out."""

import numpy as np

from hierarq.runtime.networks.interface import Transitions

LONGEST_MEMORY = 30  # choices
MOOD_LENGTH = 300  # choices, on average


def epsilon_greedy(
    values: np.ndarray, epsilon: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's pick, and whether that was greedy. Ties go by lot, and -inf is never picked."""
    strays = random.random((len(values), 1)) < epsilon
    is_open = np.where(strays, values > -np.inf, values == values.max(axis=1, keepdims=True))
    return (random.random(values.shape) + is_open).argmax(axis=1), ~strays[:, 0]


class Drift:
    """Standard normal noise for each stream.

    A stream's *mood* is how long it keeps its noise and how bold it is. It changes with each call,
    and now and then within one.
    """

    lasting = ("noise", "kept", "boldness")

    def __init__(self, streams: int, size: int, random: np.random.Generator) -> None:
        self.random = random
        self.noise = random.standard_normal((streams, size), np.float32)
        self.kept, self.boldness = np.zeros((2, streams, 1), np.float32)
        self._change_mood(np.arange(streams))

    def draw(self, streams: np.ndarray) -> np.ndarray:
        self._change_mood(streams[self.random.random(len(streams)) < 1 / MOOD_LENGTH])
        kept, noise = self.kept[streams], self.noise[streams]
        fresh = self.random.standard_normal(noise.shape, np.float32)
        self.noise[streams] = kept * noise + np.sqrt(1 - kept**2) * fresh
        return self.noise.take(streams, axis=0)

    def observe(self, transitions: Transitions) -> None:
        self._change_mood(transitions.streams[transitions.outcomes > 0])

    def _change_mood(self, streams: np.ndarray) -> None:
        if len(streams):
            memory, self.boldness[streams] = self.random.random((2, len(streams), 1))
            self.kept[streams] = 1 - LONGEST_MEMORY**-memory
