"""Skill chaining, on Pinball and from one episode of Montezuma's Revenge."""

from contextlib import closing
from importlib.resources import files
from pathlib import Path
from threading import Event
from typing import Any

import gymnasium
import neural

import hierarq
from hierarq.runtime.exploration.datasets import recording

EXAMPLES = files("hierarq.examples")
MARKS = (50, 250)  # episodes
DEMONSTRATION_STEPS = 250_000


class Counter:
    """Makes Pinball tables, counts their steps and the episodes begun, and says when to stop."""

    def __init__(self, most: int) -> None:
        self.most, self.episodes, self.steps, self.stop = most, 0, 0, Event()

    def __call__(self) -> gymnasium.Env[Any, Any]:
        return Counted(gymnasium.make("hierarq.examples:Pinball-v0"), self)


class Counted(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], counter: Counter) -> None:
        super().__init__(env)
        self.counter, self.has_stepped = counter, False

    def reset(self, **options: Any) -> Any:
        if self.has_stepped and self.counter.episodes >= self.counter.most:
            self.counter.stop.set()
        self.has_stepped = False
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        self.counter.episodes += not self.has_stepped
        self.counter.steps, self.has_stepped = self.counter.steps + 1, True
        return self.env.step(action)


def after(hierarchy: hierarq.Hierarchy, episodes: int, seed: int, **settings: Any) -> str:
    counter = Counter(episodes)
    settings |= {"n_envs": 4, "workers": 0, "stop": counter.stop, "progress": False}
    agent = hierarq.train(hierarchy, 10**7, seed, env=counter, **settings)
    steps = counter.steps
    return f"{agent.evaluate(20).mean_return:,.0f} ({steps:,} steps)"


def pinball(seed: int, _: Path) -> dict[str, object]:
    """The episodes of exploring count among the chain's."""
    counter, bare = Counter(10**9), str(EXAMPLES / "bare/pinball.hq")
    options: dict[str, Any] = {"env": counter, "progress": False}
    chain = hierarq.induce(bare, "chain", seed=seed, **options)
    spent = counter.episodes
    found: dict[str, object] = {"exploring": f"{spent} episodes, {chain.env_steps:,} steps"}
    for mark in MARKS:
        left = mark - spent
        found[f"chain at {mark}"] = after(chain.hierarchy, left, seed) if left > 0 else "exploring"
        flat = {"learn": "fourier", "order": 4, "gamma": 0.999}
        found[f"flat at {mark}"] = after(chain.hierarchy.flat(), mark, seed, **flat)
    return found


def record(agent: hierarq.Agent, folder: Path, seed: int) -> int:
    """Keeps the first episode that clears the room, and gives its length."""
    with closing(gymnasium.make("ale_py:ALE/MontezumaRevenge-v5", obs_type="ram")) as game:
        attempts = range(1_000 * seed, 1_000 * seed + 20)
        good = next(each for each in attempts if sum(_played(agent, game, each)) == 400)
        with recording(game, folder, ()) as recorder:
            return len(_played(agent, recorder, good))


def _played(agent: hierarq.Agent, env: gymnasium.Env[Any, Any], seed: int) -> list[float]:
    (obs, _), rewards = env.reset(seed=seed), list[float]()
    agent.reset()
    while (action := agent.act(obs)) is not None:
        obs, reward, *_ = env.step(action)
        rewards.append(float(reward))
    return rewards


def demonstration(seed: int, runs: Path) -> dict[str, object]:
    teacher = hierarq.Agent.load(neural.trained("montezuma", 0, runs, [])[0])
    shown = record(teacher, data := runs / f"shown-{seed}", seed)
    bare = str(EXAMPLES / "bare/montezuma.hq")
    chain = hierarq.induce(bare, "chain", seed=seed, data=data, progress=False)
    options: dict[str, Any] = {"out": runs / f"chain-{seed}", "workers": 0, "progress": False}
    agent = hierarq.train(chain.hierarchy, DEMONSTRATION_STEPS, seed, threads=1, **options)
    returns = agent.evaluate(50, max_steps=3_000).returns
    return {
        "steps shown": shown,
        "explored": chain.env_steps,
        "options": len(chain.hierarchy.nodes) - 1,
        "episodes of 50 with 400": sum(each >= 400 for each in returns),
        "mean return": sum(returns) / len(returns),
    }
