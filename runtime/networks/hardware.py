"""Which device, threads and kernels torch works with."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import pairwise
from typing import Any

from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.processes import cores

# In multiplications, for one batch to pass through the hidden layers.
WORTH_ONEDNN = 5_000_000
WORTH_THREADS = 14_000_000
MOST_THREADS = 8


def batch_work(plan: Network) -> float:
    settings = plan.learner.settings
    if settings.frozen or not hasattr(settings, "net_arch"):
        return 0
    if plan.image:
        return float("inf")
    widths = [len(plan.features), *settings.net_arch]
    return float(getattr(settings, "batch_size", 0) * sum(a * b for a, b in pairwise(widths)))


def threads_for(program: Program) -> int:
    """For small networks one is quickest, and leaves the other cores to the simulators."""
    is_heavy = any(batch_work(each) >= WORTH_THREADS for each in program.networks)
    return program.hierarchy.settings.threads or (min(cores(), MOST_THREADS) if is_heavy else 1)


def device_for(program: Program) -> str:
    asked_for = program.hierarchy.settings.device
    has_use = any(x.image or getattr(x.learner.settings, "network", None) for x in program.networks)
    if asked_for == "cpu" or (asked_for == "auto" and not has_use):
        return "cpu"
    import torch

    if asked_for == "cuda" and not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise HierarqError(f"cannot use `cuda`: torch {torch.__version__} {cause}; use `cpu`")
    return "cuda" if torch.cuda.is_available() else "cpu"


def set_threads(count: int) -> None:
    """Some learners do without torch, and should not wait for it to load."""
    if (torch := sys.modules.get("torch")) and torch.get_num_threads() != count:
        torch.set_num_threads(count)


@contextmanager
def one_thread(networks: Sequence[object]) -> Iterator[None]:
    """Starts with one, and gives the user back their own number."""
    if not (networks and (torch := sys.modules.get("torch"))):
        yield
        return
    before = torch.get_num_threads()
    set_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def quick_products(plan: Network) -> Any:
    """A context for updates. On AMD processors, oneDNN multiplies twice as fast as MKL does."""
    is_worth_it = batch_work(plan) >= WORTH_ONEDNN and _onednn_keeps_precision()
    return _onednn() if is_worth_it else nullcontext()


@contextmanager
def _onednn() -> Iterator[None]:
    """torch hands products to oneDNN only if that is allowed to round them to 16 bits."""
    import torch

    options = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, options.fp32_precision = options.fp32_precision, "bf16"
    try:
        yield
    finally:
        options.fp32_precision = before


@cache
def _onednn_keeps_precision() -> bool:
    """It takes up that offer only on processors with matrix units, where MKL is quick anyway."""
    import torch

    numbers = torch.linspace(1, 2, 256 * 256).view(256, 256)
    with _onednn():
        return torch.equal(numbers @ torch.eye(256), numbers)
