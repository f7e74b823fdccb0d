"""An environment's own table of moves, once it has been seen to match what `step` does."""

from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from math import sqrt
from typing import Any

import gymnasium
import numpy as np

from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.connecting import wiring_of
from hierarq.runtime.environments.exchange import Exchange
from hierarq.runtime.environments.making import Env, EnvFactory
from hierarq.runtime.machine.allocation import allocate
from hierarq.runtime.machine.state import Cells

STEPS, MOST_STEPS = 20_000, 300_000  # of checking; the second if `info` must be seen everywhere
RESETS = 2_000
SUSPICIOUS = 6.0  # standard deviations
MOVE = np.dtype([("chance", float), ("following", int), ("reward", float), ("ends", bool)])

Outcomes = dict[tuple[int, float, bool], float]


@dataclass(frozen=True)
class Model:
    moves: np.ndarray
    first: np.ndarray  # [state, action]: where its moves start.
    counts: np.ndarray
    starts: np.ndarray  # The chance of each state.
    horizon: int | None
    reachable: np.ndarray
    checked_steps: int = 0


class NoModel(HierarqError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"cannot solve this exactly: {cause}. `eval` estimates a return anywhere")


class Sights:
    """What a program is given in each state: the state itself as `obs`, and what `info` held."""

    def __init__(self, program: Program) -> None:
        m = allocate(program, 1, learning=False)
        self._row, wiring = m.inputs[0], wiring_of(program)
        self._exchange = Exchange(wiring, self._row, m.actions[0])
        self.reads_info = any(leaf.path[0] == "info" for leaf, _ in wiring.reads)
        self.rows: dict[int, Cells] = {}

    def see(self, state: int, info: Any) -> None:
        self._row[:] = 0
        self._exchange.report(state, 0.0, False, False, info)
        if (self.rows.setdefault(state, self._row.copy()) != self._row).any():
            raise NoModel(
                f"the spec reads a part of `info` that differs between visits to state {state}"
            )

    def of(self, states: np.ndarray) -> Cells:
        distinct, places = np.unique(states, return_inverse=True)
        for state in set(distinct.tolist()) - self.rows.keys():
            if self.reads_info:
                raise NoModel(f"the spec reads `info`, which was never seen in state {state}")
            self.see(state, {})
        rows: Cells = np.array([self.rows[each] for each in distinct.tolist()])[places]
        return rows


def model_of(make: EnvFactory, sights: list[Sights]) -> Model:
    with closing(make()) as env:
        table, starts = _declared(env)
        counts = np.array([[len(each) for each in row] for row in table])
        moves = np.array([(p, *x) for row in table for each in row for x, p in each.items()], MOVE)
        first = (counts.cumsum() - counts.ravel()).reshape(counts.shape)
        model = Model(moves, first, counts, starts, _time_limit(env), _reachable(table, starts))
        steps = _Trial(env, model, table, [x for x in sights if x.reads_info]).run()
    return replace(model, checked_steps=steps)


def _declared(env: Env) -> tuple[list[list[Outcomes]], np.ndarray]:
    base: Any = env.unwrapped
    states, actions = env.observation_space, env.action_space
    if not (hasattr(base, "P") and hasattr(base, "initial_state_distrib")):
        raise NoModel(
            "the environment has no `P` and `initial_state_distrib`, as the toy-text ones do"
        )
    if not (
        isinstance(states, gymnasium.spaces.Discrete)
        and isinstance(actions, gymnasium.spaces.Discrete)
    ):
        raise NoModel("its observations and actions are not the states and actions of `P`")
    try:
        numbers = range(int(actions.start), int(actions.start + actions.n))
        table = [[_merged(base.P[state][each]) for each in numbers] for state in range(states.n)]
        starts = np.asarray(base.initial_state_distrib, float).reshape(states.n)
    except (LookupError, TypeError, ValueError) as error:
        form = "`P[state][action]` is not always a list of (chance, state, reward, terminated)"
        raise NoModel(f"{form}, or the starts do not cover the states ({error!r})") from None
    totals = [starts.sum(), *(sum(each.values()) for row in table for each in row)]
    if not np.allclose(totals, 1) or any(
        not 0 <= x[0] < states.n for row in table for each in row for x in each
    ):
        raise NoModel("the chances in its model do not add up to 1 over its states")
    return table, starts


def _merged(listed: Any) -> Outcomes:
    outcomes: Outcomes = defaultdict(float)
    for chance, following, reward, ends in listed:
        if chance > 0:
            outcomes[int(following), float(reward), bool(ends)] += chance
    return dict(outcomes)


def _time_limit(env: Env) -> int | None:
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        limits += [env._max_episode_steps] if isinstance(env, gymnasium.wrappers.TimeLimit) else []
        env = env.env
    return min(limits, default=None)


class _Trial:
    """Walks the real environment, partly at random and partly towards its rewards."""

    def __init__(
        self, env: Env, model: Model, table: list[list[Outcomes]], sights: list[Sights]
    ) -> None:
        self.env, self.model, self.table, self.sights = env, model, table, sights
        self.random = np.random.default_rng(0)
        self.surplus, self.variance = Counter[Any](), Counter[Any]()

    def run(self) -> int:
        self.env.reset(seed=0)
        starts = np.bincount([self._reset() for _ in range(RESETS)], minlength=len(self.table))
        expected = self.model.starts * RESETS
        if (np.abs(starts - expected) > SUSPICIOUS * np.sqrt(expected) + SUSPICIOUS).any():
            raise NoModel("its resets do not follow `initial_state_distrib`")
        good, reachable, steps = self._good_actions(), len(self.model.reachable), 0
        while steps < STEPS or (
            steps < MOST_STEPS and any(len(x.rows) < reachable for x in self.sights)
        ):
            steps += self._episode(good, boldness=self.random.random())
        if any(
            abs(self.surplus[x]) > SUSPICIOUS * sqrt(self.variance[x]) + 1 for x in self.variance
        ):
            raise NoModel("its steps do not follow the chances in `P`")
        return steps + self._sweep()

    def _sweep(self) -> int:
        """Tries every move once, if the environment keeps its state in `s`, as toy-text ones do."""
        base: Any = self.env.unwrapped
        if self._reset() != getattr(base, "s", None):
            return 0
        moves = self.model.moves
        inside = {*np.flatnonzero(self.model.starts).tolist()}
        inside |= {*moves["following"][~moves["ends"]].tolist()} & {*self.model.reachable.tolist()}
        for state, action in product(sorted(inside), range(len(self.table[0]))):
            self.env.reset()
            base.s = state
            self._step(state, action)
        return len(inside) * len(self.table[0])

    def _step(self, state: int, action: int) -> tuple[tuple[int, float, bool], bool, Any]:
        number = int(self.env.action_space.start) + action  # type: ignore[attr-defined]
        following, reward, ends, truncated, info = self.env.step(number)
        if (seen := (int(following), float(reward), bool(ends))) not in self.table[state][action]:
            raise NoModel(
                f"action {number} in state {state} gave state {seen[0]}, "
                f"reward {seen[1]:g}{' and an ending' * seen[2]}, which `P` rules out. "
                "A wrapper or a rule in `step` has changed the environment"
            )
        return seen, truncated, info

    def _reset(self) -> int:
        state, info = self.env.reset()
        if not 0 <= state < len(self.table) or not self.model.starts[state]:
            raise NoModel(f"it started in state {state}, which `initial_state_distrib` rules out")
        for each in self.sights:
            each.see(int(state), info)
        return int(state)

    def _episode(self, good: list[int], boldness: float) -> int:
        state = self._reset()
        for step in range(1, STEPS // 10):
            draw = self.random.random()
            action = int(draw / boldness * len(self.table[0])) if draw < boldness else good[state]
            seen, truncated, info = self._step(state, action)
            outcomes, ends = self.table[state][action], seen[2]
            if not ends and bool(truncated) != (step == self.model.horizon):
                raise NoModel("it truncates episodes by a rule of its own, and not by `TimeLimit`")
            for at, (each, chance) in enumerate(outcomes.items() if len(outcomes) > 1 else ()):
                self.surplus[action, at] += (each == seen) - chance  # type: ignore[assignment]
                self.variance[action, at] += chance * (1 - chance)  # type: ignore[assignment]
            for sights in self.sights:
                sights.see(seen[0], info)
            if ends or truncated:
                break
            state = seen[0]
        return step

    def _good_actions(self) -> list[int]:
        model, values = self.model, np.zeros(self.model.counts.shape)
        moves = model.moves
        for _ in range(200):
            later = 0.99 * values.max(axis=1)[moves["following"]] * ~moves["ends"]
            gains = moves["chance"] * (moves["reward"] + later)
            values = np.add.reduceat(gains, model.first.ravel()).reshape(values.shape)
        return [int(each) for each in values.argmax(axis=1)]


def _reachable(table: list[list[Outcomes]], starts: np.ndarray) -> np.ndarray:
    inside = np.flatnonzero(starts).tolist()
    visited, seen = set(inside), set(inside)
    for state in inside:
        for following, _, ends in (x for each in table[state] for x in each):
            seen.add(following)
            if not ends and following not in visited:
                visited.add(following)
                inside.append(following)
    return np.array(sorted(seen))
