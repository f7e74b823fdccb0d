"""What a node's learner makes of one site, in many situations at once."""

from dataclasses import dataclass, field, replace

import numpy as np

from hierarq.compiler.bytecode import NONE, Chooser
from hierarq.runtime.inspection.situations import Situations
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.learning.tables import UNSEEN
from hierarq.runtime.machine.examine import FINDING, examine
from hierarq.runtime.machine.state import OFFER, Hindrance, Records
from hierarq.runtime.networks.hardware import one_thread
from hierarq.runtime.networks.interface import Learner, Questions
from hierarq.runtime.networks.making import checked_answers

IMAGES_AT_ONCE = 256


@dataclass(frozen=True)
class Appraisal:
    """Arrays are [row] or [row, alternative]. A value that was never learned is NaN."""

    could_start: np.ndarray  # Whether the call itself could start here.
    hindrances: np.ndarray
    best: np.ndarray  # NONE if nothing is available.
    is_known: np.ndarray  # False where a table has no row, or a clause is undefined.
    state_values: np.ndarray
    values: np.ndarray
    chances: np.ndarray | None = None
    controls: np.ndarray | None = None
    entries: Records | None = None  # A table's, with the three parts of each value.
    children: np.ndarray | None = None  # What each child task adds to those.
    features: np.ndarray = field(default_factory=lambda: np.zeros(0))
    heads: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def available(self) -> np.ndarray:
        available: np.ndarray = self.hindrances == Hindrance.NONE
        return available


def appraise(
    subject: Subject, site: int, situations: Situations, with_values: bool = True
) -> Appraisal:
    m, count = subject.machine.state, len(situations)
    row, network = m.sites[site], _network(subject, site)
    findings, offers = np.zeros(count, FINDING), np.zeros((count, row["alternatives"]), OFFER)
    findings["top"] = situations.tops
    features = np.zeros((count, network.plan.width if network else 0), np.float32)
    given = situations.cells, situations.frames, situations.locals
    cells, frames, locals = map(np.ascontiguousarray, given)
    examine(subject.spare, int(site), cells, frames, locals, findings, offers, features)

    defined = findings["defined"] != 0
    hindrances = np.where(defined[:, None], offers["hindrance"], Hindrance.GUARD)
    blank = Appraisal(
        could_start=defined & (findings["could_start"] != 0),
        hindrances=hindrances,
        best=np.where(defined, findings["best"], NONE),
        is_known=(hindrances == Hindrance.NONE).any(axis=1),
        state_values=np.full(count, np.nan),
        values=np.full(offers.shape, np.nan),
        features=features,
        heads=findings["head"],
    )
    if row["chooser"] < Chooser.NETWORK or not with_values:
        return blank
    if network:
        return _by_network(subject, site, network, blank)
    entries = m.entries[findings["entry"][:, None] + np.arange(offers.shape[1])]
    first = row["first_alternative"]
    decomposed = m.alternatives["decomposed"][first : first + offers.shape[1]] != 0
    values = offers["child"] + entries["during"] + entries["completion"] + entries["beyond"]
    values[~(blank.available & ((entries["visits"] > 0) | decomposed))] = np.nan
    return replace(
        blank,
        is_known=blank.is_known & (findings["entry"] != UNSEEN),
        state_values=values[np.arange(count), blank.best],
        values=values,
        entries=entries,
        children=offers["child"],
    )


def saliency(subject: Subject, site: int, situations: Situations) -> list[tuple[np.ndarray, ...]]:
    """For a node that sees an image: its newest frame, and how much each pixel counts."""
    network = _network(subject, site)
    if network is None or network.plan.image is None or subject.machine.film is None:
        return []
    appraisal, found = appraise(subject, site, situations), list[tuple[np.ndarray, ...]]()
    channels = subject.machine.film.shape[-1]
    for rows in np.array_split(np.arange(len(situations)), 1 + len(situations) // IMAGES_AT_ONCE):
        questions = _questions(subject, site, network, appraisal, rows)
        if (weights := network.saliency(questions)) is None or questions.pixels is None:
            return []
        found += zip(questions.pixels[:, -channels:].mean(axis=1), weights, strict=True)
    return found


def _network(subject: Subject, site: int) -> Learner | None:
    row = subject.machine.state.sites[site]
    return subject.learned.networks[row["network"]] if row["chooser"] == Chooser.NETWORK else None


def _outputs(subject: Subject, site: int) -> slice:
    row = subject.machine.state.sites[site]
    return slice(row["first_output"], row["first_output"] + row["alternatives"])


def _questions(
    subject: Subject, site: int, network: Learner, appraisal: Appraisal, rows: np.ndarray
) -> Questions:
    features, film = appraisal.features[rows], subject.machine.film
    available = np.zeros((len(rows), network.plan.alternatives), bool)
    available[:, _outputs(subject, site)] = appraisal.available[rows]
    pixels = film.stacks(features) if film and network.plan.image else None
    return Questions(np.zeros_like(rows), appraisal.heads[rows], features, available, pixels)


def _by_network(subject: Subject, site: int, network: Learner, blank: Appraisal) -> Appraisal:
    own, film, is_known = _outputs(subject, site), subject.machine.film, blank.is_known
    if film and network.plan.image:
        is_known = is_known & film.holds(blank.features)
    known = np.flatnonzero(is_known)
    chances = np.full(blank.values.shape, np.nan)
    controls = np.full((len(is_known), network.plan.controls), np.nan)
    pieces = 1 + len(known) // IMAGES_AT_ONCE if network.plan.image else 1
    for rows in np.array_split(known, pieces) if len(known) else ():
        questions = _questions(subject, site, network, blank, rows)
        with one_thread([network]):
            answers = checked_answers(network, questions, explore=False)
            assessment = network.assess(questions)
        blank.best[rows] = np.asarray(answers.alternatives) - own.start
        if answers.controls is not None:
            controls[rows] = answers.controls.clip(-1, 1)
        if assessment.state_values is not None:
            blank.state_values[rows] = assessment.state_values
        for into, given in ((blank.values, assessment.values), (chances, assessment.chances)):
            if given is not None:
                into[rows] = np.where(blank.available[rows], given[:, own], np.nan)
    return replace(
        blank,
        is_known=is_known,
        chances=None if np.isnan(chances).all() else chances,
        controls=controls if controls.size else None,
    )
