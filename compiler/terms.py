"""Typed scalar expressions. Equal terms are one object, and constants are folded as they form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from weakref import WeakValueDictionary

import numpy as np

from hierarq.compiler import arithmetic
from hierarq.compiler.bytecode import Op
from hierarq.compiler.types import BOOL, Sort, Type, join
from hierarq.grammar.diagnostics import Diagnostic, SpecError

VALUE = "{value}"  # In a fault's message, stands for the value that caused it.


class Form(Enum):
    CONSTANT = auto()
    STATE = auto()  # the memory cell `value`
    LOCAL = auto()  # the frame's parameter or local number `value`
    PREVIOUS = auto()
    IF = auto()  # test, then, otherwise; only the branch taken is computed
    SELECT = auto()  # an index, then the terms that it picks from
    SAME = auto()  # its argument under another type


@dataclass(frozen=True, eq=False)
class Term:
    form: Form | Op
    type: Type
    arguments: tuple[Term, ...] = ()
    value: float = 0
    fault: Diagnostic | None = None  # What to report if it is undefined.

    @property
    def is_constant(self) -> bool:
        return self.form is Form.CONSTANT

    def __repr__(self) -> str:
        return f"<{self.form.name} {self.type}>"


_known: WeakValueDictionary[object, Term] = WeakValueDictionary()


def term(
    form: Form | Op,
    type: Type,
    arguments: tuple[Term, ...] = (),
    value: float = 0,
    fault: Diagnostic | None = None,
) -> Term:
    key = (form, type, arguments, repr(value), fault)
    return _known.setdefault(key, Term(form, type, arguments, value, fault))


def constant(value: float, like: Type | None = None) -> Term:
    # A cache would mistake -0.0 for 0.0.
    return (_cached_constant if isinstance(value, int) else _constant)(value, like)


def _constant(value: float, like: Type | None) -> Term:
    if like is None:
        is_integer = isinstance(value, int)
        like = BOOL if isinstance(value, bool) else Type(Sort.INTEGER if is_integer else Sort.REAL)
    value = float(value) if like.is_real else int(value)
    return term(Form.CONSTANT, replace(like, low=value, high=value), value=value)


_cached_constant = lru_cache(maxsize=1024, typed=True)(_constant)
TRUE = constant(True)
FALSE = constant(False)


def members(type: Type) -> list[Term]:
    """Every value of a finite type."""
    return [constant(each, type) for each in range(int(type.low), int(type.high) + 1)]


def operation(op: Op, type: Type, *arguments: Term, fault: Diagnostic | None = None) -> Term:
    if all(argument.is_constant for argument in arguments):
        value, defined = _compute(op, arguments[0].value, arguments[-1].value)
        if defined:
            return constant(value, type)
    return term(op, type, arguments, fault=fault)


def _compute(op: Op, a: float, b: float) -> tuple[float, bool]:
    value: np.int64 | np.float64
    with np.errstate(all="ignore"):
        if op < Op.REAL_ADD:
            value, defined = arithmetic.on_integers(op, np.int64(a), np.int64(b))
        elif op < Op.REAL_EQUAL:
            value, defined = arithmetic.on_reals(op, np.float64(a), np.float64(b))
        elif op < Op.TO_REAL:
            value, defined = arithmetic.from_reals(op, np.float64(a), np.float64(b))
        else:
            return a, True
    return value.item(), defined


def retyped(value: Term, type: Type) -> Term:
    return constant(value.value, type) if value.is_constant else term(Form.SAME, type, (value,))


def real(value: Term) -> Term:
    if value.type.is_real:
        return value
    return operation(Op.TO_REAL, Type(Sort.REAL, value.type.low, value.type.high), value)


def stored_as(value: Term, type: Type) -> Term:
    return real(value) if type.is_real else value


def checked(value: Term, type: Type, fault: Diagnostic) -> Term:
    """`value` as a member of a range of integers, or the fault."""
    if value.is_constant and type.low <= value.value <= type.high:
        return constant(value.value, type)
    return term(
        Op.CHECK, type, (value, constant(int(type.low)), constant(int(type.high))), 0, fault
    )


def conditional(test: Term, then: Term, otherwise: Term) -> Term:
    if test.is_constant:
        taken, other = (then, otherwise) if test.value else (otherwise, then)
        return stored_as(taken, other.type)
    type = join([then.type, otherwise.type])
    return term(Form.IF, type, (test, stored_as(then, type), stored_as(otherwise, type)))


def select(index: Term, options: Iterable[Term]) -> Term:
    """Option number `index`, which the caller has checked."""
    each = list(options)
    if index.is_constant:
        return each[int(index.value)]
    type = join(option.type for option in each)
    return term(Form.SELECT, type, (index, *(stored_as(option, type) for option in each)))


def previous(value: Term) -> Term:
    return value if value.is_constant else term(Form.PREVIOUS, value.type, (value,))


def both(first: Term, second: Term) -> Term:
    return first if second is TRUE else conditional(first, second, FALSE)


def either(first: Term, second: Term) -> Term:
    return first if second is FALSE else conditional(first, TRUE, second)


def parts(terms: Iterable[Term], skip: Form | None = None) -> Iterator[Term]:
    """Every term under these, once. It does not look inside terms of the form `skip`."""
    seen: set[Term] = set()
    waiting = list(terms)
    while waiting:
        each = waiting.pop()
        if each not in seen:
            seen.add(each)
            yield each
            waiting.extend(() if each.form is skip else each.arguments)


def reads(terms: Iterable[Term], form: Form, skip: Form | None = None) -> set[int]:
    """The state cells or the locals that the terms read."""
    return {int(each.value) for each in parts(terms, skip) if each.form is form}


def apart_from(locals: set[int], test: Term, unknown: Term) -> Term:
    """A test, with `unknown` for each side of an `and` or an `or` that reads one of the locals."""
    if not locals & reads([test], Form.LOCAL):
        return test
    if test.form is Form.IF and test.arguments[1] is TRUE:
        return either(*(apart_from(locals, each, unknown) for each in test.arguments[::2]))
    if test.form is Form.IF and test.arguments[2] is FALSE:
        return both(*(apart_from(locals, each, unknown) for each in test.arguments[:2]))
    return unknown


def reject_certain_faults(terms: Iterable[Term]) -> None:
    """Reports now what would fail whenever it ran: constants that could not be folded."""
    for each in parts(terms, skip=Form.IF):
        if each.fault and all(argument.is_constant for argument in each.arguments):
            raise fault_error(each.fault, each.arguments[0].value)


def fault_error(fault: Diagnostic, value: float) -> SpecError:
    return SpecError(fault.span, fault.message.replace(VALUE, str(value)), fault.remedy)
