"""A toy-text environment's exact optimum, and how far an agent falls short of it."""

from collections.abc import Iterator
from typing import Any, cast

import gymnasium
import numpy as np

from hierarq import Agent


class Optimum:
    """Found by value iteration on the environment's `P`. Undiscounted, as returns are scored."""

    def __init__(self, name: str, **arguments: Any) -> None:
        self.env = cast(Any, gymnasium.make(name, **arguments))
        self.starts: list[int] = np.flatnonzero(self.env.unwrapped.initial_state_distrib).tolist()
        self.values = _action_values(self.env.unwrapped.P)
        self.mean = float(self.values[self.starts].max(axis=1).mean())

    def shortfalls(self, agent: Agent, rounds: int = 1) -> np.ndarray:
        """How much less than the optimum the agent earns from each start state."""
        losses = np.reshape(list(self.losses(agent, rounds)), (rounds, -1))
        return np.asarray(losses.mean(axis=0))

    def losses(self, agent: Agent, rounds: int = 1) -> Iterator[float]:
        """Plays from each start in turn, and charges each action what it loses against the best.

        That has the same mean as the optimum less the return, without the noise of slipping.
        """
        env, best = self.env, self.values.max(axis=1)
        env.reset(seed=1_000_000)
        for state in self.starts * rounds:
            env.reset()
            agent.reset()
            env.unwrapped.s = state
            loss, terminated, truncated = 0.0, False, False
            while not (terminated or truncated) and (action := agent.act(state)) is not None:
                loss += best[state] - self.values[state, action]
                state, _, terminated, truncated, _ = env.step(action)
            yield loss if terminated else loss + best[state]


def _action_values(model: Any) -> np.ndarray:
    moves = np.array(
        [(s, a, *outcome) for s in model for a in model[s] for outcome in model[s][a]], float
    )
    states, actions, following = moves[:, [0, 1, 3]].astype(int).T
    chances, rewards, ends = moves[:, [2, 4, 5]].T
    values = np.zeros((len(model), len(model[0])))
    for _ in range(1_000):
        targets = chances * (rewards + (1 - ends) * values.max(axis=1)[following])
        values = np.zeros_like(values)
        np.add.at(values, (states, actions), targets)
    return values
