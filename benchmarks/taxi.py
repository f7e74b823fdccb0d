"""The three taxi results, each beside flat Q-learning at the same budget.

python benchmarks/taxi.py
"""

from importlib.resources import files
from statistics import fmean
from typing import Any

from taxi_optimum import optimum, shortfalls

import hierarq

SEEDS = range(10)
FICKLE = {"env.is_rainy": True, "env.fickle_passenger": True}


def agents(spec: str, steps: int, **options: Any) -> list[hierarq.Agent]:
    hierarchy = hierarq.load(str(files("hierarq.examples") / spec))
    return [hierarq.train(hierarchy, steps, seed, progress=False, **options) for seed in SEEDS]


def show(title: str, scores: list[float]) -> None:
    each = " ".join(f"{score:.2f}" for score in scores)
    print(f"  {title:<28} mean {fmean(scores):8.2f}   by seed: {each}", flush=True)


def main() -> None:
    learners = {"hierarchy": False, "flat": True}

    print(f"taxi_maxq.hq, from all 300 start states. The optimum is {optimum(False):.2f}.")
    for name, flat in learners.items():
        lost = [shortfalls(each, False) for each in agents("taxi_maxq.hq", 20_000, flat=flat)]
        show(f"{name}, 20,000 steps", [optimum(False) - each.mean() for each in lost])
        print(f"  {'':<28} optimal from every start on {sum(x.max() < 1e-9 for x in lost)} seeds")

    print("taxi_maxq.hq with rain and a fickle passenger, on 5,000 episodes.")
    for name, flat in learners.items():
        for steps in (19_000, 1_000_000):
            trained = agents("taxi_maxq.hq", steps, flat=flat, settings=FICKLE)
            # A lost taxi drives for 200 steps, so fewer episodes tell enough.
            episodes = 500 if flat and steps < 100_000 else 5_000
            show(f"{name}, {steps:,} steps", [x.evaluate(episodes).mean_return for x in trained])

    print(f"taxi_ham.hq, 10 times from each start state. The optimum is {optimum(True):.2f}.")
    for name, flat in learners.items():
        lost = [shortfalls(each, True, 10) for each in agents("taxi_ham.hq", 100_000, flat=flat)]
        show(f"{name}, 100,000 steps", [optimum(True) - each.mean() for each in lost])


if __name__ == "__main__":
    main()
