"""Soft actor-critic, for choices that are a real vector, one of several alternatives, or both."""

from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from math import log, pi
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import SACSettings
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.body import make_body
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions
from hierarq.runtime.networks.layers import Follower, layers, masked, rescale, seeded
from hierarq.runtime.networks.module import Opinion
from hierarq.runtime.networks.noise import Drift
from hierarq.runtime.networks.off_policy import SOFT_TAU, OffPolicyLearner
from hierarq.runtime.networks.replay import Batch

POLICY_TAU = 0.01
FIRST_TEMPERATURE = 0.05
TEMPERATURE_RATE = 0.01
CHOICE_ENTROPY = 0.3  # The target for alternatives, as a share of the most there could be.
LOG_STD_RANGE = (-5.0, 1.0)
BOLDEST = 1.5  # The widest spread that is forced on the policy, at the start of a run.


def squashed(means: Tensor, log_stds: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """A Gaussian sample passed through tanh, and its log density."""
    samples = torch.addcmul(means, log_stds.exp(), noise)
    log_slopes = 2 * (log(2) - samples - nn.functional.softplus(-2 * samples))
    densities = -0.5 * (noise.square() + log(2 * pi)) - log_stds - log_slopes
    return samples.tanh(), densities.sum(dim=1)


class Policy(NamedTuple):
    logits: Tensor
    means: Tensor
    log_stds: Tensor

    def controls(self, noise: Tensor) -> Tensor:
        return torch.addcmul(self.means, self.log_stds.exp(), noise).tanh_()


class Actor(Follower):
    def __init__(self, sizes: list[int], alternatives: int, controls: int) -> None:
        super().__init__()
        self.parts = [alternatives, controls, controls]
        self.layers = layers([*sizes, sum(self.parts)], nn.ReLU)
        rescale(self.layers[-1], 0.1)

    def forward(self, seen: Tensor) -> Policy:
        logits, means, log_stds = self.layers(seen).split_with_sizes(self.parts, dim=1)
        return Policy(logits, means, log_stds.clamp(*LOG_STD_RANGE))


class TwinLinear(nn.Module):
    """Two layers as one batched product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(2, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(2, 1, outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        if self.weight.shape[2] == 1:  # A product of matrices is several times slower at this.
            return (inputs * self.weight.mT).sum(dim=2, keepdim=True) + self.bias
        return torch.baddbmm(self.bias, inputs, self.weight)


class Critics(Follower):
    """Gives values as [twin, row, alternative]. The actor reads their body too."""

    def __init__(self, body: nn.Module, sizes: list[int], alternatives: int, normed: bool) -> None:
        super().__init__()
        self.body, self.normed = body, normed
        self.hidden = nn.ModuleList(TwinLinear(*each) for each in pairwise(sizes))
        self.last = TwinLinear(sizes[-1], alternatives)
        rescale(self.last, 0.1)

    def forward(self, seen: Tensor, controls: Tensor) -> Tensor:
        return self._values(torch.cat([seen, controls], dim=1).expand(2, -1, -1))

    def by_either(self, seen: Tensor, controls: Tensor) -> Tensor:
        """Each twin values half of a random batch. That estimates their mean for half the work."""
        if len(seen) % 2:
            return self.forward(seen, controls).mean(dim=0)
        halves = torch.cat([seen, controls], dim=1).view(2, len(seen) // 2, -1)
        return self._values(halves).flatten(0, 1)

    def _values(self, units: Tensor) -> Tensor:
        for layer in self.hidden:
            units = layer.forward(units)
            units = (torch.layer_norm(units, units.shape[2:]) if self.normed else units).relu_()
        return self.last.forward(units)


class SAC(OffPolicyLearner):
    """Entropy keeps the actor exploring, but is left out of the values. Counted there, it would pay
    an option to put off reaching its goal."""

    settings: SACSettings
    lasting = (
        *OffPolicyLearner.lasting,
        "critics_optimiser",
        "actor_optimiser",
        "drift",
        "least_spread",
    )

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        hidden = self.settings.net_arch
        with seeded(seed):
            body, width = make_body(plan, self.encoder.size, run.device)
            self.actor = Actor([width, *hidden], plan.alternatives, plan.controls)
            sizes = [width + plan.controls, *hidden]
            self.critics = Critics(body, sizes, plan.alternatives, self.settings.layer_norm)
        self.policy, self.targets = deepcopy(self.actor), deepcopy(self.critics)
        self.model.update({x: getattr(self, x) for x in ("actor", "policy", "critics", "targets")})
        # For the controls, then for the alternatives.
        self.temperatures = self.saved_array("temperatures", np.full(2, FIRST_TEMPERATURE))
        self.critics_optimiser = Adam(self.critics, self.settings.max_grad_norm)
        self.actor_optimiser = Adam(self.actor, self.settings.max_grad_norm)
        self.drift = Drift(run.streams, plan.controls, self.random)
        self.n_steps = self.settings.n_steps or (3 if plan.only_acts else 1)
        self.least_spread = BOLDEST
        # Gives the controls that best explain a batch's evidence by the children as they are now.
        self.correction: Callable[[Batch], np.ndarray] | None = None

    @torch.inference_mode()
    def choose(self, questions: Questions, explore: bool) -> Answers:
        seen = self.critics.body(*self.inputs(questions.features, questions.pixels))
        policy = (self.actor if explore else self.policy)(seen)
        means = policy.means.numpy()
        if explore:
            spreads = policy.log_stds.exp().numpy()
            floors = self.least_spread * self.drift.boldness[questions.streams]
            means = means + np.maximum(spreads, floors) * self.drift.draw(questions.streams)
        controls = np.tanh(means)
        alternatives = np.zeros(len(seen), np.int64)
        if self.plan.alternatives > 1:
            logits = masked(policy.logits, questions.available).numpy()
            alternatives = (logits + explore * self.random.gumbel(size=logits.shape)).argmax(axis=1)
        values = 0.0
        if not self.plan.only_acts:
            offered = masked(
                self.critics(seen, torch.from_numpy(controls)).mean(dim=0), questions.available
            )
            values = offered.amax(dim=1).numpy() * self.unit
        # Returns must not run on over wide exploration, whose costs would stay in the replay.
        return Answers(alternatives, self.least_spread == 0, values, controls)

    def opinion(self, inputs: list[Tensor], questions: Questions) -> Opinion:
        seen = self.critics.body(*inputs)
        policy = self.policy(seen)
        values = self.critics(seen, policy.means.tanh()).mean(dim=0) * self.unit
        chances = masked(policy.logits, questions.available).softmax(dim=1)
        best = masked(values, questions.available).amax(dim=1)
        return Opinion(best, values, chances if self.plan.alternatives > 1 else None)

    def observe(self, transitions: Transitions) -> None:
        super().observe(transitions)
        self.drift.observe(transitions)

    def learn(self, steps: int) -> None:
        super().learn(steps)
        exploring = self.settings.exploration_fraction * self.run.steps
        self.least_spread = BOLDEST * max(0.0, 1 - steps / exploring) if exploring else 0.0

    def update(self, learning_rate: float) -> None:
        settings = self.settings
        batch = self.replay.sample(settings.batch_size, self.n_steps)
        controls = self.correction(batch) if self.correction else batch.controls.clip(-1, 1)
        seen = self.critics.body(*self.inputs(batch.features))
        values = self.critics(seen, torch.from_numpy(controls))
        if self.plan.alternatives > 1:
            values = values.gather(
                2, torch.from_numpy(batch.alternatives)[:, None].expand(2, -1, 1)
            )
        loss = nn.functional.mse_loss(values, self._targets(batch).expand_as(values))
        self.notes["loss"].append(loss.item())
        self.descend(self.critics_optimiser, learning_rate, [loss])
        self.targets.follow(self.critics, settings.tau or SOFT_TAU)

        if self.updates % settings.policy_delay == 0:
            loss = self._actor_loss(seen.detach(), batch.available)
            self.notes["actor_loss"].append(loss.item())
            self.descend(self.actor_optimiser, learning_rate, [loss])
            self.policy.follow(self.actor, max(POLICY_TAU, 10 / (8 + self.updates)))

    def rescale_values(self, factor: float) -> None:
        for critics in (self.critics, self.targets):
            rescale(critics.last, factor)
        self.temperatures *= factor

    @torch.no_grad()
    def _targets(self, batch: Batch) -> Tensor:
        seen = self.targets.body(*self.inputs(batch.next_features))
        policy = self.actor(seen)
        values = self.targets(seen, policy.controls(self._noise(len(seen)))).amin(dim=0)
        if self.plan.alternatives > 1:
            chances = masked(policy.logits, batch.next_available).softmax(dim=1)
            values = (chances * values).sum(dim=1, keepdim=True)
        targets = batch.rewards / self.unit + batch.discounts * values.numpy()
        return torch.from_numpy(targets).clamp_(*self.possible_values())

    def _actor_loss(self, seen: Tensor, available: np.ndarray) -> Tensor:
        policy = self.actor(seen)
        controls, densities = squashed(policy.means, policy.log_stds, self._noise(len(seen)))
        values = self.critics.by_either(seen, controls)
        wanted = self.settings.target_entropy
        wanted = -self.plan.controls if isinstance(wanted, str) else wanted
        bonus = self._bonus(0, -densities.mean(), wanted, max(1, self.plan.controls))
        if self.plan.alternatives == 1:
            return -values.mean() - bonus
        logs = masked(policy.logits, available).log_softmax(dim=1)
        most = float(np.log(available.sum(axis=1)).mean())
        entropy = -(logs.exp() * logs).sum(dim=1).mean()
        bonus = bonus + self._bonus(1, entropy, CHOICE_ENTROPY * most, CHOICE_ENTROPY * most + 1e-6)
        return -(logs.exp() * values).sum(dim=1).mean() - bonus

    def _bonus(self, part: int, entropy: Tensor, wanted: float, tolerance: float) -> Tensor:
        """What an entropy is worth. Its temperature moves so as to bring it to the one wanted."""
        if isinstance(self.settings.ent_coef, str):
            shortfall = min(max((wanted - entropy.item()) / tolerance, -1), 1)
            moved = self.temperatures[part] * (1 + TEMPERATURE_RATE * shortfall)
            self.temperatures[part] = min(max(moved, 1e-6), 1e3)
        else:
            self.temperatures[part] = self.settings.ent_coef / self.unit
        self.notes["choice_entropy" if part else "entropy"].append(entropy.item())
        return entropy * float(self.temperatures[part])

    def _noise(self, rows: int) -> Tensor:
        return torch.from_numpy(self.random.standard_normal((rows, self.plan.controls), np.float32))
