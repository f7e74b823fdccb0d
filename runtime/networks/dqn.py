"""Double, duelling, n-step DQN, with a head for each option that shares the network."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import DQNSettings
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.body import make_body
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions, Weights
from hierarq.runtime.networks.layers import Follower, layers, masked, rescale, seeded
from hierarq.runtime.networks.module import Opinion
from hierarq.runtime.networks.off_policy import SOFT_TAU, OffPolicyLearner
from hierarq.runtime.networks.repeats import Repeats

POLICY_TAU = 0.002


def double_q_targets(
    rewards: np.ndarray, discounts: np.ndarray, next_online: np.ndarray, next_target: np.ndarray
) -> np.ndarray:
    """One network picks the next alternative and the other values it."""
    picked = next_online.argmax(axis=-1, keepdims=True)
    targets: np.ndarray = rewards + discounts * np.take_along_axis(next_target, picked, -1)[..., 0]
    return targets


class Duelling(Follower):
    """Gives values as [row, head, alternative]."""

    def __init__(self, body: nn.Module, sizes: list[int], heads: int, alternatives: int) -> None:
        super().__init__()
        self.body, self.heads = body, heads
        self.layers = layers([*sizes, heads * (1 + alternatives)], nn.LayerNorm, nn.ReLU)
        rescale(self.layers[-1], 0.1)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        outputs = self.layers(self.body(*inputs))
        outputs = outputs.view(len(outputs), self.heads, -1)
        advantages = outputs[..., 1:]
        return advantages + (outputs[..., :1] - advantages.mean(dim=2, keepdim=True))


class DQN(OffPolicyLearner):
    """The trained agent acts by a slow average of the weights, which is far steadier."""

    settings: DQNSettings
    shortest_period = 2
    lasting = (*OffPolicyLearner.lasting, "optimiser", "repeats", "copied_at")

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        settings, heads = self.settings, len(plan.goal_heads)
        with seeded(seed):
            body, width = make_body(plan, self.encoder.size, run.device)
            self.online = Duelling(body, [width, *settings.net_arch], heads, plan.alternatives)
        self.target, self.policy = deepcopy(self.online), deepcopy(self.online)
        self.model.update({"online": self.online, "target": self.target, "policy": self.policy})
        self.repeats = Repeats(plan, settings, run.streams, self.random)
        self.n_steps = settings.n_steps or (3 if heads == 1 else 1)
        self.optimiser = Adam(self.online, settings.max_grad_norm)
        self.copied_at = 0

    def start_from(self, weights: Weights, heads: slice) -> None:
        last, each = f".layers.{len(self.online.layers) - 1}.", 1 + self.plan.alternatives
        rows = slice(heads.start * each, heads.stop * each)
        outputs = {
            f"{x}{last}{y}" for x in ("online", "target", "policy") for y in ("weight", "bias")
        }
        self.load({name: x[rows] if name in outputs else x for name, x in weights.items()})
        self.repeats.progress = 0.0

    @torch.inference_mode()
    def choose(self, questions: Questions, explore: bool) -> Answers:
        network = self.online if explore else self.policy
        values = network.forward(self.inputs(questions.features, questions.pixels)).numpy()
        values = values[np.arange(len(values)), questions.heads]
        values = np.where(questions.available, values, -np.inf)
        greedy = values.argmax(axis=1)
        chosen = self.repeats.perturb(questions, greedy) if explore else greedy
        return Answers(chosen, chosen == greedy, values.max(axis=1) * self.unit)

    def opinion(self, inputs: list[Tensor], questions: Questions) -> Opinion:
        values = self.policy(inputs)[np.arange(len(questions.heads)), questions.heads] * self.unit
        return Opinion(masked(values, questions.available).amax(dim=1), values)

    def observe(self, transitions: Transitions) -> None:
        super().observe(transitions)
        self.repeats.observe(transitions)

    def learn(self, steps: int) -> None:
        super().learn(steps)
        if not self.is_ready(steps):
            return
        self.repeats.progress = steps / self.run.steps
        interval = self.settings.target_update_interval
        if interval and steps - self.copied_at >= interval:
            self.copied_at = steps
            self.target.follow(self.online, self.settings.tau or 1.0)

    def update(self, learning_rate: float) -> None:
        settings = self.settings
        batch = self.replay.sample(settings.batch_size, self.n_steps)
        with torch.inference_mode():
            following = self.inputs(batch.next_features)
            next_target = self.target.forward(following).numpy()
            next_online = self.online.forward(following).numpy() if settings.double else next_target
        next_online = np.where(batch.next_available[:, None], next_online, -np.inf)
        rewards = batch.rewards / self.unit
        targets = double_q_targets(rewards, batch.discounts, next_online, next_target)

        values = self.online.forward(self.inputs(batch.features))
        taken = np.arange(len(targets)), slice(None), batch.alternatives
        errors = values.detach().numpy()[taken] - targets.clip(*self.possible_values())
        weights = batch.applies / max(1.0, batch.applies.sum())
        self.notes["loss"].append(float(np.vdot(errors**2, weights)))
        slopes = np.zeros(values.shape, np.float32)
        slopes[taken] = 2 * errors * weights
        self.descend(self.optimiser, learning_rate, [values], slopes)

        if not settings.target_update_interval:
            self.target.follow(self.online, settings.tau or SOFT_TAU)
        self.policy.follow(self.online, max(POLICY_TAU, 10 / (9 + self.updates)))

    def rescale_values(self, factor: float) -> None:
        for network in (self.online, self.target, self.policy):
            rescale(network.layers[-1], factor)
