"""What the built-in network learners have in common."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import NetworkSettings
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.body import Background
from hierarq.runtime.networks.encoder import Encoder
from hierarq.runtime.networks.interface import Assessment, Learner, Questions, Run, Weights
from hierarq.runtime.networks.making import Diverged

UNAVAILABLE = -1e9
FRAMES_TO_ADAPT = 16


class Opinion(NamedTuple):
    """An `Assessment` that gradients can flow through."""

    state_values: Tensor
    values: Tensor | None = None
    chances: Tensor | None = None


class NetworkLearner(Learner):
    """Holds a `model` of everything that is saved. Subclasses add their networks to it."""

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        assert isinstance(plan.learner.settings, NetworkSettings)
        self.settings = plan.learner.settings
        self.encoder = Encoder(plan.features)
        self.model = nn.ModuleDict({"encoder": self.encoder})
        self.background = plan.image and Background(plan.image)
        if self.background:
            self.model["background"] = self.background
        self.notes: dict[str, list[float]] = defaultdict(list)

    def weights(self) -> Weights:
        return {name: tensor.numpy().copy() for name, tensor in self.model.state_dict().items()}

    def load(self, weights: Weights) -> None:
        self.model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def statistics(self) -> dict[str, float]:
        means = {name: fmean(values) for name, values in self.notes.items()}
        self.notes.clear()
        return means

    @abstractmethod
    def opinion(self, inputs: list[Tensor], questions: Questions) -> Opinion: ...

    @torch.inference_mode()
    def assess(self, questions: Questions) -> Assessment:
        opinion = self.opinion(self.inputs(questions.features, questions.pixels), questions)
        return Assessment(*(None if each is None else each.numpy() for each in opinion))

    def saliency(self, questions: Questions) -> np.ndarray | None:
        """The gradient of the state's value, times each pixel's difference from the background."""
        if not self.background:
            return None
        numbers, pixels = self.inputs(questions.features, questions.pixels)
        opinion = self.opinion([numbers, pixels.requires_grad_()], questions)
        [gradient] = torch.autograd.grad(opinion.state_values.sum(), pixels)
        return (gradient * pixels).abs().sum(dim=1).detach().numpy()

    def saved_array(self, name: str, array: np.ndarray) -> np.ndarray:
        self.model.register_buffer(name, torch.from_numpy(array))
        return array

    def inputs(self, features: np.ndarray, pixels: np.ndarray | None = None) -> list[Tensor]:
        """The arguments of the body. Without `pixels`, an image is read from the run's film."""
        if not self.background:
            return [self.encoder(features)]
        pixels = self._pixels(features) if pixels is None else pixels
        return [self.encoder(features), self.background(pixels)]

    def adapt(self, features: np.ndarray) -> None:
        self.encoder.adapt(features)
        if self.background:
            self.background.adapt(self._pixels(features[:: 1 + len(features) // FRAMES_TO_ADAPT]))

    def descend(self, optimiser: Adam, loss: Tensor, rate: float, name: str = "loss") -> None:
        self.notes[name].append(loss.item())
        if not optimiser.descend(loss, rate):
            raise Diverged(self.plan)

    def _pixels(self, features: np.ndarray) -> np.ndarray:
        assert self.run.film is not None
        return self.run.film.stacks(features)


class Follower(nn.Module):
    """A network whose copy can be a slow average of it."""

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [parameter.data for parameter in self.parameters()]

    def follow(self, other: "Follower", rate: float) -> None:
        torch._foreach_lerp_(self.tensors, other.tensors, rate)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw their first weights from torch's global generator, which is the user's."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def layers(sizes: Sequence[int], *after_each_hidden: type[nn.Module]) -> nn.Sequential:
    modules: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes[:-1]):
        modules.append(nn.Linear(inputs, outputs))
        modules += [x(outputs) if x is nn.LayerNorm else x() for x in after_each_hidden]
    return nn.Sequential(*modules, nn.Linear(sizes[-2], sizes[-1]))


@torch.no_grad()
def rescale(layer: nn.Module, factor: float) -> None:
    for parameter in layer.parameters():
        parameter.mul_(factor)


def masked(scores: Tensor, available: np.ndarray) -> Tensor:
    return (
        scores if available.all() else scores.masked_fill(torch.from_numpy(~available), UNAVAILABLE)
    )
