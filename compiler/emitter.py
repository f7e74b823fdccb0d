"""Writes instructions for terms, and gives out the memory cells that they need."""

from collections import ChainMap
from collections.abc import Iterable, Sequence

import numpy as np

from hierarq.compiler.bytecode import OUTCOME_CELL, Op
from hierarq.compiler.terms import Form, Term
from hierarq.grammar.diagnostics import Diagnostic, HierarqError

# How `prev` is read. Any other number says how many steps back the emitter is looking.
NOW = 0
STANDSTILL = -1  # `prev(e)` is `e`: at an episode's start, and in the tests that start a call.
MOST_INSTRUCTIONS = 3_000_000


class Emitter:
    def __init__(self, state_size: int) -> None:
        self.code: list[list[int]] = []
        self.faults: dict[int, Diagnostic] = {}
        self.memory = [0] * state_size
        self.earlier: dict[int, int] = {}  # For a cell that `prev` reads: its value a step before.
        self.most_outputs = 1
        self._constants: dict[tuple[int, ...], int] = {}
        self._scratch: list[int] = []
        self.begin()

    @property
    def here(self) -> int:
        return len(self.code)

    def begin(self) -> int:
        """Starts code that relies on nothing computed before it."""
        self._computed: ChainMap[tuple[Term, int], int] = ChainMap()
        self._scratch_used = 0
        return self.here

    def add(
        self,
        op: Op,
        target: int = 0,
        left: int = 0,
        right: int = 0,
        fault: Diagnostic | None = None,
    ) -> int:
        if len(self.code) > MOST_INSTRUCTIONS:
            message = f"this spec compiles to more than {MOST_INSTRUCTIONS:,} instructions"
            raise HierarqError(f"{message}; name the parts that repeat as variables")
        if fault:
            self.faults[self.here] = fault
        self.code.append([op, target, left, right])
        return self.here - 1

    def land(self, jump: int, at: int | None = None) -> None:
        self.code[jump][1] = self.here if at is None else at

    def halt(self, result: int, outputs: int = 0, fault: Diagnostic | None = None) -> None:
        self.add(Op.HALT, left=result, right=outputs, fault=fault)

    def output(self, values: Sequence[Term], lag: int = NOW) -> list[int]:
        cells = [self.value(each, lag) for each in values]
        for number, cell in enumerate(cells):
            self.add(Op.OUTPUT, number, cell)
        self.most_outputs = max(self.most_outputs, len(values))
        return cells

    def routine(self, result: Term, outputs: Sequence[Term] = (), lag: int = NOW) -> int:
        start = self.begin()
        self.output(outputs, lag)
        self.halt(self.value(result, lag), len(outputs))
        return start

    def constants(self, values: Iterable[int]) -> int:
        """The first of a run of cells that hold these values."""
        key = tuple(values)
        if key not in self._constants:
            self._constants[key] = len(self.memory)
            self.memory += key
        return self._constants[key]

    def value(self, term: Term, lag: int = NOW) -> int:
        """Writes the code for a term, and gives the cell that then holds it."""
        if (term, lag) not in self._computed:
            cell = self._compute(term, lag)
            self._computed[term, lag] = cell
        return self._computed[term, lag]

    def _compute(self, term: Term, lag: int) -> int:
        match term.form:
            case Form.CONSTANT if term.type.is_real:
                return self.constants([int(np.float64(term.value).view(np.int64))])
            case Form.CONSTANT:
                return self.constants([int(term.value)])
            case Form.STATE:
                cell = int(term.value)
                for _ in range(lag if cell != OUTCOME_CELL else 0):
                    if cell not in self.earlier:
                        self.earlier[cell] = self._new_cell()
                    cell = self.earlier[cell]
                return cell
            case Form.LOCAL:
                return self._into_scratch(Op.LOAD, int(term.value))
            case Form.SAME:
                return self.value(term.arguments[0], lag)
            case Form.PREVIOUS:
                return self.value(term.arguments[0], lag if lag == STANDSTILL else lag + 1)
            case Form.IF:
                return self._conditional(term, lag)
            case Form.SELECT:
                index, *options = (self.value(each, lag) for each in term.arguments)
                return self._into_scratch(Op.GATHER, index, self.constants(options))
            case Op.CHECK:
                value, low, high = (self.value(each, lag) for each in term.arguments)
                self.add(Op.CHECK, value, low, high, term.fault)
                return value
            case op:
                cells = [self.value(each, lag) for each in term.arguments] or [0]
                return self._into_scratch(op, cells[0], cells[-1], term.fault)

    def _conditional(self, term: Term, lag: int) -> int:
        test, then, otherwise = term.arguments
        condition, result = self.value(test, lag), self._scratch_cell()
        skip = self.add(Op.JUMP_UNLESS, left=condition)
        self._branch(then, lag, result)
        leave = self.add(Op.JUMP)
        self.land(skip)
        self._branch(otherwise, lag, result)
        self.land(leave)
        return result

    def _branch(self, term: Term, lag: int, result: int) -> None:
        self._computed = self._computed.new_child()
        self.add(Op.COPY, result, self.value(term, lag))
        self._computed = self._computed.parents

    def _into_scratch(
        self, op: Op, left: int, right: int = 0, fault: Diagnostic | None = None
    ) -> int:
        self.add(op, cell := self._scratch_cell(), left, right, fault)
        return cell

    def _scratch_cell(self) -> int:
        if self._scratch_used == len(self._scratch):
            self._scratch.append(self._new_cell())
        self._scratch_used += 1
        return self._scratch[self._scratch_used - 1]

    def _new_cell(self) -> int:
        self.memory.append(0)
        return len(self.memory) - 1
