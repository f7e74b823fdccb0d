"""The machine as Python sees it: it owns the arrays, and calls the compiled step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.bytecode import RANDOM_CELL, Op
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.compiler.terms import fault_error
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.learning.store import Tables, load_tables, with_room
from hierarq.runtime.machine import state
from hierarq.runtime.machine.state import Fault, State, Status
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
        self.state = load_tables(_allocate(program, len(seeds), learning), tables)
        self.seed(seeds)
        self.status = self.state.lanes["status"]
        self._results = self.state.lanes[["steps", "episode_return", "ended_by_root"]]
        self._run = self.state.run[0]
        self._run["learning"], self._run["polling"] = learning, polling
        self.start_at(program.bytecode.node_names.index(ROOT))

    def seed(self, seeds: Sequence[int]) -> None:
        self.state.memory[:, state.NOW, RANDOM_CELL] = seeds

    def start_at(self, root: int) -> None:
        """New episodes start at node number `root`."""
        self._run["root"] = root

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


def _allocate(program: Program, lanes: int, learning: bool) -> State:
    code, networks, spaces = program.bytecode, program.networks, program.spaces
    depth = int(code.header["depth"][0])
    widest = int(code.sites["alternatives"].max(initial=1))
    longest_key = depth * (code.frame_size + 1) + code.most_outputs + 1
    inputs = [
        cell.value
        for each in program.spec.world.state.inputs.values()
        for cell in (*each.values.flat, *([each.present] if each.present else []))
    ]
    # In one call a lane emits at most a row for each pupil, and one for each frame.
    questions = lanes * depth if networks else 0
    rows = 2 * questions + (lanes * (len(code.pupils) + 1) if networks else 0)

    run = np.zeros(1, state.RUN)
    run["no_action"] = spaces.action_low[0] - 1 if spaces.is_discrete else 0
    run["first_emitted"] = questions
    run["rows_margin"] = 2 * len(code.pupils) + 3 * depth + 1
    run["keys_margin"] = run["rows_margin"] * (longest_key + 2)
    run["entries_margin"] = run["rows_margin"] * widest

    def widest_of(sizes: list[int]) -> int:
        return max(sizes, default=0)

    return State(
        header=code.header,
        code=code.code,
        nodes=code.nodes,
        sites=code.sites,
        alternatives=code.alternatives,
        pupils=code.pupils,
        state_cells=code.state_cells,
        input_cells=np.array(inputs, np.int64),
        run=run,
        lanes=np.zeros(lanes, state.LANE),
        inputs=np.zeros((lanes, state.FIRST_INPUT + len(inputs)), np.int64),
        actions=np.zeros((lanes, len(spaces.action_low)), np.int64),
        memory=np.tile(code.memory, (lanes, 2, 1)),
        frames=np.zeros((lanes, depth), state.FRAME),
        locals=np.zeros((lanes, 2 * depth + 4, code.frame_size), np.int64),
        tallies=np.zeros(len(code.nodes), state.TALLY),
        outputs=np.zeros(code.most_outputs, np.int64),
        key=np.zeros(longest_key, np.int64),
        probes=np.zeros(depth, state.PROBE),
        offers=np.zeros((depth, widest), state.OFFER),
        slots=np.zeros(0, np.int64),
        keys=np.zeros(0, np.int64),
        entries=np.zeros(0, state.ENTRY),
        links=np.zeros(0, state.LINK),
        trails=np.zeros((lanes, depth, state.TRAIL_LENGTH * learning), state.SEGMENT),
        pending=np.zeros((lanes, depth * (depth + 3) * learning), state.PENDING),
        could_run=np.zeros((lanes, len(code.pupils)), np.int64),
        experience=np.zeros(rows, state.EXPERIENCE),
        features=np.zeros((rows, 2, widest_of([len(x.features) for x in networks])), np.float32),
        masks=np.zeros((rows, 2, widest_of([x.alternatives for x in networks])), np.bool_),
        controls=np.zeros((rows, len(spaces.action_low)), np.float32),
        lessons=np.zeros((rows, 3, widest_of([len(x.goal_heads) for x in networks])), np.float32),
    )
