"""Learns trees by DAgger: they act, and the teacher says what it would have done."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.runtime.distilling.phrases import Phrases
from hierarq.runtime.distilling.trees import Leaf, Lessons, Tree, pick
from hierarq.runtime.inspection.appraisal import Appraisal, appraise
from hierarq.runtime.inspection.player import Player
from hierarq.runtime.inspection.situations import Situation, Situations
from hierarq.runtime.inspection.subject import Subject

TIE = 1e-6  # Values so close, for their size, are equal.
MOST_LESSONS = 20_000
PATIENCE = 3  # A tree's episode is cut off at so many times the teacher's longest.


class Pupil:
    """All that the teacher has said about one choice."""

    def __init__(self, subject: Subject, site: int, phrases: Phrases) -> None:
        self.subject, self.site, self.phrases = subject, site, phrases
        self._terms = list(dict.fromkeys(each.term for each in phrases.features))
        self._columns = [self._terms.index(each.term) for each in phrases.features]
        self._equals = np.array(
            [np.nan if x.equals is None else x.equals for x in phrases.features]
        )
        self._rows: list[np.ndarray] = []

    def features(self, situations: Situations) -> np.ndarray:
        given = situations.cells, situations.own_locals
        values = self.subject.formulas.values(self._terms, *given)[:, self._columns]
        return np.where(np.isnan(self._equals), values, values == self._equals)

    def steer(self, tree: Tree, situation: Situation) -> int:
        cells, frames, locals = situation
        one = Situations(cells[None], frames[None], locals[None], np.array([len(frames) - 1]))
        available = appraise(self.subject, self.site, one, with_values=False).available[0]
        picked = pick(tree, self.features(one)[0], available)
        return NONE if picked is None else picked

    def study(self, situations: Situations, taken: np.ndarray) -> np.ndarray:
        """Gives whether each choice was one that the teacher holds best, where it has a view."""
        found, features = appraise(self.subject, self.site, situations), self.features(situations)
        rows, regrets = found.is_known & np.isfinite(features).all(axis=1), _regrets(found)
        self._rows.append(np.c_[features, regrets, found.available][rows])
        agrees: np.ndarray = regrets[np.arange(len(taken)), taken][rows] == 0
        return agrees

    def lessons(self) -> Lessons | None:
        if not sum(map(len, self._rows)):
            return None
        rows, counts = np.unique(np.concatenate(self._rows), axis=0, return_counts=True)
        some = np.random.default_rng(0).permutation(len(rows))[:MOST_LESSONS]
        features, regrets, available = np.split(
            rows[some], np.cumsum([len(self._columns), len(self.phrases.options)]), axis=1
        )
        # A state in which a tree was stuck comes very often, and must not drown out the rest.
        return Lessons(features, regrets, available > 0, np.sqrt(counts[some]))

    @property
    def untaught(self) -> Tree:
        return Leaf(tuple(range(len(self.phrases.options))))


def _regrets(found: Appraisal) -> np.ndarray:
    """What each alternative loses against the teacher's choice. An unknown one loses the most."""
    rows = np.arange(len(found.best))
    merits = found.values if found.chances is None else found.chances
    best = merits[rows, found.best][:, None]
    regrets = np.abs(best - merits)
    regrets[regrets <= TIE * np.abs(best)] = 0
    worst = np.nan_to_num(regrets).max(axis=1, keepdims=True)
    typical = worst[worst > 0].mean() if worst.any() else 1.0
    regrets = np.where(np.isnan(regrets), np.where(worst > 0, worst, typical), regrets)
    regrets[rows, found.best] = 0
    return regrets


@dataclass(frozen=True)
class Round:
    """How some trees did. With none, how the teacher did."""

    trees: dict[int, Tree]
    mean_return: float
    successes: float
    agreements: dict[int, np.ndarray]


class School:
    def __init__(
        self, pupils: dict[int, Pupil], player: Player, observer: Callable[[int], None]
    ) -> None:
        self.pupils, self.player, self.observer = pupils, player, observer
        self.steps = self._episodes = 0
        self._nodes = {each.phrases.node.name for each in pupils.values()}

    def play(self, trees: dict[int, Tree], steps: int) -> Round:
        def steer(site: int, situation: Situation) -> int:
            return self.pupils[site].steer(trees[site], situation) if site in trees else NONE

        returns, outcomes, lengths = [], [], list[int]()
        agreements: dict[int, list[np.ndarray]] = defaultdict(list)
        while sum(lengths) + len(lengths) < steps:
            recording = self.player.play(self._episodes, steer=steer)
            self._episodes, self.steps = self._episodes + 1, self.steps + len(recording)
            returns.append(recording.total)
            lengths.append(len(recording))
            outcomes += [
                x.outcome == Outcome.SUCCEEDED for x in recording.calls if x.node in self._nodes
            ]
            for site, pupil in self.pupils.items():
                if visits := [x for x in recording.visits if x.site == site and x.taken != NONE]:
                    situations = Situations.of([each.situation for each in visits])
                    agreements[site].append(
                        pupil.study(situations, np.array([x.taken for x in visits]))
                    )
            self.observer(self.steps)
        if not trees:
            self.player.max_steps = min(self.player.max_steps, PATIENCE * max(lengths) + 100)
        joined = {site: np.concatenate(each) for site, each in agreements.items()}
        return Round(trees, fmean(returns), fmean(outcomes or [0]), joined)
