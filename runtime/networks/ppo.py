"""PPO over semi-Markov transitions, for alternatives, real vectors, or both."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.networks import Network
from hierarq.compiler.settings import PPOSettings
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.body import make_body
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions, Weights
from hierarq.runtime.networks.module import NetworkLearner, Opinion, layers, masked, rescale, seeded

FEWEST_CHOICES = 64
IMAGES_AT_ONCE = 256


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
    settings: PPOSettings

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        self.logits = 0 if plan.controls and plan.alternatives == 1 else plan.alternatives
        with seeded(seed):
            self.body, width = make_body(plan, self.encoder.size)
            sizes = [width, *self.settings.net_arch]
            self.actor = _orthogonal(layers([*sizes, self.logits + plan.controls], nn.Tanh), 0.01)
            self.critic = _orthogonal(layers([*sizes, 1], nn.Tanh), 1.0)
        self.model.update({"body": self.body, "actor": self.actor, "critic": self.critic})
        self.model.log_std = self.log_std = nn.Parameter(
            torch.full([plan.controls], float(self.settings.log_std_init))
        )
        self.optimiser = Adam(self.model, self.settings.max_grad_norm, eps=1e-5)
        self.rollout: list[Transitions] = []
        self.collected = self.trained_at = self.updates = 0
        # The critic learns returns in units of their typical size, whatever the rewards' scale.
        self.return_scale = self.saved_array("return_scale", np.ones(1))

    def start_from(self, weights: Weights, heads: slice) -> None:
        super().start_from(weights, heads)
        self.updates = 1

    @torch.inference_mode()
    def choose(self, questions: Questions, explore: bool) -> Answers:
        seen = self.body(*self.inputs(questions.features, questions.pixels))
        outputs = self.actor(seen)
        alternatives, controls = 0, None
        if self.logits:
            logits = masked(outputs[:, : self.logits], questions.available).numpy()
            noise = self.random.gumbel(size=logits.shape) if explore else 0.0
            alternatives = (logits + noise).argmax(axis=1)
        if self.plan.controls:
            means = outputs[:, self.logits :].numpy()
            noise = self.random.standard_normal(means.shape) if explore else 0.0
            controls = means + self.log_std.exp().numpy() * noise
        values = 0.0 if self.plan.only_acts else self._values(seen)
        return Answers(alternatives, values=values, controls=controls)

    def opinion(self, inputs: list[Tensor], questions: Questions) -> Opinion:
        seen, chances = self.body(*inputs), None
        if self.logits:
            chances = masked(self.actor(seen)[:, : self.logits], questions.available).softmax(dim=1)
        return Opinion(self.critic(seen)[:, 0] * self.return_scale.item(), chances=chances)

    def observe(self, transitions: Transitions) -> None:
        self.rollout.append(transitions)
        self.collected += len(transitions)

    def learn(self, steps: int) -> None:
        settings = self.settings
        period = settings.n_steps * self.run.lanes
        # A node that seldom chooses waits for enough choices to compare.
        if steps - self.trained_at < period or self.collected < min(period, FEWEST_CHOICES):
            return
        batch = Transitions.joined(self.rollout)
        self.rollout, self.collected, self.trained_at = [], 0, steps
        if self.plan.image and self.run.film:
            batch = batch[self.run.film.holds(batch.features)]
        if batch:
            self._update(batch, settings.learning_rate * (1 - steps / self.run.steps))

    def _update(self, batch: Transitions, learning_rate: float) -> None:
        settings = self.settings
        # The encoder moves first, so that the ratios start at 1 under the inputs that are trained.
        self.adapt(batch.features)
        see = self._viewer(batch.features)
        with torch.no_grad():
            seen = self._whole(see, len(batch))
            old, _ = self._log_probabilities(seen, batch, np.arange(len(batch)))
            gains, returns = self._targets(seen, batch)
        minibatches = max(1, len(batch) // settings.batch_size)
        for _epoch in range(settings.n_epochs):
            for rows in np.array_split(self.random.permutation(len(batch)), minibatches):
                loss = self._loss(see(rows), batch, rows, old[rows], gains[rows], returns[rows])
                self.descend(self.optimiser, loss, learning_rate)

    def _viewer(self, features: np.ndarray) -> Callable[[np.ndarray], Tensor]:
        """Gives the body's vectors for some rows. Images are too large to prepare all at once."""
        if self.plan.image:
            return lambda rows: self.body(*self.inputs(features[rows]))
        numbers = self.encoder(features)
        return lambda rows: self.body(numbers[rows])

    def _whole(self, see: Callable[[np.ndarray], Tensor], count: int) -> Tensor:
        parts = np.array_split(np.arange(count), 1 + count // IMAGES_AT_ONCE)
        return torch.cat([see(rows) for rows in parts])

    def _values(self, seen: Tensor) -> np.ndarray:
        values: np.ndarray = self.critic(seen)[:, 0].numpy() * self.return_scale.item()
        return values

    def _targets(self, seen: Tensor, batch: Transitions) -> tuple[Tensor, Tensor]:
        """The advantages, and the critic's targets."""
        rewards, discounts = batch.rewards[:, 0], batch.discounts[:, 0]
        values = self._values(seen)
        following = self._values(self._whole(self._viewer(batch.next_features), len(batch)))
        errors = rewards + discounts * following - values
        decays = discounts * self.settings.gae_lambda * (batch.outcomes == Outcome.RUNNING)
        gains = advantages(errors, decays, batch.streams)
        returns = gains + values
        self._rescale(float(np.sqrt(np.mean(returns**2))))
        return torch.from_numpy(gains), torch.from_numpy(returns / self.return_scale.item())

    def _rescale(self, typical_return: float) -> None:
        """Changes the critic's units but not its predictions."""
        self.updates += 1
        rate, before = max(0.1, 1 / self.updates), self.return_scale.item()
        self.return_scale[0] = max(1e-3, before + rate * (typical_return - before))
        if self.updates > 1:  # The first predictions are noise, and need not be kept.
            rescale(self.critic[-1], before / self.return_scale.item())

    def _log_probabilities(
        self, seen: Tensor, batch: Transitions, rows: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Those of the choices made, and the mean entropy. Both may be off by a constant."""
        outputs = self.actor(seen)
        taken = entropy = torch.zeros(())
        if self.plan.controls:
            gaps = torch.from_numpy(batch.controls[rows]) - outputs[:, self.logits :]
            deviations = gaps * (-self.log_std).exp()
            entropy = self.log_std.sum()
            taken = -0.5 * deviations.square().sum(dim=1) - entropy
        if self.logits:
            logs = masked(outputs[:, : self.logits], batch.available[rows]).log_softmax(dim=1)
            taken = taken + logs.gather(1, torch.from_numpy(batch.alternatives[rows, None]))[:, 0]
            entropy = entropy - (logs.exp() * logs).sum(dim=1).mean()
        return taken, entropy

    def _loss(
        self,
        seen: Tensor,
        batch: Transitions,
        rows: np.ndarray,
        old: Tensor,
        gains: Tensor,
        returns: Tensor,
    ) -> Tensor:
        settings = self.settings
        new, entropy = self._log_probabilities(seen, batch, rows)
        gains = (gains - gains.mean()) / (gains.std(correction=0) + 1e-8)
        loss = settings.vf_coef * nn.functional.mse_loss(self.critic(seen)[:, 0], returns)
        loss = loss - clipped_objective(new - old, gains, settings.clip_range)
        return loss - settings.ent_coef * entropy if settings.ent_coef else loss


def _orthogonal(network: nn.Sequential, last_gain: float) -> nn.Sequential:
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, last_gain if layer is network[-1] else 2**0.5)
            nn.init.zeros_(layer.bias)
    return network
