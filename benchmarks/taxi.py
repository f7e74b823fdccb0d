"""The three taxi results, each beside flat Q-learning at the same budget.

python benchmarks/taxi.py
"""

from importlib.resources import files
from itertools import product
from statistics import fmean
from typing import Any

from optimum import Optimum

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
    dry, rainy = Optimum("Taxi-v4"), Optimum("Taxi-v4", is_rainy=True)

    print(f"taxi_maxq.hq, from all 300 start states. The optimum is {dry.mean:.2f}.")
    for steps, (name, flat) in product((2_000, 20_000), learners.items()):
        lost = [dry.shortfalls(each) for each in agents("taxi_maxq.hq", steps, flat=flat)]
        show(f"{name}, {steps:,} steps", [dry.mean - each.mean() for each in lost])
        print(f"  {'':<28} optimal from every start on {sum(x.max() < 1e-9 for x in lost)} seeds")

    print("taxi_maxq.hq with rain and a fickle passenger, on 5,000 episodes.")
    for name, steps in (("hierarchy", 19_000), ("flat", 19_000), ("hierarchy", 1_000_000)):
        trained = agents("taxi_maxq.hq", steps, flat=learners[name], settings=FICKLE)
        show(f"{name}, {steps:,} steps", [each.evaluate(5_000).mean_return for each in trained])
        if (name, steps) == ("hierarchy", 19_000):
            polled = [each.evaluate(5_000, polling=True).mean_return for each in trained]
            show("the same, polling", polled)

    print(f"taxi_ham.hq, 10 times from each start state. The optimum is {rainy.mean:.2f}.")
    for name, flat in learners.items():
        lost = [rainy.shortfalls(each, 10) for each in agents("taxi_ham.hq", 100_000, flat=flat)]
        show(f"{name}, 100,000 steps", [rainy.mean - each.mean() for each in lost])


if __name__ == "__main__":
    main()
