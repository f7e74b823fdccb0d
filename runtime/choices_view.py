"""The observations of a hierarchy's choices, when they are shown as an environment."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import spaces

from hierarq.compiler.bytecode import Effect
from hierarq.compiler.networks import Network
from hierarq.compiler.types import Type
from hierarq.runtime.learning.retelling import evaluate_each
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import NOW
from hierarq.runtime.networks.encoder import Encoder


class View:
    """A vector with a 1 for each call that is running, and then a block for each node. That holds a
    1 and what the node sees if it is the one that chooses, and otherwise zeros."""

    def __init__(self, machine: Machine, plans: list[Network]) -> None:
        self.machine, self.plans = machine, plans
        self.encoders = [Encoder([_scaled(x) for x in each.features], np.inf) for each in plans]
        self.calls = np.flatnonzero(machine.state.alternatives["effect"] == Effect.CALL)
        sizes = (1 + each.size for each in self.encoders)
        self.starts = list(accumulate(sizes, initial=len(self.calls)))
        self.image = next((each.image for each in plans if each.image), None)
        self.space: spaces.Space[Any] = spaces.Box(-np.inf, np.inf, (self.starts[-1],))
        if self.image:
            pixels = spaces.Box(0, 255, self.image, np.uint8)
            self.space = spaces.Dict(numbers=self.space, pixels=pixels)

    def at_choice(self, asker: int, features: np.ndarray) -> Any:
        m = self.machine.state
        top = m.lanes["top"][0]
        callers = m.frames[0, :top]
        self.running = m.sites["first_alternative"][callers["site"]] + callers["alternative"]
        self.site, self.locals = m.sites[m.frames["site"][0, top]], m.locals[:, top].copy()
        self.asker, self.features = asker, features
        return self._observation()

    def at_end(self) -> Any:
        """The last choice, as it would look if it were made again now."""
        m, own = self.machine.state, self.features[:, self.site["first_input"] :]
        results, outputs = np.zeros(1, np.int64), np.zeros(own.shape, np.int64)
        now = np.ascontiguousarray(m.memory[:, NOW, m.state_cells])
        evaluate_each(m, int(self.site["features"]), now, self.locals, results, outputs)
        if results[0] >= 0:
            own[:] = outputs.view(np.float64)
        return self._observation()

    def _observation(self) -> Any:
        numbers = np.zeros(self.starts[-1], np.float32)
        numbers[: len(self.calls)] = np.isin(self.calls, self.running)
        first, last = self.starts[self.asker : self.asker + 2]
        numbers[first], numbers[first + 1 : last] = 1, self.encoders[self.asker](self.features)[0]
        if not (self.image and (film := self.machine.film)):
            return numbers
        sees_image = self.plans[self.asker].image
        pixels = film.stacks(self.features)[0] if sees_image else np.zeros(self.image, np.uint8)
        return {"numbers": numbers, "pixels": pixels}


def _scaled(type: Type) -> Type:
    """There are no running means here, so a known range serves as the scale."""
    return replace(type, scale=(type.low, type.high)) if 1 < type.count < np.inf else type
