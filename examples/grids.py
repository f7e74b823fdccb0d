"""Dayan and Hinton's maze, and rooms like Sutton's, in the manner of Gymnasium's toy text."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import gymnasium
import networkx as nx
import numpy as np
from gymnasium.spaces import Discrete

WALL, FLOOR, GOAL, AGENT = "#.G@"
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # north, east, south, west

FOUR_ROOMS = """
#############
#.....#.....#
#.....#.....#
#...........#
#.....#.....#
#.....#.....#
##.####.....#
#.....###.###
#.....#.....#
#.....#.....#
#...........#
#.....#.....#
#############
"""

Outcome = tuple[float, int, float, bool]  # chance, next state, reward, terminated


class Grid(gymnasium.Env[Any, Any]):
    """A walk from a random cell to the goal, at -1 a step. A state is `row * width + column`.

    With probability `slip`, a move goes one of the other three ways. If it is `sparse`, steps are
    free and the goal pays 1.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self, rows: Sequence[str], slip: float, render_mode: str | None = None, sparse: bool = False
    ) -> None:
        if not 0 <= slip <= 1:
            raise ValueError(f"`slip` must be from 0 to 1, not {slip}")
        self.desc = np.array([list(row) for row in rows])
        self.render_mode, self.sparse = render_mode, sparse
        self.observation_space = Discrete(self.desc.size)
        self.action_space = Discrete(len(MOVES))
        is_floor = self.desc.ravel() == FLOOR
        self.initial_state_distrib = is_floor / is_floor.sum()
        self.P = {
            state: {action: self._outcomes(state, action, slip) for action in range(len(MOVES))}
            for state in range(self.desc.size)
        }
        self.s = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed, options=options)
        self.s = int(self.np_random.choice(self.desc.size, p=self.initial_state_distrib))
        return self.s, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        draw = self.np_random.random()
        for outcome in self.P[self.s][action]:
            if (draw := draw - outcome[0]) < 0:
                break
        _, self.s, reward, terminated = outcome
        return self.s, reward, terminated, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        picture = self.desc.copy()
        picture.flat[self.s] = AGENT
        return "".join("".join(row) + "\n" for row in picture)

    def _outcomes(self, state: int, action: int, slip: float) -> list[Outcome]:
        if self.desc.flat[state] != FLOOR:
            return [(1.0, state, 0.0, True)]
        outcomes = []
        for way, move in enumerate(MOVES):
            if chance := 1 - slip if way == action else slip / 3:
                following = self._neighbour(state, *move)
                is_goal = self.desc.item(following) == GOAL
                reward = float(is_goal) if self.sparse else -1.0
                outcomes.append((chance, following, reward, is_goal))
        return outcomes

    def _neighbour(self, state: int, down: int, right: int) -> int:
        height, width = self.desc.shape
        row, col = state // width + down, state % width + right
        is_open = 0 <= row < height and 0 <= col < width and self.desc[row, col] != WALL
        return int(row * width + col) if is_open else state


def four_rooms(
    slip: float = 1 / 3,
    render_mode: str | None = None,
    goal: Sequence[int] | None = (9, 9),
    sparse: bool = False,
) -> Grid:
    cells = np.array([list(row) for row in FOUR_ROOMS.split()])
    if goal is not None:
        if list(goal) not in np.argwhere(cells == FLOOR).tolist():
            raise ValueError(f"`goal` must be the row and column of an open cell, not {goal}")
        cells[tuple(goal)] = GOAL
    return Grid(["".join(row) for row in cells], slip, render_mode, sparse)


def random_rooms(layout: int = 0, slip: float = 1 / 3, render_mode: str | None = None) -> Grid:
    """Nine rooms of uneven sizes, in 25 by 25 cells. `layout` is the seed of the map."""
    random, cells = np.random.default_rng(layout), np.full((25, 25), WALL)
    rows, cols = ([0, *(random.integers(-2, 3, 2) + np.array([8, 16])), 24] for _ in range(2))
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(cols)):
        cells[top + 1 : bottom, left + 1 : right] = FLOOR
    cells.flat[random.choice(np.flatnonzero(cells == FLOOR))] = GOAL
    rooms = nx.grid_2d_graph(3, 3)
    needed = nx.random_spanning_tree(rooms, None, seed=layout)
    for (row, col), other in rooms.edges:
        if needed.has_edge((row, col), other) or random.random() < 0.5:
            inner = [random.integers(x[at] + 1, x[at + 1]) for x, at in ((rows, row), (cols, col))]
            door = (rows[row + 1], inner[1]) if other[0] > row else (inner[0], cols[col + 1])
            cells[door] = FLOOR
    return Grid(["".join(row) for row in cells], slip, render_mode)


def feudal_maze(size: int = 32, slip: float = 0.0, render_mode: str | None = None) -> Grid:
    """A U that opens to the north fills the middle half, and the goal lies south of it."""
    if size < 8 or size % 4:
        raise ValueError(f"`size` must be a multiple of 4, and at least 8, not {size}")
    near, far = size // 4, size * 3 // 4
    cells = np.full((size, size), FLOOR)
    cells[near:far, near:far] = WALL
    cells[near : far - 1, near + 1 : far - 1] = FLOOR
    cells[size * 7 // 8, size * 3 // 8] = GOAL
    return Grid(["".join(row) for row in cells], slip, render_mode)
