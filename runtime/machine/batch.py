"""The machine as Python sees it: it owns the arrays, and calls the compiled step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.bytecode import RANDOM_CELL, Op
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.compiler.terms import fault_error
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.learning.store import Tables, load_tables, with_room
from hierarq.runtime.machine import state
from hierarq.runtime.machine.allocation import allocate
from hierarq.runtime.machine.state import Fault, Status
from hierarq.runtime.machine.step import NEEDS_ROOM, SOME_ASK, SOME_OVER, advance
from hierarq.runtime.networks.interface import Learner, read_questions, read_transitions


@dataclass(frozen=True)
class Episode:
    lane: int
    steps: int
    reward: float
    ended_by_root: int


class Machine:
    """Runs a program for a batch of environments.

    Fill `state.inputs` for each lane, from a reset if its status is OVER and from a step if it is
    ACTING. Then call `advance`, and read `state.actions`.
    """

    def __init__(
        self,
        program: Program,
        seeds: Sequence[int],
        networks: Sequence[Learner] = (),
        tables: Tables | None = None,
        *,
        learning: bool = False,
        polling: bool = False,
    ) -> None:
        self.program = program
        self.networks = networks
        self.learning = learning
        self.state = load_tables(allocate(program, len(seeds), learning), tables)
        self.seed(seeds)
        self.status = self.state.lanes["status"]
        self._results = self.state.lanes[["steps", "episode_return", "ended_by_root"]]
        self._run = self.state.run[0]
        self._run["learning"], self._run["polling"] = learning, polling
        self.start_at(program.spec.nodes[ROOT])

    def seed(self, seeds: Sequence[int]) -> None:
        self.state.memory[:, state.NOW, RANDOM_CELL] = seeds

    def start_at(self, root: Node) -> None:
        """New episodes start at this node."""
        self._run["root"] = self.program.bytecode.node_names.index(root.name)

    def advance(self) -> list[Episode]:
        """Runs every lane to its next action. Gives the episodes that ended instead."""
        report = seen = self._call(True)
        while report & (SOME_ASK | NEEDS_ROOM):
            if report & NEEDS_ROOM:
                self.state = with_room(self.state)
            if report & SOME_ASK:
                self._answer()
            report = self._call(False)
            seen |= report
        if not seen & SOME_OVER:
            return []
        over = np.flatnonzero(self.status == Status.OVER).tolist()
        return [Episode(lane, *self._results[lane].item()) for lane in over]

    def _call(self, environments_answered: bool) -> int:
        try:
            report = advance(self.state, environments_answered)
        except Fault:
            raise self._error() from None
        if self.networks and self._run["emitted"]:
            for number, network in enumerate(self.networks):
                if transitions := read_transitions(self.state, number, network.plan):
                    network.observe(transitions)
            self._run["emitted"] = 0
        return report

    def _answer(self) -> None:
        m = self.state
        asking = np.flatnonzero(self.status == Status.ASKING)
        questions = m.lanes["question"][asking]
        asked = m.experience["network"][questions]
        for number, network in enumerate(self.networks):
            lanes, rows = asking[asked == number], questions[asked == number]
            if not len(rows):
                continue
            answers = network.choose(read_questions(m, rows, network.plan), explore=self.learning)
            m.experience["alternative"][rows] = answers.alternatives
            m.experience["greedy"][rows] = answers.greedy
            m.experience["value"][rows] = answers.values
            if answers.controls is not None:
                m.controls[rows] = answers.controls
                m.actions.view(np.float64)[lanes] = self._within_bounds(answers.controls)

    def _within_bounds(self, controls: np.ndarray) -> np.ndarray:
        """Stretches -1..1 over each bounded dimension of the action space, and clips."""
        spaces = self.program.spaces
        low, high = np.array(spaces.action_low), np.array(spaces.action_high)
        bounded = high - low < 1e6
        start, width = np.where(bounded, low, -1.0), np.where(bounded, high - low, 2.0)
        actions: np.ndarray = np.clip(start + (controls + 1) / 2 * width, low, high)
        return actions if spaces.action_dtype.startswith("float") else actions.round()

    def _error(self) -> SpecError:
        bytecode = self.program.bytecode
        pc, value = self._run["fault_pc"], self._run["fault_value"]
        is_real = Op.REAL_ADD <= bytecode.code[pc]["op"] < Op.TO_REAL
        return fault_error(
            bytecode.faults[pc], (value.view(np.float64) if is_real else value).item()
        )
