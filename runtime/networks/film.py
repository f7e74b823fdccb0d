"""Keeps each frame of an image once, as bytes. All else refers to a frame by its number."""

from math import prod

import numpy as np

from hierarq.compiler.program import Program
from hierarq.compiler.settings import PPOSettings
from hierarq.runtime.lasting import Ring

MAX_BYTES = 2**31
EXACT_NUMBERS = 2**24  # Features are 32-bit reals.
ROLLOUT_FRAMES = 20_000  # Room for an on-policy learner that seldom chooses.


class Film:
    """A ring of frames, each of which points to the one before it in its episode."""

    lasting = ("ring",)

    def __init__(self, shape: tuple[int, ...], depth: int, lanes: int, kept: int) -> None:
        self.depth = depth
        # A stack's oldest frame is this much older than its newest.
        self.kept, self.capacity = kept + lanes, kept + lanes * (depth + 1)
        self.shape, self.ring = shape, Ring(self.capacity)
        self.latest = np.zeros(lanes, np.int64)
        self.period = EXACT_NUMBERS // self.capacity * self.capacity

    def record(self, lanes: np.ndarray, frames: np.ndarray, are_first: np.ndarray) -> np.ndarray:
        """Gives the frames' numbers."""
        numbers: np.ndarray = (self.ring.count + np.arange(len(lanes))) % self.period
        slots = numbers % self.capacity
        self.ring.add({"frames": frames, "earlier": np.where(are_first, slots, self.latest[lanes])})
        self.latest[lanes] = slots
        return numbers

    def stacks(self, features: np.ndarray) -> np.ndarray:
        """The pixels for rows of features, as [row, channel, height, width], oldest frame first."""
        height, width, channels = self.shape
        stacks = np.empty((len(features), height, width, self.depth, channels), np.uint8)
        slots = features[:, -1].astype(np.int64) % self.capacity
        for age in range(1, self.depth + 1):
            stacks[:, :, :, -age] = self.ring.columns["frames"].take(slots, axis=0)
            slots = self.ring.columns["earlier"][slots]
        return stacks.reshape(len(features), height, width, -1).transpose(0, 3, 1, 2)

    def holds(self, features: np.ndarray) -> np.ndarray:
        """Whether each row's frames are still here."""
        return (self.ring.count - 1 - features[:, -1].astype(np.int64)) % self.period < self.kept


def film_for(program: Program, lanes: int, learning: bool) -> Film | None:
    image = program.spec.world.state.image
    if image is None:
        return None
    shape, kept = image.leaf.frame_shape, 0
    for plan in program.networks if learning else ():
        settings = plan.learner.settings
        if plan.image and isinstance(settings, PPOSettings) and not settings.frozen:
            kept = max(kept, 2 * settings.n_steps * lanes + ROLLOUT_FRAMES)
        elif plan.image and not settings.frozen:
            kept = max(kept, getattr(settings, "buffer_size", None) or MAX_BYTES // prod(shape))
    return Film(shape, program.spec.frames_stacked, lanes, min(kept, EXACT_NUMBERS // 4))
