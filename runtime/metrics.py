"""What is measured while an agent trains or plays."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from time import perf_counter

from hierarq.compiler.program import Program
from hierarq.runtime.machine.batch import Episode, Machine
from hierarq.runtime.machine.state import Records

CURVE_POINTS = 200
RECENT_EPISODES = 100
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


def node_statistics(program: Program, tallies: Records) -> dict[str, NodeStatistics]:
    return {name: NodeStatistics(*tallies[at].item()) for at, name in enumerate(program.spec.nodes)}


@dataclass(frozen=True)
class Progress:
    steps: int
    episodes: int
    mean_return: float | None  # Of the latest episodes, exploration included.
    seconds: float


@dataclass
class Metrics:
    curve: list[Progress] = field(default_factory=list)
    nodes: dict[str, NodeStatistics] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.curve[-1].steps


class Log:
    """Watches the training loop."""

    def __init__(self, machine: Machine, observer: Callable[[Progress], None] | None) -> None:
        self.machine, self.observer = machine, observer
        self.metrics = Metrics()
        budget = machine.program.hierarchy.settings.steps
        self.spacing = max(1, budget // CURVE_POINTS)
        self.final_stretch: float = budget * (1 - FINAL_SHARE)
        self.returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self.episodes = self.next_point = 0
        self.started = self.shown = perf_counter()

    def record(self, steps: int, episodes: list[Episode]) -> None:
        self.episodes += len(episodes)
        self.returns += [each.reward for each in episodes]
        if steps == 0:  # Starting up is not part of the rate.
            self.started = perf_counter()
        if steps < self.final_stretch <= steps + len(self.machine.status):
            self.machine.state.tallies[:] = 0
        if steps >= self.next_point:
            self.next_point = steps + self.spacing
            self.metrics.curve.append(self._progress(steps))
        if self.observer and perf_counter() - self.shown > 0.1:
            self.shown = perf_counter()
            self.observer(self._progress(steps))

    def close(self, steps: int) -> Metrics:
        self.metrics.curve = [each for each in self.metrics.curve if each.steps < steps]
        self.metrics.curve.append(self._progress(steps))
        self.metrics.nodes = node_statistics(self.machine.program, self.machine.state.tallies)
        if self.observer:
            self.observer(self.metrics.curve[-1])
        return self.metrics

    def _progress(self, steps: int) -> Progress:
        mean_return = fmean(self.returns) if self.returns else None
        return Progress(steps, self.episodes, mean_return, perf_counter() - self.started)
