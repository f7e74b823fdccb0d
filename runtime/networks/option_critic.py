"""Option-Critic in networks: PPO with a policy and a value for each option, and its ending."""

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.settings import OptionCriticSettings
from hierarq.runtime.networks.interface import Answers, Questions
from hierarq.runtime.networks.layers import layers, masked
from hierarq.runtime.networks.module import Opinion
from hierarq.runtime.networks.ppo import PPO, orthogonal
from hierarq.runtime.networks.switching import Switching, on_arrival, worth_of_going_on


class OptionCritic(PPO):
    settings: OptionCriticSettings

    def build(self, sizes: list[int], copies: int = 1) -> None:
        super().build(sizes, copies := self.settings.options)
        self.model["ender"] = self.ender = orthogonal(layers([*sizes, copies], nn.Tanh), 0.01)
        self.switching = Switching(self.settings, self.random)

    @torch.inference_mode()
    def choose(self, questions: Questions, explore: bool) -> Answers:
        seen = self.body(*self.inputs(questions.features, questions.pixels))
        values, endings = self._verdicts(seen)
        options = self.switching.options(questions, values, endings, explore)
        outputs = _own(self.actor(seen), options, self.settings.options).numpy()
        alternatives, controls = self.sampled(outputs, questions, explore)
        return Answers(alternatives, True, values.max(axis=1), controls, options)

    def opinion(self, inputs: list[Tensor], questions: Questions) -> Opinion:
        seen, chances = self.body(*inputs), None
        options = self.switching.options(questions, *self._verdicts(seen), False)
        outputs, values = self.heads(seen, options)
        if self.logits:
            chances = masked(outputs[:, : self.logits], questions.available).softmax(dim=1)
        return Opinion(values[:, 0] * self.return_scale.item(), chances=chances)

    def statistics(self) -> dict[str, float]:
        return super().statistics() | self.switching.statistics()

    def heads(self, seen: Tensor, modes: np.ndarray) -> tuple[Tensor, Tensor]:
        count = self.settings.options
        return _own(self.actor(seen), modes, count), _own(self.critic(seen), modes, count)

    def following(self, seen: Tensor, modes: np.ndarray) -> np.ndarray:
        return on_arrival(*self._verdicts(seen), modes, self.settings.deliberation_cost)

    def further_slopes(self, seen: Tensor, modes: np.ndarray) -> dict[Tensor, np.ndarray]:
        scale, settings = self.return_scale.item(), self.settings
        with torch.no_grad():
            values = self.critic(seen).numpy()
        worths = worth_of_going_on(values, modes, settings.deliberation_cost / scale)
        endings = _own(self.ender(seen), modes, settings.options).sigmoid()
        return {endings: worths[:, None] / len(worths)}

    @torch.no_grad()
    def _verdicts(self, seen: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Each option's value, and its chance of ending."""
        values = self.critic(seen).numpy() * self.return_scale.item()
        return values, self.ender(seen).sigmoid().numpy()


def _own(outputs: Tensor, options: np.ndarray, count: int) -> Tensor:
    rows = len(options)
    return outputs.view(rows, count, -1)[torch.arange(rows), torch.tensor(options)]
