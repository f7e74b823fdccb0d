"""Vectors exist only in the compiler, as numpy arrays of scalar terms. A scalar has no axes."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierarq.compiler import effort, operators, terms
from hierarq.compiler.terms import VALUE, Term, constant
from hierarq.compiler.types import Sort, Type
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.sources import Span

Vector = NDArray[Any]
MAX_AXES = 8


def vector(items: object) -> Vector:
    return np.asarray(items, dtype=object)


def flat(values: Iterable[Vector]) -> list[Term]:
    return [each for value in values for each in value.flat]


def describe(shape: tuple[int, ...]) -> str:
    if not shape:
        return "a single value"
    return f"a vector of {shape[0]}" if len(shape) == 1 else f"a table of shape {list(shape)}"


def scalar(span: Span, value: Vector) -> Term:
    if value.size != 1:
        remedy = "index it, or reduce it with `any`, `all`, `sum` or `norm`"
        raise SpecError(span, f"expected a single value, found {describe(value.shape)}", remedy)
    only: Term = value.item()
    return only


def sequence(span: Span, value: Vector) -> list[Vector]:
    if not value.ndim:
        remedy = "write a vector such as `[1, 2]`; after `in`, a range such as `0..3` serves too"
        raise SpecError(span, f"expected a vector, found {value.item().type}", remedy)
    return [vector(item) for item in value]


def stack(span: Span, items: Sequence[Vector]) -> Vector:
    if len({item.shape for item in items}) > 1:
        remedy = "list them apart, or index each to give single values"
        raise SpecError(span, "the items of a vector must all have the same length", remedy)
    if items and items[0].ndim >= MAX_AXES:
        raise SpecError(span, f"vectors nest at most {MAX_AXES} deep", "flatten it")
    effort.limit_items(span, sum(each.size for each in items))
    return np.stack(items) if items else vector([])


def elementwise(span: Span, function: Callable[..., Term], *values: Vector) -> Vector:
    if not any(value.ndim for value in values):
        return vector(function(*(value.item() for value in values)))
    try:
        size = prod(np.broadcast_shapes(*(value.shape for value in values)))
    except ValueError:
        shapes = " and ".join(describe(value.shape) for value in values)
        raise SpecError(span, f"cannot combine {shapes}", "give them the same length") from None
    effort.limit_items(span, size)
    effort.spend(size // 2)
    with np.errstate(all="ignore"):  # Folding constants may leave a floating-point flag set.
        return vector(np.frompyfunc(function, len(values), 1)(*values))


def binary(span: Span, symbol: str, a: Vector, b: Vector) -> Vector:
    return elementwise(span, lambda x, y: operators.binary(span, symbol, x, y), a, b)


def reduce(function: Callable[[Term, Term], Term], items: Sequence[Term], empty: Term) -> Term:
    """Combines the items in a balanced tree, which keeps long vectors shallow."""
    if len(items) <= 1:
        return items[0] if items else empty
    effort.spend(len(items) > 2)
    half = (len(items) + 1) // 2
    return function(reduce(function, items[:half], empty), reduce(function, items[half:], empty))


def equal(span: Span, a: Vector, b: Vector) -> Term:
    if a.shape != b.shape and not a.size == b.size == 1:
        message = f"cannot compare {describe(a.shape)} with {describe(b.shape)}"
        remedy = "give both the same shape; `in`, `count` and `find` look for an item"
        raise SpecError(span, message, remedy)
    return reduce(terms.both, flat([binary(span, "==", a, b)]), terms.TRUE)


def matches(span: Span, values: Vector, item: Vector) -> Vector:
    """Whether the item stands at each place. In a table it may be a number or a whole row."""
    sequence(span, values)
    places = values.shape[: max(1, values.ndim - item.ndim)]
    return vector([equal(span, item, vector(values[at])) for at in np.ndindex(places)]).reshape(
        places
    )


def index(span: Span, value: Vector, axis: int, position: Term) -> Vector:
    """`value` at `position` along an axis. As in Python, negative positions count from the end."""
    length = value.shape[axis]
    if length == 0:
        raise SpecError(span, "an empty vector has no items to index", "give it an item")
    message = f"index {VALUE} is out of bounds for a vector of {length}"
    fault = Diagnostic(span, message, f"keep it within 0..{length - 1}")
    position = operators.integer(span, position)
    position = terms.checked(position, Type(Sort.INTEGER, -length, length - 1), fault)
    position = operators.binary(span, "%", position, constant(length))
    if position.is_constant:
        return vector(np.take(value, int(position.value), axis))
    effort.spend(value.size // 16)
    rows = np.moveaxis(value, axis, -1)
    picked = [terms.select(position, row) for row in rows.reshape(-1, length)]
    return vector(picked).reshape(rows.shape[:-1])
