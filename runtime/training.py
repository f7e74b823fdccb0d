"""The training loop."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from math import inf
from threading import Event
from time import monotonic

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.environments.connecting import connect
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.learning.store import Tables, save_tables
from hierarq.runtime.machine.batch import Episode, Machine
from hierarq.runtime.machine.state import TRUNCATED, Status
from hierarq.runtime.metrics import Log, Metrics, Progress
from hierarq.runtime.networks.film import film_for
from hierarq.runtime.networks.interface import Learner
from hierarq.runtime.networks.making import Diverged, make_learners, one_thread
from hierarq.runtime.seeds import Purpose, seeds_for

MAX_EMPTY_EPISODES = 1_000
CHECKPOINT_SECONDS = 60
CHECKPOINTS = 10  # The fewest in a run with networks, which may diverge at any time.
_ACTING = int(Status.ACTING)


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
    borrow: Callable[[Program, list[Learner]], Tables | None],
    observer: Callable[[Progress], None] | None = None,
    stop: Event | None = None,
    checkpoint: Callable[[Learned], None] | None = None,
) -> Learned:
    """Takes exactly the steps that the settings ask for, unless `stop` is set first."""
    seed, budget = program.hierarchy.settings.seed, program.hierarchy.settings.steps
    lanes = lanes_for(program)
    film = film_for(program, lanes, learning=True)
    networks = make_learners(program, lanes, seed, film)
    machine_seeds = seeds_for(Purpose.TRAINING_MACHINE, seed, lanes)
    tables = borrow(program, networks)
    machine = Machine(program, machine_seeds, networks, tables, learning=True, film=film)
    env_seeds = seeds_for(Purpose.TRAINING_ENVIRONMENTS, seed, lanes)
    simulators = connect(program, make, machine.state, env_seeds, budget)
    schedule, log = _Schedule(machine), Log(machine, observer)
    learning = [each for each in networks if not each.plan.learner.settings.frozen]
    spacing = budget / CHECKPOINTS if learning else inf
    steps, saved_steps, saved_at = 0, 0, monotonic()
    with closing(simulators), one_thread(networks):
        while steps < budget and not (stop and stop.is_set()):
            if checkpoint and (
                steps - saved_steps > spacing or monotonic() - saved_at > CHECKPOINT_SECONDS
            ):
                checkpoint(_learned(machine, log.so_far(steps)))
                saved_steps, saved_at = steps, monotonic()
            if budget - steps < lanes:
                over_budget = np.flatnonzero(machine.status == _ACTING)[budget - steps :]
                machine.status[over_budget] = Status.IDLE
            statuses = machine.status.tolist()
            simulators.start(statuses)
            for network in learning:
                network.learn(steps)
            simulators.finish()
            steps += statuses.count(_ACTING)
            log.record(steps, schedule.advance(steps))
    return _learned(machine, log.close(steps))


def _learned(machine: Machine, metrics: Metrics) -> Learned:
    for network in machine.networks:
        if any(np.isnan(each).any() for each in network.weights().values()):
            raise Diverged(network.plan)
    return Learned(save_tables(machine.state), list(machine.networks), metrics)


class _Schedule:
    """Starts episodes at each `practice` in turn, then at `Root`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        spec = machine.program.spec
        ends = accumulate(each.steps for each in spec.practices)
        nodes = [*(each.node for each in spec.practices), spec.nodes[ROOT]]
        self.phases = deque(zip(nodes, [*ends, inf], strict=True))
        self.empty_episodes = 0
        machine.start_at(nodes[0])

    def advance(self, steps: int) -> list[Episode]:
        """Advances the machine, and gives the episodes of `Root` that ended."""
        node = self.phases[0][0]
        while steps >= self.phases[0][1]:
            self.phases.popleft()
            self.machine.state.inputs[:, TRUNCATED] = True
            self.machine.start_at(self.phases[0][0])
        episodes = self.machine.advance()
        for episode in episodes:
            self.empty_episodes = 0 if episode.steps else self.empty_episodes + 1
        if self.empty_episodes >= MAX_EMPTY_EPISODES:
            message = f"`{node.name}` ended before it acted, {MAX_EMPTY_EPISODES:,} times in a row"
            remedy = "check its `when`, `until` and `fail`, and that something it calls can start"
            raise SpecError(node.declaration.name.span, message, remedy)
        return episodes if node.name == ROOT else []
