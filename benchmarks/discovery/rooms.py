"""Bottlenecks, eigenoptions and Option-Critic, among rooms."""

import re
from importlib.resources import files
from itertools import accumulate, product
from math import dist, inf
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np
from grids import BUDGETS
from optimum import Optimum

import hierarq

EXAMPLES = files("hierarq.examples")
ROOMS, FOUR_ROOMS = str(EXAMPLES / "bare/rooms.hq"), "hierarq.examples:FourRooms-v0"
NINE_ROOMS = """env "hierarq.examples:RandomRooms-v0" (layout={})
observe:
    row: 0..24 = obs // 25
    col: 0..24 = obs % 25
"""
NEW_GOALS = ([2, 2], [2, 9], [9, 3], [4, 4], [5, 10])  # by seed; none is in the first goal's room
TEXTBOOK = {"learning_rate": 0.2, "exploration": 0.1}
ONE_OPTION: dict[str, Any] = {"options": 1, "deliberation_cost": 0}
SLACKS = (0.5, 0.1)  # How much longer than the shortest a walk may be.
WALKS = 20


def true_doors(hierarchy: hierarq.Hierarchy) -> set[tuple[int, ...]]:
    assert hierarchy.env is not None
    env: Any = gymnasium.make(hierarchy.env.name, **hierarchy.env.arguments).unwrapped
    wall = env.desc == "#"
    between = (wall[:-2, 1:-1] & wall[2:, 1:-1]) | (wall[1:-1, :-2] & wall[1:-1, 2:])
    return set(map(tuple, (np.argwhere(between & ~wall[1:-1, 1:-1]) + 1).tolist()))


def spots_of(text: str) -> set[tuple[int, ...]]:
    listed = text.partition("const spots = ")[2].partition("\n\n")[0]
    return {(int(x), int(y)) for x, y in re.findall(r"\[(\d+), (\d+)\]", listed)}


def doors(seed: int, _: Path) -> dict[str, object]:
    found: dict[str, object] = {}
    worlds = {"four": ROOMS, "nine": NINE_ROOMS.format(seed)}
    for name, score in product(worlds, ("betweenness", "cuts", "density", "novelty")):
        how: dict[str, Any] = {"score": score, "progress": False}
        if score in ("density", "novelty"):  # These two read episodes, and not the graph alone.
            how |= {"explore": "random", "steps": 100_000 if name == "four" else 500_000}
        try:
            induced = hierarq.induce(worlds[name], "betweenness", seed=seed, **how)
        except hierarq.NothingFound:
            found[f"{name} {score}"] = "nothing"
            continue
        true, spots = true_doors(induced.hierarchy), spots_of(induced.text)
        beside = {x for x in spots - true if any(dist(x, y) == 1 for y in true)}
        others = spots - true - beside
        tally = f"{len(true & spots)} of {len(true)}, {len(beside)} beside, {len(others)} others"
        found[f"{name} {score}"] = f"{tally}, {induced.env_steps:,} steps"
    return found


def steps_needed(hierarchy: hierarq.Hierarchy, seed: int, **options: Any) -> list[float]:
    """The first budgets at which the greedy walk to the moved goal is within each slack."""
    goal = NEW_GOALS[seed % len(NEW_GOALS)]
    optimum, needed = Optimum(FOUR_ROOMS, goal=goal), list[float]()
    shortest = -optimum.values[optimum.starts].max(axis=1).sum()
    for steps in BUDGETS:
        agent = hierarq.train(
            hierarchy, steps, seed, progress=False, settings=options | {"env.goal": goal}
        )
        slacks = SLACKS[len(needed) :]
        for lost in accumulate(optimum.losses(agent)):
            if lost > slacks[0] * shortest:
                break
        needed += [steps for each in slacks if lost <= each * shortest]
        if len(needed) == len(SLACKS):
            break
    return needed + [inf] * (len(SLACKS) - len(needed))


def practised(
    spec: str, method: str, seed: int, runs: Path, **how: Any
) -> tuple[hierarq.Hierarchy, int]:
    """The induced spec with its options frozen, and the steps that it took to get those."""
    induced = hierarq.induce(spec, method, seed=seed, progress=False, **how)
    [line] = re.findall(r" +practice .* for ([\d_]+)\n", induced.text)
    run = runs / "-".join(map(str, [method, *how.values(), seed]))
    hierarq.train(induced.hierarchy, int(line), seed, out=run, progress=False)
    frozen = hierarq.parse(re.sub(r" +practice .*\n", "", induced.text))
    settings = {"Reach.learn": "frozen", "Reach.run": str(run)}
    return frozen.with_settings(settings), induced.env_steps + int(line)


def moved_goal(seed: int, runs: Path) -> dict[str, object]:
    hierarchy, spent = practised(ROOMS, "betweenness", seed, runs)
    plain = hierarq.parse(f"{Path(ROOMS).read_text()}option Root:\n    reward env_reward")
    return {
        "steps before the move": spent,
        "options": steps_needed(hierarchy, seed),
        "flat": steps_needed(plain, seed),
        "options, textbook": steps_needed(hierarchy, seed, **TEXTBOOK),
        "flat, textbook": steps_needed(plain, seed, **TEXTBOOK),
    }


class Covering(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Four rooms with no goal and no end. It notes the steps taken to see every cell."""

    def __init__(self, tally: list[int]) -> None:
        super().__init__(gymnasium.make(FOUR_ROOMS, goal=None, max_episode_steps=-1))
        self.tally, self.cells = tally, int((self.get_wrapper_attr("desc") != "#").sum())

    def reset(self, **options: Any) -> Any:
        obs, info = self.env.reset(**options)
        self.seen, self.steps = {obs}, 0
        return obs, info

    def step(self, action: Any) -> Any:
        obs, *_ = self.env.step(action)
        self.seen.add(obs)
        self.steps += 1
        if is_covered := len(self.seen) == self.cells:
            self.tally.append(self.steps)
        return obs, 0.0, is_covered, False, {}


def cover_time(hierarchy: hierarq.Hierarchy, seed: int) -> int:
    """With every choice of `Root` made by lot."""
    tally, lots = list[int](), np.random.default_rng(seed)
    env = hierarq.as_env(hierarchy, env=lambda: Covering(tally))
    for walk in range(WALKS):
        env.reset(seed=seed * WALKS + walk)
        while not env.step(lots.choice(np.flatnonzero(env.action_masks())))[2]:
            pass
    return round(fmean(tally))


def covering(seed: int, runs: Path) -> dict[str, object]:
    plain = hierarq.parse(f"{Path(ROOMS).read_text()}option Root:\n    reward env_reward")
    found: dict[str, object] = {"random walk": cover_time(plain, seed)}
    without_goal = Path(ROOMS).read_text().replace('-v0"', '-v0" (goal=none)')
    for score in ("laplacian", "successor"):
        hierarchy, spent = practised(without_goal, "eigenoptions", seed, runs, score=score)
        found[score] = f"{cover_time(hierarchy, seed)} after {spent:,} steps"
    return found


def recovery(seed: int, runs: Path) -> dict[str, object]:
    """Each learns the first goal, and goes on from there with the goal moved."""
    spec, found = hierarq.load(str(EXAMPLES / "option_critic.hq")), dict[str, object]()
    learners: dict[str, tuple[hierarq.Hierarchy, dict[str, Any]]] = {
        "options": (spec, {}),
        "actor-critic": (spec, ONE_OPTION),
        "options, no decay": (spec, {"policy_decay": 0}),
        "actor-critic, no decay": (spec, ONE_OPTION | {"policy_decay": 0}),
        "textbook": (spec.flat(), TEXTBOOK),
        "flat": (spec.flat(), {}),
    }
    for name, (hierarchy, settings) in learners.items():
        run = runs / f"{name}-{seed}"
        first = hierarq.train(hierarchy, seed=seed, out=run, progress=False, **settings)
        moved = settings | {"Root.run": str(run), "env.goal": NEW_GOALS[seed % len(NEW_GOALS)]}
        after = hierarq.train(hierarchy, 50_000, seed, progress=False, settings=moved)
        found[name] = [round(each.evaluate(100).mean_steps) for each in (first, after)]
        if name == "options":
            found["length"] = round(first.metrics.curve[-1].nodes["Root"]["option_length"], 1)
            found["differ"] = f"{disagreement(first):.0%}"
    return found


def disagreement(agent: hierarq.Agent) -> float:
    """In what share of the cells two options prefer different moves, over all pairs."""
    moves = agent.learned.networks[0].weights()["table"][1:, :, 2:].argmax(axis=2)
    count = moves.shape[1]
    return float((moves[:, :, None] != moves[:, None]).mean() * count / (count - 1))
