"""What each cell of the state is computed from."""

from collections.abc import Iterable

from hierarq.compiler import terms
from hierarq.compiler.observation import World
from hierarq.compiler.terms import Form, Term


class Lineage:
    def __init__(self, world: World) -> None:
        self.parents: dict[int, set[int]] = {}
        self._inputs: dict[int, set[int]] = {}
        for variable in world.variables:
            for cell, value in zip(variable.cells.flat, variable.later.flat, strict=True):
                self.parents[int(cell.value)] = terms.reads([value], Form.STATE)
                self._inputs[int(cell.value)] = self.inputs([value])

    def inputs(self, values: Iterable[Term]) -> set[int]:
        """The cells that they rest on in the end: those of `obs` and `info`, and memories."""
        return set().union(*(self._inputs.get(x, {x}) for x in terms.reads(values, Form.STATE)))

    def with_ancestors(self, cells: Iterable[int]) -> set[int]:
        found, waiting = set(), list(cells)
        while waiting:
            if (cell := waiting.pop()) not in found:
                found.add(cell)
                waiting += self.parents.get(cell, ())
        return found
