"""Watkins's Q(lambda), linear in the Fourier basis. It needs no torch."""

import numpy as np

from hierarq.compiler import fourier
from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.networks import Network
from hierarq.compiler.settings import FourierSettings
from hierarq.runtime.networks.interface import (
    Answers,
    Assessment,
    Learner,
    Questions,
    Run,
    Transitions,
    Weights,
)
from hierarq.runtime.networks.noise import epsilon_greedy

POLICY_TAU = 0.0002
_RUNNING = int(Outcome.RUNNING)


class Fourier(Learner):
    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        settings = plan.learner.settings
        assert isinstance(settings, FourierSettings)
        self.settings = settings
        low, high = np.reshape([fourier.extent(each) for each in plan.features], (-1, 2)).T
        self.low, self.span = low, np.where(high > low, high - low, 1)
        self.frequencies = fourier.frequencies(len(low), settings.order).T
        # A term learns more slowly the quicker it waves. Together they take one whole step.
        rates = 1 / np.maximum(np.linalg.norm(self.frequencies, axis=0), np.pi)
        self.rates = 2 * settings.learning_rate * rates / rates.sum()
        self.coefficients = np.zeros((plan.alternatives, len(rates)))
        # The trained agent acts by a slow average, since the latest may have a dent to stall in.
        self.policy, self.updates = self.coefficients.copy(), np.zeros(())
        self.traces: dict[int, np.ndarray] = {}

    def choose(self, questions: Questions, explore: bool) -> Answers:
        values = np.where(questions.available, self._values(questions.features, explore), -np.inf)
        if not explore:
            return Answers(values.argmax(axis=1), values=values.max(axis=1))
        picks, are_greedy = epsilon_greedy(values, self.settings.exploration, self.random)
        return Answers(picks, are_greedy, values.max(axis=1))

    def assess(self, questions: Questions) -> Assessment:
        values = self._values(questions.features, False)
        return Assessment(np.where(questions.available, values, -np.inf).max(axis=1), values)

    def observe(self, transitions: Transitions) -> None:
        now, then = self._basis(transitions.features), self._basis(transitions.next_features)
        for row, stream in enumerate(transitions.streams.tolist()):
            taken, discount = transitions.alternatives[row], transitions.discounts[row, 0]
            future = (self.coefficients @ then[row])[transitions.next_available[row]].max()
            target = transitions.rewards[row, 0] + discount * future
            trace = self.traces.pop(stream, None)
            if trace is None or not transitions.greedy[row]:
                trace = np.zeros_like(self.coefficients)
            trace[taken] += self.rates * now[row]
            self.coefficients += (target - self.coefficients[taken] @ now[row]) * trace
            if transitions.outcomes[row] == _RUNNING:
                self.traces[stream] = trace * (discount * self.settings.trace_decay)
        self.updates += len(transitions)
        share = min(1, len(transitions) * max(POLICY_TAU, 5 / (4 + self.updates.item())))
        self.policy += share * (self.coefficients - self.policy)

    def restart(self) -> None:
        self.traces.clear()

    def weights(self) -> Weights:
        return {"coefficients": self.coefficients, "policy": self.policy, "updates": self.updates}

    def load(self, weights: Weights) -> None:
        for name, array in self.weights().items():
            array[...] = weights[name].reshape(array.shape)

    def _basis(self, features: np.ndarray) -> np.ndarray:
        scaled = np.minimum(np.maximum((features - self.low) / self.span, 0), 1)
        basis: np.ndarray = np.cos(scaled @ self.frequencies, dtype=np.float32)
        return basis

    def _values(self, features: np.ndarray, latest: bool) -> np.ndarray:
        values: np.ndarray = (
            self._basis(features) @ (self.coefficients if latest else self.policy).T
        )
        return values
