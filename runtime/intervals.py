"""Bootstrap intervals."""

import numpy as np

RESAMPLES = 2_000
CONFIDENCE = 0.95


def interval_of_mean(samples: np.ndarray) -> np.ndarray:
    """The percentile interval over the first axis, as [low or high, ...]. It always repeats."""
    count = len(samples)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(weights @ samples / count, [tail, 1 - tail], axis=0)
