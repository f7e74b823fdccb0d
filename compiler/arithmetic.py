"""What each arithmetic instruction computes, and whether it is defined there.

The compiler calls these to fold constants, and the runtime compiles the same functions with numba.
"""

import numpy as np

from hierarq.compiler.bytecode import Op


def on_integers(op: int, a: np.int64, b: np.int64) -> tuple[np.int64, bool]:
    zero = np.int64(0)
    if op == Op.ADD:
        return a + b, True
    if op == Op.SUBTRACT:
        return a - b, True
    if op == Op.MULTIPLY:
        return a * b, True
    if op == Op.FLOOR_DIVIDE:
        if b == -1:  # The processor traps on the lowest integer over -1.
            return -a, True
        return (zero, False) if b == 0 else (a // b, True)
    if op == Op.MODULO:
        return (zero, bool(b != 0)) if -1 <= b <= 0 else (a % b, True)
    if op == Op.POWER:
        power = np.int64(1)
        while b > 0:
            power, a, b = (power * a if b & 1 else power), a * a, b >> 1
        return power, bool(b == 0)
    if op == Op.MINIMUM:
        return (a if a < b else b), True
    if op == Op.MAXIMUM:
        return (a if a > b else b), True
    if op == Op.BIT_AND:
        return a & b, True
    if op == Op.BIT_OR:
        return a | b, True
    if op == Op.BIT_XOR:
        return a ^ b, True
    if op == Op.SHIFT_LEFT:
        return (a << b if 0 <= b < 64 else zero), bool(b >= 0)
    if op == Op.SHIFT_RIGHT:
        return (a >> b if 0 <= b < 64 else a >> 63), bool(b >= 0)
    if op == Op.EQUAL:
        return np.int64(a == b), True
    if op == Op.NOT_EQUAL:
        return np.int64(a != b), True
    if op == Op.LESS:
        return np.int64(a < b), True
    return np.int64(a <= b), True


def on_reals(op: int, a: np.float64, b: np.float64) -> tuple[np.float64, bool]:
    if op == Op.REAL_ADD:
        return a + b, True
    if op == Op.REAL_SUBTRACT:
        return a - b, True
    if op == Op.REAL_MULTIPLY:
        return a * b, True
    if op == Op.REAL_DIVIDE:
        return a / b, bool(b != 0)
    if op == Op.REAL_FLOOR_DIVIDE:
        return a // b, bool(b != 0)
    if op == Op.REAL_MODULO:
        return a % b, bool(b != 0)
    if op == Op.REAL_POWER:
        return a**b, not ((a == 0 and b < 0) or (a < 0 and b != np.floor(b)))
    if op == Op.REAL_MINIMUM:
        return (b if b < a else a), True
    if op == Op.REAL_MAXIMUM:
        return (b if b > a else a), True
    if op == Op.ATAN2:
        return np.arctan2(a, b), True
    if op == Op.SQRT:
        return np.sqrt(a), bool(a >= 0)
    if op == Op.EXP:
        return np.exp(a), True
    if op == Op.LOG:
        return np.log(a), bool(a > 0)
    if op == Op.SIN:
        return np.sin(a), True
    if op == Op.COS:
        return np.cos(a), True
    if op == Op.TAN:
        return np.tan(a), True
    if op == Op.TANH:
        return np.tanh(a), True
    if op == Op.ASIN:
        return np.arcsin(a), bool(abs(a) <= 1)
    if op == Op.ACOS:
        return np.arccos(a), bool(abs(a) <= 1)
    if op == Op.FLOOR:
        return np.floor(a), True
    if op == Op.ROUND:
        return np.rint(a), True
    return a, bool(np.isfinite(a))


def from_reals(op: int, a: np.float64, b: np.float64) -> tuple[np.int64, bool]:
    if op == Op.REAL_EQUAL:
        return np.int64(a == b), True
    if op == Op.REAL_NOT_EQUAL:
        return np.int64(a != b), True
    if op == Op.REAL_LESS:
        return np.int64(a < b), True
    if op == Op.REAL_LESS_EQUAL:
        return np.int64(a <= b), True
    if a == np.floor(a) and abs(a) < 2.0**63:
        return np.int64(a), True
    return np.int64(0), False
