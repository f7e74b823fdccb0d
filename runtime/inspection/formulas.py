"""Computes terms that a program has no routine for, on states that it has been through."""

from collections.abc import Sequence

import numpy as np

from hierarq.compiler.bytecode import INSTRUCTION, NONE
from hierarq.compiler.emitter import NOW, Emitter
from hierarq.compiler.program import Program
from hierarq.compiler.terms import TRUE, Term
from hierarq.runtime.inspection.situations import numbers_in
from hierarq.runtime.learning.retelling import evaluate_each
from hierarq.runtime.machine.allocation import allocate
from hierarq.runtime.machine.state import Cells, State


class Formulas:
    def __init__(self, program: Program) -> None:
        self._bytecode = program.bytecode
        self._spare = allocate(program, 1, learning=False)
        self._compiled: dict[object, tuple[State, dict[int, int]]] = {}

    def bits(
        self, terms: Sequence[Term], cells: Cells, locals: Cells | None = None, lag: int = NOW
    ) -> tuple[Cells, np.ndarray]:
        """The terms' cells for each row, and whether they are defined there.

        If a term looks further back than the program does, the rows must be an episode's steps.
        """
        m, earlier = self._machine(tuple(terms), lag)
        if added := len(m.state_cells) - cells.shape[1]:
            cells = np.pad(cells, ((0, 0), (0, added)))
            columns = {cell: at for at, cell in enumerate(m.state_cells.tolist())}
            for cell, copy in list(earlier.items())[-added:]:
                cells[:, columns[copy]] = np.r_[cells[0, columns[cell]], cells[:-1, columns[cell]]]
        locals = np.zeros((len(cells), 0), np.int64) if locals is None else locals
        results = np.zeros(len(cells), np.int64)
        outputs = np.zeros((len(cells), len(terms)), np.int64)
        cells, locals = np.ascontiguousarray(cells), np.ascontiguousarray(locals)
        evaluate_each(m, 0, cells, locals, results, outputs)
        return outputs, results != NONE

    def values(
        self, terms: Sequence[Term], cells: Cells, locals: Cells | None = None, lag: int = NOW
    ) -> np.ndarray:
        """[row, term]. A row is NaN where any of them is undefined."""
        bits, defined = self.bits(terms, cells, locals, lag)
        return np.where(defined[:, None], numbers_in(bits, terms), np.nan)

    def holds(
        self, test: Term, cells: Cells, locals: Cells | None = None, lag: int = NOW
    ) -> np.ndarray:
        return self.values([test], cells, locals, lag)[:, 0] > 0

    def _machine(self, terms: tuple[Term, ...], lag: int) -> tuple[State, dict[int, int]]:
        if (terms, lag) not in self._compiled:
            own = self._bytecode
            emitter = Emitter(len(own.memory))
            emitter.earlier |= own.earlier
            emitter.routine(TRUE, terms, lag)
            added = list(emitter.earlier.values())[len(own.earlier) :]
            machine = self._spare._replace(
                code=np.array(list(map(tuple, emitter.code)), INSTRUCTION),
                memory=np.tile(np.array(emitter.memory, np.int64), (1, 2, 1)),
                outputs=np.zeros(emitter.most_outputs, np.int64),
                state_cells=np.array([*own.state_cells, *added], np.int64),
            )
            self._compiled[terms, lag] = machine, emitter.earlier
        return self._compiled[terms, lag]
