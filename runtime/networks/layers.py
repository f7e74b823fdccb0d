"""The layers that the built-in networks are made of."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

UNAVAILABLE = -1e9
MANY_UNITS = 8_192


def _tanh(units: Tensor) -> Tensor:
    if units.numel() < MANY_UNITS:
        return units.tanh_()
    # On AMD processors, torch's tanh takes twice as long as its sigmoid.
    return torch.rsub(units.mul_(-2).sigmoid_(), 1, alpha=2)


class Layers(nn.Sequential):
    """Calls its layers' functions directly. For a small batch, calling a module takes longer."""

    @cached_property
    def _steps(self) -> list[tuple[Callable[..., Tensor], tuple[Any, ...]]]:
        steps: list[tuple[Callable[..., Tensor], tuple[Any, ...]]] = []
        for each in self:
            if isinstance(each, nn.Linear):
                steps.append((nn.functional.linear, (each.weight, each.bias)))
            elif isinstance(each, nn.LayerNorm):
                steps.append((torch.layer_norm, (each.normalized_shape, each.weight, each.bias)))
            else:
                steps.append(({nn.ReLU: torch.relu_, nn.Tanh: _tanh}[type(each)], ()))
        return steps

    def __call__(self, units: Tensor) -> Tensor:
        for function, arguments in self._steps:
            units = function(units, *arguments)
        return units

    @cached_property
    def _arrays(self) -> list[tuple[np.ndarray, np.ndarray]]:
        linear = (each for each in self if isinstance(each, nn.Linear))
        return [(x.weight.detach().numpy().T, x.bias.detach().numpy()) for x in linear]

    def on_array(self, units: np.ndarray) -> np.ndarray:
        """For a tanh network and a row or two, where numpy's calls take a third as long."""
        for depth, (weight, bias) in enumerate(self._arrays):
            units = (np.tanh(units) if depth else units).dot(weight) + bias
        return units


def layers(sizes: Sequence[int], *after_each_hidden: type[nn.Module]) -> Layers:
    modules: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes[:-1]):
        modules.append(nn.Linear(inputs, outputs))
        modules += [x(outputs) if x is nn.LayerNorm else x() for x in after_each_hidden]
    return Layers(*modules, nn.Linear(sizes[-2], sizes[-1]))


class Follower(nn.Module):
    """A network whose copy can be a slow average of it."""

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [parameter.data for parameter in self.parameters()]

    def follow(self, other: Follower, rate: float) -> None:
        torch._foreach_lerp_(self.tensors, other.tensors, rate)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw their first weights from torch's global generator, which is the user's."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@torch.no_grad()
def rescale(layer: nn.Module, factor: float) -> None:
    for parameter in layer.parameters():
        parameter.mul_(factor)


def masked(scores: Tensor, available: np.ndarray) -> Tensor:
    if available.all():
        return scores
    return scores.masked_fill(torch.from_numpy(~available), UNAVAILABLE)
