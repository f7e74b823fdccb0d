"""Runs the trials of the ways to find options without a causal graph.

python benchmarks/discover.py TRIAL [--seeds 0 1 2 3 4]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from discovery import chains, playroom, rooms, skills

TRIALS: dict[str, Callable[[int, Path], dict[str, object]]] = {
    "doors": rooms.doors,
    "moved-goal": rooms.moved_goal,
    "covering": rooms.covering,
    "recovery": rooms.recovery,
    "pinball": chains.pinball,
    "demonstration": chains.demonstration,
    "playroom": playroom.selection,
    "cheetah": skills.cheetah,
    "cheetah-flat": skills.flat_cheetah,
    "atari": skills.atari,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--runs", type=Path, help="keeps the runs, and uses those that it holds")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for seed in options.seeds:
            found = TRIALS[options.trial](seed, options.runs or Path(scratch))
            print(f"seed {seed}:", "; ".join(f"{k}: {v}" for k, v in found.items()), flush=True)


if __name__ == "__main__":
    main()
