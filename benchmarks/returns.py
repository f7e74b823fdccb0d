"""Compares returns on the work of `speed.py`, in runs that are long enough to learn something.

python benchmarks/returns.py [WORK ...] [--seeds 0 1 2] [--libraries ours sb3] [--jobs N]

Each run has one core to itself.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, product
from statistics import fmean

from speed import measured
from workloads import WORK

STEPS = {"ppo-cheetah": 102_400, "sac-cheetah": 16_000, "ppo-ant": 245_760, "dqn-ram": 96_000}


def mean_return(run: tuple[str, str, int]) -> float:
    name, library, seed = run
    one_process = {"workers": 0} if library == "ours" else {"processes": False}
    scale = STEPS[name] / WORK[name].steps
    return measured(name, library, seed, scale, {"threads": 1, **one_process})["return"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=list(STEPS), help=", ".join(STEPS))
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--libraries", nargs="*", default=["ours", "sb3"])
    parser.add_argument("--jobs", type=int, default=os.process_cpu_count())
    options = parser.parse_args()
    rows = list(product(options.work, options.libraries))
    print("| work | steps | library | returns | mean |")
    with ThreadPoolExecutor(options.jobs) as pool:
        returns = pool.map(mean_return, [(*row, seed) for row in rows for seed in options.seeds])
        by_row = batched(returns, len(options.seeds), strict=True)
        for (name, library), found in zip(rows, by_row, strict=True):
            each = ", ".join(f"{x:,.1f}" for x in found)
            print(
                f"| {name} | {STEPS[name]:,} | {library} | {each} | {fmean(found):,.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
