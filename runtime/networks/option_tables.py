"""Option-Critic in tables. It needs no torch."""

import numpy as np

from hierarq.compiler.networks import Network
from hierarq.compiler.settings import OptionTableSettings
from hierarq.runtime.networks.interface import (
    Answers,
    Assessment,
    Learner,
    Questions,
    Run,
    Transitions,
    Weights,
)
from hierarq.runtime.networks.switching import Switching, on_arrival, worth_of_going_on

UNSEEN = 0  # The row for a state that was never met. It stays blank.
POLICY_RATE, ENDING_RATE = 32.0, 16.0  # times the critic's, in units of the largest value


class OptionTables(Learner):
    """A row holds each option's value, its leaning to end, and its preferences for alternatives."""

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        super().__init__(plan, run, seed)
        settings = plan.learner.settings
        assert isinstance(settings, OptionTableSettings)
        self.settings, self.switching = settings, Switching(settings, self.random)
        self.rows: dict[bytes, int] = {}
        self.table = np.zeros((1, settings.options, 2 + plan.alternatives))
        self.unit = 0.0  # The largest value so far.

    def choose(self, questions: Questions, explore: bool) -> Answers:
        values, options, logs = self._consider(questions, explore)
        noise = self.random.gumbel(size=logs.shape) if explore else 0.0
        return Answers((logs + noise).argmax(axis=1), values=values.max(axis=1), modes=options)

    def assess(self, questions: Questions) -> Assessment:
        values, _, logs = self._consider(questions, False)
        return Assessment(values.max(axis=1), chances=_chances(logs))

    def observe(self, transitions: Transitions) -> None:
        options, each = transitions.modes, np.arange(len(transitions))
        now, then = (self._find(x, True) for x in (transitions.features, transitions.next_features))
        table, cost = self.table, self.settings.deliberation_cost
        rewards, discounts = transitions.rewards[:, 0], transitions.discounts[:, 0]

        values, endings = table[then, :, 0], _sigmoid(table[then, :, 1])
        target = rewards + discounts * on_arrival(values, endings, options, cost)
        errors = target - table[now, options, 0]
        table[now, options, 0] += (rate := self.settings.learning_rate) * errors
        self.unit = max(self.unit, float(np.abs(target).max()) if rewards.any() else 0)
        per_unit = rate / self.unit if self.unit else 0

        slopes = -_chances(np.where(transitions.available, table[now, options, 2:], -np.inf))
        slopes[each, transitions.alternatives] += 1
        table[now, options, 2:] *= 1 - self.settings.policy_decay
        table[now, options, 2:] += POLICY_RATE * per_unit * errors[:, None] * slopes

        ending = endings[each, options]
        slopes = ending * (1 - ending) * worth_of_going_on(values, options, cost) * (discounts > 0)
        table[then, options, 1] -= ENDING_RATE * per_unit * slopes

    def statistics(self) -> dict[str, float]:
        return self.switching.statistics()

    def weights(self) -> Weights:
        keys = np.frombuffer(b"".join(self.rows), np.float32)
        return {
            "keys": keys.reshape(len(self.rows), self.plan.width),
            "table": self.table[: 1 + len(self.rows)],
            "unit": np.array(self.unit),
        }

    def load(self, weights: Weights) -> None:
        self.rows = {key.tobytes(): 1 + at for at, key in enumerate(weights["keys"])}
        shape = (1 + len(self.rows), *self.table.shape[1:])
        self.table, self.unit = weights["table"].reshape(shape).copy(), weights["unit"].item()

    def _consider(self, questions: Questions, explore: bool) -> tuple[np.ndarray, ...]:
        rows = self._find(questions.features, False)
        values, endings = self.table[rows, :, 0], _sigmoid(self.table[rows, :, 1])
        options = self.switching.options(questions, values, endings, explore)
        logs = np.where(questions.available, self.table[rows, options, 2:], -np.inf)
        return values, options, logs

    def _find(self, features: np.ndarray, may_add: bool) -> np.ndarray:
        keys, rows = [each.tobytes() for each in features], self.rows
        for key in keys if may_add else ():
            if rows.setdefault(key, 1 + len(rows)) == len(self.table):
                self.table = np.concatenate([self.table, np.zeros_like(self.table)])
        return np.array([rows.get(key, UNSEEN) for key in keys])


def _sigmoid(leanings: np.ndarray) -> np.ndarray:
    chances: np.ndarray = 0.5 + 0.5 * np.tanh(leanings / 2)
    return chances


def _chances(logs: np.ndarray) -> np.ndarray:
    weights: np.ndarray = np.exp(logs - logs.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
