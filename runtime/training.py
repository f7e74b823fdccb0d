"""The training loop."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from math import inf
from threading import Event
from typing import Any

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.environments.connecting import connect
from hierarq.runtime.environments.failures import SimulatorLost
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.modelled import modelled
from hierarq.runtime.environments.simulators import Simulators
from hierarq.runtime.environments.watchdog import Watchdog
from hierarq.runtime.lasting import restore
from hierarq.runtime.learning.store import Tables, live_tables, settled
from hierarq.runtime.machine.allocation import allocate
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import TRUNCATED, Status
from hierarq.runtime.memory import require_room
from hierarq.runtime.metrics import Log, Metrics, Progress
from hierarq.runtime.networks.film import film_for
from hierarq.runtime.networks.hardware import device_for, one_thread, set_threads, threads_for
from hierarq.runtime.networks.interface import Learner
from hierarq.runtime.networks.making import Diverged, make_learners
from hierarq.runtime.seeds import Purpose, seeds_for

MAX_EMPTY_EPISODES = 1_000
MOST_LOSSES = 3  # of a cluster's simulators, with no step in between
LONGEST_RACE = 200_000  # steps
HELD_ROWS = 1_024
_ACTING = int(Status.ACTING)

Borrow = Callable[[Program, list[Learner]], Tables | None]


@dataclass(frozen=True)
class Learned:
    tables: Tables
    networks: list[Learner]
    metrics: Metrics


def lanes_for(program: Program) -> int:
    """Batches make steps cheaper, but a short run must still finish whole episodes."""
    settings = program.hierarchy.settings
    fewest, most = (4, 16) if program.networks else (1, 8)
    return settings.n_envs or int(np.clip(settings.steps // 10_000, fewest, most))


class Training:
    lasting = ("steps", "starts", "machine", "log")
    machine: Machine
    log: Log

    def __init__(
        self,
        program: Program,
        make: EnvFactory,
        borrow: Borrow,
        observer: Callable[[Progress], None] | None = None,
    ) -> None:
        self.program, self.make, self.settings = program, make, program.hierarchy.settings
        self.lanes = lanes_for(program)
        require_room(program, self.lanes)
        self.steps = self.starts = 0
        self._state = allocate(program, self.lanes, True, HELD_ROWS * bool(program.networks))
        self._borrow, self._observer = borrow, observer
        self._threads = threads_for(program)

    def go_on_from(self, checkpoint: dict[str, Any]) -> None:
        self._borrow = lambda *_: None  # The checkpoint has what was borrowed.
        self._prepare()
        restore(self, checkpoint)

    def run(
        self,
        stop: Event | None = None,
        watch: Callable[[], None] = lambda: None,
        ray: str | None = None,
    ) -> Learned:
        """Takes exactly the steps that the settings ask for, unless `stop` is set first.

        `watch` is called between rounds, when all is in a state to be saved.
        """
        stop, losses = stop or Event(), []
        while True:
            try:
                with closing(self._connect(ray)) as simulators:
                    self._loop(simulators, stop, watch)
                return self.learned()
            except SimulatorLost:
                losses.append(self.steps)
                if losses.count(self.steps) >= MOST_LOSSES:
                    raise

    def learned(self) -> Learned:
        machine = self.machine
        machine.deliver()
        for network in machine.networks:
            if any(np.isnan(each).any() for each in network.weights().values()):
                raise Diverged(network.plan)
        metrics = self.log.so_far(self.steps)
        return Learned(settled(live_tables(machine.state)), list(machine.networks), metrics)

    def _connect(self, ray: str | None) -> Simulators:
        """Each start has new seeds, so that it does not replay the first episodes."""
        count = (self.starts + 1) * self.lanes
        seeds = seeds_for(Purpose.TRAINING_ENVIRONMENTS, self.settings.seed, count)[-self.lanes :]
        if not (self.program.networks or ray):
            self._prepare()
            if found := modelled(self.machine, self.make, seeds):
                return found
        remaining = self.settings.steps - self.steps
        return connect(self.program, self.make, self._state, seeds, remaining, self._prepare, ray)

    def _prepare(self) -> None:
        """Loading torch takes as long as starting the workers, so the two are done together."""
        if hasattr(self, "machine"):
            return
        program, seed = self.program, self.settings.seed
        film = film_for(program, self.lanes, learning=True)
        networks = make_learners(program, self.lanes, seed, film, device_for(program))
        tables = self._borrow(program, networks)
        seeds = seeds_for(Purpose.TRAINING_MACHINE, seed, self.lanes)
        self.machine = Machine(program, seeds, networks, tables, learning=self._state, film=film)
        self.log = Log(self.machine, self._observer)

    def _loop(self, simulators: Simulators, stop: Event, watch: Callable[[], None]) -> None:
        machine, log, budget = self.machine, self.log, self.settings.steps
        machine.restart()
        self.starts += 1
        schedule, watchdog = _Schedule(machine, self.steps), Watchdog(self.settings.timeout, stop)
        learners = [each for each in machine.networks if not each.plan.learner.settings.frozen]
        rounds, races = 0, bool(len(machine.state.moves))
        log.start_clock()
        with one_thread(machine.networks), watchdog.watching():
            while (steps := self.steps) < budget and not stop.is_set():
                watch()
                if races:
                    end = min(budget, schedule.change, log.next_event(steps), steps + LONGEST_RACE)
                    self.steps = steps = steps + machine.race(int(end - steps - 1) // self.lanes)
                if budget - steps < self.lanes:
                    over_budget = np.flatnonzero(machine.status == _ACTING)[budget - steps :]
                    machine.status[over_budget] = Status.IDLE
                watchdog.round = rounds = rounds + 1
                simulators.start(statuses := machine.status.tolist())
                if learners:
                    watchdog.round = None
                    self._learn(learners)
                    watchdog.round = rounds
                simulators.finish()
                watchdog.round = None
                self.steps += statuses.count(_ACTING)
                schedule.advance(self.steps)
                log.record(self.steps)
            log.close(self.steps)
            if learners and self.steps >= budget:
                self._learn(learners)  # A rollout may have been completed by the last step.

    def _learn(self, learners: list[Learner]) -> None:
        self.machine.holds_back = all(each.is_waiting(self.steps) for each in learners)
        # Idle threads spin, and would take the cores from the simulators.
        set_threads(1 if self.machine.holds_back else self._threads)
        if not self.machine.holds_back:
            self.machine.deliver()
            for each in learners:
                each.learn(self.steps)


class _Schedule:
    """Starts episodes at each `practice` in turn, then at `Root`."""

    def __init__(self, machine: Machine, steps: int) -> None:
        self.machine, self.record, spec = machine, machine.state.run[0], machine.program.spec
        ends = [*accumulate(each.steps for each in spec.practices), inf]
        nodes = [*(each.node for each in spec.practices), spec.nodes[ROOT]]
        self.phases = list(zip(nodes, ends, strict=True))
        self._enter(steps)

    def advance(self, steps: int) -> None:
        node = self.node
        if steps >= self.change:
            self.machine.state.inputs[:, TRUNCATED] = True
            self._enter(steps)
        if self.machine.advance() and self.record["empty_episodes"] >= MAX_EMPTY_EPISODES:
            message = f"`{node.name}` ended before it acted, {MAX_EMPTY_EPISODES:,} times in a row"
            remedy = "check its `when`, `until` and `fail`, and that something it calls can start"
            raise SpecError(node.declaration.name.span, message, remedy)

    def _enter(self, steps: int) -> None:
        self.node, self.change = next(each for each in self.phases if steps < each[1])
        self.machine.start_at(self.node)
