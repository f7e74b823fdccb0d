"""Konidaris and Barto's Continuous Playroom."""

from math import dist
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from hierarq.examples.canvas import Canvas

EFFECTORS = {"eye": "#2b6cb0", "hand": "#dd6b20", "marker": "#805ad5"}
OBJECTS = {
    "switch": "#a0aec0",
    "green": "#38a169",
    "red": "#e53e3e",
    "ball": "#319795",
    "bell": "#d69e2e",
}
STRIDE = REACH = 0.05
MOVES = STRIDE * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
USE = len(EFFECTORS) * len(MOVES)
PRIZE = 100_000.0


class Playroom(gymnasium.Env[Any, Any]):
    """Four actions for each effector move it right, down, left and up. The last uses an object.

    The green button starts the music, and the red one stops it.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        places: dict[str, Any] = {each: Box(0, 1, (2,)) for each in (*EFFECTORS, *OBJECTS)}
        self.observation_space = Dict(places | {"light": Discrete(2), "music": Discrete(2)})
        self.action_space = Discrete(USE + 1)
        self.places = {each: np.zeros(2, np.float32) for each in places}
        self.light = self.music = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed, options=options)
        placed: list[np.ndarray] = []
        while len(placed) < len(self.places):
            place = self.np_random.uniform(REACH, 1 - REACH, 2).astype(np.float32)
            if all(dist(place, each) > 2 * REACH for each in placed):
                placed.append(place)
        self.places = dict(zip(self.places, placed, strict=True))
        self.light = self.music = False
        return self._observation(), {}

    def step(self, action: int) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        has_won = False
        if action == USE:
            has_won = self._use()
        else:
            effector = list(EFFECTORS)[action // len(MOVES)]
            moved = self.places[effector] + MOVES[action % len(MOVES)]
            self.places[effector] = moved.clip(0, 1).astype(np.float32)
        return self._observation(), PRIZE if has_won else -1.0, has_won, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        canvas = Canvas("#f4f1ea" if self.light else "#2d3748")
        for name, colour in OBJECTS.items():
            canvas.disc(self.places[name], REACH * 0.7, colour)
        if self.music:
            canvas.ring(self.places["green"], REACH * 1.6, OBJECTS["green"])
        for size, (name, colour) in enumerate(EFFECTORS.items()):
            canvas.ring(self.places[name], REACH * (0.5 + size / 4), colour)
        return canvas.pixels()

    def _use(self) -> bool:
        used = next((x for x in OBJECTS if self._is_on("eye", x) and self._is_on("hand", x)), None)
        if used == "switch":
            self.light = not self.light
        elif self.light and used in ("green", "red"):
            self.music = used == "green"
        return used == "ball" and self._is_on("marker", "bell") and self.light and self.music

    def _is_on(self, effector: str, thing: str) -> bool:
        return dist(self.places[effector], self.places[thing]) < REACH

    def _observation(self) -> dict[str, Any]:
        places = {name: each.copy() for name, each in self.places.items()}
        return places | {"light": int(self.light), "music": int(self.music)}
