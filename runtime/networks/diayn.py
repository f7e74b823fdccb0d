"""DIAYN: PPO that pays each skill for how well a second network can tell it from the others."""

from dataclasses import replace
from functools import cached_property
from math import log

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import DIAYNSettings
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.encoder import Encoder
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions
from hierarq.runtime.networks.layers import layers, seeded
from hierarq.runtime.networks.ppo import PPO

JUDGE_RATE, JUDGE_WIDTH, JUDGE_EPOCHS = 1e-3, 64, 2


class DIAYN(PPO):
    """The skill is the last feature. Once its practice is over, it acts as a frozen node does."""

    settings: DIAYNSettings
    has_modes = True
    lasting = (*PPO.lasting, "judge_optimiser")

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, replace(run, steps=plan.practice_end or run.steps), seed)
        self.is_done = False
        self.marks = Encoder([plan.features[each] for each in plan.marks])
        with seeded(seed):
            self.judge = layers([self.marks.size, JUDGE_WIDTH, JUDGE_WIDTH, self.copies], nn.ReLU)
        self.model.update({"marks": self.marks, "judge": self.judge})
        self.judge_optimiser = Adam(self.judge, self.settings.max_grad_norm)

    @cached_property
    def copies(self) -> int:
        """With outputs of their own, skills part ways far sooner."""
        return int(self.plan.features[-1].count)

    def modes_for(self, questions: Questions, seen: Tensor, explore: bool) -> np.ndarray:  # noqa: ARG002
        return np.asarray(questions.features[:, -1] - self.plan.features[-1].low, np.int64)

    def choose(self, questions: Questions, explore: bool) -> Answers:
        return super().choose(questions, explore and not self.is_done)

    def observe(self, transitions: Transitions) -> None:
        if not self.is_done:
            super().observe(transitions)

    def is_waiting(self, steps: int) -> bool:
        return self.is_done or (steps < self.run.steps and super().is_waiting(steps))

    def learn(self, steps: int) -> None:
        self.is_done = steps >= self.run.steps
        if not self.is_done:
            super().learn(steps)

    def update(self, batch: Transitions, learning_rate: float) -> None:
        skills = torch.tensor(batch.modes)
        # A transition that ends the call shows no state after it.
        marks = np.where(batch.discounts > 0, batch.next_features, batch.features)
        self.marks.adapt(marks := marks[:, self.plan.marks])
        with torch.inference_mode():
            is_right = self.judge(self.marks(marks)).argmax(dim=1) == skills
            self.notes["told_apart"].append(is_right.float().mean().item())
            rewards = log(self.copies) - self._surprises(marks, skills).numpy()
        minibatches = max(1, len(batch) // self.settings.batch_size)
        for _epoch in range(JUDGE_EPOCHS):
            for rows in np.array_split(self.random.permutation(len(batch)), minibatches):
                loss = self._surprises(marks[rows], skills[rows]).mean()
                self.descend(self.judge_optimiser, JUDGE_RATE, [loss])
        super().update(replace(batch, rewards=batch.rewards + rewards[:, None]), learning_rate)

    def _surprises(self, marks: np.ndarray, skills: Tensor) -> Tensor:
        blurred = self.random.normal(marks, self.settings.blur)
        guesses = self.judge(self.marks(blurred))
        return nn.functional.cross_entropy(guesses, skills, reduction="none")
