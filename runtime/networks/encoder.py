"""Turns raw features into a network's inputs, by their types."""

from collections.abc import Sequence
from functools import cached_property
from math import sqrt

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.types import Type
from hierarq.runtime.machine.jit import entry_point

FEW_VALUES = 20  # An integer with so few is also given as one-hot.
MANY_LABELS = 1_024
MAX_OCTAVES = 8
MAX_WAVED = 16  # With more wide integers than this, as with a whole RAM, none gets waves.
CLIP = 10.0


class Encoder(nn.Module):
    """Numbers are standardised, labels are one-hot, and wide integers also become sine waves.

    A small network tells neighbouring positions apart far sooner from waves than from one input.
    """

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, features: Sequence[Type], limit: float = CLIP) -> None:
        super().__init__()
        self.limit = float(limit)
        numbers = [at for at, each in enumerate(features) if not _is_label(each)]
        hot = [
            (at, value)
            for at, each in enumerate(features)
            if _is_label(each) or 2 < each.count <= FEW_VALUES
            for value in range(int(each.low), int(each.high) + 1)
        ]
        waves = [
            (at, np.pi * 2**octave / features[at].count, phase)
            for at in waved(features)
            for octave in range(min(MAX_OCTAVES, int(np.log2(features[at].count)) - 1))
            for phase in (0, np.pi / 2)
        ]
        self.size = max(1, len(numbers) + len(hot) + len(waves))
        self.numbers = np.array(numbers, int)
        self.hot, self.hot_values = np.array(hot, int).reshape(-1, 2).T.copy()
        columns, *shapes = np.array(waves, np.float32).reshape(-1, 3).T
        self.waved, (self.frequencies, self.phases) = columns.astype(int), shapes

        scales = [_fixed_scale(features[at]) for at in numbers]
        self.adapts = np.array([scale is None for scale in scales], bool)
        low, high = np.array([scale or (-1, 1) for scale in scales], float).reshape(-1, 2).T
        self.register_buffer("mean", torch.from_numpy((low + high) / 2))
        self.register_buffer("variance", torch.from_numpy(((high - low) / 2) ** 2))
        self.register_buffer("count", torch.tensor(1e-4, dtype=torch.float64))

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.mean.numpy(), self.variance.numpy(), self.count.numpy().reshape(1)

    def adapt(self, features: np.ndarray) -> None:
        if len(features):
            _adapt(_packed(features), self.numbers, self.adapts, *self._moments)

    def forward(self, features: np.ndarray) -> Tensor:
        return torch.from_numpy(self.array(features))

    def array(self, features: np.ndarray) -> np.ndarray:
        features, (mean, variance, _) = _packed(features), self._moments
        inputs = np.zeros((len(features), self.size), np.float32)
        _fill(inputs, features, self.numbers, mean, variance, self.limit, self.hot, self.hot_values)
        if len(self.waved):
            first = len(self.numbers) + len(self.hot)
            angles = features.take(self.waved, axis=1) * self.frequencies + self.phases
            inputs[:, first:] = np.sin(angles)
        return inputs


def _packed(features: np.ndarray) -> np.ndarray:
    """Any other layout would be compiled for anew."""
    return np.ascontiguousarray(features, np.float32)


@entry_point
def _adapt(
    features: np.ndarray,
    numbers: np.ndarray,
    adapts: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    count: np.ndarray,
) -> None:
    """Takes each row into the running means and variances, by Welford's update."""
    for row in range(len(features)):
        count[0] += 1
        share = 1 / count[0]
        for at in range(len(numbers)):
            if adapts[at]:
                gap = features[row, numbers[at]] - mean[at]
                mean[at] += share * gap
                variance[at] += share * ((1 - share) * gap * gap - variance[at])


@entry_point
def _fill(
    inputs: np.ndarray,
    features: np.ndarray,
    numbers: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    limit: float,
    hot: np.ndarray,
    hot_values: np.ndarray,
) -> None:
    for at in range(len(numbers)):
        scale = 1 / sqrt(variance[at] + 1e-8)
        for row in range(len(features)):
            standard = (features[row, numbers[at]] - mean[at]) * scale
            inputs[row, at] = min(max(standard, -limit), limit)
    for row in range(len(features)):
        for at in range(len(hot)):
            inputs[row, len(numbers) + at] = features[row, hot[at]] == hot_values[at]


def waved(features: Sequence[Type]) -> list[int]:
    """The positions of the wide integers, if there are few."""
    wide = [
        at for at, x in enumerate(features) if FEW_VALUES < x.count < np.inf and not _is_label(x)
    ]
    return wide if len(wide) <= MAX_WAVED else []


def _is_label(type: Type) -> bool:
    return type.categorical and 2 < type.count <= MANY_LABELS


def _fixed_scale(type: Type) -> tuple[float, float] | None:
    is_narrow = 1 < type.count <= FEW_VALUES
    return (type.low, type.high) if is_narrow else type.scale
