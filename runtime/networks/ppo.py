"""PPO over semi-Markov transitions, for alternatives, real vectors, or both."""

from collections.abc import Callable
from functools import cached_property
from math import sqrt

import numpy as np
import torch
from torch import Tensor, nn

from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.networks import Network
from hierarq.compiler.settings import PPOSettings
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.body import make_body
from hierarq.runtime.networks.hardware import quick_products
from hierarq.runtime.networks.interface import Answers, Questions, Run, Transitions, Weights
from hierarq.runtime.networks.layers import UNAVAILABLE, Layers, layers, masked, rescale, seeded
from hierarq.runtime.networks.module import NetworkLearner, Opinion

FEW_ROWS = 4
FEWEST_CHOICES = 64
IMAGES_AT_ONCE = 256
Rows = np.ndarray | slice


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


def clipped_objective(
    log_ratios: np.ndarray, advantages: np.ndarray, clip_range: float
) -> tuple[float, np.ndarray]:
    """Its mean, and the slope of that at each log ratio."""
    ratios = np.exp(log_ratios)
    plain = ratios * advantages
    clipped = np.minimum(np.maximum(ratios, 1 - clip_range), 1 + clip_range) * advantages
    return np.minimum(plain, clipped).sum() / len(plain), plain * (plain <= clipped) / len(plain)


class Policy:
    """The distribution that the actor's outputs stand for, at the choices that were made."""

    def __init__(
        self, outputs: np.ndarray, log_std: np.ndarray, logits: int, made: Transitions, rows: Rows
    ) -> None:
        self.logits, self.precision = logits, np.exp(-log_std)
        self.deviations = (made.controls[rows] - outputs[:, logits:]) * self.precision
        self.squares = np.square(self.deviations)
        self.log_chances = -0.5 * self.squares.sum(axis=1) - log_std.sum()  # but for a constant
        if logits:
            scores = np.where(made.available[rows], outputs[:, :logits], UNAVAILABLE)
            scores -= scores.max(axis=1, keepdims=True)
            self.logs = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
            self.taken = np.arange(len(outputs)), made.alternatives[rows]
            self.log_chances += self.logs[self.taken]

    def slopes(self, weights: np.ndarray, bonus: float) -> tuple[np.ndarray, np.ndarray]:
        """Of the weighted log chances plus `bonus` times the mean entropy: at the outputs, and at
        the log standard deviations."""
        at_outputs = weights[:, None] * self.deviations * self.precision
        if self.logits:
            chances = np.exp(self.logs)
            surprises = (chances * self.logs).sum(axis=1, keepdims=True) - self.logs
            at_logits = chances * (bonus / len(weights) * surprises - weights[:, None])
            at_logits[self.taken] += weights
            at_outputs = np.concatenate([at_logits, at_outputs], axis=1)
        return at_outputs, weights @ (self.squares - 1) + bonus


class PPO(NetworkLearner):
    settings: PPOSettings
    has_modes = False
    lasting = (*NetworkLearner.lasting, "optimiser", "trained_at", "updates", "_unlearned")

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        self.logits = 0 if plan.controls and plan.alternatives == 1 else plan.alternatives
        with seeded(seed):
            self.body, width = make_body(plan, self.encoder.size, run.device)
            self.build([width, *self.settings.net_arch])
        self.model.update({"body": self.body, "actor": self.actor, "critic": self.critic})
        self.model.log_std = self.log_std = nn.Parameter(
            torch.full([plan.controls], float(self.settings.log_std_init))
        )
        self.optimiser = Adam(self.model, self.settings.max_grad_norm, eps=1e-5)
        has_body = plan.image or self.settings.network
        self._is_plain = plan.only_acts and not (self.has_modes or has_body)
        self._log_std = self.log_std.detach().numpy()
        self.rollout: list[Transitions] = []
        self.collected = self.trained_at = self.updates = 0
        # The critic learns returns in units of their typical size, whatever the rewards' scale.
        self.return_scale = self.saved_array("return_scale", np.ones(1))

    @cached_property
    def copies(self) -> int:
        """Of the outputs: one for each mode."""
        return 1

    def build(self, sizes: list[int]) -> None:
        outputs = self.copies * (self.logits + self.plan.controls)
        self.actor = orthogonal(layers([*sizes, outputs], nn.Tanh), 0.01)
        self.critic = orthogonal(layers([*sizes, self.copies], nn.Tanh), 1.0)

    def start_from(self, weights: Weights, heads: slice) -> None:
        super().start_from(weights, heads)
        self.updates = 1

    def choose(self, questions: Questions, explore: bool) -> Answers:
        values: np.ndarray | float = 0.0
        if self._is_plain and len(questions.features) <= FEW_ROWS:
            modes, outputs = None, self.actor.on_array(self.encoder.array(questions.features))
        else:
            with torch.inference_mode():
                seen = self.body(*self.inputs(questions.features, questions.pixels))
                modes = self.modes_for(questions, seen, explore)
                outputs = self.own(self.actor(seen), modes).numpy()
                if not self.plan.only_acts:
                    values = self._values(self.own(self.critic(seen), modes))
        alternatives: np.ndarray | int = 0
        controls = None
        if self.logits:
            logits = np.where(questions.available, outputs[:, : self.logits], UNAVAILABLE)
            noise = self.random.gumbel(size=logits.shape) if explore else 0.0
            alternatives = (logits + noise).argmax(axis=1)
        if self.plan.controls:
            means = outputs[:, self.logits :]
            noise = self.random.standard_normal(means.shape) if explore else 0.0
            controls = means + np.exp(self._log_std) * noise
        return Answers(alternatives, True, values, controls, modes)

    def opinion(self, inputs: list[Tensor], questions: Questions) -> Opinion:
        seen, chances = self.body(*inputs), None
        outputs, values = self._heads(seen, self.modes_for(questions, seen, False))
        if self.logits:
            chances = masked(outputs[:, : self.logits], questions.available).softmax(dim=1)
        return Opinion(values[:, 0] * self.return_scale.item(), chances=chances)

    def observe(self, transitions: Transitions) -> None:
        self.rollout.append(transitions)
        self.collected += len(transitions)

    def is_waiting(self, steps: int) -> bool:
        return steps - self.trained_at < self.settings.n_steps * self.run.lanes

    def restart(self) -> None:
        if self.rollout:
            self.rollout = [batch := Transitions.joined(self.rollout)]
            _, from_the_end = np.unique(batch.streams[::-1], return_index=True)
            batch.outcomes[-1 - from_the_end] = Outcome.INTERRUPTED

    @property
    def _unlearned(self) -> dict[str, np.ndarray]:
        return vars(Transitions.joined(self.rollout)) if self.rollout else {}

    @_unlearned.setter
    def _unlearned(self, columns: dict[str, np.ndarray]) -> None:
        if columns:
            self.observe(Transitions(**columns))

    def learn(self, steps: int) -> None:
        settings = self.settings
        # A node that seldom chooses waits for enough choices to compare.
        enough = min(settings.n_steps * self.run.lanes, FEWEST_CHOICES)
        if self.is_waiting(steps) or self.collected < enough:
            return
        batch = Transitions.joined(self.rollout)
        self.rollout, self.collected, self.trained_at = [], 0, steps
        if self.plan.image and self.run.film:
            batch = batch[self.run.film.holds(batch.features)]
        if batch:
            share = 1 - settings.anneal * steps / self.run.steps
            with quick_products(self.plan):
                self.update(batch, settings.learning_rate * share)

    def modes_for(self, questions: Questions, seen: Tensor, explore: bool) -> np.ndarray | None:  # noqa: ARG002
        """Which copy of the outputs answers each question, where there are several."""
        return None

    def own(self, outputs: Tensor, modes: np.ndarray | None) -> Tensor:
        if self.copies == 1:
            return outputs
        rows = len(outputs)
        return outputs.view(rows, self.copies, -1)[torch.arange(rows), torch.tensor(modes)]

    def following(self, seen: Tensor, modes: np.ndarray) -> np.ndarray:
        """The values of the states that transitions lead to."""
        return self._values(self.own(self.critic(seen), modes))

    def further_slopes(self, seen: Tensor, modes: np.ndarray) -> dict[Tensor, np.ndarray]:  # noqa: ARG002
        """Those of any further loss, at its results."""
        return {}

    def update(self, batch: Transitions, learning_rate: float) -> None:
        settings = self.settings
        # The encoder moves first, so that the ratios start at 1 under the inputs that are trained.
        self.adapt(batch.features)
        see = self._viewer(batch.features)
        with torch.inference_mode():
            before, after = self._at_both_ends(batch)
            outputs, values = self._heads(before, batch.modes)
            old = self._policy(outputs, batch, slice(None)).log_chances
            gains, returns = self._targets(self._values(values), after, batch)
        minibatches = max(1, len(batch) // settings.batch_size)
        for _epoch in range(settings.n_epochs):
            for rows in np.array_split(self.random.permutation(len(batch)), minibatches):
                seen, modes = see(rows), batch.modes[rows]
                outputs, values = self._heads(seen, modes)
                policy = self._policy(outputs, batch, rows)
                objective, weights = clipped_objective(
                    policy.log_chances - old[rows], _standardised(gains[rows]), settings.clip_range
                )
                at_outputs, at_log_std = policy.slopes(-weights, -settings.ent_coef)
                errors = values.detach().numpy() - returns[rows, None]
                at_values = 2 * settings.vf_coef / len(rows) * errors
                self.notes["loss"].append(float(np.vdot(at_values, errors) / 2 - objective))
                slopes = {outputs: at_outputs, values: at_values, self.log_std: at_log_std}
                slopes |= self.further_slopes(seen, modes)
                self.descend(self.optimiser, learning_rate, [*slopes], *slopes.values())

    def _heads(self, seen: Tensor, modes: np.ndarray | None) -> tuple[Tensor, Tensor]:
        return self.own(self.actor(seen), modes), self.own(self.critic(seen), modes)

    def _policy(self, outputs: Tensor, batch: Transitions, rows: Rows) -> Policy:
        return Policy(outputs.detach().numpy(), self._log_std, self.logits, batch, rows)

    def _viewer(self, features: np.ndarray) -> Callable[[np.ndarray], Tensor]:
        """Gives the body's vectors for some rows. Images are too large to prepare all at once."""
        if self.plan.image:
            return lambda rows: self.body(*self.inputs(features[rows]))
        numbers = self.encoder.array(features)
        return lambda rows: self.body(torch.from_numpy(numbers.take(rows, axis=0)))

    def _at_both_ends(self, batch: Transitions) -> tuple[Tensor, ...]:
        """The body's vectors for the states that the transitions leave, and that they reach."""
        states = np.concatenate([batch.features, batch.next_features])
        if not self.plan.image:
            return tuple(self.body(*self.inputs(states)).chunk(2))
        # Most transitions end where another starts, and an image is costly to look at.
        distinct, rows = np.unique(states, return_inverse=True, axis=0)
        parts = np.array_split(distinct, 1 + len(distinct) // IMAGES_AT_ONCE)
        return torch.cat([self.body(*self.inputs(each)) for each in parts])[rows].chunk(2)

    def _values(self, outputs: Tensor) -> np.ndarray:
        values: np.ndarray = outputs[:, 0].numpy() * self.return_scale.item()
        return values

    def _targets(
        self, values: np.ndarray, after: Tensor, batch: Transitions
    ) -> tuple[np.ndarray, np.ndarray]:
        """The advantages, and the critic's targets."""
        rewards, discounts = batch.rewards[:, 0], batch.discounts[:, 0]
        errors = rewards + discounts * self.following(after, batch.modes) - values
        decays = discounts * self.settings.gae_lambda * (batch.outcomes == Outcome.RUNNING)
        gains = advantages(errors, decays, batch.streams)
        returns = gains + values
        self._rescale(float(np.sqrt(np.mean(returns**2))))
        return gains, returns / self.return_scale.item()

    def _rescale(self, typical_return: float) -> None:
        """Changes the critic's units but not its predictions."""
        self.updates += 1
        rate, before = max(0.1, 1 / self.updates), self.return_scale.item()
        self.return_scale[0] = max(1e-3, before + rate * (typical_return - before))
        if self.updates > 1:  # The first predictions are noise, and need not be kept.
            rescale(self.critic[-1], before / self.return_scale.item())


def _standardised(gains: np.ndarray) -> np.ndarray:
    gaps: np.ndarray = gains - gains.sum() / len(gains)
    gaps /= sqrt(gaps @ gaps / len(gaps)) + 1e-8
    return gaps


def orthogonal(network: Layers, last_gain: float) -> Layers:
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, last_gain if layer is network[-1] else 2**0.5)
            nn.init.zeros_(layer.bias)
    return network
