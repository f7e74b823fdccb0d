"""Unfolds a program and a model into one finite decision process, by running the real machine.

Each *point* of it is a state of the environment together with a situation of the machine.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from hierarq.compiler.bytecode import (
    ENV_REWARD_CELL,
    LAST_ACTION_CELL,
    NONE,
    OUTCOME_CELL,
    RANDOM_CELL,
)
from hierarq.compiler.locals import terms_read
from hierarq.compiler.program import Program
from hierarq.compiler.terms import Form, parts
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.model import Model, Sights
from hierarq.runtime.inspection.appraisal import appraise
from hierarq.runtime.inspection.situations import Situations
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import ENV_REWARD, TERMINATED, Pauses, Status
from hierarq.runtime.solving.opening import weight_of

MOST_POINTS = 1_000_000
LANE_CELLS = 2**22  # shared among the lanes


class Sort(IntEnum):
    CHOICE = 0
    DRAW = 1
    ACTION = 2
    GIVEN_UP = 3  # `Root` has ended, though the environment has not.
    OVER = 4


POINT = np.dtype([(name, np.int64) for name in ("sort", "state", "action", "batch", "row")])
EDGE = np.dtype([("tail", np.int64), ("head", np.int64), ("chance", float), ("reward", float)])


@dataclass(frozen=True)
class Chain:
    points: np.ndarray
    edges: np.ndarray  # In the order of their tails.
    starts: np.ndarray  # The point of each state that an episode can start in.
    batches: list[Situations]

    def situation(self, point: int) -> Situations:
        batch, row = self.points[["batch", "row"]][point]
        return self.batches[batch][row : row + 1]  # type: ignore[no-any-return]


def unfold(
    subject: Subject, model: Model, sights: Sights, observer: Callable[[int], None]
) -> Chain:
    return _Unfolding(subject, model, sights).run(observer)


class _Unfolding:
    def __init__(self, subject: Subject, model: Model, sights: Sights) -> None:
        self.subject, self.model, self.sights = subject, model, sights
        program, one = subject.program, subject.spare
        size = one.memory.size + one.locals.size + one.frames.nbytes // 8
        self.lanes = int(np.clip(LANE_CELLS // size, 16, 4_096))
        self.machine = Machine(program, [0] * self.lanes, pauses=Pauses.AT_CHOICES)
        self.keys = _Keys(program)
        self.is_drawn = np.array(
            [any(weight_of(x.written) for x in site.alternatives) for _, site in program.sites]
        )
        self.numbers: dict[bytes, int] = {}
        self.points: list[np.ndarray] = []
        self.batches: list[Situations] = []
        self.waiting: deque[tuple[np.ndarray, np.ndarray]] = deque()
        self.edges = [np.zeros(0, EDGE)]

    def run(self, observer: Callable[[int], None]) -> Chain:
        states, m, starts = np.flatnonzero(self.model.starts), self.machine.state, []
        for part in self._parts(len(states)):
            self.machine.status[:] = Status.IDLE
            self.machine.status[: len(part)] = Status.OVER
            m.inputs[: len(part)] = self.sights.of(states[part])
            self.machine.advance()
            starts.append(self._arrive(states[part], np.zeros(len(part), bool)))
        while self.waiting:
            numbers, points = self.waiting.popleft()
            situations = self.batches[points["batch"][0]]
            if (acts := points["sort"] == Sort.ACTION).any():
                self._step(numbers[acts], points[acts], situations[acts])
            sites = situations.frames["site"][np.arange(len(points)), situations.tops]
            for site in np.unique(sites[points["sort"] <= Sort.DRAW]):
                rows = (sites == site) & (points["sort"] <= Sort.DRAW)
                self._choose(site, numbers[rows], points[rows], situations[rows])
            observer(len(self.numbers))
        edges = np.concatenate(self.edges)
        edges = edges[np.argsort(edges["tail"], kind="stable")]
        return Chain(np.concatenate(self.points), edges, np.concatenate(starts), self.batches)

    def _step(self, numbers: np.ndarray, points: np.ndarray, situations: Situations) -> None:
        model, m = self.model, self.machine.state
        place = points["state"], points["action"] - int(self.subject.program.spaces.action_low[0])
        rows = np.repeat(np.arange(len(points)), counts := model.counts[place])
        within = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
        moves = model.moves[model.first[place][rows] + within]
        for part in self._parts(len(rows)):
            count, own = self._load(situations[rows[part]], Status.ACTING), moves[part]
            m.actions[:count, 0] = points["action"][rows[part]]
            m.inputs[:count] = self.sights.of(own["following"])
            m.inputs[:count, TERMINATED] = own["ends"]
            m.inputs.view(float)[:count, ENV_REWARD] = own["reward"]
            self.machine.advance()
            heads = self._arrive(own["following"], own["ends"])
            self._link(numbers[rows[part]], heads, own["chance"], m.lanes["objective"][:count])

    def _choose(
        self, site: int, numbers: np.ndarray, points: np.ndarray, situations: Situations
    ) -> None:
        available = appraise(self.subject, site, situations, with_values=False).available
        rows, picks = np.nonzero(np.c_[available, ~available.any(axis=1)])
        chances = np.ones(len(rows))
        if self.is_drawn[site]:
            own = self.subject.program.sites[site][1]
            written: list[Any] = [weight_of(each.written) for each in own.alternatives]
            weights = [own.scope.scalar(each) for each in written]
            values = self.subject.formulas.values(weights, situations.cells, situations.own_locals)
            if not ((values >= 0).all() and available.any(axis=1).all()):
                raise HierarqError(f"{own.span}: a weight can be negative, or all of them 0")
            chances = (values / values.sum(axis=1, keepdims=True))[rows, picks]
            situations.frames["choices"][np.arange(len(points)), situations.tops] -= 1
        picks[picks == available.shape[1]] = NONE
        for part in self._parts(len(rows)):
            count = self._load(situations[rows[part]], Status.PAUSED)
            self.machine.resume(slice(count), picks[part])
            heads = self._arrive(points["state"][rows[part]], np.zeros(count, bool))
            self._link(numbers[rows[part]], heads, chances[part], 0.0)

    def _load(self, situations: Situations, status: Status) -> int:
        self.machine.status[:] = Status.IDLE
        self.machine.status[: len(situations)] = status
        situations.put_into(self.machine.state)
        return len(situations)

    def _arrive(self, states: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The points at which the first lanes have stopped."""
        m, lanes = self.machine.state, np.arange(len(states))
        situations, status = Situations.of_lanes(m, lanes), self.machine.status[lanes]
        points = np.zeros(len(lanes), POINT)
        is_drawn = np.r_[self.is_drawn, False][m.frames["site"][lanes, situations.tops.clip(0)]]
        points["sort"] = np.select(
            [ends, status == Status.OVER, status == Status.ACTING, is_drawn],
            [Sort.OVER, Sort.GIVEN_UP, Sort.ACTION, Sort.DRAW],
            Sort.CHOICE,
        )
        points["state"], points["action"] = states, m.actions[lanes, 0] * (status == Status.ACTING)
        known = len(self.numbers)
        keys = self.keys.of(points, situations)
        numbers = np.array([self.numbers.setdefault(each, len(self.numbers)) for each in keys])
        if len(self.numbers) > MOST_POINTS:
            raise HierarqError(
                f"the spec and the environment make over {MOST_POINTS:,} states together. "
                "A `limit`, a counter or a variable that remembers multiplies them"
            )
        distinct, firsts = np.unique(numbers, return_index=True)
        if len(new := firsts[distinct >= known]):
            points = points[new]
            points["batch"], points["row"] = len(self.batches), np.arange(len(new))
            self.points.append(points)
            self.batches.append(situations[new])
            self.waiting.append((numbers[new], points))
        return numbers

    def _link(self, *columns: Any) -> None:
        edges = np.zeros(len(columns[0]), EDGE)
        for name, column in zip(EDGE.names or (), columns, strict=True):
            edges[name] = column
        self.edges.append(edges)

    def _parts(self, count: int) -> Iterator[np.ndarray]:
        return (np.arange(at, min(at + self.lanes, count)) for at in range(0, count, self.lanes))


class _Keys:
    """Two points are one if they agree in all that the program may still read."""

    def __init__(self, program: Program) -> None:
        code, spec = program.bytecode, program.hierarchy.spec
        reading = (x for x in spec.declarations if not isinstance(x, syntax.Objective))
        names = {name.id for each in reading for name in each.find(syntax.Name)}
        unread = {RANDOM_CELL, OUTCOME_CELL}
        for name, cell in (("env_reward", ENV_REWARD_CELL), ("last_action", LAST_ACTION_CELL)):
            unread |= set() if name in names or cell in code.earlier else {cell}
        # Clauses read the oldest values only after the next step has replaced them.
        bodies = (
            x
            for node in program.spec.nodes.values()
            for step in node.body
            for x in terms_read(step)
        )
        if not any(each.form is Form.PREVIOUS for each in parts(bodies)):
            unread |= set(code.earlier.values()) - code.earlier.keys()
        self.cells = [at for at, cell in enumerate(code.state_cells.tolist()) if cell not in unread]
        self.limits = {
            "steps": code.nodes["step_limit"] > 0,
            "choices": code.nodes["choice_limit"] > 0,
        }
        self.live = np.zeros((len(program.sites) + 1, 2, code.frame_size), bool)
        for number, (node, site) in enumerate(program.sites):
            for is_arriving, live in enumerate((site.live_after, site.live_before)):
                self.live[number, is_arriving, [int(x.value) for x in node.arguments + live]] = True

    def of(self, points: np.ndarray, situations: Situations) -> list[bytes]:
        frames, tops = situations.frames, situations.tops
        is_top = np.arange(frames.shape[1]) == tops[:, None]
        is_arriving = is_top & (points["sort"] <= Sort.DRAW)[:, None]
        counted = [frames[name] * limited[frames["node"]] for name, limited in self.limits.items()]
        locals = situations.locals * self.live[frames["site"], is_arriving.astype(int)]
        stack = np.dstack([frames["site"], *counted, locals])
        head = np.c_[
            points["sort"], points["state"], points["action"], situations.cells[:, self.cells]
        ]
        whole = np.c_[head, stack.reshape(len(tops), -1)]
        lengths = head.shape[1] + (tops + 1) * stack.shape[2]
        return [row[:length].tobytes() for row, length in zip(whole, lengths.tolist(), strict=True)]
