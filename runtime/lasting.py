"""Takes out and puts back what a checkpoint holds.

An object lists those of its attributes in `lasting`. Arrays, tensors, generators and lists are
refilled in place. Anything else must be plain data, which may have arrays in its dicts.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

Columns = dict[str, np.ndarray]


class Ring:
    """Keeps the latest rows of some columns. A checkpoint writes only those that are new."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.count = capacity, 0
        self.columns: Columns = {}

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        for name, values in columns.items():
            if name not in self.columns:
                self.columns[name] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
            start = self.count % self.capacity
            if (end := start + len(values)) <= self.capacity:
                self.columns[name][start:end] = values
            else:
                self.columns[name][np.arange(start, end) % self.capacity] = values
        self.count += len(values)

    def between(self, first: int, end: int) -> Columns:
        rows = np.arange(first, end) % self.capacity
        return {name: each.take(rows, axis=0) for name, each in self.columns.items()}


def state_of(thing: Any) -> Any:
    """A copy, but for its rings."""
    if hasattr(thing, "lasting"):
        return {name: state_of(getattr(thing, name)) for name in thing.lasting}
    if isinstance(thing, np.random.Generator):
        return thing.bit_generator.state
    if isinstance(thing, list):
        return [state_of(each) for each in thing]
    if hasattr(thing, "detach"):
        thing = thing.detach().cpu().numpy()
    return thing.copy() if isinstance(thing, np.ndarray) else thing


def restore(thing: Any, state: Any) -> Any:
    """Gives what should stand in the thing's place. A ring's state is a list of stretches."""
    if hasattr(thing, "lasting"):
        for name in thing.lasting:
            setattr(thing, name, restore(getattr(thing, name), state[name]))
    elif isinstance(thing, Ring):
        for thing.count, columns in state:
            thing.add(columns)
    elif isinstance(thing, np.random.Generator):
        thing.bit_generator.state = state
    elif isinstance(thing, list):
        thing[:] = [restore(*pair) for pair in zip(thing, state, strict=True)]
    elif isinstance(thing, np.ndarray):
        thing[...] = state.reshape(thing.shape)
    elif hasattr(thing, "detach"):
        thing.detach().copy_(thing.new_tensor(state).view_as(thing))
    else:
        return state
    return thing
