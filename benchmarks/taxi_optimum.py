"""The taxi's exact optimum, by value iteration, and how far an agent falls short of it."""

from functools import cache
from typing import Any

import gymnasium
import numpy as np

from hierarq import Agent


@cache
def optimal_action_values(is_rainy: bool) -> np.ndarray:
    """Undiscounted, as returns are scored."""
    model = _taxi(is_rainy).unwrapped.P
    moves = np.array(
        [(s, a, *outcome) for s in model for a in model[s] for outcome in model[s][a]], float
    )
    states, actions, following = moves[:, [0, 1, 3]].astype(int).T
    chances, rewards, ends = moves[:, [2, 4, 5]].T
    values = np.zeros((len(model), 6))
    for _ in range(1_000):
        targets = chances * (rewards + (1 - ends) * values.max(axis=1)[following])
        values = np.zeros_like(values)
        np.add.at(values, (states, actions), targets)
    return values


def start_states() -> list[int]:
    return [int(each) for each in np.flatnonzero(_taxi(False).unwrapped.initial_state_distrib)]


def optimum(is_rainy: bool) -> float:
    return float(optimal_action_values(is_rainy)[start_states()].max(axis=1).mean())


def shortfalls(agent: Agent, is_rainy: bool, rounds: int = 1) -> np.ndarray:
    """How much less than the optimum the agent earns from each start state.

    Each action is charged what it loses against the best one. That has the same mean as the
    optimum less the return, without the noise of the rain.
    """
    values = optimal_action_values(is_rainy)
    env = _taxi(is_rainy)
    env.reset(seed=1_000_000)
    losses = np.zeros(len(start_states()))
    for at, start in list(enumerate(start_states())) * rounds:
        env.reset()
        agent.reset()
        env.unwrapped.s = state = start
        terminated = truncated = False
        while not (terminated or truncated) and (action := agent.act(state)) is not None:
            losses[at] += values[state].max() - values[state, action]
            state, _, terminated, truncated, _ = env.step(action)
        losses[at] += 0 if terminated else values[state].max()
    return losses / rounds


def _taxi(is_rainy: bool) -> Any:
    return gymnasium.make("Taxi-v4", is_rainy=is_rainy)
