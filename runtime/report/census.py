"""Plays the episodes that a report rests on, and keeps a fair sample of each."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.runtime.inspection.player import Player
from hierarq.runtime.inspection.recording import Call, Recording
from hierarq.runtime.inspection.situations import Situation
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.machine.state import Cells

MOST_EPISODES = 100
FEWEST_EPISODES = 3
STEPS = 6_000  # By default it stops at the first episode's end after so many.
KEPT = 1_500  # situations for each site, and calls for each node


@dataclass(frozen=True)
class Played:
    number: int
    total: float
    steps: int
    ending: str
    outcome: Outcome  # Root's
    culprit: str | None


@dataclass(frozen=True)
class Passage:
    """Where a call started and ended."""

    call: str
    outcome: Outcome
    start: Cells
    end: Cells


@dataclass
class Tally:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    causes: Counter[tuple[Outcome, str]] = field(default_factory=Counter)
    durations: Counter[int] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)  # By their text, with arguments.
    blamed_calls: Counter[str] = field(default_factory=Counter)
    blamed_causes: Counter[str] = field(default_factory=Counter)
    passages: list[Passage] = field(default_factory=list)


class Census:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.episodes: list[Played] = []
        self.tallies = {name: Tally() for name in subject.program.spec.nodes}
        self.situations: dict[int, list[tuple[str, Situation]]] = defaultdict(list)  # By site.
        self._visits = Counter[int]()
        self.random = np.random.default_rng(0)

    def take(
        self, episodes: int | None, seed: int, max_steps: int, observer: Callable[[float], None]
    ) -> None:
        steps = 0
        with closing(Player(self.subject, seed, max_steps)) as player:
            for number in count():
                self._add(recording := player.play(number))
                steps += len(recording)
                done = (number + 1) / (episodes or MOST_EPISODES)
                if episodes is None:
                    done = max(done, min(steps / STEPS, (number + 1) / FEWEST_EPISODES))
                observer(min(done, 1.0))
                if done >= 1:
                    return

    def _add(self, recording: Recording) -> None:
        root, culprit = recording.calls[0], recording.culprit
        self.episodes.append(
            Played(
                recording.number,
                recording.total,
                len(recording),
                recording.ending,
                root.outcome,
                culprit.title if culprit else None,
            )
        )
        for call in recording.calls:
            self._tally(call, recording)
        for visit in recording.visits:
            if visit.offered is not None and visit.taken != NONE:
                self._visits[visit.site] += 1
                kept = visit.call.text, visit.situation
                self._sample(self.situations[visit.site], kept, self._visits[visit.site])

    def _tally(self, call: Call, recording: Recording) -> None:
        tally = self.tallies[call.node]
        tally.outcomes[call.outcome] += 1
        tally.causes[call.outcome, call.cause.text] += 1
        tally.durations[call.end - call.start] += 1
        tally.calls[call.text] += 1
        if call.is_blamed:
            tally.blamed_calls[call.text] += 1
            tally.blamed_causes[call.cause.text] += 1
        ends = recording.tape[call.start], recording.tape[call.end]
        self._sample(
            tally.passages, Passage(call.text, call.outcome, *ends), tally.outcomes.total()
        )

    def _sample[Item](self, kept: list[Item], item: Item, seen: int) -> None:
        """Reservoir sampling."""
        if seen <= KEPT:
            kept.append(item)
        elif (at := int(self.random.random() * seen)) < KEPT:
            kept[at] = item
