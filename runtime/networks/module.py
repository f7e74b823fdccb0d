"""What the built-in network learners have in common."""

from abc import abstractmethod
from collections import defaultdict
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
        self.background = plan.image and Background(plan.image).to(run.device)
        if self.background:
            self.model["background"] = self.background
        self.notes: dict[str, list[float]] = defaultdict(list)

    def weights(self) -> Weights:
        return {name: x.cpu().numpy().copy() for name, x in self.model.state_dict().items()}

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
        return (gradient * pixels).abs().sum(dim=1).detach().cpu().numpy()

    def saved_array(self, name: str, array: np.ndarray) -> np.ndarray:
        self.model.register_buffer(name, torch.from_numpy(array))
        return array

    def inputs(self, features: np.ndarray, pixels: np.ndarray | None = None) -> list[Tensor]:
        """The arguments of the body. Without `pixels`, an image is read from the run's film."""
        if not self.background:
            return [self.encoder.forward(features)]
        pixels = self._pixels(features) if pixels is None else pixels
        return [self.encoder(features), self.background(pixels)]

    def adapt(self, features: np.ndarray) -> None:
        self.encoder.adapt(features)
        if self.background:
            self.background.adapt(self._pixels(features[:: 1 + len(features) // FRAMES_TO_ADAPT]))

    def descend(
        self, optimiser: Adam, rate: float, results: list[Tensor], *slopes: np.ndarray
    ) -> None:
        """See `Adam.descend`. A loss is so few numbers that autograd would be most of its cost."""
        given = [torch.from_numpy(each.astype(np.float32, copy=False)) for each in slopes]
        if not optimiser.descend(results, given, rate):
            raise Diverged(self.plan)

    def _pixels(self, features: np.ndarray) -> np.ndarray:
        assert self.run.film is not None
        return self.run.film.stacks(features)
