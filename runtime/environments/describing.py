"""Describes an environment's spaces for the compiler."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import reduce
from inspect import signature
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import Program, compile_program
from hierarq.compiler.spaces import Leaf, Path, Spaces
from hierarq.compiler.types import Sort
from hierarq.grammar.diagnostics import HierarqError, SpecError
from hierarq.runtime.environments.failures import SimulatorError, old_interface
from hierarq.runtime.environments.making import Env, EnvFactory


def compile_for(hierarchy: Hierarchy, make: EnvFactory) -> Program:
    with closing(make()) as env:
        described = describe(env, hierarchy)
    if not hierarchy.borrowers:
        return compile_program(hierarchy, described)
    from hierarq.runtime.runs.transfer import compile_borrowing  # It loads numba.

    return compile_borrowing(hierarchy, described)


def describe(env: Env, hierarchy: Hierarchy) -> Spaces:
    """Resets the environment to see its `info`, but takes no step."""
    obs, info = _first_answer(env)
    leaves = (*_observed(env.observation_space, ("obs",)), *_reported(info, ("info",)))
    leaves = tuple(_loosened(leaf, obs) for leaf in leaves)
    space = env.action_space
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return Spaces(leaves, None, (first,), (first + int(space.n) - 1,), "int64")
    if isinstance(space, spaces.Box):
        low, high = (tuple(end.astype(float).ravel().tolist()) for end in (space.low, space.high))
        return Spaces(leaves, space.shape, low, high, str(space.dtype))
    span = hierarchy.env.span if hierarchy.env else hierarchy.spec.start
    message = f"actions must be Discrete or Box, but these are {space}"
    raise SpecError(span, message, "wrap the environment so that it has one of those")


def require_same_spaces(program: Program, make: EnvFactory) -> None:
    with closing(make()) as env:
        now, then = describe(env, program.hierarchy), program.spaces
    shapes = [{x.path: x.shape for x in each.leaves if x.path[0] == "obs"} for each in (now, then)]
    if shapes[0] != shapes[1] or replace(now, leaves=()) != replace(then, leaves=()):
        raise HierarqError("the environment's observations or actions are not those of this run")


def _first_answer(env: Env) -> tuple[Any, Any]:
    if not {"seed", "kwargs"} & {
        "kwargs" if each.kind is each.VAR_KEYWORD else each.name
        for each in signature(env.unwrapped.reset).parameters.values()
    }:
        raise old_interface("reset(seed=...)", "obs, info")
    try:
        answer = env.reset(seed=0)
    except Exception as error:
        raise SimulatorError.of(error) from error
    if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)):
        raise old_interface("reset", "obs, info")
    return answer


def _observed(space: spaces.Space[Any], path: Path) -> Iterator[Leaf]:
    """Spaces that hold no numbers, such as Text, are left out."""
    match space:
        case spaces.Dict():
            for key in sorted(space.spaces, key=str):  # Their order depends on how it was built.
                yield from _observed(space[key], (*path, key))
        case spaces.Tuple():
            for position, inner in enumerate(space.spaces):
                yield from _observed(inner, (*path, position))
        case spaces.Discrete():
            yield _integers(path, space.start, space.start + space.n - 1, categorical=True)
        case spaces.MultiDiscrete():
            yield _integers(path, space.start, space.start + space.nvec - 1)
        case spaces.MultiBinary():
            yield Leaf(path, space.shape, Sort.BOOL)
        case spaces.Box() if _sort(space.dtype) is Sort.INTEGER:
            yield _integers(path, space.low, space.high)
        case spaces.Box():
            yield Leaf(path, space.shape, _sort(space.dtype))


def _loosened(leaf: Leaf, obs: Any) -> Leaf:
    """Integers often come in a Box of floats. Those that look so may be used as integers."""
    with suppress(LookupError, TypeError, ValueError):  # A misfit is reported where it is read.
        if leaf.path[0] == "obs" and leaf.sort is Sort.REAL:
            values = np.asarray(reduce(getitem, leaf.path[1:], obs), float)
            return replace(leaf, sort=Sort.NUMBER) if (values == values.round()).all() else leaf
    return leaf


def _integers(path: Path, low: Any, high: Any, categorical: bool = False) -> Leaf:
    def compact(ends: Any) -> tuple[int, ...]:
        each = np.ravel(ends).tolist()
        return tuple(each[:1] if len(set(each)) == 1 else each)

    return Leaf(path, np.shape(low), Sort.INTEGER, compact(low), compact(high), categorical)


def _reported(value: Any, path: Path) -> Iterator[Leaf]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if isinstance(key, str):
                yield from _reported(inner, (*path, key))
    elif isinstance(value, np.ndarray) and value.ndim and value.dtype == np.uint8:
        yield Leaf(path, value.shape, Sort.INTEGER, (0,), (255,))
    elif isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        yield Leaf(path, value.shape, _sort(value.dtype))
    elif isinstance(value, list | tuple) and value and all(map(_is_number, value)):
        yield Leaf(path, (len(value),), Sort.NUMBER)
    elif _is_number(value):
        yield Leaf(path, (), Sort.NUMBER)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)


def _sort(dtype: Any) -> Sort:
    return {"b": Sort.BOOL, "f": Sort.REAL}.get(np.dtype(dtype).kind, Sort.INTEGER)
