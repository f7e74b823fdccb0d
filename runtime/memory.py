"""How much memory a run takes. One that would not fit is refused before it starts."""

from contextlib import suppress
from itertools import pairwise
from math import prod
from pathlib import Path

from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program
from hierarq.compiler.settings import NetworkSettings, PPOSettings, ReplaySettings
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.networks.film import film_for

USUAL_REPLAY = 2**30  # bytes at most
BYTES_A_WEIGHT = 32  # With its gradient, Adam's moments, and the slow copies.
BYTES_A_UNIT = 32  # of a hidden layer, for each row of a batch
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def row_bytes(plan: Network) -> int:
    heads = len(plan.goal_heads)
    return 8 * len(plan.features) + 12 * heads + plan.alternatives + 4 * plan.controls + 40


def capacity_for(plan: Network) -> int:
    asked_for: int | None = getattr(plan.learner.settings, "buffer_size", None)
    return asked_for or min(1_000_000, USUAL_REPLAY // row_bytes(plan))


def require_room(program: Program, lanes: int) -> None:
    """Tables are left out. They grow with what is met, and have a limit of their own."""
    steps, needs = program.hierarchy.settings.steps, dict[str, int]()
    for plan in program.networks:
        needs |= {f"{x} of `{plan.name}`": size for x, size in _needs(plan, steps, lanes).items()}
    if film := film_for(program, lanes, learning=True):
        needs["the frames (`buffer_size`)"] = min(film.capacity, 2 * steps) * prod(film.shape)
    if needs and (total := sum(needs.values())) > (free := _free()):
        largest = max(needs, key=needs.__getitem__)
        raise HierarqError(
            f"this run needs about {total / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free; make {largest} smaller"
        )


def _needs(plan: Network, steps: int, lanes: int) -> dict[str, int]:
    learner, settings, needs = plan.learner, plan.learner.settings, {}
    if isinstance(settings, NetworkSettings):
        widths = [len(plan.features), *settings.net_arch, plan.alternatives * len(plan.goal_heads)]
        needs["the `net_arch`"] = BYTES_A_WEIGHT * sum(a * b for a, b in pairwise(widths))
        units = sum(widths) + prod(plan.image or (0,))
    if isinstance(settings, ReplaySettings) and not settings.frozen:
        pupils = len(learner.instances) if learner.relabelled and not plan.by_head else 1
        rows = min(capacity_for(plan), steps * pupils * (1 + learner.retellings))
        needs["the `buffer_size`"] = rows * row_bytes(plan)
        needs["the `batch_size`"] = settings.batch_size * units * BYTES_A_UNIT
    if isinstance(settings, PPOSettings) and not settings.frozen:
        rows = min(settings.n_steps * lanes, steps)
        needs["the `n_steps`"] = 3 * rows * row_bytes(plan)
        needs["the `batch_size`"] = min(settings.batch_size, rows) * units * BYTES_A_UNIT
    return needs


def _free() -> int:
    import psutil

    limits, process = [psutil.virtual_memory().available], psutil.Process()
    with suppress(OSError, ValueError):
        limits.append(int(CONTAINER_LIMIT.read_text()) - process.memory_info().rss)
    with suppress(AttributeError):
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(cap - process.memory_info().vms)
    return min(limits)
