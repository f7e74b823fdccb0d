"""Trains an example with networks from the command line, and scores it on fresh episodes.

python benchmarks/neural.py EXAMPLE [--flat] [--seeds 0 1 2] [--runs FOLDER] [--set KEY=VALUE]

For an example in bare/, each seed first induces its own spec.
"""

import argparse
import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import psutil


class Scoring(NamedTuple):
    episodes: int
    max_steps: int  # A flat agent may stand still for as long as Atari lets it.
    success: float | None = None  # The return that counts as one.
    counted: str | None = None  # A node whose successes are worth reporting.


EXAMPLES = {
    "antmaze": Scoring(100, 3_000, success=1),
    "antmaze_medium": Scoring(50, 3_000, success=1),
    "bare/door_key": Scoring(500, 640, success=0.01),
    "bare/montezuma": Scoring(50, 3_000, success=400),
    "bare/point_maze": Scoring(100, 300, success=1),
    "cheetah_shuttle": Scoring(16, 3_000),
    "hac_three_levels": Scoring(100, 3_000, success=1),
    "hac_two_levels": Scoring(100, 3_000, success=1),
    "montezuma": Scoring(50, 3_000, success=400),
    "montezuma_hdqn": Scoring(50, 1_500, success=400),
    "montezuma_pixels": Scoring(50, 300, success=1),
    "seaquest": Scoring(10, 30_000, counted="Rescue"),
}
EXPLORING = {"bare/montezuma": ["--steps", "500000"]}  # It would go on into other rooms.
HIERARQ = [sys.executable, "-m", "hierarq"]


def run_watched(command: list[str]) -> tuple[float, float]:
    """Gives the seconds taken, and the most memory that the process and its workers held."""
    started, peak = perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while True:
        try:
            if status := process.wait(timeout=1):
                sys.exit(status)
            return perf_counter() - started, peak / 1e9
        except psutil.TimeoutExpired:
            family = [process, *process.children()]
            peak = max(peak, sum(map(_memory, family)))


def _memory(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def trained(example: str, seed: int, runs: Path, options: list[str]) -> tuple[Path, str]:
    """The run, and what it cost. One that is already in the folder is used as it is."""
    is_flat = "--flat" in options
    run = runs / f"{example}{'-flat' * is_flat}-{seed}"
    if run.exists():
        return run, "trained before"
    if example == "antmaze_medium" and not is_flat:
        options = [*options, "--set", f"Walk.run={trained('antmaze', 0, runs, [])[0]}"]
    spec = str(files("hierarq.examples") / f"{example}.hq")
    inducing = ""
    if example.startswith("bare/") and not is_flat:
        spec, inducing = induced(spec, run.with_suffix(".hq"), seed, EXPLORING.get(example, []))
    train = [*HIERARQ, "train", spec, "--out", str(run), "--seed", str(seed), *options]
    seconds, gigabytes = run_watched(train)
    return run, f"{seconds:.0f} s, {gigabytes:.2f} GB{inducing}"


def induced(spec: str, out: Path, seed: int, options: list[str]) -> tuple[str, str]:
    started = perf_counter()
    induce = [*HIERARQ, "induce", spec, "--out", str(out), "--seed", str(seed), "--json", *options]
    steps = json.loads(subprocess.check_output(induce))["env_steps"]
    return str(out), f"; induced in {steps:,} steps and {perf_counter() - started:.0f} s"


def scored(run: Path, scoring: Scoring) -> str:
    limits = ["--episodes", str(scoring.episodes), "--max-steps", str(scoring.max_steps)]
    result = json.loads(subprocess.check_output([*HIERARQ, "eval", str(run), "--json", *limits]))
    figures = [f"mean return {result['mean_return']:.2f}", f"{result['steps_trained']:,} steps"]
    if scoring.success is not None:
        successes = sum(each >= scoring.success for each in result["returns"])
        figures.insert(0, f"{successes} of {scoring.episodes} episodes succeed")
    if node := result["nodes"].get(scoring.counted):
        figures.append(
            f"{scoring.counted} succeeds {node['succeeded'] / scoring.episodes} times each"
        )
    return ", ".join(figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", choices=EXAMPLES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--runs", type=Path, help="keeps the runs, and uses those that it holds")
    options, for_train = parser.parse_known_args()
    with TemporaryDirectory() as scratch:
        for seed in options.seeds:
            run, cost = trained(options.example, seed, options.runs or Path(scratch), for_train)
            print(f"seed {seed}: {scored(run, EXAMPLES[options.example])}, {cost}", flush=True)


if __name__ == "__main__":
    main()
