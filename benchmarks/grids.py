"""The steps that the two grid specs need to come near the optimum, beside flat Q-learning.

python benchmarks/grids.py
"""

from importlib.resources import files
from itertools import accumulate
from math import inf
from statistics import median
from typing import Any

from optimum import Optimum

import hierarq

SEEDS = range(10)
TOLERANCE = 0.1
DECADE = (125, 160, 200, 250, 320, 400, 500, 630, 800, 1_000)
BUDGETS = [scale * each for scale in (1, 10, 100) for each in DECADE]


class Problem:
    def __init__(self, spec: str, env: str, rounds: int = 1, stride: int = 1) -> None:
        self.spec = spec
        self.hierarchy = hierarq.load(str(files("hierarq.examples") / spec))
        self.optimum = Optimum(f"hierarq.examples:{env}")
        self.optimum.starts = self.optimum.starts[::stride]
        self.rounds = rounds
        shortest = -self.optimum.values[self.optimum.starts].max(axis=1).sum()
        self.allowed = TOLERANCE * shortest * rounds

    def is_solved(self, steps: int, seed: int, **options: Any) -> bool:
        """Whether the mean walk to the goal is within the tolerance of the shortest."""
        agent = hierarq.train(self.hierarchy, steps, seed, progress=False, **options)
        losses = self.optimum.losses(agent, self.rounds)
        return all(lost <= self.allowed for lost in accumulate(losses))

    def steps_needed(self, seed: int, first: int, **options: Any) -> float:
        budgets = BUDGETS[BUDGETS.index(first) :]
        return next((steps for steps in budgets if self.is_solved(steps, seed, **options)), inf)


def show(problem: Problem, learner: str, first: int, **options: Any) -> None:
    """`first` skips budgets that are far too small, to save time."""
    needed = [problem.steps_needed(seed, first, **options) for seed in SEEDS]
    each = " ".join(map(written, needed))
    print(f"  {learner:<10} median {written(median(needed)):>8}   by seed: {each}", flush=True)
    if first <= (steps := problem.hierarchy.settings.steps):
        solved = sum(problem.is_solved(steps, seed, **options) for seed in SEEDS)
        print(f"  {'':<10} near the optimum at {steps:,} steps on {solved} seeds")


def written(steps: float) -> str:
    return f"{steps:,.0f}" if steps < inf else f">{BUDGETS[-1]:,}"


def main() -> None:
    print(f"Steps to come within {TOLERANCE:.0%} of the optimum.")

    maze = Problem("feudal_maze.hq", "FeudalMaze-v0", stride=7)
    print(f"{maze.spec}. The optimum is {maze.optimum.mean:.2f}.")
    show(maze, "hierarchy", 1_000)
    show(maze, "flat", 5_000, flat=True)
    show(maze, "textbook", 100_000, flat=True, learning_rate=1.0, exploration=0.0)

    rooms = Problem("four_rooms.hq", "FourRooms-v0", rounds=3)
    print(f"{rooms.spec}. The optimum is {rooms.optimum.mean:.2f}.")
    show(rooms, "hierarchy", 400)
    show(rooms, "flat", 1_600, flat=True)
    show(rooms, "textbook", 40_000, flat=True, learning_rate=0.2, exploration=0.3, gamma=0.9)


if __name__ == "__main__":
    main()
