"""Connects a machine to its environments, in this process or in workers."""

import os
import pickle
from collections.abc import Sequence
from contextlib import closing, suppress
from time import perf_counter

from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.exchange import Wiring
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.simulators import LocalSimulators, Simulators
from hierarq.runtime.environments.workers import WorkerSimulators
from hierarq.runtime.machine.state import State

# Workers take a moment to start, and a message to one costs about as much as a quick reset.
WORTH_STARTING = 10_000  # steps
QUICK_RESET = 1e-4  # seconds


def wiring_of(program: Program) -> Wiring:
    state = program.spec.world.state
    reads = [(each.leaf, each.span) for each in state.inputs.values()]
    image = (state.image.leaf, state.image.span) if state.image else None
    return Wiring(program.spaces, reads, image)


def connect(
    program: Program, make: EnvFactory, m: State, seeds: Sequence[int], steps: int
) -> Simulators:
    """Each lane has its own seed, so the results are the same with any number of workers."""
    arguments = (make, wiring_of(program), seeds, m.inputs, m.actions)
    workers = program.hierarchy.settings.workers
    if workers is None:
        workers = _cores() if steps >= WORTH_STARTING and _is_slow(program, make) else 0
    if workers:
        # A factory that cannot work in another process may in this one, or fails here in full.
        with suppress(pickle.PicklingError, TypeError, HierarqError):
            return WorkerSimulators(*arguments, min(workers, len(seeds)))
    return LocalSimulators(*arguments)


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return usable if usable and usable > 1 else 0


def _is_slow(program: Program, make: EnvFactory) -> bool:
    """Judged without stepping, since every step counts against the budget."""
    if not program.spaces.is_discrete:
        return True  # Physics, whose resets are quick though its steps are not.
    with closing(make()) as env:
        env.reset(seed=0)
        times = []
        for _ in range(3):
            start = perf_counter()
            env.reset()
            times.append(perf_counter() - start)
    return min(times) > QUICK_RESET
