"""Turns raw features into a network's inputs, by their types."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.types import Type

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
        self.limit = limit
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
        self.hot, self.hot_values = np.array(hot, int).reshape(-1, 2).T
        columns, *shapes = np.array(waves, np.float32).reshape(-1, 3).T
        self.waved, (self.frequencies, self.phases) = columns.astype(int), shapes

        scales = [_fixed_scale(features[at]) for at in numbers]
        self.adapts = np.array([scale is None for scale in scales], bool)
        low, high = np.array([scale or (-1, 1) for scale in scales], float).reshape(-1, 2).T
        self.register_buffer("mean", torch.from_numpy((low + high) / 2))
        self.register_buffer("variance", torch.from_numpy(((high - low) / 2) ** 2))
        self.register_buffer("count", torch.tensor(1e-4, dtype=torch.float64))

    def adapt(self, features: np.ndarray) -> None:
        """Takes a batch into the running means and variances (Chan's parallel update)."""
        mean, variance, count = self.mean.numpy(), self.variance.numpy(), self.count.numpy()
        batch = features[:, self.numbers].astype(float)
        share = len(batch) / (count + len(batch)) * self.adapts
        gap = batch.mean(axis=0) - mean
        mean += share * gap
        variance += share * (batch.var(axis=0) + (1 - share) * gap**2 - variance)
        count += len(batch)

    def forward(self, features: np.ndarray) -> Tensor:
        inputs = np.zeros((len(features), self.size), np.float32)
        first_hot = len(self.numbers)
        first_wave = first_hot + len(self.hot)
        spread = np.sqrt(self.variance.numpy() + 1e-8).astype(np.float32)
        standard = (features[:, self.numbers] - self.mean.numpy().astype(np.float32)) / spread
        inputs[:, :first_hot] = standard.clip(-self.limit, self.limit)
        inputs[:, first_hot:first_wave] = features[:, self.hot] == self.hot_values
        angles = features[:, self.waved] * self.frequencies + self.phases
        inputs[:, first_wave : first_wave + len(self.waved)] = np.sin(angles)
        return torch.from_numpy(inputs)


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
