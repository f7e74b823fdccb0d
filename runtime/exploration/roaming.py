"""What a plan for exploring is, and the simplest one."""

from collections.abc import Iterator

import numpy as np

RESTART = -1  # Among moves: end this episode, and start another.
Plan = Iterator[int]  # Between its moves, the log comes to hold the new state.

LONGEST_HOLD = 16


def at_random(moves: int, random: np.random.Generator, holding: bool) -> Plan:
    """Holding a move for a while carries further, where one step is small."""
    while True:
        lengths = random.zipf(2, 64).clip(max=LONGEST_HOLD) if holding else 1
        yield from np.repeat(random.integers(moves, size=64), lengths).tolist()
