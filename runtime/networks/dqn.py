"""Double, duelling, n-step DQN, with a head for each option that shares the network."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import DQNSettings
from hierarq.runtime.machine.jit import entry_point
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.body import make_body
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions, Weights
from hierarq.runtime.networks.layers import Follower, layers, masked, rescale, seeded
from hierarq.runtime.networks.module import Opinion
from hierarq.runtime.networks.off_policy import SOFT_TAU, OffPolicyLearner
from hierarq.runtime.networks.repeats import Repeats

POLICY_TAU = 0.002
FEW_ALTERNATIVES = 32


class Lesson(NamedTuple):
    alternatives: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    applies: np.ndarray
    next_available: np.ndarray
    heads: np.ndarray


@entry_point
def double_q_errors(
    values: np.ndarray,
    next_online: np.ndarray,
    next_target: np.ndarray,
    batch: Lesson,
    bounds: tuple[float, float],
    errors: np.ndarray,
) -> None:
    """One network picks the next alternative and the other values it. Only the errors of the
    alternatives that were taken are written, and only for the heads that a row applies to."""
    for row, head in np.ndindex(batch.rewards.shape):
        highest, future, taken = -np.inf, 0.0, batch.alternatives[row]
        for each in range(values.shape[2]):
            if batch.next_available[row, each] and next_online[row, head, each] > highest:
                highest, future = next_online[row, head, each], next_target[row, head, each]
        target = batch.rewards[row, head] + batch.discounts[row, head] * future
        error = values[row, head, taken] - min(max(target, bounds[0]), bounds[1])
        errors[row, head, taken] = error * batch.applies[row, head]


@entry_point
def add_caution(values: np.ndarray, batch: Lesson, caution: float, errors: np.ndarray) -> None:
    """Leans on each favourite that was not taken, of the heads that did not choose.

    Where a head never runs, nothing else would correct a value that it has only imagined.
    """
    for row, head in np.ndindex(batch.rewards.shape):
        favourite = values[row, head].argmax()
        if head != batch.heads[row] and favourite != batch.alternatives[row]:
            errors[row, head, favourite] += caution * batch.applies[row, head]


def _duel(outputs: Tensor) -> Tensor:
    value, advantages = outputs[..., :1], outputs[..., 1:]
    return advantages + (value - advantages.mean(dim=-1, keepdim=True))


class Duelling(Follower):
    """Gives values as [row, head, alternative]."""

    def __init__(
        self, body: nn.Module, sizes: list[int], heads: int, alternatives: int, normed: bool
    ) -> None:
        super().__init__()
        self.body, self.heads, self.mixing = body, heads, None
        if alternatives <= FEW_ALTERNATIVES:  # One product is then quicker than the sum itself.
            self.mixing = _duel(torch.eye(1 + alternatives))
        self.layers = layers(
            [*sizes, heads * (1 + alternatives)], *[nn.LayerNorm] * normed, nn.ReLU
        )
        rescale(self.layers[-1], 0.1)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        outputs = self.layers(self.body(*inputs))
        outputs = outputs.view(outputs.shape[0], self.heads, -1)
        return _duel(outputs) if self.mixing is None else outputs @ self.mixing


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
            sizes = [width, *settings.net_arch]
            self.online = Duelling(body, sizes, heads, plan.alternatives, settings.layer_norm)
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
        values = self.online.forward(self.inputs(batch.features))
        errors, count = np.zeros(values.shape, np.float32), max(1.0, float(batch.applies.sum()))
        lesson = Lesson(
            batch.alternatives,
            batch.rewards / self.unit,
            batch.discounts,
            batch.applies,
            batch.next_available,
            batch.heads,
        )
        found = values.detach().numpy(), next_online, next_target
        double_q_errors(*found, lesson, self.possible_values(), errors)
        self.notes["loss"].append(float(np.einsum("ijk,ijk", errors, errors)) / count)
        if self.online.heads > 1:
            add_caution(found[0], lesson, float(settings.caution), errors)
        self.descend(self.optimiser, learning_rate, [values], errors * (2 / count))

        if not settings.target_update_interval:
            self.target.follow(self.online, settings.tau or SOFT_TAU)
        self.policy.follow(self.online, max(POLICY_TAU, 10 / (9 + self.updates)))

    def rescale_values(self, factor: float) -> None:
        for network in (self.online, self.target, self.policy):
            rescale(network.layers[-1], factor)
