"""Induces hierarchies for the taxi and the Light Box, and trains them.

python benchmarks/induced.py [taxi | light_box | large_light_box]
"""

import resource
import sys
from collections.abc import Iterable
from importlib.resources import files
from statistics import median
from time import perf_counter

from optimum import Optimum

import hierarq
from hierarq.examples.light_box import random_wiring

EXAMPLES = files("hierarq.examples")
METHODS = ("hexq", "visa", "himat")
BUDGETS = [round(100 * 2 ** (each / 3), -1) for each in range(31)]
WITHIN = 0.1


def spread(values: Iterable[float], unit: str = "") -> str:
    each = list(values)
    digits = 1 if unit else 0
    return f"{median(each):,.{digits}f} ({min(each):,.{digits}f} to {max(each):,.{digits}f}){unit}"


def steps_needed(hierarchy: hierarq.Hierarchy, optimum: Optimum, seed: int, rounds: int) -> float:
    """The first budget at which it is near the optimum, over all start states."""
    for steps in BUDGETS:
        agent = hierarq.train(hierarchy, int(steps), seed, progress=False)
        allowed, lost = WITHIN * rounds * len(optimum.starts), 0.0
        if all((lost := lost + each) <= allowed for each in optimum.losses(agent, rounds)):
            return steps
    return float("inf")


def taxi() -> None:
    seeds = range(10)
    for is_rainy in (False, True):
        optimum, rounds = Optimum("Taxi-v4", is_rainy=is_rainy), 3 if is_rainy else 1
        weather = '"Taxi-v4" (is_rainy=true)' if is_rainy else '"Taxi-v4"'
        written, bare = (
            (EXAMPLES / name).read_text().replace('"Taxi-v4"', weather)
            for name in ("taxi_maxq.hq", "bare/taxi.hq")
        )
        print(f"{weather}: steps to come within {WITHIN} of {optimum.mean:.2f}, on seeds 0 to 9.")
        needed = [steps_needed(hierarq.parse(written), optimum, each, rounds) for each in seeds]
        print(f"  written  {spread(needed)}", flush=True)
        for method in METHODS:
            induced = [hierarq.induce(bare, method, seed=each, progress=False) for each in seeds]
            needed = [steps_needed(induced[x].hierarchy, optimum, x, rounds) for x in seeds]
            explored = spread(each.env_steps for each in induced)
            print(f"  {method:<8} {spread(needed)}, after exploring for {explored}", flush=True)


def induce_box(
    lights: int, seed: int, steps: int | None, explore: str
) -> tuple[bool, int, float, float]:
    """Whether the graph is exact, the steps and seconds taken, and how often the top is lit."""
    spec = (EXAMPLES / "bare/light_box.hq").read_text().replace("[20]", f"[{lights}]")
    spec = spec.replace('-v0"', f'-v0" (lights={lights}, wiring={seed})')
    wiring = enumerate(random_wiring(lights, seed))
    truth = {f"light[{child}]": [f"light[{x}]" for x in parents] for child, parents in wiring}
    start = perf_counter()
    induced = hierarq.induce(spec, "visa", steps, seed, explore=explore, progress=False)
    seconds = perf_counter() - start
    agent = hierarq.train(induced.hierarchy, 1_000, seed, progress=False)
    lit = agent.evaluate(20, max_steps=200).mean_return
    return induced.causal_graph == truth, induced.env_steps, seconds, lit


def light_box() -> None:
    print("20 lights. Wirings and seeds 0 to 19; each spec then trains for 1,000 steps.")
    for explore, steps in [("active", None), ("active", 20_000), ("random", 20_000)]:
        results = [induce_box(20, seed, steps, explore) for seed in range(20)]
        exact, taken, seconds, lit = zip(*results, strict=True)
        print(
            f"  {explore}, {spread(taken)} steps, {spread(seconds, ' s')}: exact on {sum(exact)}, "
            f"and the top always lit on {lit.count(1)}",
            flush=True,
        )


def large_light_box() -> None:
    exact, steps, seconds, lit = induce_box(200, 0, None, "active")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"200 lights: {'exact' if exact else 'not exact'} in {steps:,} steps and {seconds:.0f} s, "
        f"with at most {megabytes:,.0f} MB; the top lit in {lit:.0%} of episodes"
    )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (taxi, light_box, large_light_box)}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
