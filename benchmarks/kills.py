"""Kills one run at random moments, and checks after each kill that nothing saved has been lost.

python benchmarks/kills.py [KILLS]
"""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import hierarq

SPEC = """\
env "CartPole-v1"
task Root:
    sees obs[2] > 0
    choose Push
option Push:
    limit 5
    reward env_reward
    learn dqn(net_arch=[16], buffer_size=500, batch_size=16, learning_starts=10)
train:
    steps = 1_000_000_000
    workers = 2
    checkpoint_seconds = 0  # It is nearly always in the middle of saving.
"""


def kill_once(folder: Path, delay: float) -> None:
    """`delay` counts from this start's first checkpoint. If it is negative, from the start."""
    command = [sys.executable, "-m", "hierarq", "train", "spec.hq", "--out", "run", "--resume"]
    learned = folder / "run/learned.safetensors"
    before = learned.stat().st_mtime_ns if learned.exists() else 0
    process = psutil.Popen(command, cwd=folder, stderr=subprocess.PIPE)
    while delay >= 0 and not (learned.exists() and learned.stat().st_mtime_ns > before):
        assert process.poll() is None, process.stderr.read().decode()
        time.sleep(0.01)
    time.sleep(abs(delay))
    workers = process.children()
    process.kill()
    process.wait()
    deadline = time.monotonic() + 20
    while any(_is_alive(each) for each in workers):
        assert time.monotonic() < deadline, "a worker was left behind"
        time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def survived(folder: Path, kills: int) -> list[int]:
    """The steps that the run had after each kill."""
    (folder / "spec.hq").write_text(SPEC)
    lots, steps = random.Random(0), [0]
    for number in range(kills):
        kill_once(folder, -lots.uniform(0, 3) if number % 5 == 4 else lots.uniform(0.2, 0.7))
        hierarq.Agent.load(folder / "run", best=True)
        steps.append(hierarq.Agent.load(folder / "run").metrics.steps)
        assert steps[-1] >= steps[-2], "steps were lost"
    return steps[1:]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        found = survived(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100)
    print(f"After each of {len(found)} kills it opened and resumed, up to step {found[-1]:,}.")
