"""The answer to "why this?": a choice's alternatives, what hindered some, and their values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan

import numpy as np

from hierarq.compiler import terms
from hierarq.compiler.bytecode import NONE, Chooser, Effect
from hierarq.compiler.checked import Alternative
from hierarq.compiler.emitter import STANDSTILL
from hierarq.grammar import syntax
from hierarq.runtime.inspection.appraisal import Appraisal, appraise
from hierarq.runtime.inspection.endings import clause
from hierarq.runtime.inspection.recording import Cause, Visit
from hierarq.runtime.inspection.situations import Situations
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.machine.state import Hindrance

MOST_NUMBERS_SEEN = 16  # A longer item of `sees` is left out of a decision.
DEEPEST_SPLIT = 12

Parts = list[tuple[str, float]]


@dataclass(frozen=True)
class Offer:
    """One alternative. Its `parts` add up to its `value`, which is None if it was never learned."""

    text: str
    taken: bool
    hindrance: str | None = None  # Why it was not available.
    line: int | None = None  # Of the clause that hindered it.
    value: float | None = None
    parts: Parts = field(default_factory=list)
    chance: float | None = None  # With which a policy would take it while exploring.
    tries: int | None = None  # How often a table has learned from it in this state.


@dataclass(frozen=True)
class Decision:
    """A call at one `do` or `choose`."""

    call: str
    depth: int
    step: int
    line: int
    learner: str | None  # None for a `do`.
    sees: dict[str, str]
    value: float | None  # Of the state, to this node.
    offers: list[Offer]

    @property
    def taken(self) -> Offer | None:
        return next((each for each in self.offers if each.taken), None)


def decisions_of(subject: Subject, visits: Sequence[Visit]) -> dict[Visit, Decision]:
    by_site: dict[int, list[Visit]] = defaultdict(list)
    for visit in visits:
        by_site[visit.site].append(visit)
    found: dict[Visit, Decision] = {}
    for site, own in by_site.items():
        view = SiteView(subject, site, Situations.of([each.situation for each in own]))
        found |= {visit: view.decision(row, visit) for row, visit in enumerate(own)}
    return found


class SiteView:
    """One site in some situations, in words."""

    def __init__(self, subject: Subject, number: int, situations: Situations) -> None:
        self.subject, self.number, self.situations = subject, number, situations
        self.node, self.site = subject.program.sites[number]
        self.appraisal: Appraisal = appraise(subject, number, situations)
        self.chooser = Chooser(subject.program.bytecode.sites["chooser"][number])
        self._given = situations.cells, situations.own_locals
        self._labels: dict[int, list[str]] = {}
        self._causes: dict[tuple[int, int], list[Cause]] = {}
        self._below: dict[int, list[Parts]] = {}
        self._seen: dict[str, list[str]] | None = None
        self._line, self._lines = self.site.span.line, dict[Cause, int | None]()

    def decision(self, row: int, visit: Visit) -> Decision:
        learner = self.subject.program.learners[self.node.name] if self.site.is_choice else None
        name = learner.name if learner else None
        name = self.chooser.name.lower() if name == "table" else name
        offers = [self._offer(row, at, visit) for at in range(len(self.site.alternatives))]
        sees = {text: values[row] for text, values in self._sees().items()}
        value = _known(self.appraisal.state_values[row])
        call = visit.call
        return Decision(call.text, call.depth, visit.step, self._line, name, sees, value, offers)

    def labels(self, at: int) -> list[str]:
        """An alternative's text in each row, with the values of its arguments."""
        if at not in self._labels:
            self._labels[at] = self._label_each(self.site.alternatives[at])
        return self._labels[at]

    def name(self, at: int, row: int) -> str:
        """Its label, or as it is written where that would show real numbers."""
        alternative = self.site.alternatives[at]
        if alternative.effect is Effect.ACT_CONTINUOUSLY:
            return "an action"
        if not any(each.type.is_real and not each.is_constant for each in alternative.outputs):
            return self.labels(at)[row]
        words = self.subject.words
        picks = (
            f" for {name} = {words.value(value, [each.value for each in value.flat])}"
            for name, value in alternative.picks.items()
            if isinstance(value, np.ndarray) and all(each.is_constant for each in value.flat)
        )
        return alternative.span.words + "".join(picks)

    def _label_each(self, alternative: Alternative) -> list[str]:
        words, count = self.subject.words, len(self.situations)
        if alternative.effect is Effect.BRANCH:
            return [alternative.span.words] * count
        if alternative.effect is Effect.ACT_CONTINUOUSLY:
            controls = self.appraisal.controls
            assert controls is not None
            return [words.action(each) for each in self.subject.machine.within_bounds(controls)]
        if all(each.is_constant for each in alternative.outputs):
            values = np.array([[each.value for each in alternative.outputs]], float)
        else:
            values = self.subject.formulas.values(alternative.outputs, *self._given)
        labels = [
            alternative.span.words
            if np.isnan(each).any()
            else words.call(str(alternative.target), each)
            if alternative.effect is Effect.CALL
            else words.action(each)
            for each in values
        ]
        return labels * (count // len(labels))

    def _offer(self, row: int, at: int, visit: Visit) -> Offer:
        found, alternative = self.appraisal, self.site.alternatives[at]
        taken, hindrance = at == visit.taken, found.hindrances[row, at]
        is_unfilled = alternative.holes and not taken
        text = alternative.span.words if is_unfilled else self.labels(at)[row]
        if hindrance and not (hindrance == Hindrance.ON_STACK and taken):
            cause = self._cause(at, hindrance)[row]
            if cause not in self._lines:
                self._lines[cause] = cause.span.line if cause.span else None
            return Offer(text, taken, cause.text, self._lines[cause])
        if visit.offered is not None and not visit.offered[at]:
            return Offer(text, taken, "it has just come back without acting")
        value = _known(found.values[row, at])
        chance = None if found.chances is None else _known(found.chances[row, at])
        tries = None if found.entries is None else int(found.entries["visits"][row, at])
        parts = [] if value is None else self.parts(row, at, pseudo=True)
        return Offer(text, taken, None, None, value, parts, chance, tries)

    def parts(self, row: int, at: int, pseudo: bool, room: int = DEEPEST_SPLIT) -> Parts:
        found, name = self.appraisal, self.node.name
        if found.entries is None or found.children is None:
            best = float(found.state_values[row])
            gap = float(found.values[row, at]) - best
            is_alone = len(self.site.alternatives) == 1 or isnan(best)
            return [] if is_alone else [("best here", best), ("advantage", gap)]
        entry, label = found.entries[row, at], self.labels(at)[row]
        during, completion, beyond = (float(entry[x]) for x in ("during", "completion", "beyond"))
        if self.chooser is Chooser.HAMQ:
            return []
        if self.chooser is Chooser.ALISP:
            return [(label, during), (f"rest of {name}", completion), (f"after {name}", beyond)]
        own = [(f"rest of {name}", completion)]
        own += [(f"pseudo-reward of {name}", beyond)] if pseudo and beyond else []
        first = self.subject.program.bytecode.sites["first_alternative"][self.number]
        if not self.subject.program.bytecode.alternatives["decomposed"][first + at]:
            return [(label, during), *own]
        below = self._split_child(at, room)[row] if room else []
        return [*(below or [(label, float(found.children[row, at]))]), *own]

    def _split_child(self, at: int, room: int) -> list[Parts]:
        """The value of a child task is that of its best alternative, and so on down."""
        if at not in self._below:
            subject, alternative = self.subject, self.site.alternatives[at]
            name, rows = str(alternative.target), np.flatnonzero(self.appraisal.available[:, at])
            arguments, _ = subject.formulas.bits(alternative.outputs, *self._given)
            inside = self.situations[rows].calling(subject.program, name, arguments[rows])
            child = SiteView(subject, subject.program.site_of(name), inside)
            self._below[at] = [[] for _ in range(len(self.situations))]
            for own, (row, best) in enumerate(zip(rows, child.appraisal.best, strict=True)):
                if best != NONE:
                    self._below[at][row] = child.parts(own, best, False, room - 1)
        return self._below[at]

    def _cause(self, at: int, hindrance: int) -> list[Cause]:
        if (at, hindrance) not in self._causes:
            causes = self._cause_in_each_row(self.site.alternatives[at], Hindrance(hindrance))
            self._causes[at, hindrance] = causes * (len(self.situations) // len(causes))
        return self._causes[at, hindrance]

    def _cause_in_each_row(self, alternative: Alternative, hindrance: Hindrance) -> list[Cause]:
        written = alternative.written
        if hindrance is Hindrance.GUARD and written and written.guard:
            return [Cause(f"`if {written.guard.span.words}` is false", written.guard.span)]
        child = self.subject.program.spec.nodes.get(str(alternative.target))
        if child is None:
            return [Cause("its index is outside its row", alternative.span)]
        if hindrance is Hindrance.DOMAIN:
            parameters: Sequence[syntax.Element] = child.declaration.parameters
            domains = ", ".join(each.span.words for each in parameters)
            return [Cause(f"an argument is outside `{domains}`", parameters[0].span)]
        if hindrance is Hindrance.ON_STACK:
            return [Cause("the same call is already running", alternative.span)]
        if hindrance is Hindrance.UNTIL:
            until = clause(child, "until")
            return [Cause(f"{until.text} already holds", until.span)]
        if hindrance is not Hindrance.REFUSED:
            return [Cause(f"nothing in {child.name} is available", child.choices[0].span)]
        formulas, holes = self.subject.formulas, {each.argument for each in alternative.holes}
        arguments, _ = formulas.bits(alternative.outputs, *self._given)
        fail = terms.apart_from(holes, child.fail, terms.FALSE)
        causes = []
        for fails in formulas.holds(fail, self.situations.cells, arguments, STANDSTILL):
            found = clause(child, "fail" if fails else "when")
            causes.append(Cause(f"{found.text} {'holds' if fails else 'is false'}", found.span))
        return causes

    def _sees(self) -> dict[str, list[str]]:
        if self._seen is None:
            self._seen = {}
            for each in self.node.sees if self.site.is_choice else ():
                if 0 < len(each.values) <= MOST_NUMBERS_SEEN:
                    shape = np.array(each.values if each.values[1:] else each.values[0], object)
                    values = self.subject.formulas.values(each.values, *self._given)
                    spelled = [self.subject.words.value(shape, row) for row in values]
                    self._seen[" ".join(each.text.split())] = spelled
        return self._seen


def _known(value: float) -> float | None:
    return None if isnan(value) else float(value)
