"""Trains into a run's folder, from the start or from its checkpoint."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.agent import Agent, require_env
from hierarq.runtime.checking import prepared
from hierarq.runtime.environments.describing import require_same_spaces
from hierarq.runtime.environments.failures import SimulatorError
from hierarq.runtime.environments.making import EnvFactory, recipe_for
from hierarq.runtime.lasting import restore
from hierarq.runtime.metrics import Progress
from hierarq.runtime.runs.checkpoints import Checkpoints
from hierarq.runtime.runs.keeping import Keeper
from hierarq.runtime.runs.layout import RUN, reporting_damage
from hierarq.runtime.runs.resuming import resumed_program
from hierarq.runtime.runs.saving import Policy, Writer, claimed
from hierarq.runtime.runs.transfer import start_borrowers
from hierarq.runtime.training import Learned, Training

Watching = Callable[[Program], AbstractContextManager[Callable[[Progress], None] | None]]


@dataclass(frozen=True)
class Job:
    hierarchy: Hierarchy | None  # Without one, the run in `out` goes on as it was.
    env: EnvFactory | None
    out: Path | None
    resume: bool = False
    ray: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)


def carry_out(job: Job, watching: Watching, stop: threading.Event | None = None) -> Agent:
    if job.out is None:
        make, program = _fresh(job)
        with watching(program) as observer:
            learned = Training(program, make, start_borrowers, observer).run(stop, ray=job.ray)
        return Agent(program, learned, job.env, job.env is not None)

    with _deferring_signals(stop) as stop, claimed(job.out, job.resume):
        checkpoints, states = Checkpoints(job.out), [None, None]
        if job.hierarchy is None or (job.out / RUN).exists():
            stored = resumed_program(job.out, job.hierarchy, job.settings)
            program, make = stored.program, recipe_for(stored.program.hierarchy, job.env)
            require_env(stored.own_env, job.env)
            require_same_spaces(program, make)
            with reporting_damage(job.out):
                states = checkpoints.read()
        else:
            if job.resume:
                print(f"There is no run in {job.out} yet, so this starts one.", file=sys.stderr)
            make, program = _fresh(job)
        with watching(program) as observer:
            training = Training(program, make, start_borrowers, observer)
            if states[0]:
                with reporting_damage(job.out):
                    training.go_on_from(states[0])
            writer = Writer(job.out, program, job.env is not None)
            with closing(keeper := Keeper(writer, checkpoints, training)):
                if states[1]:
                    restore(keeper, states[1])
                learned = _kept(training, keeper, stop, job.ray)
    return Agent(program, learned, job.env, job.env is not None, job.out)


def _fresh(job: Job) -> tuple[EnvFactory, Program]:
    assert job.hierarchy is not None
    return prepared(job.hierarchy.with_settings(job.settings), job.env)


def _kept(training: Training, keeper: Keeper, stop: threading.Event, ray: str | None) -> Learned:
    writer, is_new = keeper.writer, not training.starts
    try:
        learned = training.run(stop, keeper.watch, ray)
        keeper.judge()
        keeper.save(Policy.of(learned))
        keeper.wait()
        return learned
    except BaseException as error:
        with suppress(HierarqError):
            if isinstance(error, SimulatorError) and training.steps:
                keeper.save()
            keeper.wait()
        if is_new and not writer.steps:
            writer.disown()
        elif writer.steps:
            error.add_note(f"The checkpoint from step {writer.steps:,} stays in {writer.folder}.")
        raise


@contextmanager
def _deferring_signals(own: threading.Event | None) -> Iterator[threading.Event]:
    """Unless the caller has its own way to stop, Ctrl-C and SIGTERM wait until the run is saved."""
    stop, caught = own or threading.Event(), list[int]()
    if own or threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def defer(number: int, _: object) -> None:
        if caught:
            raise KeyboardInterrupt
        caught.append(number)
        stop.set()

    numbers = [
        x for x in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(x) is not signal.SIG_IGN
    ]
    before = {each: signal.signal(each, defer) for each in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
    if caught:
        signal.raise_signal(caught[0])
