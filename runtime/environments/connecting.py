"""Connects a machine to its environments, in this process or in workers."""

import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from time import perf_counter

from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.exchange import Wiring
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.simulators import LocalSimulators, Simulators
from hierarq.runtime.environments.workers import WorkerSimulators
from hierarq.runtime.machine.state import State
from hierarq.runtime.processes import cores

# Workers take a moment to start, and a message to one costs about as much as a quick reset.
WORTH_STARTING, WORTH_STARTING_FOR_IMAGES = 10_000, 2_000  # steps
QUICK_RESET = 1e-4  # seconds


def wiring_of(program: Program) -> Wiring:
    state = program.spec.world.state
    reads = [(each.leaf, each.span) for each in state.inputs.values()]
    image = (state.image.leaf, state.image.span) if state.image else None
    return Wiring(program.spaces, reads, image)


def connect(
    program: Program,
    make: EnvFactory,
    m: State,
    seeds: Sequence[int],
    steps: int,
    meanwhile: Callable[[], object] = lambda: None,
    ray: str | None = None,
) -> Simulators:
    """Each lane has its own seed, so the results are the same with any number of workers."""
    arguments = (make, wiring_of(program), seeds, m.inputs, m.actions)
    workers = program.hierarchy.settings.workers
    if ray:
        from hierarq.runtime.environments.remote import RemoteSimulators

        meanwhile()
        return RemoteSimulators(*arguments, workers, ray)
    if workers is None:
        fewest = WORTH_STARTING_FOR_IMAGES if program.spec.world.state.image else WORTH_STARTING
        is_worth_it = min(cores(), len(seeds)) > 1 and steps >= fewest
        workers = cores() if is_worth_it and _is_slow(program, make) else 0
    # A factory that cannot work in another process may in this one, or fails here in full.
    with ExitStack() as cleanup:
        started = None
        with suppress(pickle.PicklingError, TypeError):
            if workers:
                started = WorkerSimulators(*arguments, min(workers, len(seeds)))
                cleanup.callback(started.close)
        meanwhile()
        with suppress(HierarqError):
            if started:
                started.wait()
                cleanup.pop_all()
                return started
    return LocalSimulators(*arguments)


def _is_slow(program: Program, make: EnvFactory) -> bool:
    """Judged without stepping, since every step counts against the budget."""
    with closing(make()) as env:
        if not program.spaces.is_discrete:
            # Physics is slow to step, though quick to reset. Classic control is quick at both.
            return "classic_control" not in type(env.unwrapped).__module__
        env.reset(seed=0)
        for _ in range(3):
            start = perf_counter()
            env.reset()
            if (seconds := perf_counter() - start) < QUICK_RESET or seconds > 50 * QUICK_RESET:
                break
    return seconds >= QUICK_RESET
