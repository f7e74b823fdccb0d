"""Stands between the machine and the learners, and revises their transitions in hindsight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program
from hierarq.compiler.settings import ReplaySettings, SACSettings
from hierarq.runtime.hindsight.correction import Correction
from hierarq.runtime.hindsight.goals import Goals
from hierarq.runtime.hindsight.subgoals import Penalties, Subgoal, achieved_controls, subgoals_of
from hierarq.runtime.hindsight.tape import STRETCH, Tape
from hierarq.runtime.machine.state import Records, State
from hierarq.runtime.networks.interface import Learner, Transitions
from hierarq.runtime.seeds import Purpose, seeds_for

NOBODY = 2**62


@dataclass(frozen=True)
class _Manager:
    settings: SACSettings
    subgoals: list[Subgoal]
    penalties: Penalties
    correction: Correction | None


class Review:
    lasting = ("random", "_penalties")

    def __init__(self, program: Program, m: State, networks: Sequence[Learner]) -> None:
        self.m, self.tape = m, Tape(program, m)
        seed = program.hierarchy.settings.seed
        self.random = np.random.default_rng(seeds_for(Purpose.HINDSIGHT, seed, 1))
        self.goals = {
            number: Goals(each.plan, self.tape, self.random)
            for number, each in enumerate(networks)
            if each.plan.learner.retellings
        }
        self.managers = {
            number: self._manager(each, subgoals, networks)
            for number, each in enumerate(networks)
            if (subgoals := _subgoals(program, each.plan))
        }
        self._penalties = [each.penalties for each in self.managers.values()]
        # For each stream: its last choice's place on the tape, and the call that it belongs to.
        streams = m.run["first_emitted"][0]
        self.stretches = np.zeros(streams, STRETCH)
        self.stretches["call"] = np.arange(streams)
        self.arguments = np.zeros((streams, m.locals.shape[2]), np.int64)
        self.is_test = np.zeros(streams, bool)
        self.testers = np.full(len(m.lanes), NOBODY)  # The highest stream that tests a subgoal.

    @staticmethod
    def if_needed(program: Program, m: State, networks: Sequence[Learner]) -> Review | None:
        plans = program.networks
        is_needed = any(each.learner.retellings or _subgoals(program, each) for each in plans)
        return Review(program, m, networks) if is_needed else None

    def restart(self) -> None:
        self.stretches["call"] += len(self.stretches)
        self.testers[:] = NOBODY

    def on_test(self, lanes: np.ndarray, network: Learner) -> np.ndarray:
        """Which of the asking lanes must not explore. An on-policy learner always has to."""
        is_tested: np.ndarray = self.m.lanes["question"][lanes] > self.testers[lanes]
        is_tested &= isinstance(network.plan.learner.settings, ReplaySettings)
        return is_tested

    def answered(self, lanes: np.ndarray, number: int) -> None:
        m, manager = self.m, self.managers.get(number)
        streams = m.lanes["question"][lanes]
        self.stretches["lane"][streams] = lanes
        self.stretches["start"][streams] = self.tape.clock[lanes]
        self.arguments[streams] = m.locals[lanes, m.lanes["top"][lanes]]
        if manager and manager.settings.subgoals == "achieved" and manager.penalties.can_miss:
            tests = self.random.random(len(lanes)) < manager.settings.subgoal_testing
            self.testers[lanes] = np.minimum(self.testers[lanes], np.where(tests, streams, NOBODY))
        self.is_test[streams] = self.testers[lanes] <= streams
        for each in self.managers.values():
            if each.correction:
                each.correction.answered(lanes, streams, is_manager=each is manager)

    def revised(self, number: int, real: Transitions) -> Transitions:
        """The transitions to learn from, in place of those that really happened."""
        manager, goals = self.managers.get(number), self.goals.get(number)
        if not (manager or goals):
            return real
        streams = real.streams
        stretches, arguments = self.stretches[streams], self.arguments[streams]
        stretches["end"] = self.tape.clock[stretches["lane"]]
        stretches["final"] = self.m.lanes["final"][stretches["lane"]]
        stretches["alternative"] = real.alternatives
        self.stretches["call"][streams[real.outcomes != Outcome.RUNNING]] += len(self.stretches)
        told = real
        if manager:
            told, rows = self._with_subgoals(manager, real, stretches)
            stretches, arguments = stretches[rows], arguments[rows]
            stretches["is_penalty"][len(real) :] = True
        if not goals:
            return told
        own = arguments[:, : len(goals.node.arguments)]
        retold = goals.add(told, stretches, own, running=self.stretches["call"])
        return Transitions.joined([told, *retold]) if retold else told

    def _with_subgoals(
        self, manager: _Manager, real: Transitions, stretches: Records
    ) -> tuple[Transitions, np.ndarray]:
        """Also gives the real row that each comes from."""
        rows, lanes = np.arange(len(real)), stretches["lane"]
        achieved = achieved_controls(self.tape, manager.subgoals, real, stretches)
        if manager.correction:
            evidence = manager.correction.gather(real, stretches, self.arguments, achieved)
            return replace(real, evidence=evidence), rows
        missed = manager.penalties.missed(real, on_test=self.is_test[real.streams])
        self.testers[lanes[self.testers[lanes] == real.streams]] = NOBODY
        reached = real.child_outcomes == Outcome.SUCCEEDED
        revised = replace(real, controls=np.where(reached[:, None], real.controls, achieved))
        told = Transitions.joined([revised, manager.penalties.charged(real[missed])])
        return told, np.concatenate([rows, missed])

    def _manager(
        self, network: Learner, subgoals: list[Subgoal], networks: Sequence[Learner]
    ) -> _Manager:
        from hierarq.runtime.networks.sac import SAC

        assert isinstance(network, SAC)
        correction = None
        if network.settings.subgoals == "likeliest":
            correction = Correction(self.tape, self.m, subgoals, networks, self.random)
            network.correction = correction
        return _Manager(network.settings, subgoals, Penalties(subgoals), correction)


def _subgoals(program: Program, plan: Network) -> list[Subgoal]:
    """A machine's transitions run on past its child's end, so it learns its subgoals as set."""
    settings, node = plan.learner.settings, program.spec.nodes[plan.nodes[0]]
    if not isinstance(settings, SACSettings) or settings.frozen or node.kind == "machine":
        return []
    return [] if settings.subgoals == "as_set" else subgoals_of(program, node)
