"""Remembers each lane's recent states, and runs a node's clauses over them again."""

import numpy as np

from hierarq.compiler.bytecode import records
from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program
from hierarq.runtime.learning.retelling import evaluate_each, retell
from hierarq.runtime.machine.allocation import allocate
from hierarq.runtime.machine.state import NOW, Cells, Records, State
from hierarq.runtime.networks.interface import Transitions
from hierarq.runtime.networks.rows import read_transitions

LONGEST = 2_048  # states a lane
MAX_BYTES = 2**28

# Where on the tape a transition lies, and which call made it. After a `final` one no value is left.
STRETCH = records("lane start end final alternative call is_penalty")


class Tape:
    def __init__(self, program: Program, m: State) -> None:
        self.program, self.lanes, self.memory = program, m.lanes, m.memory
        self.spare = allocate(program, 1, learning=False)
        lanes, cells = len(m.lanes), len(m.state_cells)
        self.length = int(np.clip(MAX_BYTES // (8 * lanes * cells), 16, LONGEST))
        self.snapshots = np.zeros((lanes, self.length, cells), np.int64)
        self.clock = np.zeros(lanes, np.int64)  # Counts a lane's states, through its episodes.
        self.stamps = m.lanes["stamp"].copy()

    def record(self) -> None:
        if len(lanes := np.flatnonzero(self.stamps != self.lanes["stamp"])):
            self.stamps[lanes] = self.lanes["stamp"][lanes]
            self.clock[lanes] += 1
            snapshots = self.memory[lanes[:, None], NOW, self.spare.state_cells]
            self.snapshots[lanes, self.clock[lanes] % self.length] = snapshots

    def at(self, lanes: np.ndarray, times: np.ndarray) -> Cells:
        snapshots: Cells = self.snapshots[lanes, times % self.length]
        return snapshots

    def evaluate(
        self, routine: int, snapshots: Cells, arguments: Cells, outputs: int
    ) -> tuple[Cells, Cells]:
        """A routine's result, or -1 if it is undefined, and its outputs, at each snapshot."""
        results, values = (
            np.zeros(len(snapshots), np.int64),
            np.zeros((len(snapshots), outputs), np.int64),
        )
        given = map(np.ascontiguousarray, (snapshots, arguments))
        evaluate_each(self.spare, int(routine), *given, results, values)  # type: ignore[call-arg]
        return results, values

    def achieved(self, node: str, snapshots: Cells, arguments: Cells) -> tuple[np.ndarray, Cells]:
        """Whether each snapshot achieves goals in their domains, and the arguments with those."""
        routine = self.spare.nodes["achieved"][self.program.bytecode.node_names.index(node)]
        fits, values = self.evaluate(routine, snapshots, arguments, arguments.shape[1])
        return fits == 1, values

    def retold(self, plan: Network, stretches: Records, arguments: Cells) -> Transitions:
        """The transitions as they would have been under other arguments, without their controls."""
        if len(self.spare.experience) < len(stretches):
            self.spare = allocate(self.program, 1, learning=False, spare_rows=2 * len(stretches))
        node = self.program.bytecode.node_names.index(plan.name)
        retell(self.spare, node, self.snapshots, stretches, np.ascontiguousarray(arguments))
        return read_transitions(self.spare, np.arange(len(stretches)), plan)
