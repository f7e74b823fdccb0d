"""The coffee task: a robot buys its user a coffee, and should not get wet on the way."""

from typing import Any

import gymnasium
from gymnasium.spaces import Dict, Discrete

GO, BUY, TAKE_UMBRELLA, DELIVER = range(4)
FLAGS = ("at_shop", "has_coffee", "has_umbrella", "raining", "served", "wet")
SERVED, DRY = 0.9, 0.1


class Coffee(gymnasium.Env[Any, Any]):
    """It starts in the office, where the user and the umbrella are. It rains in half the episodes.

    An action works with probability `success`. Going out in the rain with no umbrella wets the
    robot for good. Serving the user ends the episode, and earns 0.9, or 1 if the robot is dry.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, success: float = 0.9, render_mode: str | None = None) -> None:
        if not 0 < success <= 1:
            raise ValueError(f"`success` must be above 0 and at most 1, not {success}")
        self.success, self.render_mode = success, render_mode
        self.observation_space = Dict({name: Discrete(2) for name in FLAGS})
        self.action_space = Discrete(4)
        self.flags = dict.fromkeys(FLAGS, 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, int], dict[str, Any]]:
        super().reset(seed=seed, options=options)
        self.flags = dict.fromkeys(FLAGS, 0) | {"raining": int(self.np_random.integers(2))}
        return dict(self.flags), {}

    def step(self, action: int) -> tuple[dict[str, int], float, bool, bool, dict[str, Any]]:
        if self.np_random.random() < self.success:
            self.flags |= self._effects(action)
        served, wet = self.flags["served"], self.flags["wet"]
        return dict(self.flags), served * (SERVED + DRY * (not wet)), bool(served), False, {}

    def render(self) -> Any:
        held = [name for name, value in self.flags.items() if value]
        return " ".join(held) + "\n" if self.render_mode else None

    def _effects(self, action: int) -> dict[str, int]:
        flags = self.flags
        if action == GO:
            is_exposed = flags["raining"] and not flags["has_umbrella"]
            return {"at_shop": 1 - flags["at_shop"], "wet": int(flags["wet"] or is_exposed)}
        if flags["at_shop"]:
            return {"has_coffee": 1} if action == BUY else {}
        if action == TAKE_UMBRELLA:
            return {"has_umbrella": 1}
        return {"served": 1, "has_coffee": 0} if action == DELIVER and flags["has_coffee"] else {}
