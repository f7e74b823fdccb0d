"""Decides when exploring has gone on long enough: well past the last thing that it found."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.rules import RELIABLE, cover_every_start, totals
from hierarq.compiler.induction.terrain import Terrain
from hierarq.runtime.exploration.frontier import states_of
from hierarq.runtime.exploration.scout import regions_of

VAGUE_PATIENCE = 6  # times as much, while an effect is unexplained or moves are untried
MARGIN = 1.3  # With less than this many times the steps of its last finding, more may be near.
FEW_HITS, MANY_HITS = 8, 200  # How often to see an effect that is explained, and one that is not.
TRIED = 0.9  # of the moves in the states that have been seen
MAX_COVERED = 2_000  # states; with more, it cannot try everything everywhere
MAX_PAYMENTS = 10
FEW_ARRIVALS = 5
MOST_LINKS = 50_000


@dataclass(frozen=True)
class Pace:
    """All in steps, or multiples of them."""

    warm_up: int  # of random moves
    shortest_round: int
    growth: float  # A round adds this share to the experience.
    fewest: int
    most: int
    patience: int  # It stops at this many times the steps that its last finding took.


NARROW = Pace(200, 200, 0.2, 3_000, 300_000, 2)
WIDE = Pace(2_000, 400, 0.005, 20_000, 1_000_000, 3)


class Aim(Enum):
    CAUSES = auto()
    MAP = auto()  # The graph of states.
    GOAL = auto()  # Only a way to the payment that ends an episode, if there is one.


class Settling:
    """A finding is dated from when it first appeared. One since given up does not count."""

    def __init__(self) -> None:
        self.pace = NARROW
        self._dates: dict[Hashable, int] = {}
        self._latest, self._is_clear = 0, False

    @property
    def enough(self) -> int:
        enough = max(self.pace.fewest, self.pace.patience * self._latest)
        return enough if self._is_clear else VAGUE_PATIENCE * enough

    def is_cut_short(self, steps: int) -> bool:
        return steps < max(self.pace.fewest, MARGIN * self._latest)

    def note_model(self, components: Components) -> None:
        """What a hierarchy would be built on. The workings of a ground are left to training."""
        model, experience = components.model, components.model.experience
        narrow = (each for each in model.controlled if not experience.bins[each].is_wide)
        findings: list[Hashable] = [(each, len(experience.bins[each])) for each in narrow]
        for target in (*components.switches, REWARD):
            findings += [(target, parent, "edge") for parent in model.parents(target)]
            places = (
                (x.conditions, x.value if target != REWARD else 0) for x in model.rules(target)
            )
            findings += [
                (target, x) for x in places if any(y.factor in components.ground_of for y in x[0])
            ]
        findings += ["reward"] * bool(experience.pays.any())
        targets = (*components.switches, REWARD)
        is_clear = all(_is_explained(components, each) for each in targets)
        self._note(NARROW, findings, len(experience), is_clear and _has_tried_most(components))

    def note_map(self, experience: Experience) -> None:
        """For a transition graph, all that counts is which states lead to which."""
        keys = experience.keys(range(len(experience.factors)))
        ends = np.sort([keys[experience.origins], keys[experience.origins + 1]], axis=0)
        links = np.unique(ends[:, ends[0] != ends[1]], axis=1).shape[1]
        growth = int(np.log(1 + min(links, MOST_LINKS)) / np.log(1.02))
        self._note(NARROW, [("links", growth)], len(experience), is_clear=True)

    def note_goal(self, experience: Experience) -> None:
        if (experience.pays & experience.terminated).sum() >= FEW_ARRIVALS:
            self._note(replace(WIDE, fewest=2 * WIDE.warm_up), [], 0, is_clear=True)

    def note_terrain(self, terrain: Terrain) -> None:
        experience = terrain.experience
        if terrain.objection:
            self._note(WIDE, [], 0, is_clear=True)
            return
        regions = len(np.unique(regions_of(terrain).keys(experience.states)))
        payments = min(int(experience.pays[experience.best_episode()].sum()), MAX_PAYMENTS)
        findings = [("regions", int(np.log(regions) / np.log(1.2))), ("payments", payments)]
        self._note(WIDE, [*findings], len(experience), is_clear=payments > 0)

    def _note(self, pace: Pace, findings: list[Hashable], steps: int, is_clear: bool) -> None:
        self.pace, self._is_clear = pace, is_clear
        self._latest = max((self._dates.setdefault(each, steps) for each in findings), default=0)


def _is_explained(components: Components, target: int) -> bool:
    model, rules = components.model, components.model.rules(target)
    hits, tries = totals(rules)
    is_sound = hits >= RELIABLE * tries and cover_every_start(
        model.experience, rules, model.uncontrolled
    )
    return hits >= (FEW_HITS if is_sound and not model.mechanism(target).hints else MANY_HITS)


def _has_tried_most(components: Components) -> bool:
    """An exit on a ground shows itself nowhere else. Among switches alone, probes find it."""
    if not components.grounds:
        return True
    experience = components.model.experience
    cells = states_of(components).numbers(experience.states)[experience.origins]
    tried = len(np.unique(cells * len(experience.moves) + experience.taken))
    seen = len(np.unique(cells))
    return seen > MAX_COVERED or tried >= TRIED * seen * len(experience.moves)
