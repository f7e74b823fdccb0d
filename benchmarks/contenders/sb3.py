"""Stable-Baselines3."""

from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from workloads import Work


def trained(
    work: Work, seed: int, threads: int, processes: bool, library: Any = stable_baselines3
) -> Any:
    def make() -> Any:
        env = work.env()
        return gymnasium.wrappers.FrameStackObservation(env, 4) if work.pixels else env

    torch.set_num_threads(threads)
    makers = [make] * work.n_envs
    envs = SubprocVecEnv(makers, "fork") if processes else DummyVecEnv(makers)
    model = getattr(library, work.algorithm.upper())(
        "CnnPolicy" if work.pixels else "MlpPolicy",
        envs,
        seed=seed,
        policy_kwargs={"net_arch": work.net_arch},
        **work.settings,
    )
    times: dict[int, float] = {}
    model.learn(work.steps, lambda *_: times.setdefault(model.num_timesteps, perf_counter()))
    envs.close()
    frames: list[Any] = []

    def act(obs: Any, is_first: bool) -> Any:
        frames[:] = [obs] * 4 if is_first else [*frames[1:], obs]
        return model.predict(np.stack(frames) if work.pixels else obs, deterministic=True)[0]

    return (work.steps - work.warm_up) / (times[work.steps] - times[work.warm_up]), act
