"""The interpreter for instructions."""

import numpy as np

from hierarq.compiler import arithmetic
from hierarq.compiler.bytecode import NONE, RANDOM_CELL, Op
from hierarq.runtime.machine.jit import inlined, kernel
from hierarq.runtime.machine.state import NOW, Fault, State

on_integers = inlined(arithmetic.on_integers)
on_reals = kernel(arithmetic.on_reals)
from_reals = kernel(arithmetic.from_reals)


@kernel
def as_real(bits: int) -> np.float64:
    return np.int64(bits).view(np.float64)


@kernel
def as_bits(real: float) -> int:
    return np.float64(real).view(np.int64)  # type: ignore[return-value]


@kernel
def scramble(value: int) -> int:
    """SplitMix64's output function, which serves both to hash and to draw."""
    x = np.uint64(value)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(x ^ (x >> np.uint64(31)))  # type: ignore[return-value]


@kernel
def draw(m: State, lane: int) -> float:
    """A uniform real in [0, 1), from the lane's own stream."""
    m.memory[lane, NOW, RANDOM_CELL], lot = next_draw(m.memory[lane, NOW, RANDOM_CELL])
    return lot


@kernel
def next_draw(stream: int) -> tuple[int, float]:
    stream += -0x61C8864680B583EB
    return stream, (scramble(stream) & (2**53 - 1)) / 2.0**53


@kernel
def fault(m: State, pc: int, value: int) -> None:
    m.run[0].fault_pc = pc
    m.run[0].fault_value = value
    raise Fault


@kernel
def execute(m: State, pc: int, lane: int, level: int, moment: int) -> int:
    """Runs from `pc` to an instruction that hands control back, and gives its position."""
    code, memory, locals = m.code, m.memory[lane, moment], m.locals[lane, level]
    while True:
        instruction = code[pc]
        op, target = instruction.op, instruction.target
        left, right = instruction.left, instruction.right
        defined = True
        if op >= Op.HALT:
            return pc
        if op < Op.REAL_ADD:
            memory[target], defined = on_integers(op, memory[left], memory[right])
        elif op < Op.REAL_EQUAL:
            real, defined = on_reals(op, as_real(memory[left]), as_real(memory[right]))
            memory[target] = as_bits(real)
        elif op < Op.TO_REAL:
            a, b = as_real(memory[left]), as_real(memory[right])
            memory[target], defined = from_reals(op, a, b)
        elif op == Op.TO_REAL:
            memory[target] = as_bits(float(memory[left]))
        elif op == Op.COPY:
            memory[target] = memory[left]
        elif op == Op.GATHER:
            memory[target] = memory[memory[right + memory[left]]]
        elif op == Op.LOAD:
            memory[target] = locals[left]
        elif op == Op.STORE:
            locals[target] = memory[left]
        elif op == Op.OUTPUT:
            m.outputs[target] = memory[left]
        elif op == Op.RANDOM:
            memory[target] = as_bits(draw(m, lane))
        elif op == Op.CHECK:
            defined = memory[left] <= memory[target] <= memory[right]
        elif op == Op.JUMP or memory[left] == 0:
            pc = target - 1
        if not defined:
            fault(m, pc, memory[target if op == Op.CHECK else left])
        pc += 1


@inlined
def compute(m: State, routine: int, lane: int, level: int, moment: int) -> int:
    """A routine's result. Its outputs are left in `m.outputs`, and their number in `m.run`."""
    if routine == NONE:
        return 0
    halt = m.code[execute(m, routine, lane, level, moment)]
    m.run[0].outputs = halt.right
    return m.memory[lane, moment, halt.left]  # type: ignore[no-any-return]
