"""The simulator's own limit: random actions on every core, with no learner and no waiting."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
from workloads import Work


def rate_on_one_core(make: Callable[[], gymnasium.Env[Any, Any]], steps: int) -> float:
    env = make()
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(steps)]
    actions = [int(x) for x in actions] if np.ndim(actions[0]) == 0 else actions
    started = perf_counter()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return steps / (perf_counter() - started)


def trained(work: Work, seed: int) -> Any:
    cores, space = os.process_cpu_count() or 1, work.env().action_space
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:
        rates = pool.map(rate_on_one_core, [work.env] * cores, [work.steps // cores] * cores)
    space.seed(seed)
    return sum(rates), lambda *_: space.sample()
