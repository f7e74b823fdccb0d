"""The training loop."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from statistics import fmean
from threading import Event
from time import perf_counter

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.environments.connecting import connect
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.learning.store import Tables, save_tables
from hierarq.runtime.machine.batch import Episode, Machine
from hierarq.runtime.machine.state import TRUNCATED, Status
from hierarq.runtime.networks.interface import Learner, make_learners, one_thread
from hierarq.runtime.seeds import Purpose, seeds_for
from hierarq.runtime.statistics import NodeStatistics, node_statistics

CURVE_POINTS = 200
RECENT_EPISODES = 100
FINAL_SHARE = 0.2  # The nodes' statistics cover this much of the run's end.
MAX_EMPTY_EPISODES = 1_000
_ACTING = int(Status.ACTING)


@dataclass(frozen=True)
class Progress:
    steps: int
    episodes: int
    mean_return: float | None  # Of the latest episodes, exploration included.
    seconds: float


@dataclass
class Metrics:
    curve: list[Progress] = field(default_factory=list)
    nodes: dict[str, NodeStatistics] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.curve[-1].steps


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


def train(
    program: Program,
    make: EnvFactory,
    observer: Callable[[Progress], None] | None = None,
    stop: Event | None = None,
) -> Learned:
    """Takes exactly the steps that the settings ask for, unless `stop` is set first."""
    seed, budget, lanes = (
        program.hierarchy.settings.seed,
        program.hierarchy.settings.steps,
        lanes_for(program),
    )
    networks = make_learners(program, lanes, seed)
    machine = Machine(
        program, seeds_for(Purpose.TRAINING_MACHINE, seed, lanes), networks, learning=True
    )
    env_seeds = seeds_for(Purpose.TRAINING_ENVIRONMENTS, seed, lanes)
    schedule, log = _Schedule(machine), _Log(machine, observer)
    steps = 0
    with (
        closing(connect(program, make, machine.state, env_seeds, budget)) as simulators,
        one_thread(networks),
    ):
        while steps < budget and not (stop and stop.is_set()):
            if budget - steps < lanes:
                machine.status[np.flatnonzero(machine.status == _ACTING)[budget - steps :]] = (
                    Status.IDLE
                )
            statuses = machine.status.tolist()
            simulators.start(statuses)
            for network in networks:
                network.learn(steps)
            simulators.finish()
            steps += statuses.count(_ACTING)
            is_practice = schedule.is_practice
            schedule.reach(steps)
            log.record(steps, machine.advance(), is_practice)
    return Learned(save_tables(machine.state), networks, log.close(steps))


class _Schedule:
    """Starts episodes at each `practice` in turn, then at `Root`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        spec = machine.program.spec
        ends = np.cumsum([each.steps for each in spec.practices]).tolist()
        self.practices = deque(enumerate(ends, start=len(spec.nodes)))
        self.is_practice = bool(ends)
        self._start()

    def reach(self, steps: int) -> None:
        while self.practices and steps >= self.practices[0][1]:
            self.practices.popleft()
            self.machine.state.inputs[:, TRUNCATED] = True
            self._start()

    def _start(self) -> None:
        self.is_practice = bool(self.practices)
        root = self.machine.program.bytecode.node_names.index(ROOT)
        self.machine.start_at(self.practices[0][0] if self.practices else root)


class _Log:
    def __init__(self, machine: Machine, observer: Callable[[Progress], None] | None) -> None:
        self.machine, self.observer = machine, observer
        self.metrics = Metrics()
        budget = machine.program.hierarchy.settings.steps
        self.spacing = max(1, budget // CURVE_POINTS)
        self.final_stretch: float = budget * (1 - FINAL_SHARE)
        self.returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self.episodes = self.empty_episodes = self.next_point = 0
        self.started = self.shown = perf_counter()

    def record(self, steps: int, episodes: list[Episode], is_practice: bool) -> None:
        for episode in episodes:
            self.empty_episodes = 0 if episode.steps else self.empty_episodes + 1
            if self.empty_episodes == MAX_EMPTY_EPISODES:
                raise self._never_acts()
            if not is_practice:
                self.episodes += 1
                self.returns.append(episode.reward)
        if steps == 0:  # Starting up is not part of the rate.
            self.started = perf_counter()
        if steps < self.final_stretch <= steps + len(self.machine.status):
            self.machine.state.tallies[:] = 0
        if steps >= self.next_point:
            self.next_point = steps + self.spacing
            self.metrics.curve.append(self._progress(steps))
        if self.observer and perf_counter() - self.shown > 0.1:
            self.shown = perf_counter()
            self.observer(self._progress(steps))

    def close(self, steps: int) -> Metrics:
        self.metrics.curve = [each for each in self.metrics.curve if each.steps < steps]
        self.metrics.curve.append(self._progress(steps))
        self.metrics.nodes = node_statistics(self.machine.program, self.machine.state.tallies)
        if self.observer:
            self.observer(self.metrics.curve[-1])
        return self.metrics

    def _progress(self, steps: int) -> Progress:
        mean_return = fmean(self.returns) if self.returns else None
        return Progress(steps, self.episodes, mean_return, perf_counter() - self.started)

    def _never_acts(self) -> SpecError:
        spec = self.machine.program.spec
        nodes = [*spec.nodes.values(), *(each.node for each in spec.practices)]
        node = nodes[self.machine.state.run["root"][0]]
        message = f"`{node.name}` ended before it acted, {MAX_EMPTY_EPISODES:,} episodes in a row"
        remedy = "check its `when`, `until` and `fail`, and that something it calls can start"
        return SpecError(node.declaration.name.span, message, remedy)
