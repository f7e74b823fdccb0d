"""PPO over semi-Markov transitions, for discrete and continuous actions."""

from dataclasses import fields
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.networks import Network
from hierarq.compiler.settings import PPOSettings
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions
from hierarq.runtime.networks.module import NetworkLearner, layers, masked, seeded

FEWEST_CHOICES = 64


def advantages(errors: np.ndarray, decays: np.ndarray, streams: np.ndarray) -> np.ndarray:
    """Generalised advantage estimation, over streams that are interleaved in time order."""
    following: dict[int, float] = {}
    estimates = []
    for error, decay, stream in zip(
        *(x[::-1].tolist() for x in (errors, decays, streams)), strict=True
    ):
        following[stream] = error + decay * following.get(stream, 0.0)
        estimates.append(following[stream])
    return np.array(estimates[::-1], np.float32)


def clipped_objective(log_ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    ratios = log_ratios.exp()
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return torch.minimum(ratios * advantages, clipped * advantages).mean()


class PPO(NetworkLearner):
    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        assert isinstance(plan.learner.settings, PPOSettings)
        self.settings = settings = plan.learner.settings
        controls = run.controls if plan.is_continuous else 0
        sizes = [self.encoder.size, *settings.net_arch]
        with seeded(seed):
            self.actor = _orthogonal(layers([*sizes, controls or plan.alternatives], nn.Tanh), 0.01)
            self.critic = _orthogonal(layers([*sizes, 1], nn.Tanh), 1.0)
        self.model.update({"actor": self.actor, "critic": self.critic})
        self.model.log_std = self.log_std = nn.Parameter(
            torch.full([controls], float(settings.log_std_init))
        )
        self.rollout: list[Transitions] = []
        self.collected = self.trained_at = 0
        # The critic learns returns in units of their typical size, whatever the rewards' scale.
        self.return_scale = 1.0
        self.updates = 0

    @cached_property
    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.model.parameters(), eps=1e-5, fused=True)

    @torch.inference_mode()
    def choose(self, questions: Questions, explore: bool) -> Answers:
        inputs = self.encoder(questions.features)
        outputs = self.actor(inputs)
        if self.plan.is_continuous:
            means = outputs.numpy()
            noise = self.random.standard_normal(means.shape) if explore else 0.0
            return Answers(controls=means + self.log_std.exp().numpy() * noise)
        logits = masked(outputs, questions.available).numpy()
        noise = self.random.gumbel(size=logits.shape) if explore else 0.0
        values = 0.0 if self.plan.only_acts else self._values(inputs)
        return Answers((logits + noise).argmax(axis=1), values=values)

    def observe(self, transitions: Transitions) -> None:
        self.rollout.append(transitions)
        self.collected += len(transitions)

    def learn(self, steps: int) -> None:
        period = self.settings.n_steps * self.run.lanes
        # A node that seldom chooses waits for enough choices to compare.
        if steps - self.trained_at < period or self.collected < min(period, FEWEST_CHOICES):
            return
        columns = ([getattr(x, field.name) for x in self.rollout] for field in fields(Transitions))
        batch = Transitions(*map(np.concatenate, columns))
        self.rollout, self.collected, self.trained_at = [], 0, steps
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * (
            1 - steps / self.run.steps
        )

        # The encoder moves first, so that the ratios start at 1 under the inputs that are trained.
        self.encoder.adapt(batch.features)
        inputs = self.encoder(batch.features)
        with torch.no_grad():
            old, _ = self._log_probabilities(inputs, batch, np.arange(len(batch)))
            gains, returns = self._targets(inputs, batch)
        minibatches = max(1, len(batch) // self.settings.batch_size)
        for _epoch in range(self.settings.n_epochs):
            for rows in np.array_split(self.random.permutation(len(batch)), minibatches):
                loss = self._loss(inputs[rows], batch, rows, old[rows], gains[rows], returns[rows])
                self.descend(self.optimiser, loss, self.settings.max_grad_norm)

    def _values(self, inputs: Tensor) -> np.ndarray:
        values: np.ndarray = self.critic(inputs)[:, 0].numpy() * self.return_scale
        return values

    def _targets(self, inputs: Tensor, batch: Transitions) -> tuple[Tensor, Tensor]:
        """The advantages, and the critic's targets."""
        rewards, discounts = batch.rewards[:, 0], batch.discounts[:, 0]
        values = self._values(inputs)
        errors = rewards + discounts * self._values(self.encoder(batch.next_features)) - values
        decays = discounts * self.settings.gae_lambda * (batch.outcomes == Outcome.RUNNING)
        gains = advantages(errors, decays, batch.streams)
        returns = gains + values
        self._rescale(float(np.sqrt(np.mean(returns**2))))
        return torch.from_numpy(gains), torch.from_numpy(returns / self.return_scale)

    def _rescale(self, typical_return: float) -> None:
        """Changes the critic's units but not its predictions."""
        self.updates += 1
        rate = max(0.1, 1 / self.updates)
        scale = max(1e-3, self.return_scale + rate * (typical_return - self.return_scale))
        if self.updates > 1:  # The first predictions are noise, and need not be kept.
            for parameter in self.critic[-1].parameters():
                parameter.mul_(self.return_scale / scale)
        self.return_scale = scale

    def _log_probabilities(
        self, inputs: Tensor, batch: Transitions, rows: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Those of the choices made, and the mean entropy. Both may be off by a constant."""
        outputs = self.actor(inputs)
        if self.plan.is_continuous:
            deviations = (torch.from_numpy(batch.controls[rows]) - outputs) * (-self.log_std).exp()
            entropy = self.log_std.sum()
            return -0.5 * deviations.square().sum(dim=1) - entropy, entropy
        logs = masked(outputs, batch.available[rows]).log_softmax(dim=1)
        taken = logs.gather(1, torch.from_numpy(batch.alternatives[rows, None]))[:, 0]
        return taken, -(logs.exp() * logs).sum(dim=1).mean()

    def _loss(
        self,
        inputs: Tensor,
        batch: Transitions,
        rows: np.ndarray,
        old: Tensor,
        gains: Tensor,
        returns: Tensor,
    ) -> Tensor:
        settings = self.settings
        new, entropy = self._log_probabilities(inputs, batch, rows)
        gains = (gains - gains.mean()) / (gains.std(correction=0) + 1e-8)
        loss = settings.vf_coef * nn.functional.mse_loss(self.critic(inputs)[:, 0], returns)
        loss = loss - clipped_objective(new - old, gains, settings.clip_range)
        return loss - settings.ent_coef * entropy if settings.ent_coef else loss


def _orthogonal(network: nn.Sequential, last_gain: float) -> nn.Sequential:
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, last_gain if layer is network[-1] else 2**0.5)
            nn.init.zeros_(layer.bias)
    return network
