"""The work that every library is given, in Stable-Baselines3's names for settings."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium

NATURE_CNN = [[32, 8, 4], [64, 4, 2], [64, 3, 1]]


@dataclass(frozen=True)
class Work:
    algorithm: str
    env_id: str
    n_envs: int
    steps: int
    net_arch: list[int]
    settings: dict[str, Any]
    env_arguments: dict[str, Any] = field(default_factory=dict)
    pixels: bool = False

    @property
    def rollout(self) -> int:
        return int(self.n_envs * self.settings.get("n_steps", 1))

    @property
    def warm_up(self) -> int:
        """The steps before the clock starts. They end just before an update, as the run does."""
        return self.rollout * max(1, self.steps // 4 // self.rollout)

    def env(self) -> gymnasium.Env[Any, Any]:
        module = "ale_py:" if self.env_id.startswith("ALE") else ""
        if not self.pixels:
            return gymnasium.make(module + self.env_id, **self.env_arguments)
        env = gymnasium.make(module + self.env_id, obs_type="grayscale", frameskip=1)
        return gymnasium.wrappers.AtariPreprocessing(env, noop_max=0)


def _ppo(n_steps: int, batch_size: int, n_epochs: int) -> dict[str, Any]:
    return {
        "n_steps": n_steps,
        "batch_size": batch_size,
        "n_epochs": n_epochs,
        "learning_rate": 3e-4,
    }


def _replay(batch_size: int, train_freq: int, gradient_steps: int, **more: float) -> dict[str, Any]:
    return {
        "batch_size": batch_size,
        "train_freq": train_freq,
        "gradient_steps": gradient_steps,
        "learning_starts": 100,
        "learning_rate": 3e-4,
        "buffer_size": 50_000,
        **more,
    }


_DQN = {"target_update_interval": 1_000, "exploration_fraction": 0.2, "exploration_final_eps": 0.05}
_RAM = {"obs_type": "ram"}
WORK = {
    "ppo-cheetah": Work("ppo", "HalfCheetah-v5", 1, 24_576, [64, 64], _ppo(2048, 64, 10)),
    "sac-cheetah": Work(
        "sac", "HalfCheetah-v5", 1, 1_600, [256, 256], _replay(256, 1, 1, tau=0.005)
    ),
    "ppo-ant": Work("ppo", "Ant-v5", 32, 49_152, [128, 128], _ppo(128, 512, 6)),
    "dqn-ram": Work(
        "dqn", "ALE/Breakout-v5", 16, 24_000, [192, 192], _replay(192, 1, 2) | _DQN, _RAM
    ),
    "dqn-pixels": Work(
        "dqn", "ALE/Breakout-v5", 4, 5_000, [], _replay(32, 1, 1) | _DQN, pixels=True
    ),
    "ppo-pixels": Work("ppo", "ALE/Breakout-v5", 8, 8_192, [], _ppo(128, 256, 4), pixels=True),
}
