"""What is kept of an episode that has been watched."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.grammar.sources import Span
from hierarq.runtime.inspection.situations import Situation
from hierarq.runtime.machine.state import Cells


@dataclass(frozen=True)
class Cause:
    """What ended a call, or kept an alternative from being taken."""

    text: str
    span: Span | None = None


@dataclass(eq=False)
class Call:
    """It takes the steps from `start` up to `end`. Step n is the action taken in state n."""

    node: str
    text: str
    arguments: tuple[int, ...]  # As cells.
    caller: Call | None = field(repr=False)
    depth: int
    start: int
    end: int = NONE
    outcome: Outcome = Outcome.RUNNING
    cause: Cause = Cause("")
    is_blamed: bool = False  # Whether a failure began in it.
    visits: list[Visit] = field(default_factory=list, repr=False)

    @property
    def title(self) -> str:
        """Its text, unless that has real numbers, which no two calls share."""
        return self.node if "." in self.text else self.text

    @property
    def stack(self) -> list[Call]:
        calls = [self]
        while calls[-1].caller:
            calls.append(calls[-1].caller)
        return calls[::-1]

    def visit_at(self, step: int) -> Visit:
        """Where it waits during a step."""
        return self.visits[bisect_right(self.visits, step, key=lambda visit: visit.step) - 1]


@dataclass(eq=False, slots=True)
class Visit:
    """A call has reached a `do` or a `choose`."""

    step: int
    call: Call = field(repr=False)
    site: int
    taken: int  # NONE if nothing could be.
    offered: np.ndarray | None  # What its learner could pick from.
    situation: Situation = field(repr=False)


@dataclass(eq=False)
class Recording:
    number: int
    tape: list[Cells] = field(default_factory=list)  # One more than the steps.
    actions: list[np.ndarray] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    total: float = 0.0
    ending: str = ""  # Who ended it: "Root", "terminated", "truncated" or "cut off".

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def cells(self) -> Cells:
        return np.array(self.tape)

    @cached_property
    def visits_by_step(self) -> list[list[Visit]]:
        by_step: list[list[Visit]] = [[] for _ in self.tape]
        for visit in self.visits:
            by_step[visit.step].append(visit)
        return by_step

    @property
    def culprit(self) -> Call | None:
        """The call in which the episode went wrong, if it did."""
        blamed = [each for each in self.calls if each.is_blamed and each.end == len(self)]
        return blamed[-1] if blamed and self.calls[0].outcome != Outcome.SUCCEEDED else None

    def stack_at(self, step: int) -> list[Visit]:
        """Where each call waits during a step. After the last, where they were as it ended."""
        step = step if self.visits_by_step[step] else step - 1
        if step < 0:
            return []
        return [call.visit_at(step) for call in self.visits_by_step[step][-1].call.stack]

    def behind(self, step: int) -> list[Visit]:
        """The visits that explain a step: those of its stack, and any that came to nothing."""
        now = self.visits_by_step[step]
        waiting = [each for each in self.stack_at(step) if each.step < step] if now else []
        # A call may have chosen a branch just before the `do` at which it waits.
        earlier = [
            x for each in waiting for x in self.visits_by_step[each.step] if x.call is each.call
        ]
        return earlier + now
