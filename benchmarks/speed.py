"""Times hierarq, its peers and the bare simulator in turn, each in a fresh process.

python benchmarks/speed.py [WORK ...] [--rounds 3] [--scale 1] [--peers sb3 sbx torchrl]

A peer runs with whichever of its thread counts and vector environments wins a short trial.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from statistics import fmean, median
from time import perf_counter
from typing import Any

import psutil
from workloads import WORK, Work

PEERS = {"sb3": "stable_baselines3", "sbx": "sbx", "torchrl": "torchrl"}
EPISODES, LONGEST_EPISODE = 5, 1_000
TRIAL, TRIES = 0.2, 2  # a share of the steps; for each variant
Figures = dict[str, float]


def run_here(name: str, library: str, seed: int, scale: float, variant: dict[str, Any]) -> Figures:
    work = WORK[name]
    work = replace(work, steps=work.rollout * max(2, round(work.steps * scale / work.rollout)))
    contender = import_module(f"contenders.{library}")
    work.env().close()
    started = perf_counter()
    rate, act = contender.trained(work, seed, **variant)
    figures = {"rate": rate, "seconds": perf_counter() - started}
    return figures | {"return": mean_return(work, act) if scale >= 1 else 0}


def mean_return(work: Work, act: Any) -> float:
    env, total = work.env(), 0.0
    for episode in range(EPISODES):
        obs, _ = env.reset(seed=10**6 + episode)
        for step in range(LONGEST_EPISODE):
            obs, reward, terminated, truncated, _ = env.step(act(obs, step == 0))
            total += float(reward)
            if terminated or truncated:
                break
    return total / EPISODES


def measured(*arguments: Any) -> Figures:
    """Runs it in a process of its own, and adds the most memory that that and its workers held."""
    command = [sys.executable, __file__, "--here", json.dumps(arguments)]
    process, peak = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE), 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            output, errors = process.communicate(timeout=2)
            break
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
    if process.returncode:
        sys.exit(errors.decode())
    return dict(json.loads(output.splitlines()[-1]), gigabytes=peak / 1e9)


def fastest_variant(name: str, peer: str) -> dict[str, Any]:
    threads = {1, os.process_cpu_count() or 1} if peer != "sbx" else {1}
    layouts = {False, WORK[name].n_envs > 1}
    variants = [{"threads": x, "processes": y} for x, y in product(threads, layouts)]
    if len(variants) == 1:
        return variants[0]
    # A busy moment can halve a rate, so each is judged by the best of its tries.
    return max(variants * TRIES, key=lambda each: measured(name, peer, 0, TRIAL, each)["rate"])


def spread(values: list[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def compare(name: str, peers: list[str], rounds: int, scale: float) -> None:
    peers = [each for each in peers if each == "sb3" or not WORK[name].pixels]
    variants: dict[str, Any] = {"ours": {}, "bare": {}}
    variants |= {each: fastest_variant(name, each) for each in peers}
    found: dict[str, list[Figures]] = {each: [] for each in variants}
    for seed, (library, variant) in product(range(rounds), variants.items()):
        found[library].append(measured(name, library, seed, scale, variant))
    for library, runs in found.items():
        ratios = [x["rate"] / y["rate"] for x, y in zip(found["ours"], runs, strict=True)]
        cells = [
            name,
            f"{library} {variants[library] or ''}",
            spread([each["rate"] for each in runs], ",.0f"),
            spread(ratios, ".2f") if library != "ours" else "",
            f"{median(each['seconds'] for each in runs):.1f}",
            ", ".join(f"{each['return']:.1f}" for each in runs),
            f"{fmean(each['gigabytes'] for each in runs):.2f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=list(WORK), help=", ".join(WORK))
    parser.add_argument("--rounds", type=int, default=3, help="each has a seed of its own")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the steps")
    parser.add_argument("--peers", nargs="*", default=[k for k, v in PEERS.items() if find_spec(v)])
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        print(json.dumps(run_here(*json.loads(options.here))))
        return
    print("| work | library | steps a second | our ratio | seconds in all | returns | GB |")
    for name in options.work:
        compare(name, options.peers, options.rounds, options.scale)


if __name__ == "__main__":
    main()
