"""The machine as Python sees it: it owns the arrays, and calls the compiled step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hierarq.compiler.bytecode import NONE, RANDOM_CELL, Op
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.compiler.spaces import UNBOUNDED, Spaces
from hierarq.compiler.terms import fault_error
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.environments.exchange import frames_in
from hierarq.runtime.hindsight.review import Review
from hierarq.runtime.learning.store import (
    Tables,
    live_tables,
    load_tables,
    with_live_tables,
    with_room,
)
from hierarq.runtime.machine.allocation import allocate, spare_rows
from hierarq.runtime.machine.jit import without_dispatch
from hierarq.runtime.machine.state import FIRST_INPUT, NOW, Fault, Pauses, State, Status
from hierarq.runtime.machine.step import NEEDS_ROOM, SOME_ASK, SOME_OVER, advance, sense
from hierarq.runtime.networks.film import Film, film_for
from hierarq.runtime.networks.interface import Learner, Questions
from hierarq.runtime.networks.making import checked_answers
from hierarq.runtime.networks.rows import read_questions, read_transitions

_OVER, _ASKING = int(Status.OVER), int(Status.ASKING)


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

    lasting = ("networks", "film", "_review", "_counts", "_tables")

    def __init__(
        self,
        program: Program,
        seeds: Sequence[int],
        networks: Sequence[Learner] = (),
        tables: Tables | None = None,
        *,
        learning: State | None = None,
        polling: bool = False,
        pauses: Pauses = Pauses.NEVER,
        film: Film | None = None,
    ) -> None:
        """To learn, it is given arrays that were allocated for that."""
        self.program = program
        self.networks = list(networks)
        self.learning = learning is not None
        self.state = m = load_tables(learning or allocate(program, len(seeds), False), tables)
        self.holds_back = False  # Whether transitions may wait for `deliver`.
        self.film = film or film_for(program, len(seeds), learning=False)
        self._review = Review.if_needed(program, self.state, networks) if learning else None
        self._hole_cells = [int(each.value) for each in program.spec.world.state.controls]
        self._action_range = _range_of(program.spaces)
        self.seed(seeds)
        self.status = self.state.lanes["status"]
        self._results = self.state.lanes[["steps", "episode_return", "ended_by_root"]]
        self._run = self.state.run[0]
        self._run["learning"], self._run["polling"] = self.learning, polling
        self._run["pauses"] = pauses
        self.start_at(program.spec.nodes[ROOT])
        self._counts = [m.tallies, m.returns, m.memory[:, NOW, RANDOM_CELL]]
        self._most_held = spare_rows(program, m)
        # Looking a field up by its name takes longer than using it.
        self._question = m.lanes["question"]
        self._fields = {name: m.experience[name] for name in m.experience.dtype.names}

    @cached_property
    def _advance(self) -> Callable[[State, bool], int]:
        return without_dispatch(advance, self.state, True)

    @property
    def _tables(self) -> Tables:
        return live_tables(self.state)

    @_tables.setter
    def _tables(self, tables: Tables) -> None:
        self.state = with_live_tables(self.state, tables)

    def restart(self) -> None:
        """Drops the episodes in progress."""
        self.deliver()
        self.status[:] = Status.OVER
        for each in self.networks:
            each.restart()
        if self._review:
            self._review.restart()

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

    def race(self, rounds: int) -> int:
        """Plays on the model of the environment, in compiled code alone. Gives the steps taken."""
        self._run["rounds"], self._run["modelled_steps"] = max(0, rounds), 0
        self.run_on(False)
        return int(self._run["modelled_steps"])

    def advance(self, environments_answered: bool = True) -> bool:
        """Runs every lane to its next action. Gives whether any episode ended instead."""
        report = seen = self.run_on(environments_answered)
        while report & SOME_ASK:
            self.answer()
            report = self.run_on(False)
            seen |= report
        return bool(seen & SOME_OVER)

    def ended(self) -> list[Episode]:
        over = (self.status == _OVER).nonzero()[0].tolist()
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
        numbers: np.ndarray = self._fields["network"][self._question[lanes]]
        return numbers

    def questions(self, lanes: np.ndarray, network: Learner) -> Questions:
        return read_questions(self.state, self._question[lanes], network.plan, self.film)

    def answer(self) -> None:
        """Has the networks answer the lanes that are asking."""
        asking = (self.status == _ASKING).nonzero()[0]
        for number, lanes in self._by_network(asking, self.asked):
            network = self.networks[number]
            explore = self.learning and not network.plan.learner.settings.frozen
            if not self._review:
                self._answer(lanes, network, explore)
                continue
            on_test = self._review.on_test(lanes, network)
            self._answer(lanes[on_test], network, False)
            self._answer(lanes[~on_test], network, explore)
            self._review.answered(lanes, number)

    def deliver(self) -> None:
        """Tells the networks of the transitions that have been completed."""
        if not (count := self._run["emitted"]):
            return
        first, self._run["emitted"] = self._run["first_emitted"], 0
        emitted = np.arange(first, first + count)
        for number, rows in self._by_network(emitted, self._fields["network"].__getitem__):
            network = self.networks[number]
            told = read_transitions(self.state, rows, network.plan)
            network.observe(self._review.revised(number, told) if self._review else told)

    def _by_network(
        self, items: np.ndarray, owners_of: Callable[[np.ndarray], np.ndarray]
    ) -> list[tuple[int, np.ndarray]]:
        if len(self.networks) == 1:
            return [(0, items)]
        owners = owners_of(items)
        return [(number, items[owners == number]) for number in sorted(set(owners.tolist()))]

    def _answer(self, lanes: np.ndarray, network: Learner, explore: bool) -> None:
        if not len(lanes):
            return
        m, plan, questions = self.state, network.plan, self.questions(lanes, network)
        answers, rows = checked_answers(network, questions, explore), questions.streams
        self._fields["alternative"][rows] = answers.alternatives
        self._fields["greedy"][rows] = answers.greedy
        self._fields["value"][rows] = answers.values
        if answers.modes is not None:
            self._fields["mode"][rows] = answers.modes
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
        try:
            report = self._advance(self.state, environments_answered)
        except Fault:
            raise self._error() from None
        if self._review:
            self._review.tape.record()
        may_hold = self._most_held if self.holds_back and not self._review else 0
        if self.networks and self._run["emitted"] > may_hold:
            self.deliver()
        return report

    def within_bounds(self, controls: np.ndarray) -> np.ndarray:
        middle, reach, low, high = self._action_range
        actions: np.ndarray = np.minimum(np.maximum(middle + controls * reach, low), high)
        return actions if self.program.spaces.action_dtype.startswith("float") else actions.round()

    def _error(self) -> SpecError:
        bytecode = self.program.bytecode
        pc, value = self._run["fault_pc"], self._run["fault_value"]
        is_real = Op.REAL_ADD <= bytecode.code[pc]["op"] < Op.TO_REAL
        return fault_error(
            bytecode.faults[pc], (value.view(np.float64) if is_real else value).item()
        )


def _range_of(spaces: Spaces) -> tuple[np.ndarray, ...]:
    """Where 0 lies and how far 1 is from it, then the bounds. With two, -1..1 spans them."""
    low, high = np.array(spaces.action_low, float), np.array(spaces.action_high, float)
    is_spanned = high - low < UNBOUNDED
    # Otherwise -1..1 stays as it is, unless it lies outside.
    shift = np.where(low >= 1, low + 1, np.where(high <= -1, high - 1, 0.0))
    start, end = np.where(is_spanned, low, shift - 1), np.where(is_spanned, high, shift + 1)
    return (start + end) / 2, (end - start) / 2, low, high
