# ruff: noqa: RUF012
"""Small factored worlds whose causal graphs are known, each written as one step function."""

from importlib.resources import files

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

import hierarq

WAYS = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}


def bare(name):
    return files("hierarq.examples") / "bare" / f"{name}.hq"


class World(gymnasium.Env):
    """A subclass names its variables' domains and its actions, and gives `start` and `act`."""

    limit = 200

    def __init__(self):
        self.observation_space = spaces.Box(-np.inf, np.inf, (len(self.domains),), np.float64)
        self.action_space = spaces.Discrete(len(self.actions))

    @classmethod
    def make(cls):
        return TimeLimit(cls(), cls.limit)

    @classmethod
    def spec_text(cls):
        lines = [
            f"    {x}: {y} = obs[{at}]{' != 0' * (y == 'bool')}\n"
            for at, (x, y) in enumerate(cls.domains.items())
        ]
        return f"observe:\n{''.join(lines)}\nactions: {', '.join(cls.actions)}\n"

    @classmethod
    def induce(cls, method="visa", steps=None, seed=0, **options):
        return hierarq.induce(
            cls.spec_text(), method, steps, seed, env=cls.make, progress=False, **options
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed, options=options)
        vars(self).update(dict.fromkeys(self.domains, 0))
        self.start()
        return self.observed(), {}

    def step(self, action):
        reward, is_over = self.act(self.actions[action])
        return self.observed(), reward, is_over, False, {}

    def observed(self):
        return np.array([getattr(self, name) for name in self.domains], float)

    def start(self):
        pass

    def draw(self, count):
        return int(self.np_random.integers(count))

    def happens(self, chance):
        return self.np_random.random() < chance


class KeyDoor(World):
    """A key opens the door in a wall, and the goal is behind it. The weather has no bearing."""

    domains = {
        "row": "0..5",
        "col": "0..6",
        "has_key": "bool",
        "door_open": "bool",
        "weather": "0..2",
    }
    actions = (*WAYS, "take", "unlock")
    cost = -1

    def start(self):
        self.row, self.col = self.draw(6), self.draw(3)

    def act(self, action):
        self.weather = self.draw(3) if self.happens(0.2) else self.weather
        down, right = WAYS.get(action, (0, 0))
        row, col = self.row + down, self.col + right
        if 0 <= row < 6 and 0 <= col < 7 and (col != 3 or (row == 1 and self.door_open)):
            self.row, self.col = row, col
        self.has_key |= action == "take" and (self.row, self.col) == (5, 0)
        self.door_open |= action == "unlock" and self.has_key and (self.row, self.col) == (1, 2)
        has_won = (self.row, self.col) == (4, 6)
        return 20 if has_won else self.cost, has_won


class Rooms(World):
    """Hengst's rooms: three by three, each with its own coordinates, and a door in each wall."""

    domains = {"y": "0..4", "x": "0..4", "room": "0..8"}
    actions = tuple(WAYS)

    def start(self):
        self.y, self.x, self.room = self.draw(5), self.draw(5), self.draw(8)

    def act(self, action):
        down, right = WAYS[action]
        y, x, (floor, wing) = self.y + down, self.x + right, divmod(self.room, 3)
        if 0 <= y < 5 and 0 <= x < 5:
            self.y, self.x = y, x
        elif 2 in (y, x) and 0 <= floor + down < 3 and 0 <= wing + right < 3:
            self.y, self.x, self.room = y % 5, x % 5, self.room + 3 * down + right
        return -1, (self.room, self.y, self.x) == (8, 4, 4)


class Fetch(World):
    """The key lies anywhere, so no one place matters: only the gap to it does."""

    domains = {
        "row": "0..4",
        "col": "0..4",
        "key_row": "0..4",
        "key_col": "0..4",
        "has_key": "bool",
    }
    actions = (*WAYS, "take", "leave")
    limit = 100

    def start(self):
        self.row, self.col, self.key_row, self.key_col = (self.draw(5) for _ in range(4))

    def act(self, action):
        down, right = WAYS.get(action, (0, 0))
        self.row, self.col = min(max(self.row + down, 0), 4), min(max(self.col + right, 0), 4)
        self.has_key |= action == "take" and (self.row, self.col) == (self.key_row, self.key_col)
        has_won = action == "leave" and self.has_key and (self.row, self.col) == (0, 0)
        return float(has_won), bool(has_won)


class Workshop(World):
    """Three logs make an axe, which fells the great tree. The pit at the far end is fatal."""

    domains = {"place": "0..9", "wood": "0..5", "has_axe": "bool"}
    actions = ("left", "right", "chop", "craft")

    def start(self):
        self.place = self.draw(5)

    def act(self, action):
        self.place = max(self.place + {"left": -1, "right": 1}.get(action, 0), 0)
        if action == "chop" and self.place == 1 and self.happens(0.8):
            self.wood = min(self.wood + 1, 5)
        if action == "craft" and self.place == 5 and self.wood >= 3:
            self.wood, self.has_axe = self.wood - 3, True
        has_won = action == "chop" and self.place == 8 and self.has_axe
        return float(has_won), bool(has_won or self.place == 9)


class Panel(World):
    """`armed` needs exactly one of two levers, and firing needs it armed with the cover off."""

    domains = dict.fromkeys(("first", "second", "armed", "cover_on", "fired"), "bool")
    actions = ("pull_first", "pull_second", "arm", "flip_cover", "fire")
    limit = 50

    def start(self):
        self.cover_on = True

    def act(self, action):
        self.first ^= action == "pull_first"
        self.second ^= action == "pull_second"
        self.cover_on ^= action == "flip_cover"
        self.armed ^= action == "arm" and self.first != self.second
        self.fired = action == "fire" and self.armed and not self.cover_on
        return float(self.fired), bool(self.fired)


class Static(World):
    """Noise, whatever is done."""

    domains = {"a": "0..3", "b": "bool", "c": "0..5"}
    actions = ("wait", "hope")

    def act(self, _):
        self.a, self.b = self.draw(4), self.b ^ self.happens(0.1)
        self.c = (self.c + self.happens(0.5)) % 6
        return 0.0, False


class Yard(World):
    """A real position. The gate pays only once the key has been passed."""

    domains = {"x": "0.0..1.0", "y": "0.0..1.0", "has_key": "bool"}
    actions = tuple(WAYS)
    limit = 300

    def start(self):
        self.x, self.y = 0.1 + self.np_random.random(2) / 20

    def act(self, action):
        step = 0.04 * np.array(WAYS[action]) + self.np_random.normal(0, 0.005, 2)
        self.x, self.y = (step + (self.x, self.y)).clip(0, 1)  # noqa: RUF005
        self.has_key |= bool(np.hypot(self.x - 0.85, self.y - 0.15) < 0.08)
        has_won = bool(self.has_key and np.hypot(self.x - 0.2, self.y - 0.85) < 0.08)
        return float(has_won), has_won
