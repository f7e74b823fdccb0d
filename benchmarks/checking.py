"""Times the commands that a spec's writer waits for, as whole processes.

python benchmarks/checking.py
"""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

REPEATS = 5
HEADING = """\
env "Taxi-v4"
observe:
    row: 0..4 = obs // 100
    col: 0..4 = obs // 20 % 5
actions: south, north, east, west
machine Root:
    do Errand1
"""
PIECE = """\
machine Errand{0}:
    if row > {0} % 4:
        choose Go{0}(?), {1}
    else:
        do {2}
task Go{0}(to: 0..4):
    until row == to and col == {0} % 5
    limit {0}
    sees row, col
    choose south, north, east, west if col > 0
"""


def long_spec(lines: int) -> str:
    """A binary tree of machines, each with a task."""
    count = lines // PIECE.count("\n")

    def call(number: int) -> str:
        return f"Errand{number}" if number <= count else "north"

    return HEADING + "".join(
        PIECE.format(n, call(2 * n), call(2 * n + 1)) for n in range(1, count + 1)
    )


def seconds(*arguments: object) -> float:
    started = perf_counter()
    command = [sys.executable, "-m", "hierarq", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return perf_counter() - started


def main() -> None:
    with TemporaryDirectory() as folder:
        work: dict[str, tuple[object, ...]] = {
            "--help": ("--help",),
            "check, the taxi": ("check", files("hierarq.examples") / "taxi_maxq.hq"),
        }
        for lines in (1_000, 10_000, 20_000):
            (path := Path(folder, f"{lines}.hq")).write_text(long_spec(lines))
            work[f"check, {lines:,} lines"] = ("check", path)
        work["fmt, 10,000 lines"] = ("fmt", Path(folder, "10000.hq"))
        for name, arguments in work.items():
            print(
                f"{name}: {median(seconds(*arguments) for _ in range(REPEATS)):.2f} s", flush=True
            )


if __name__ == "__main__":
    main()
