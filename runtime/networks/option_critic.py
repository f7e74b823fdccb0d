"""Option-Critic in networks: PPO with a policy and a value for each option, and its ending."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.settings import OptionCriticSettings
from hierarq.runtime.networks.interface import Questions
from hierarq.runtime.networks.layers import layers
from hierarq.runtime.networks.ppo import PPO, orthogonal
from hierarq.runtime.networks.switching import Switching, on_arrival, worth_of_going_on


class OptionCritic(PPO):
    settings: OptionCriticSettings
    has_modes = True

    @cached_property
    def copies(self) -> int:
        return self.settings.options

    def build(self, sizes: list[int]) -> None:
        super().build(sizes)
        self.model["ender"] = self.ender = orthogonal(layers([*sizes, self.copies], nn.Tanh), 0.01)
        self.switching = Switching(self.settings, self.random)

    def modes_for(self, questions: Questions, seen: Tensor, explore: bool) -> np.ndarray:
        return self.switching.options(questions, *self._verdicts(seen), explore)

    def statistics(self) -> dict[str, float]:
        return super().statistics() | self.switching.statistics()

    def following(self, seen: Tensor, modes: np.ndarray) -> np.ndarray:
        return on_arrival(*self._verdicts(seen), modes, self.settings.deliberation_cost)

    def further_slopes(self, seen: Tensor, modes: np.ndarray) -> dict[Tensor, np.ndarray]:
        scale, settings = self.return_scale.item(), self.settings
        with torch.no_grad():
            values = self.critic(seen).numpy()
        worths = worth_of_going_on(values, modes, settings.deliberation_cost / scale)
        endings = self.own(self.ender(seen), modes).sigmoid()
        return {endings: worths[:, None] / len(worths)}

    @torch.no_grad()
    def _verdicts(self, seen: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Each option's value, and its chance of ending."""
        values = self.critic(seen).numpy() * self.return_scale.item()
        return values, self.ender(seen).sigmoid().numpy()
