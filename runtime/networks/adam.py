"""Adam with gradient clipping, on torch's fused kernel.

`torch.optim` calls the same kernel, but for a small network its bookkeeping takes longer than that.
"""

import torch
from torch import Tensor, nn


class Adam:
    def __init__(self, network: nn.Module, max_norm: float, eps: float = 1e-8) -> None:
        self.parameters = [x for x in network.parameters() if x.requires_grad and x.numel()]
        self.tensors = [each.data for each in self.parameters]
        self.means, self.squares = ([torch.zeros_like(x) for x in self.tensors] for _ in range(2))
        self.count = torch.zeros(())
        self.max_norm, self.eps = max_norm, eps

    def descend(self, loss: Tensor, rate: float) -> bool:
        """Takes a step, unless the gradient is not finite. Gives whether it did."""
        found = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        gradients = [each.contiguous() for each in found]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        if not norm.item() < float("inf"):
            return False
        if norm.item() + 1e-5 > self.max_norm:
            gradients = [
                *torch._foreach_mul(gradients, (self.max_norm / (norm + 1e-6)).clamp(max=1))
            ]
        self.count += 1
        torch._fused_adam_(
            self.tensors,
            gradients,
            self.means,
            self.squares,
            [],
            [self.count] * len(gradients),
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
        )
        return True
