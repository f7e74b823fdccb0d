"""Double, duelling, n-step DQN, with a head for each option that shares the network."""

from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import DQNSettings
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions
from hierarq.runtime.networks.module import NetworkLearner, layers, masked, seeded
from hierarq.runtime.networks.repeats import Repeats
from hierarq.runtime.networks.replay import Replay

SOFT_TAU = 0.02
POLICY_TAU = 0.002
UPDATES_PER_RUN = 30_000  # Sets how often to update, where the settings do not.


def double_q_targets(
    rewards: Tensor, discounts: Tensor, next_online: Tensor, next_target: Tensor
) -> Tensor:
    """One network picks the next alternative and the other values it."""
    picked = next_online.argmax(dim=-1, keepdim=True)
    return rewards + discounts * next_target.gather(-1, picked)[..., 0]


class Duelling(nn.Module):
    """Gives values as [row, head, alternative]."""

    def __init__(self, sizes: list[int], heads: int, alternatives: int) -> None:
        super().__init__()
        self.layers = layers([*sizes, heads * (1 + alternatives)], nn.LayerNorm, nn.ReLU)
        self.heads = heads
        self.rescale(0.1)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.layers(inputs).unflatten(1, (self.heads, -1))
        values, advantages = outputs[..., :1], outputs[..., 1:]
        return advantages + (values - advantages.mean(dim=2, keepdim=True))

    @torch.no_grad()
    def rescale(self, factor: float) -> None:
        for parameter in self.layers[-1].parameters():
            parameter.mul_(factor)

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [parameter.data for parameter in self.parameters()]

    def follow(self, other: "Duelling", rate: float) -> None:
        torch._foreach_lerp_(self.tensors, other.tensors, rate)


class DQN(NetworkLearner):
    """The trained agent acts by a slow average of the weights, which is far steadier."""

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        assert isinstance(plan.learner.settings, DQNSettings)
        self.settings = settings = plan.learner.settings
        heads = len(plan.goal_heads)
        with seeded(seed):
            self.online = Duelling(
                [self.encoder.size, *settings.net_arch], heads, plan.alternatives
            )
        self.target, self.policy = deepcopy(self.online), deepcopy(self.online)
        self.model.update({"online": self.online, "target": self.target, "policy": self.policy})
        self.replay = Replay(plan, settings.buffer_size, self.random)
        self.repeats = Repeats(plan, settings, run.streams, self.random)
        self.n_steps = settings.n_steps or (3 if heads == 1 else 1)
        # The lowest and highest rewards so far: of steps, then of endings.
        self.extremes = np.zeros((2, 2))
        self.updates = self.fresh = self.trained_at = self.copied_at = 0

    @cached_property
    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.online.parameters(), fused=True)

    @property
    def unit(self) -> float:
        """Values are learned in units of the largest reward, whatever the rewards' scale."""
        return float(np.abs(self.extremes).max()) or 1.0

    @torch.inference_mode()
    def choose(self, questions: Questions, explore: bool) -> Answers:
        network = self.online if explore else self.policy
        values = network(self.encoder(questions.features)).numpy()
        values = values[np.arange(len(values)), questions.heads]
        values = np.where(questions.available, values, -np.inf)
        greedy = values.argmax(axis=1)
        chosen = self.repeats.perturb(questions, greedy) if explore else greedy
        return Answers(chosen, chosen == greedy, values.max(axis=1) * self.unit)

    def observe(self, transitions: Transitions) -> None:
        self.replay.add(transitions)
        self.repeats.observe(transitions)
        self.encoder.adapt(transitions.features)
        self.fresh += len(transitions)

        had_rewards, unit = self.extremes.any(), self.unit
        goes_on = transitions.discounts > 0
        rewards = transitions.rewards * np.stack([goes_on, ~goes_on])
        self.extremes[:, 0] = np.minimum(self.extremes[:, 0], rewards.min(axis=(1, 2)))
        self.extremes[:, 1] = np.maximum(self.extremes[:, 1], rewards.max(axis=(1, 2)))
        if had_rewards and self.unit != unit:
            for network in (self.online, self.target, self.policy):
                network.rescale(unit / self.unit)

    def learn(self, steps: int) -> None:
        settings = self.settings
        if steps < settings.learning_starts or not self.replay.count:
            self.trained_at, self.fresh = steps, 0
            return
        self.repeats.progress = progress = steps / self.run.steps
        self.optimiser.param_groups[0]["lr"] = settings.learning_rate * min(1, 1.9 - 1.8 * progress)
        for _ in range(self._updates_due(steps)):
            self._update()
        interval = settings.target_update_interval
        if interval and steps - self.copied_at >= interval:
            self.copied_at = steps
            self.target.follow(self.online, settings.tau or 1.0)

    def _updates_due(self, steps: int) -> int:
        settings = self.settings
        if settings.train_freq or settings.gradient_steps:
            period, each = (settings.train_freq or 1) * self.run.lanes, settings.gradient_steps or 1
        else:
            period, each = int(np.clip(self.run.steps // UPDATES_PER_RUN, 2, 8)), 1
        periods = (steps - self.trained_at) // period
        self.trained_at += periods * period
        # A node that seldom chooses would otherwise go over the same few transitions for ever.
        periods = min(periods, self.fresh)
        self.fresh = 0 if periods else self.fresh
        return periods * each

    def _update(self) -> None:
        settings = self.settings
        batch = self.replay.sample(settings.batch_size, self.n_steps)
        rewards, discounts, applies = map(
            torch.from_numpy, (batch.rewards / self.unit, batch.discounts, batch.applies)
        )
        with torch.no_grad():
            following = self.encoder(batch.next_features)
            next_online = masked(self.online(following), batch.next_available[:, None])
            targets = double_q_targets(rewards, discounts, next_online, self.target(following))
            targets.clamp_(*self._possible_values())
        taken = torch.from_numpy(batch.alternatives)[:, None, None].expand(*targets.shape, 1)
        errors = self.online(self.encoder(batch.features)).gather(2, taken)[..., 0] - targets
        loss = (errors.square() * applies).sum() / max(1.0, batch.applies.sum())
        self.descend(self.optimiser, loss, settings.max_grad_norm)

        self.updates += 1
        if not settings.target_update_interval:
            self.target.follow(self.online, settings.tau or SOFT_TAU)
        self.policy.follow(self.online, max(POLICY_TAU, 10 / (9 + self.updates)))

    def _possible_values(self) -> tuple[float, float]:
        """The bounds that the rewards seen so far put on any value."""
        per_step, at_end = self.extremes / self.unit
        low, high = at_end + per_step / max(1 - self.plan.gamma, 1e-9)
        return low, high
