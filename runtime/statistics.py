"""How each node's calls ended."""

from dataclasses import dataclass

from hierarq.compiler.program import Program
from hierarq.runtime.machine.state import Records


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
