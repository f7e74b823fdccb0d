"""What is measured while an agent trains or plays."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np

from hierarq.compiler.program import Program
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import TALLY, Records

CURVE_POINTS = 200
FINAL_SHARE = 0.2  # The nodes' statistics cover this much of the run's end.


@dataclass(frozen=True)
class NodeStatistics:
    calls: int
    succeeded: int
    failed: int
    timed_out: int
    interrupted: int
    steps: int

    @property
    def success_rate(self) -> float | None:
        """None if no call ended by itself, as when the environment always ends `Root`."""
        return self.succeeded / self.calls if self.calls > self.interrupted else None

    @property
    def mean_steps(self) -> float | None:
        return self.steps / self.calls if self.calls else None

    def figures(self) -> dict[str, float]:
        named = {
            "calls": self.calls,
            "success_rate": self.success_rate,
            "mean_steps": self.mean_steps,
        }
        return {name: value for name, value in named.items() if value is not None}


def node_statistics(program: Program, tallies: Records) -> dict[str, NodeStatistics]:
    return {
        name: NodeStatistics(*x)
        for name, x in zip(program.spec.nodes, tallies.tolist(), strict=False)
    }


@dataclass(frozen=True)
class Progress:
    steps: int
    episodes: int
    mean_return: float | None  # Of the latest episodes, exploration included.
    seconds: float
    # On the curve: each node's figures since the point before.
    nodes: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)


@dataclass
class Metrics:
    curve: list[Progress] = field(default_factory=list)
    nodes: dict[str, NodeStatistics] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.curve[-1].steps


class Log:
    """Watches the training loop."""

    lasting = ("at_last_point", "at_final_stretch", "next_point", "_history")

    def __init__(self, machine: Machine, observer: Callable[[Progress], None] | None) -> None:
        self.machine, self.observer = machine, observer
        self.curve: list[Progress] = []
        self.tallies = machine.state.tallies.view(np.int64)
        self.at_last_point, self.at_final_stretch = self.tallies.copy(), self.tallies.copy()
        budget = machine.program.hierarchy.settings.steps
        self.spacing = max(1, budget // CURVE_POINTS)
        self.final_stretch = budget * (1 - FINAL_SHARE)
        self.next_point = self.steps = 0
        self.earlier_seconds, self.started, self.shown = 0.0, perf_counter(), perf_counter()

    @property
    def _history(self) -> dict[str, Any]:
        curve = [vars(each) for each in self.curve]
        return {"curve": curve, "seconds": self._seconds(), "steps": self.steps}

    @_history.setter
    def _history(self, history: dict[str, Any]) -> None:
        self.curve = [Progress(**each) for each in history["curve"]]
        self.earlier_seconds, self.steps = history["seconds"], history["steps"]
        self.started = perf_counter()

    def start_clock(self) -> None:
        """Starting up is not part of the rate."""
        self.machine.run_on(False)  # It loads the compiled code.
        self.earlier_seconds = self._seconds() if self.steps else 0.0
        self.started = perf_counter()

    def next_event(self, steps: int) -> float:
        """`record` must be called in each round from this step."""
        if steps < self.final_stretch:
            return min(self.next_point, self.final_stretch - len(self.machine.status))
        return self.next_point

    def record(self, steps: int) -> None:
        self.steps = steps
        if steps < self.final_stretch <= steps + len(self.machine.status):
            self.at_final_stretch = self.tallies.copy()
        if steps >= self.next_point:
            self.next_point = steps + self.spacing
            self._add_point(steps)
        if self.observer and perf_counter() - self.shown > 0.1:
            self.shown = perf_counter()
            self.observer(self._progress(steps))

    def so_far(self, steps: int) -> Metrics:
        """Leaves the log as it is, so that the times of checkpoints do not show in the result."""
        last = [self._progress(steps)] * (not self.curve or self.curve[-1].steps < steps)
        return Metrics(self.curve + last, self._since(self.at_final_stretch))

    def close(self, steps: int) -> None:
        if not self.curve or self.curve[-1].steps < steps:
            self._add_point(steps)
        if self.observer:
            self.observer(self._progress(steps))

    def _add_point(self, steps: int) -> None:
        nodes = {name: each.figures() for name, each in self._since(self.at_last_point).items()}
        self.at_last_point = self.tallies.copy()
        for network in self.machine.networks:
            figures = {name: float(value) for name, value in network.statistics().items()}
            for name in network.plan.nodes:
                nodes[name] |= figures
        self.curve.append(self._progress(steps, nodes))

    def _since(self, earlier: np.ndarray) -> dict[str, NodeStatistics]:
        return node_statistics(self.machine.program, (self.tallies - earlier).view(TALLY))

    def _seconds(self) -> float:
        return self.earlier_seconds + perf_counter() - self.started

    def _progress(self, steps: int, nodes: dict[str, dict[str, float]] | None = None) -> Progress:
        m = self.machine.state
        episodes = int(m.run["episodes"][0])
        mean_return = fmean(m.returns[:episodes].tolist()) if episodes else None
        return Progress(steps, episodes, mean_return, self._seconds(), nodes or {})
