"""Times the waits around training, on a small job and on one ten times as large.

python benchmarks/waits.py
"""

import os
from importlib.resources import files
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat
from typing import Any
from unittest.mock import patch

import gymnasium
from checking import seconds

import hierarq
from hierarq.runtime.runs.keeping import Keeper

EXAMPLES = files("hierarq.examples")
TAXI = str(EXAMPLES / "taxi_maxq.hq")
LEAF = 'env "{}"\noption Root:\n    reward env_reward'
REPEATS = 3


def commands(folder: Path) -> None:
    with patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")):
        first = seconds("train", TAXI, "--steps", 20_000, "--out", folder / "first")
    print(f"train, the first time after installing: {first:.1f} s")
    for scale in (1, 10):
        run = folder / f"run-{scale}"
        work = {
            f"train, {20_000 * scale:,} steps": (
                f"train {TAXI} --steps {20_000 * scale} --out {run}-#"
            ),
            f"eval, {1_000 * scale:,} episodes": f"eval {run}-0 --episodes {1_000 * scale}",
            f"induce, {10_000 * scale:,} steps": (
                f"induce {EXAMPLES / 'bare/taxi.hq'} --steps {10_000 * scale} --out {run}-#.hq"
            ),
            f"inspect, {30 * scale} episodes": (
                f"inspect {run}-0 --episodes {30 * scale} --out {run}-#.html"
            ),
        }
        for name, line in work.items():
            times = [seconds(*line.replace("#", str(each)).split()) for each in range(REPEATS)]
            print(f"{name}: {median(times):.2f} s", flush=True)


def calls(folder: Path) -> None:
    for name, hierarchy in (
        ("three tables", hierarq.load(TAXI)),
        ("dqn", hierarq.parse(LEAF.format("CartPole-v1"))),
        ("sac", hierarq.parse(LEAF.format("HalfCheetah-v5"))),
    ):
        assert hierarchy.env is not None
        agent = hierarq.train(hierarchy, 200, progress=False)
        obs, _ = gymnasium.make(hierarchy.env.name).reset(seed=0)
        act = median(repeat("agent.act(obs)", number=1_000, globals=locals())) * 1_000
        started = perf_counter()
        agent.save(folder / name)
        saved = perf_counter()
        hierarq.Agent.load(folder / name)
        saving, loading = saved - started, perf_counter() - saved
        print(f"{name}: act {act:.0f} µs, save {saving:.3f} s, load {loading:.3f} s", flush=True)


def checkpoints(folder: Path) -> None:
    """From pixels, which is the most to write. It counts the writer's thread as time lost too."""
    spent, save = list[float](), Keeper.save

    def timed(keeper: Keeper, *arguments: Any) -> None:
        started = perf_counter()
        save(keeper, *arguments)
        keeper.wait()
        spent.append(perf_counter() - started)

    screen = hierarq.parse(
        LEAF.format("ALE/Breakout-v5").replace("\n", ' (obs_type="grayscale")\n', 1)
    )
    with patch.object(Keeper, "save", timed):
        agent = hierarq.train(screen, 16_000, out=folder / "pixels", progress=False, train_freq=4)
    share = sum(spent) / agent.metrics.curve[-1].seconds
    print(f"{len(spent)} checkpoints from pixels: {sum(spent):.2f} s, or {share:.1%} of the run")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for part in (commands, calls, checkpoints):
            part(Path(scratch))
