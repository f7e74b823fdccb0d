"""A growing record of episodes, from which `Experience` is cut."""

from array import array
from typing import Any

import numpy as np

from hierarq.compiler.induction.experience import Experience
from hierarq.runtime.exploration.sensor import Sensor


class Log:
    def __init__(self, sensor: Sensor) -> None:
        self.sensor = sensor
        types = [each.type for each in sensor.recorded]
        is_small = all(not each.is_real and -64 <= each.low <= each.high < 64 for each in types)
        self._states = np.zeros((1_024, len(types)), np.int8 if is_small else float)
        self._count = 0
        self._starts, self._origins, self._taken = array("q"), array("q"), array("q")
        self._rewards, self._terminated = array("d"), array("b")
        self.state: np.ndarray = self._states[0]  # The latest values.
        self.arrival = self.state  # Those after the latest step, even if a reset has followed.

    def __len__(self) -> int:
        return len(self._origins)

    @property
    def episodes(self) -> int:
        return len(self._starts)

    def start(self, obs: Any, info: Any) -> None:
        self._starts.append(self._count)
        self.sensor.start(obs, info, self._next_state())

    def step(self, move: int, obs: Any, reward: Any, terminated: bool, info: Any) -> None:
        """A step by a move of -1, which the spec may not use, teaches nothing."""
        objective = self.sensor.step(obs, reward, info, self._next_state())
        self.arrival = self.state
        if move >= 0:
            self._origins.append(self._count - 2)
            self._taken.append(move)
            self._rewards.append(objective)
            self._terminated.append(bool(terminated))

    def experience(self, with_probes: bool = False) -> Experience:
        factors = self.sensor.recorded if with_probes else self.sensor.factors
        columns = (self._starts, self._origins, self._taken, self._rewards)
        return Experience(
            factors,
            self.sensor.moves,
            self._states[: self._count, : len(factors)],
            *map(np.array, columns),  # type: ignore[misc]
            terminated=np.array(self._terminated, bool),
        )

    def _next_state(self) -> np.ndarray:
        if self._count == len(self._states):
            self._states = np.concatenate([self._states, np.zeros_like(self._states)])
        self.state = state = np.asarray(self._states[self._count])
        self._count += 1
        return state
