"""One step's decisions, from `Root` down, as data and as text."""

from dataclasses import asdict, dataclass
from math import inf
from typing import Any

import numpy as np

from hierarq.compiler.vocabulary import figure, pairs
from hierarq.runtime.inspection.decisions import Decision, Offer, decisions_of
from hierarq.runtime.inspection.recording import Call, Recording
from hierarq.runtime.inspection.situations import read
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.machine.state import Cells

MOST_OFFERS = 24


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why an action was taken. `action` is None if the episode ended instead."""

    episode: int | None  # None for a state that was given.
    step: int
    variables: dict[str, str]
    endings: list[str]  # The calls that ended in this state.
    decisions: list[Decision]
    action: str | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        when = "" if self.episode is None else f"Episode {self.episode}, step {self.step}: "
        lines = [f"{when}{self.action or 'no action'}", pairs(self.variables), *self.endings]
        for decision in self.decisions:
            lines += ["", *("  " * decision.depth + each for each in self._lines(decision))]
        return "\n".join(lines)

    def _lines(self, decision: Decision) -> list[str]:
        taken = decision.taken
        verb = "chose" if decision.learner else "does"
        heading = f"{decision.call} {verb} {taken.text if taken else 'nothing'}"
        heading += f" at step {decision.step}" if decision.step < self.step else ""
        if not decision.learner:
            hindrance = decision.offers[0].hindrance
            return [f"{heading} (line {decision.line}){f', but {hindrance}' if hindrance else ''}"]
        lines = [f"{heading} (line {decision.line}, {decision.learner})"]
        lines += [f"  seeing {pairs(decision.sees)}"] if decision.sees else []
        offers = ranked(decision.offers)
        width = max(len(each.text) for each in offers)
        for each in offers:
            worth = _worth(each, decision)
            lines.append(f"  {'>' if each.taken else ' '} {each.text:{width}}  {worth}".rstrip())
        if more := len(decision.offers) - len(offers):
            lines.append(f"    and {more:,} more")
        return lines


def ranked(offers: list[Offer]) -> list[Offer]:
    """The best first. Of very many, the rest are left out."""

    def rank(offer: Offer) -> tuple[bool, bool, float]:
        merit = offer.chance if offer.value is None else offer.value
        return not offer.taken, offer.hindrance is not None, inf if merit is None else -merit

    return sorted(offers, key=rank)[:MOST_OFFERS]


def _worth(offer: Offer, decision: Decision) -> str:
    if offer.hindrance:
        return f"unavailable: {offer.hindrance}{f' (line {offer.line})' if offer.line else ''}"
    notes = [] if offer.chance is None else [f"probability {offer.chance:.1%}"]
    if offer.value is not None:
        parts = " + ".join(f"{figure(value)} ({label})" for label, value in offer.parts)
        notes.insert(0, figure(offer.value) + (f" = {parts}" if parts else ""))
    elif offer.tries == 0:
        notes.append("never tried here")
    elif offer.taken and decision.value is not None:
        notes.append(f"the state is worth {figure(decision.value)}")
    return ", ".join(notes)


def variables_in(subject: Subject, cells: Cells) -> dict[str, str]:
    words = subject.words
    return {
        name: words.value(terms, read(cells, list(terms.flat)))
        for name, terms in words.readouts.items()
    }


def how_it_ended(call: Call) -> str:
    outcome = call.outcome.name.lower().replace("_", " ").replace("interr", "was interr")
    return f"{call.text} {outcome}: {call.cause.text}"


def explain_step(subject: Subject, recording: Recording, step: int) -> Explanation:
    visits = recording.behind(step)
    decisions = decisions_of(subject, visits)
    actions: list[np.ndarray] = recording.actions[step : step + 1]
    return Explanation(
        episode=recording.number,
        step=step,
        variables=variables_in(subject, recording.tape[step]),
        endings=[how_it_ended(each) for each in recording.calls[::-1] if each.end == step],
        decisions=[decisions[each] for each in visits],
        action=subject.words.action(actions[0]) if actions else None,
    )
