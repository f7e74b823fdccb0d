"""Bounds the work of compiling an expression. Functions and comprehensions can multiply it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.problems import FATAL
from hierarq.grammar.sources import Span

MOST_OPERATIONS = 250_000
MOST_ITEMS = 1_000_000  # in one vector or table


class _Meter:
    def __init__(self, span: Span) -> None:
        self.span, self.left = span, MOST_OPERATIONS


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metering(span: Span) -> Iterator[None]:
    """An expression inside another shares that one's allowance."""
    token = _meter.set(_meter.get() or _Meter(span))
    try:
        yield
    finally:
        _meter.reset(token)


def spend(operations: int) -> None:
    if meter := _meter.get():
        meter.left -= operations
        if meter.left < 0:
            message = f"written out in full, this has more than {MOST_OPERATIONS:,} operations"
            remedy = "name the parts that repeat as variables, which are computed once"
            raise SpecError(meter.span, message, remedy, FATAL)


def limit_items(span: Span, count: int) -> None:
    if count > MOST_ITEMS:
        message = f"this has {count:,} numbers, and the limit is {MOST_ITEMS:,}"
        raise SpecError(span, message, "make it smaller")
