"""Vigorito and Barto's Light Box: lights that can be switched only while certain others are on."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiBinary

LIGHTS = 20
WIRING = {
    9: (0, 3, 6),
    10: (1, 4),
    11: (2, 5),
    12: (1, 2),
    13: (4, 5),
    14: (6, 7, 8),
    15: (9, 10),
    16: (10, 11),
    17: (12, 13),
    18: (13, 14),
    19: (16, 17),
}
LAYERS = (0.45, 0.75)  # Where the second and the third layer start. The fourth is the top light.


def random_wiring(lights: int, seed: int) -> list[list[int]]:
    """Each light outside the first layer has two or three parents in the layer below it."""
    random = np.random.default_rng(seed)
    starts = [0, *(round(each * lights) for each in LAYERS), lights - 1, lights]
    layers = [range(*ends) for ends in pairwise(starts) if ends[0] < ends[1]]
    return [[] for _ in layers[0]] + [
        sorted(random.permutation(below)[: random.integers(2, 4)].tolist())
        for below, layer in pairwise(layers)
        for _ in layer
    ]


class LightBox(gymnasium.Env[Any, Any]):
    """All start off, and action `j` toggles light `j`. Lighting the last earns 1 and ends it.

    Toggling a light whose parents are not all on turns every light off. `wiring` is each light's
    parents, as a list or a mapping, or else the seed of a random wiring of `lights` lights.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        lights: int | None = None,
        wiring: Sequence[Sequence[int]] | Mapping[Any, Sequence[int]] | int | None = None,
        success: float = 0.9,
        render_mode: str | None = None,
    ) -> None:
        lights = len(wiring) if lights is None and isinstance(wiring, Sequence) else lights
        lights = LIGHTS if lights is None else lights
        if lights < 2 or not 0 < success <= 1:
            raise ValueError("`lights` must be 2 or more, and `success` above 0 and at most 1")
        if wiring is None:
            wiring = WIRING if lights == LIGHTS else 0
        if isinstance(wiring, int):
            wiring = random_wiring(lights, wiring)
        given = wiring.items() if isinstance(wiring, Mapping) else enumerate(wiring)
        parents = {int(light): list(needed) for light, needed in given}
        for light, needed in parents.items():
            if not all(0 <= each < lights for each in (light, *needed)) or light in needed:
                raise ValueError(f"light {light} cannot have the parents {needed}")
        self.parents = [parents.get(light, []) for light in range(lights)]
        self.success, self.render_mode = success, render_mode
        self.observation_space, self.action_space = MultiBinary(lights), Discrete(lights)
        self.on = np.zeros(lights, np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed, options=options)
        self.on[:] = 0
        return self.on.copy(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not all(self.on[each] for each in self.parents[action]):
            self.on[:] = 0
        elif self.np_random.random() < self.success:
            self.on[action] ^= 1
        is_lit = bool(self.on[-1])
        return self.on.copy(), float(is_lit), is_lit, False, {}

    def render(self) -> Any:
        return "".join(".*"[each] for each in self.on) + "\n" if self.render_mode else None
