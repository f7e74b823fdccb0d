"""Sets the best return under a hierarchy beside the optimum, and finds where they part."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from hierarq.compiler.check import check
from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import compile_checked
from hierarq.compiler.spaces import Spaces
from hierarq.runtime import MAX_STEPS
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.model import Model, NoModel, Sights, model_of
from hierarq.runtime.inspection.explanation import variables_in
from hierarq.runtime.inspection.situations import read
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.metrics import Metrics
from hierarq.runtime.solving.chain import Chain, Sort, unfold
from hierarq.runtime.solving.opening import opened, unconstrained
from hierarq.runtime.solving.values import best_values
from hierarq.runtime.training import Learned

TOLERANCE = 1e-7


@dataclass(frozen=True)
class Start:
    state: int
    variables: dict[str, str]
    best_return: float
    optimal_return: float
    cost: float


@dataclass(frozen=True)
class Detour:
    """A state on the hierarchy's best way, in which it must do worse than it could."""

    state: int
    variables: dict[str, str]
    stack: list[str]
    action: str | None  # None if `Root` has ended.
    better: str
    cost: float


@dataclass(frozen=True)
class Solution:
    """Returns are expected values of the objective, undiscounted, as `eval` scores them."""

    best_return: float
    optimal_return: float
    cost: float
    horizon: int
    states: int  # Of the environment and the hierarchy together.
    starts: int
    checked_steps: int  # Real steps that matched the model.
    costly_starts: list[Start] = field(repr=False)
    detours: list[Detour] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class _Solved:
    subject: Subject
    chain: Chain
    values: np.ndarray

    def place(self, point: int) -> tuple[int, bytes]:
        """The state as both programs know it."""
        cells = [x for each in self.subject.program.spec.world.variables for x in each.cells.flat]
        values = read(self.chain.situation(point).cells, cells)
        return int(self.chain.points["state"][point]), values.tobytes()

    def variables(self, point: int) -> dict[str, str]:
        return variables_in(self.subject, self.chain.situation(point).cells[0])


def solve(
    hierarchy: Hierarchy, spaces: Spaces, make: EnvFactory, observer: Callable[[int], None]
) -> Solution:
    if not spaces.is_discrete:
        raise NoModel("the environment's actions are continuous")
    subjects = []
    for each in (opened(hierarchy), unconstrained(hierarchy, spaces)):
        spec = check(each, spaces)
        for node in (x for x in spec.nodes.values() if x.holes):
            raise NoModel(f"`{node.name}` picks real numbers, of which there is no end")
        subjects.append(Subject(compile_checked(spec), Learned({}, [], Metrics()), None))
    sights = [Sights(each.program) for each in subjects]
    model = model_of(make, sights)
    horizon, solved = model.horizon or MAX_STEPS, []
    for subject, seen in zip(subjects, sights, strict=True):
        chain = unfold(subject, model, seen, observer)
        solved.append(_Solved(subject, chain, best_values(chain, horizon)))
    own, free = solved
    chances = model.starts[model.starts > 0]
    best, optimal = (float(chances @ each.values[each.chain.starts]) for each in solved)
    costly = _costly_starts(model, own, free)
    return Solution(
        best_return=best,
        optimal_return=optimal,
        cost=optimal - best if abs(optimal - best) > TOLERANCE else 0.0,
        horizon=horizon,
        states=len(own.chain.points),
        starts=len(chances),
        checked_steps=model.checked_steps,
        costly_starts=costly,
        detours=_detours(own, free) if costly else [],
    )


def _costly_starts(model: Model, own: _Solved, free: _Solved) -> list[Start]:
    found = []
    for state, ours, theirs in zip(
        np.flatnonzero(model.starts), own.chain.starts, free.chain.starts, strict=True
    ):
        best, optimal = float(own.values[ours]), float(free.values[theirs])
        if optimal - best > TOLERANCE:
            found.append(Start(int(state), own.variables(ours), best, optimal, optimal - best))
    return sorted(found, key=lambda each: -round(each.cost, 6))


def _detours(own: _Solved, free: _Solved) -> list[Detour]:
    worth: dict[tuple[int, bytes], dict[int, float]] = {}
    for point in np.flatnonzero(free.chain.points["sort"] == Sort.ACTION).tolist():
        action = int(free.chain.points["action"][point])
        worth.setdefault(free.place(point), {})[action] = float(free.values[point])
    words, found = own.subject.words, dict[object, Detour]()
    for point in _on_best_ways(own):
        sort, state, action = own.chain.points[["sort", "state", "action"]][point].tolist()
        if sort in (Sort.ACTION, Sort.GIVEN_UP) and (values := worth.get(own.place(point))):
            better, acts = max(values, key=values.__getitem__), sort == Sort.ACTION
            if (cost := values[better] - (values[action] if acts else 0.0)) > TOLERANCE:
                stack, taken = _stack(own, point), words.action([action]) if acts else None
                detour = Detour(
                    state, own.variables(point), stack, taken, words.action([better]), cost
                )
                found.setdefault((state, *stack), detour)
    return sorted(found.values(), key=lambda each: (-round(each.cost, 6), each.state))


def _on_best_ways(own: _Solved) -> list[int]:
    edges, size = own.chain.edges, len(own.values)
    is_best = own.values[edges["head"]] >= own.values[edges["tail"]] - TOLERANCE
    edges = edges[is_best | (own.chain.points["sort"][edges["tail"]] != Sort.CHOICE)]
    tails = np.r_[edges["tail"], np.full(len(own.chain.starts), size)]
    heads = np.r_[edges["head"], own.chain.starts]
    graph = csr_array((np.ones(len(tails)), (tails, heads)), shape=(size + 1, size + 1))
    return [int(each) for each in breadth_first_order(graph, size, return_predecessors=False)[1:]]


def _stack(own: _Solved, point: int) -> list[str]:
    situation, program = own.chain.situation(point), own.subject.program
    nodes = [
        program.bytecode.node_names[x] for x in situation.frames["node"][0, : situation.tops[0] + 1]
    ]
    return [
        own.subject.words.call(name, read(locals, program.spec.nodes[name].arguments))
        for name, locals in zip(nodes, situation.locals[0], strict=False)
    ]
