"""What the network learners have in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.networks.encoder import Encoder
from hierarq.runtime.networks.interface import Run, Weights

UNAVAILABLE = -1e9


class NetworkLearner:
    """Holds a `model` of everything that is saved. Subclasses add their networks to it."""

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        self.plan, self.run = plan, run
        self.random = np.random.default_rng(seed)
        self.encoder = Encoder(plan.features)
        self.model = nn.ModuleDict({"encoder": self.encoder})

    def weights(self) -> Weights:
        return {name: tensor.numpy().copy() for name, tensor in self.model.state_dict().items()}

    def load(self, weights: Weights) -> None:
        self.model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def descend(self, optimiser: torch.optim.Optimizer, loss: Tensor, max_norm: float) -> None:
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        parameters = optimiser.param_groups[0]["params"]
        norm = nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
        if not norm.isfinite():
            raise HierarqError(
                f"the network of `{self.plan.name}` has diverged; "
                "lower its `learning_rate`, or scale its reward down"
            )
        optimiser.step()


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


def masked(scores: Tensor, available: np.ndarray) -> Tensor:
    return (
        scores if available.all() else scores.masked_fill(torch.from_numpy(~available), UNAVAILABLE)
    )
