"""Trains an example with networks from the command line, and scores it on fresh episodes.

python benchmarks/neural.py montezuma|antmaze [--flat] [--seeds 0 1 2] [--set KEY=VALUE]
"""

import argparse
import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil

# The episodes to play, and the return that counts as a success.
TARGETS = {"montezuma": (50, 400), "antmaze": (100, 1)}
MAX_STEPS = "3000"  # A flat agent may stand still for as long as Atari lets it.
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", choices=TARGETS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options, for_train = parser.parse_known_args()
    episodes, success = TARGETS[options.example]
    spec = str(files("hierarq.examples") / f"{options.example}.hq")
    for seed in options.seeds:
        with TemporaryDirectory() as folder:
            run = str(Path(folder) / "run")
            train = [*HIERARQ, "train", spec, "--out", run, "--seed", str(seed), *for_train]
            seconds, gigabytes = run_watched(train)
            evaluate = [*HIERARQ, "eval", run, "--episodes", str(episodes), "--json"]
            result = json.loads(subprocess.check_output([*evaluate, "--max-steps", MAX_STEPS]))
        successes = sum(each >= success for each in result["returns"])
        print(
            f"seed {seed}: {successes} of {episodes} episodes succeed, "
            f"mean return {result['mean_return']:.2f}, {result['steps_trained']:,} steps, "
            f"{seconds:.0f} s, {gigabytes:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
