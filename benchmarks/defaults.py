"""A spec of one leaf with no settings, beside Stable-Baselines3's defaults at the same steps.

python benchmarks/defaults.py [ENV_ID ...] [--seeds 0 1 2] [--only ours|theirs]
"""

import argparse
from statistics import fmean
from time import process_time

import gymnasium
import stable_baselines3
import torch
from stable_baselines3.common.monitor import Monitor

import hierarq

EPISODES = 20
# The steps, and the one of Stable-Baselines3's algorithms that suits the task.
TASKS = {
    "CartPole-v1": (20_000, "PPO"),
    "Acrobot-v1": (15_000, "PPO"),
    "MountainCar-v0": (50_000, "DQN"),
    "Pendulum-v1": (4_000, "SAC"),
    "MountainCarContinuous-v0": (20_000, "PPO"),
    "InvertedPendulum-v5": (6_000, "SAC"),
    "InvertedDoublePendulum-v5": (10_000, "SAC"),
    "Reacher-v5": (12_000, "SAC"),
}


def ours(task: str, seed: int) -> float:
    hierarchy = hierarq.parse(f'env "{task}"\noption Root:\n    reward env_reward')
    agent = hierarq.train(hierarchy, TASKS[task][0], seed, progress=False, workers=0)
    return agent.evaluate(EPISODES).mean_return


def theirs(task: str, seed: int) -> float:
    steps, algorithm = TASKS[task]
    model = getattr(stable_baselines3, algorithm)("MlpPolicy", task, seed=seed).learn(steps)
    env = Monitor(gymnasium.make(task))
    for episode in range(EPISODES):
        (obs, _), is_over = env.reset(seed=10**6 + episode), False
        while not is_over:
            obs, _, terminated, truncated, _ = env.step(model.predict(obs, deterministic=True)[0])
            is_over = terminated or truncated
    return fmean(env.get_episode_rewards())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), metavar="ENV_ID")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", choices=["ours", "theirs"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    for task in options.tasks:
        both = {"hierarq": ours, TASKS[task][1]: theirs}
        contenders = {k: v for k, v in both.items() if options.only in (None, v.__name__)}
        for seed in options.seeds:
            figures = []
            for name, contender in contenders.items():
                started = process_time()
                figures.append(
                    f"{name} {contender(task, seed):.1f} ({process_time() - started:.0f} s)"
                )
            print(
                f"{task}, {TASKS[task][0]:,} steps, seed {seed}: {', '.join(figures)}", flush=True
            )


if __name__ == "__main__":
    main()
