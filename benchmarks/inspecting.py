"""Times each command that looks into a run, as a whole process.

python benchmarks/inspecting.py runs/taxi_maxq runs/montezuma
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

REPEATS = 3
COMMANDS = {
    "inspect": "inspect {run} --out {out}.html",
    "explain": "explain {run} --step 5",
    "trace": "trace {run} --perfetto {out}.json",
    "graph": "graph {run} --out {out}.svg",
    "compare": "compare {run} --out {out}.png",
    "video": "eval {run} --episodes 1 --video {out}.mp4 --force",
}


def seconds(command: str, run: str, out: Path) -> float:
    arguments = [each.format(run=run, out=out) for each in command.split()]
    started = perf_counter()
    subprocess.run([sys.executable, "-m", "hierarq", *arguments], check=True, capture_output=True)
    return perf_counter() - started


def main() -> None:
    print("| run |", " | ".join(COMMANDS), "| report |")
    for run in sys.argv[1:]:
        with TemporaryDirectory() as folder:
            out = Path(folder) / "out"
            times = [
                median(seconds(x, run, out) for _ in range(REPEATS)) for x in COMMANDS.values()
            ]
            size = out.with_suffix(".html").stat().st_size / 1e6
        print(
            f"| {Path(run).name} |", " | ".join(f"{x:.1f} s" for x in times), f"| {size:.1f} MB |"
        )


if __name__ == "__main__":
    main()
