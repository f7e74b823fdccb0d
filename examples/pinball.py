"""Konidaris and Barto's Pinball, on a table of our own."""

from itertools import pairwise, product
from math import hypot
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from hierarq.examples.canvas import Canvas

Point = tuple[float, float]

START, HOLE = (0.1, 0.1), (0.88, 0.86)
BALL, HOLE_RADIUS, JITTER = 0.02, 0.04, 0.01
DRAG, SUBSTEPS = 0.995, 4
THRUSTS = ((0.2, 0.0), (0.0, 0.2), (-0.2, 0.0), (0.0, -0.2), (0.0, 0.0))
THRUST_COST, IDLE_COST, PRIZE = -5.0, -1.0, 10_000.0
FRAME = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))
POLYGONS = (
    ((0.0, 0.28), (0.55, 0.24), (0.62, 0.34), (0.0, 0.4)),
    ((1.0, 0.58), (0.42, 0.6), (0.36, 0.7), (1.0, 0.72)),
    ((0.3, 0.0), (0.4, 0.1), (0.5, 0.0)),
    ((0.86, 0.2), (0.92, 0.28), (0.86, 0.36), (0.8, 0.28)),
    ((0.0, 0.72), (0.13, 0.86), (0.0, 1.0)),
    ((0.5, 1.0), (0.6, 0.9), (0.7, 1.0)),
)
EDGES = [pair for each in (FRAME, *POLYGONS) for pair in pairwise((*each, each[0]))]
CELLS = 20  # along a side


def _gap(x: float, y: float, edge: tuple[Point, Point]) -> Point:
    """From the nearest point of an edge."""
    (x0, y0), (x1, y1) = edge
    dx, dy = x1 - x0, y1 - y0
    along = min(max(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0), 1)
    return x - x0 - along * dx, y - y0 - along * dy


NEARBY = {
    (col, row): [
        each
        for each in EDGES
        if hypot(*_gap((col + 0.5) / CELLS, (row + 0.5) / CELLS, each)) < BALL + 1 / CELLS
    ]
    for col, row in product(range(CELLS), repeat=2)
}


class Pinball(gymnasium.Env[Any, Any]):
    """The observation is x, y and their speeds. At speed 1 the ball moves by its radius a step.

    The actions thrust right, down, left and up, or idle.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = Box(np.array([0, 0, -1, -1], np.float32), 1)
        self.action_space = Discrete(len(THRUSTS))
        self.state = (*START, 0.0, 0.0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed, options=options)
        x, y = (START + self.np_random.uniform(-JITTER, JITTER, 2)).tolist()
        self.state = (x, y, 0.0, 0.0)
        return np.array(self.state, np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        (x, y, vx, vy), thrust = self.state, THRUSTS[action]
        vx, vy = _capped(vx + thrust[0]), _capped(vy + thrust[1])
        is_in = False
        for _ in range(SUBSTEPS):
            to_x, to_y = x + vx * BALL / SUBSTEPS, y + vy * BALL / SUBSTEPS
            for edge in NEARBY[int(to_x * CELLS), int(to_y * CELLS)]:
                gap_x, gap_y = _gap(to_x, to_y, edge)
                squared, closing = gap_x * gap_x + gap_y * gap_y, gap_x * vx + gap_y * vy
                if squared < BALL * BALL and closing < 0:
                    vx, vy = vx - 2 * closing / squared * gap_x, vy - 2 * closing / squared * gap_y
                    break
            else:
                x, y = to_x, to_y
            is_in |= hypot(x - HOLE[0], y - HOLE[1]) < HOLE_RADIUS
        self.state = (x, y, _capped(vx * DRAG), _capped(vy * DRAG))
        reward = PRIZE if is_in else THRUST_COST if any(thrust) else IDLE_COST
        return np.array(self.state, np.float32), reward, is_in, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        canvas = Canvas("#f4f1ea")
        for each in POLYGONS:
            canvas.polygon(each, "#4a5568")
        canvas.disc(HOLE, HOLE_RADIUS, "#c53030")
        canvas.disc(self.state[:2], BALL, "#2b6cb0")
        return canvas.pixels()


def _capped(speed: float) -> float:
    return min(max(speed, -1.0), 1.0)
