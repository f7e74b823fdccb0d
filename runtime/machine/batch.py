"""The machine as Python sees it: it owns the arrays, and calls the compiled step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.bytecode import NONE, RANDOM_CELL, Op
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.compiler.spaces import Spaces
from hierarq.compiler.terms import fault_error
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.environments.exchange import frames_in
from hierarq.runtime.hindsight.review import Review
from hierarq.runtime.learning.store import Tables, load_tables, with_room
from hierarq.runtime.machine.allocation import allocate
from hierarq.runtime.machine.state import FIRST_INPUT, NOW, Fault, Pauses, Status
from hierarq.runtime.machine.step import NEEDS_ROOM, SOME_ASK, SOME_OVER, advance, sense
from hierarq.runtime.networks.film import Film, film_for
from hierarq.runtime.networks.interface import Learner, Questions
from hierarq.runtime.networks.making import checked_answers
from hierarq.runtime.networks.rows import read_questions, read_transitions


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
        pauses: Pauses = Pauses.NEVER,
        film: Film | None = None,
    ) -> None:
        self.program = program
        self.networks = networks
        self.learning = learning
        self.state = load_tables(allocate(program, len(seeds), learning), tables)
        self.film = film or film_for(program, len(seeds), learning=False)
        self._review = Review.if_needed(program, self.state, networks) if learning else None
        self._hole_cells = [int(each.value) for each in program.spec.world.state.controls]
        self._action_range = _range_of(program.spaces)
        self.seed(seeds)
        self.status = self.state.lanes["status"]
        self._results = self.state.lanes[["steps", "episode_return", "ended_by_root"]]
        self._run = self.state.run[0]
        self._run["learning"], self._run["polling"] = learning, polling
        self._run["pauses"] = pauses
        self.start_at(program.spec.nodes[ROOT])

    def seed(self, seeds: Sequence[int]) -> None:
        self.state.memory[:, NOW, RANDOM_CELL] = seeds

    def start_at(self, root: Node) -> None:
        """New episodes start at this node."""
        self._run["root"] = self.program.bytecode.node_names.index(root.name)

    def resume(self, lanes: int | slice, forced: int | np.ndarray = NONE) -> None:
        """Takes paused lanes on to their next action or pause. `forced` must be available."""
        fields = self.state.lanes
        self.status[lanes], fields["resumed"][lanes] = Status.RUNNING, True
        fields["forced"][lanes] = forced
        self.advance(environments_answered=False)

    def advance(self, environments_answered: bool = True) -> list[Episode]:
        """Runs every lane to its next action. Gives the episodes that ended instead."""
        report = seen = self.run_on(environments_answered)
        while report & SOME_ASK:
            self.answer()
            report = self.run_on(False)
            seen |= report
        if not seen & SOME_OVER:
            return []
        over = np.flatnonzero(self.status == Status.OVER).tolist()
        return [Episode(lane, *self._results[lane].item()) for lane in over]

    def run_on(self, environments_answered: bool) -> int:
        """Runs every lane until it acts, asks a network, or its episode is over."""
        if environments_answered and self.film:
            self._record_frames(self.film)
        report = seen = self._call(environments_answered)
        while report & NEEDS_ROOM:
            self.state = with_room(self.state)
            if report & SOME_ASK:
                break
            seen |= (report := self._call(False))
        return seen

    def sense(self, is_first: bool) -> float:
        """Instead of `advance`: computes the first lane's variables, and gives its objective."""
        try:
            return sense(self.state, is_first)
        except Fault:
            raise self._error() from None

    def asked(self, lanes: np.ndarray) -> np.ndarray:
        """The number of the network that each of the lanes asks."""
        numbers: np.ndarray = self.state.experience["network"][self.state.lanes["question"][lanes]]
        return numbers

    def questions(self, lanes: np.ndarray, network: Learner) -> Questions:
        rows = self.state.lanes["question"][lanes]
        return read_questions(self.state, rows, network.plan, self.film)

    def answer(self) -> None:
        """Has the networks answer the lanes that are asking."""
        asking = np.flatnonzero(self.status == Status.ASKING)
        asked = self.asked(asking)
        for number, network in enumerate(self.networks):
            if not len(lanes := asking[asked == number]):
                continue
            explore = self.learning and not network.plan.learner.settings.frozen
            if not self._review:
                self._answer(lanes, network, explore)
                continue
            on_test = self._review.on_test(lanes, network)
            self._answer(lanes[on_test], network, False)
            self._answer(lanes[~on_test], network, explore)
            self._review.answered(lanes, number)

    def _answer(self, lanes: np.ndarray, network: Learner, explore: bool) -> None:
        if not len(lanes):
            return
        m, plan, questions = self.state, network.plan, self.questions(lanes, network)
        answers, rows = checked_answers(network, questions, explore), questions.streams
        m.experience["alternative"][rows] = answers.alternatives
        m.experience["greedy"][rows] = answers.greedy
        m.experience["value"][rows] = answers.values
        if not plan.controls:
            return
        assert answers.controls is not None
        m.controls[rows, : plan.controls] = answers.controls
        if plan.steers:
            m.actions.view(np.float64)[lanes] = self.within_bounds(answers.controls)
        else:
            cells = (lanes[:, None], NOW, self._hole_cells[: plan.controls])
            m.memory.view(np.float64)[cells] = np.clip(answers.controls, -1, 1)

    def _record_frames(self, film: Film) -> None:
        m, image = self.state, self.program.spec.world.state.image
        assert image is not None
        lanes = np.flatnonzero(self.status <= Status.ACTING)
        frames, are_first = (
            frames_in(m.inputs, image.leaf)[lanes],
            self.status[lanes] == Status.OVER,
        )
        numbers = film.record(lanes, frames, are_first)
        m.inputs.view(np.float64)[lanes, FIRST_INPUT + len(m.input_cells) - 1] = numbers

    def _call(self, environments_answered: bool) -> int:
        m = self.state
        try:
            report = advance(m, environments_answered)
        except Fault:
            raise self._error() from None
        if self._review:
            self._review.tape.record()
        if self.networks and (count := self._run["emitted"]):
            first, self._run["emitted"] = self._run["first_emitted"], 0
            owners = m.experience["network"][first : first + count]
            for number, network in enumerate(self.networks):
                if len(rows := first + np.flatnonzero(owners == number)):
                    told = read_transitions(m, rows, network.plan)
                    network.observe(self._review.revised(number, told) if self._review else told)
        return report

    def within_bounds(self, controls: np.ndarray) -> np.ndarray:
        start, width, low, high = self._action_range
        actions: np.ndarray = np.clip(start + (controls + 1) / 2 * width, low, high)
        return actions if self.program.spaces.action_dtype.startswith("float") else actions.round()

    def _error(self) -> SpecError:
        bytecode = self.program.bytecode
        pc, value = self._run["fault_pc"], self._run["fault_value"]
        is_real = Op.REAL_ADD <= bytecode.code[pc]["op"] < Op.TO_REAL
        return fault_error(
            bytecode.faults[pc], (value.view(np.float64) if is_real else value).item()
        )


def _range_of(spaces: Spaces) -> tuple[np.ndarray, ...]:
    """Where -1 lies and how far 1 is from it, then the bounds. With none, -1..1 is kept."""
    low, high = np.array(spaces.action_low), np.array(spaces.action_high)
    bounded = high - low < 1e6
    return np.where(bounded, low, -1.0), np.where(bounded, high - low, 2.0), low, high
