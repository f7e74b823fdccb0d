"""A *situation* is all that a choice can depend on: the state's cells, and the call stack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hierarq.compiler.bytecode import NONE
from hierarq.compiler.program import Program
from hierarq.compiler.terms import Term
from hierarq.runtime.machine.stack import FUEL
from hierarq.runtime.machine.state import FRAME, NOW, Cells, Records, State

Situation = tuple[Cells, Records, Cells]  # The cells, the frames, and each frame's locals.


@dataclass(frozen=True)
class Situations:
    cells: Cells  # [row, state cell]
    frames: Records  # [row, depth]
    locals: Cells  # [row, depth, cell]
    tops: Cells

    @classmethod
    def of(cls, each: Sequence[Situation]) -> Situations:
        tops = np.array([len(frames) - 1 for _, frames, _ in each])
        frames = np.zeros((len(each), tops.max() + 1), FRAME)
        locals = np.zeros((*frames.shape, each[0][2].shape[1]), np.int64)
        used = np.arange(frames.shape[1]) <= tops[:, None]
        # As plain numbers, since numpy is slow to join records.
        joined = np.concatenate([np.frombuffer(x.tobytes(), np.int64) for _, x, _ in each])
        frames[used], locals[used] = joined.view(FRAME), np.concatenate([x for _, _, x in each])
        return cls(np.array([cells for cells, _, _ in each]), frames, locals, tops)

    @classmethod
    def of_lanes(cls, m: State, lanes: np.ndarray) -> Situations:
        tops = m.lanes["top"][lanes]
        depth = tops.max(initial=0) + 1
        cells = m.memory[lanes[:, None], NOW, m.state_cells]
        return cls(cells, m.frames[lanes, :depth], m.locals[lanes, :depth], tops)

    def __len__(self) -> int:
        return len(self.tops)

    def __getitem__(self, rows: Any) -> Situations:
        return Situations(self.cells[rows], self.frames[rows], self.locals[rows], self.tops[rows])

    @property
    def own_locals(self) -> Cells:
        """Those of the top frame."""
        return self.locals[np.arange(len(self)), self.tops]

    def put_into(self, m: State) -> None:
        """The first lanes take them up."""
        count, depth = self.frames.shape
        m.memory[np.arange(count)[:, None], NOW, m.state_cells] = self.cells
        m.frames[:count, :depth], m.locals[:count, :depth] = self.frames, self.locals
        m.lanes["top"][:count], m.lanes["cut"][:count] = self.tops, self.tops + 1
        m.run["stamps"] += 1
        for field, value in (("stamp", m.run["stamps"][0]), ("fuel", FUEL), ("spin_pc", NONE)):
            m.lanes[field][:count] = value

    def calling(self, program: Program, name: str, arguments: Cells) -> Situations:
        """With a new frame on top, which is its own scope."""
        rows, tops = np.arange(len(self)), self.tops + 1
        frames = np.zeros((len(self), self.frames.shape[1] + 1), FRAME)
        frames[:, :-1] = self.frames
        locals = np.pad(self.locals, ((0, 0), (0, 1), (0, 0)))
        number = program.bytecode.node_names.index(name)
        node = program.bytecode.nodes[number]
        for field, value in (("node", number), ("pc", node["entry"]), ("scope", tops)):
            frames[field][rows, tops] = value
        locals[rows, tops, : arguments.shape[1]] = arguments
        return replace(self, frames=frames, locals=locals, tops=tops)


def numbers_in(cells: Cells, terms: Sequence[Term]) -> np.ndarray:
    """The values in cells whose last axis holds these terms."""
    is_real = np.array([each.type.is_real for each in terms], bool)
    return np.where(is_real, np.ascontiguousarray(cells).view(np.float64), cells)


def read(cells: Cells, terms: Sequence[Term]) -> np.ndarray:
    """The values of terms that are themselves cells of the state, or of a frame."""
    return numbers_in(cells[..., [int(each.value) for each in terms]], terms)
