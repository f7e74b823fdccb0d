"""How Option-Critic moves between its options, whether it learns in tables or in networks."""

import numpy as np

from hierarq.compiler.bytecode import NONE
from hierarq.compiler.settings import OptionSettings
from hierarq.runtime.networks.interface import Questions
from hierarq.runtime.networks.noise import epsilon_greedy


def on_arrival(
    values: np.ndarray, endings: np.ndarray, options: np.ndarray, cost: float
) -> np.ndarray:
    """The value of reaching a state with an option running, where to end it has a cost."""
    own = np.arange(len(options)), options
    switched = values.max(axis=1) - cost
    arrival: np.ndarray = values[own] + endings[own] * (switched - values[own])
    return arrival


def worth_of_going_on(values: np.ndarray, options: np.ndarray, cost: float) -> np.ndarray:
    """How much more it is worth than to pay for another choice. Endings descend along it."""
    worth: np.ndarray = values[np.arange(len(options)), options] - values.max(axis=1) + cost
    return worth


class Switching:
    def __init__(self, settings: OptionSettings, random: np.random.Generator) -> None:
        self.settings, self.random = settings, random
        self._choices, self._starts = np.zeros(settings.options), 0

    def options(
        self, questions: Questions, values: np.ndarray, endings: np.ndarray, explore: bool
    ) -> np.ndarray:
        """`values` and the chances of `endings` are [row, option]."""
        count, picked = len(values), values.argmax(axis=1)
        running = np.full(count, NONE) if questions.modes is None else questions.modes
        lots = self.random.random(count) if explore else 0.5
        starts = (running == NONE) | (endings[np.arange(count), running] > lots)
        if not explore:
            return np.where(starts, picked, running)
        picked, _ = epsilon_greedy(values, self.settings.exploration, self.random)
        options = np.where(starts, picked, running)
        self._starts += int(starts.sum())
        self._choices += np.bincount(options, minlength=len(self._choices))
        return options

    def statistics(self) -> dict[str, float]:
        (total, choices), starts = (self._choices.sum(), self._choices), self._starts
        self._choices, self._starts = np.zeros_like(choices), 0
        if not starts:
            return {}
        shares = {f"option_{at}_share": each / total for at, each in enumerate(choices)}
        return {"option_length": total / starts, **shares}
