"""Splits one seed into streams that do not overlap."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    TRAINING_ENVIRONMENTS = 0
    TRAINING_MACHINE = 1
    NETWORKS = 2
    EVALUATION_ENVIRONMENTS = 3
    EVALUATION_MACHINE = 4
    HINDSIGHT = 5
    INDUCTION = 6
    DISTILLATION_ENVIRONMENTS = 7
    DISTILLATION_MACHINE = 8


def seeds_for(purpose: Purpose, seed: int, count: int) -> list[int]:
    words = np.random.SeedSequence([seed, purpose]).generate_state(count)
    return [int(word) >> 1 for word in words]  # Some simulators take only 31 bits.
