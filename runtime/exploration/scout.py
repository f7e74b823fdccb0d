"""Explores a world with wide variables, outward from the places that it can already reach."""

from collections import Counter

import numpy as np

from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.geometry import Grid
from hierarq.compiler.induction.terrain import DOOM, Terrain
from hierarq.runtime.exploration.atlas import UNKNOWN, Atlas
from hierarq.runtime.exploration.log import Log
from hierarq.runtime.exploration.roaming import RESTART, Plan, at_random

REGION = 3  # cells
BEHIND = 0.1  # The weight of a region that is one payment short of the farthest.
REHEARSING = 0.15  # of rounds
DETAIL_BINS, SPEED_BINS = 8, 4
STRAYING = 30  # steps
PATIENCE = 40  # steps that get no nearer
GUESS = 0.3  # How far the coarse atlas is trusted.

Guide = tuple[Atlas, np.ndarray, np.ndarray]  # With the target's cells, and moves' worths.


def regions_of(terrain: Terrain) -> Grid:
    flags = [*terrain.flags, *terrain.omens]
    return Grid(terrain.place + flags, [*REGION * terrain.cell_widths, *np.ones(len(flags))])


class Scout:
    """In each round it picks a region that has seldom been seen, walks there, and strays.

    The option for the walk is planned on a fine atlas, with a coarse one to fill its gaps.
    """

    def __init__(self, log: Log, random: np.random.Generator) -> None:
        self.log, self.random = log, random
        self._picks: Counter[int] = Counter()

    def plan(self, terrain: Terrain) -> Plan:
        log, experience = self.log, self.log.experience()
        guides = self._guides(terrain, experience)
        stray = at_random(len(experience.moves), self.random, holding=True)
        lives = experience.usual_start[terrain.lives]
        for move in self._trips(guides, stray):
            yield move
            if (log.state[terrain.lives] < lives).any():
                yield RESTART

    def _target(self, terrain: Terrain, experience: Experience, losses: np.ndarray) -> np.ndarray:
        """The states of one region from which the agent has been seen to live on."""
        keys = regions_of(terrain).keys(experience.states)
        regions, numbers, visits = np.unique(keys, return_inverse=True, return_counts=True)
        is_viable = np.zeros(len(keys), bool)
        is_viable[experience.origins[~experience.leads_to(losses, DOOM)]] = True
        is_viable[experience.origins[experience.pays & ~experience.terminated] + 1] = True
        picks = np.array([self._picks[each] for each in regions.tolist()])
        weights = (np.bincount(numbers, is_viable) > 0) / (visits + 10 * picks) ** 1.5 + 1e-12
        # What lies beyond a payment is likelier to lead to the next.
        earned = np.zeros(len(regions))
        np.maximum.at(earned, numbers[experience.origins + 1], experience.payments)
        weights *= BEHIND ** (earned.max() - earned).clip(max=2)
        picked = self.random.choice(len(regions), p=weights / weights.sum())
        self._picks[int(regions[picked])] += 1
        target: np.ndarray = (numbers == picked) & is_viable
        return target

    def _payment(self, terrain: Terrain, experience: Experience) -> np.ndarray | None:
        """The states from which the best episode's last payment came, to find a shorter way."""
        if not len(best := experience.best_episode(terrain.unharmed(experience))):
            return None
        earned = experience.payments
        target = np.zeros(len(experience.states), bool)
        target[experience.origins[experience.pays & (earned == earned[best[-1]])]] = True
        return target

    def _guides(self, terrain: Terrain, experience: Experience) -> list[Guide]:
        losses = terrain.losses(experience)
        target = self._payment(terrain, experience) if self.random.random() < REHEARSING else None
        target = self._target(terrain, experience, losses) if target is None else target
        flags = [*terrain.flags, *terrain.omens]
        factors, widths = terrain.place + flags, [*terrain.cell_widths, *np.ones(len(flags))]
        bins = [SPEED_BINS if each in terrain.speeds else DETAIL_BINS for each in terrain.details]
        details = (terrain.spans[terrain.details] / bins).clip(1e-9).tolist()
        coarse = Atlas(experience, Grid(factors, widths), losses)
        fine = Atlas(experience, Grid(factors + terrain.details, widths + details), losses)
        guides = []
        guesses: np.ndarray | float = 0.0
        for atlas in (coarse, fine):
            is_there = np.bincount(atlas.cells, target) > 0
            worths = atlas.toward(is_there.astype(float), guesses)
            guides.append((atlas, is_there, worths))
            guesses = GUESS * worths[:, coarse.cells[fine.examples]] if atlas is coarse else 0.0
        return guides[::-1]

    def _trips(self, guides: list[Guide], stray: Plan) -> Plan:
        log = self.log
        while True:
            episode, highest, stalled = log.episodes, 0.0, 0
            while log.episodes == episode and stalled < PATIENCE:
                move, worth = UNKNOWN, 0.0
                for atlas, is_there, worths in guides:
                    if (cell := atlas.locate(log.state)) != UNKNOWN and not worth:
                        move = int(worths[:, cell].argmax())
                        worth = np.inf if is_there[cell] else worths[move, cell]
                if worth == np.inf:
                    break
                yield move if worth else next(stray)
                highest, stalled = max(highest, worth), 0 if worth > highest else stalled + 1
            for _ in range(STRAYING):
                if log.episodes == episode:
                    yield next(stray)
            if log.episodes == episode and not highest:
                yield RESTART
