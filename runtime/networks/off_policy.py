"""What DQN and SAC have in common: a replay, a schedule of updates, and a unit for values."""

from abc import abstractmethod

import numpy as np
import torch

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import ReplaySettings
from hierarq.runtime.machine.jit import entry_point
from hierarq.runtime.networks.hardware import quick_products
from hierarq.runtime.networks.interface import Run, Transitions
from hierarq.runtime.networks.module import NetworkLearner
from hierarq.runtime.networks.replay import Replay

SOFT_TAU = 0.02
UPDATES_PER_RUN = 30_000  # Sets how often to update, where the settings do not.
LONGEST_PERIOD = 8  # steps


@entry_point
def _widen(extremes: np.ndarray, rewards: np.ndarray, discounts: np.ndarray) -> None:
    for at in range(len(rewards)):
        bounds = extremes[0 if discounts[at] > 0 else 1]
        bounds[0], bounds[1] = min(bounds[0], rewards[at]), max(bounds[1], rewards[at])


class OffPolicyLearner(NetworkLearner):
    settings: ReplaySettings
    shortest_period = 1
    lasting = (*NetworkLearner.lasting, "replay", "updates", "fresh", "trained_at")

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        self.replay = Replay(plan, self.random, run.film)
        # The lowest and highest rewards so far: of steps, then of endings.
        self.extremes = self.saved_array("extremes", np.zeros((2, 2)))
        self.updates = self.fresh = self.trained_at = 0

    @property
    def unit(self) -> float:
        """Values are learned in units of the largest reward, whatever the rewards' scale."""
        return float(max(map(abs, self.extremes.ravel().tolist()))) or 1.0

    def observe(self, transitions: Transitions) -> None:
        self.replay.add(transitions)
        self.adapt(transitions.features)
        self.fresh += len(transitions)

        had_rewards, unit = self.extremes.any(), self.unit
        _widen(self.extremes, transitions.rewards.ravel(), transitions.discounts.ravel())
        if had_rewards and self.unit != unit:
            with torch.no_grad():
                self.rescale_values(unit / self.unit)

    def learn(self, steps: int) -> None:
        if not self.is_ready(steps):
            self.trained_at, self.fresh = steps, 0
            return
        progress = self.settings.anneal * steps / self.run.steps
        rate = self.settings.learning_rate * min(1, 1.9 - 1.8 * progress)
        for _ in range(self._updates_due(steps)):
            self.updates += 1
            with quick_products(self.plan):
                self.update(rate)

    def restart(self) -> None:
        self.replay.open_calls.clear()

    def is_ready(self, steps: int) -> bool:
        return steps >= self.settings.learning_starts and self.replay.count > 0

    @abstractmethod
    def update(self, learning_rate: float) -> None: ...

    @abstractmethod
    def rescale_values(self, factor: float) -> None: ...

    def possible_values(self) -> tuple[float, float]:
        """The bounds that the rewards seen so far put on any value."""
        per_step, at_end = self.extremes / self.unit
        low, high = at_end + per_step / max(1 - self.plan.gamma, 1e-9)
        return low, high

    def _updates_due(self, steps: int) -> int:
        settings = self.settings
        if settings.train_freq or settings.gradient_steps:
            period, each = (settings.train_freq or 1) * self.run.lanes, settings.gradient_steps or 1
        else:
            period = min(
                max(self.run.steps // UPDATES_PER_RUN, self.shortest_period), LONGEST_PERIOD
            )
            each = 1
        periods = (steps - self.trained_at) // period
        self.trained_at += periods * period
        # A node that seldom chooses would otherwise go over the same few transitions for ever.
        periods = min(periods, self.fresh)
        self.fresh = 0 if periods else self.fresh
        return periods * each
