"""How much each node has to learn, and how much a table with no hierarchy would."""

from math import inf, isfinite, prod

import numpy as np

from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Node
from hierarq.compiler.spaces import Leaf
from hierarq.compiler.types import Sort, combinations


def table_rows(spec: CheckedSpec, node: Node) -> float:
    """The most that one of its choices can have. A table makes rows only for what it meets."""
    return max(_rows(spec, node), default=0)


def table_values(spec: CheckedSpec, node: Node) -> float:
    widths = (len(site.alternatives) for site in node.choices)
    return sum(rows * width for rows, width in zip(_rows(spec, node), widths, strict=True) if width)


def flat_table_values(spec: CheckedSpec) -> float:
    world = spec.world
    if not world.spaces.is_discrete or len(world.variables) < len(world.variable_names):
        return inf
    states = combinations(cell.type for each in world.variables for cell in each.cells.flat)
    if not world.variables:
        states = prod(_states(each) for each in world.spaces.leaves if each.path[0] == "obs")
    return states * len(world.action_numbers)


def _states(leaf: Leaf) -> float:
    size = prod(leaf.shape)
    if leaf.sort is not Sort.BOOL and not leaf.low:
        return inf
    counts = np.subtract(leaf.high or 1.0, leaf.low or 0.0, dtype=float) + 1
    return float(prod(np.broadcast_to(counts, size).tolist()))


def _rows(spec: CheckedSpec, node: Node) -> list[float]:
    places = spec.places[node.name]
    return [
        places * combinations(each.type for each in (*node.features, *site.live_before))
        for site in node.choices
    ]


def amount(count: float) -> str:
    return f"{count:,.0f}" if count < 1e12 else f"{count:.1e}" if isfinite(count) else "no bound"
