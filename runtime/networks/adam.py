"""Adam with gradient clipping, on torch's fused kernel.

`torch.optim` calls the same kernel, but for a small network its bookkeeping takes longer than that.
"""

from math import isfinite, sqrt

import torch
from torch import Tensor, nn

_ZERO, _ONE = torch.zeros(()), torch.ones(())


class _Block:
    """The parameters on one device, made views of one vector, so that a step is a few calls."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self.parameters = parameters
        self.weights = nn.utils.parameters_to_vector(parameters).detach()
        nn.utils.vector_to_parameters(self.weights, parameters)
        self.means, self.squares, self.gradient = (torch.zeros_like(self.weights) for _ in range(3))
        self.count = self.weights.new_zeros(())

    def parts(self, vector: Tensor) -> dict[nn.Parameter, Tensor]:
        parts = vector.split_with_sizes([each.numel() for each in self.parameters])
        return {x: y.view_as(x) for x, y in zip(self.parameters, parts, strict=True)}


class Adam:
    lasting = ("_moments", "_count")

    def __init__(self, network: nn.Module, max_norm: float, eps: float = 1e-8) -> None:
        self.parameters = tuple(x for x in network.parameters() if x.requires_grad and x.numel())
        by_device: dict[torch.device, list[nn.Parameter]] = {}
        for each in self.parameters:
            by_device.setdefault(each.device, []).append(each)
        self.blocks = [_Block(each) for each in by_device.values()]
        self.gradients = self._by_parameter("gradient")
        # By parameter and not by block, so that a run can go on with other devices.
        self._moments = self._by_parameter("means") + self._by_parameter("squares")
        self.max_norm, self.eps = max_norm, eps

    def _by_parameter(self, name: str) -> list[Tensor]:
        parts = {k: v for x in self.blocks for k, v in x.parts(getattr(x, name)).items()}
        return [parts[each] for each in self.parameters]

    @property
    def _count(self) -> float:
        return self.blocks[0].count.item()

    @_count.setter
    def _count(self, count: float) -> None:
        for block in self.blocks:
            block.count.fill_(count)

    def descend(self, results: list[Tensor], slopes: list[Tensor], rate: float) -> bool:
        """Takes a step, unless the gradient is not finite. Gives whether it did.

        `slopes` are those of the loss at each of the results. Without them, the result is the loss.
        """
        # `torch.autograd.grad` calls this too, but first imports SymPy to compare the shapes.
        found = torch.autograd.Variable._execution_engine.run_backward(
            tuple(results), (*slopes,) or (_ONE,), False, False, self.parameters, True, False
        )
        torch._foreach_copy_(self.gradients, [_ZERO if x is None else x for x in found])
        norm = sqrt(sum(each.gradient.dot(each.gradient).item() for each in self.blocks))
        if not isfinite(norm):
            return False
        for block in self.blocks:
            if norm > self.max_norm:
                block.gradient.mul_(self.max_norm / (norm + 1e-6))
            torch._fused_adam_(
                [block.weights],
                [block.gradient],
                [block.means],
                [block.squares],
                [],
                [block.count.add_(1)],
                lr=rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.0,
                eps=self.eps,
                amsgrad=False,
                maximize=False,
            )
        return True
