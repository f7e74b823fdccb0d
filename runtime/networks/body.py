"""A network's *body* turns its inputs into one vector, which its hidden layers then read."""

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import NetworkSettings
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.own_code import find_class

CONTRAST = 64.0  # grey levels


class Background(nn.Module):
    """Takes the mean image away, which leaves the small things that move."""

    mean: Tensor
    count: Tensor

    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full((*shape[1:], shape[0]), 128.0).permute(2, 0, 1))
        self.register_buffer("count", torch.tensor(0.0, dtype=torch.float64))

    def adapt(self, pixels: np.ndarray) -> None:
        self.count += len(pixels)
        batch = torch.from_numpy(pixels).to(self.mean).mean(dim=0)
        self.mean.lerp_(batch, len(pixels) / self.count.item())

    def forward(self, pixels: np.ndarray) -> Tensor:
        """Keeps the pixels' layout. Convolutions are far quicker with the channels last."""
        return (
            torch.from_numpy(pixels).to(self.mean.device).float().sub_(self.mean).mul_(1 / CONTRAST)
        )


class Convolutions(nn.Module):
    def __init__(self, image: tuple[int, int, int], settings: NetworkSettings) -> None:
        super().__init__()
        channels, *sides = image
        self.layers = nn.Sequential()
        for outputs, kernel, stride in settings.cnn:
            window = (min(kernel, sides[0]), min(kernel, sides[1]))
            self.layers.extend(
                [nn.Conv2d(channels, outputs, window, stride), nn.ReLU(inplace=True)]
            )
            channels = outputs
            sides = [(side - x) // stride + 1 for side, x in zip(sides, window, strict=True)]
        projection = nn.Linear(channels * sides[0] * sides[1], width := settings.features_dim)
        self.layers.extend([nn.Flatten(), projection, nn.LayerNorm(width), nn.ReLU()])

    def forward(self, numbers: Tensor, pixels: Tensor) -> Tensor:
        return torch.cat([numbers, self.layers(pixels)], dim=1)


class _Absent(nn.Module):
    def __call__(self, numbers: Tensor) -> Tensor:
        return numbers


def make_body(plan: Network, numbers: int, device: str) -> tuple[nn.Module, int]:
    """Also gives the length of its vector. Only a body is large enough to be worth a GPU."""
    body, width = _body(plan, numbers)
    if device != "cpu" or (plan.image and not isinstance(body, Convolutions)):
        # A user's own module may count on the usual layout.
        layout = (
            torch.preserve_format if isinstance(body, Convolutions) else torch.contiguous_format
        )
        body.register_forward_pre_hook(
            lambda _, inputs: tuple(x.to(device, memory_format=layout, copy=True) for x in inputs)
        )
        body.register_forward_hook(lambda _, __, vector: vector.cpu())
    return body.to(device), width


def _body(plan: Network, numbers: int) -> tuple[nn.Module, int]:
    settings = plan.learner.settings
    assert isinstance(settings, NetworkSettings)
    if settings.network is None:
        if plan.image is None:
            return _Absent(), numbers
        return Convolutions(plan.image, settings), numbers + settings.features_dim

    kind, images = find_class(settings.network, nn.Module), [plan.image] if plan.image else []
    subject = f"`{settings.network}`, the network of `{plan.name}`,"
    try:
        body = kind(numbers, *images).eval()
        shape = body(torch.zeros(2, numbers), *(torch.zeros(2, *each) for each in images)).shape
    except Exception as error:
        arguments = ", ".join(map(str, [numbers, *images]))
        raise HierarqError(f"{subject} fails when made with ({arguments}): {error}") from error
    if len(shape) != 2 or shape[0] != 2:
        raise HierarqError(f"{subject} must give one vector for each row, not {tuple(shape)} for 2")
    return body, shape[1]
