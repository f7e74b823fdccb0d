"""Picks places for options to aim at: along a path, or spread over all that has been seen."""

from functools import cached_property

import numpy as np

from hierarq.compiler.induction.experience import row_keys
from hierarq.compiler.induction.terrain import DOOM, Terrain

LEG = 12  # steps; one that is longer costs as much again as a waypoint does
IN_FLIGHT = 20  # waypoints; what one costs if the agent cannot stand there
BEND = 4  # strides; so does straying this far from a straight line
STANDING = 0.5  # Where the agent can stand, some move keeps it still this often.
SAMPLE = 300_000  # steps
MAX_PATH = 600


class Waypoints:
    def __init__(self, terrain: Terrain) -> None:
        self.terrain, self.experience = terrain, (experience := terrain.experience)
        self.strides, spans = terrain.strides[terrain.place], terrain.spans[terrain.place]
        are_real = [experience.factors[each].type.is_real for each in terrain.place]
        self.tolerance = np.maximum(0.6 * self.strides, spans / np.where(are_real, 20, 40))
        self.spots: list[np.ndarray] = []
        is_usable = np.ones(len(experience), bool)
        for factor, value in terrain.omens.items():
            is_usable &= experience.before(factor) != value
        self._is_usable = is_usable
        sample = np.flatnonzero(is_usable)[:: 1 + len(experience) // SAMPLE]
        self._places = self.at(sample)
        self._survives = ~experience.leads_to(terrain.losses(experience), DOOM)[sample]
        self._rests, self._moves = (
            ~experience.changed_any(terrain.place)[sample],
            experience.taken[sample],
        )

    @cached_property
    def _can_stand(self) -> bool:
        return bool(self._rests.mean() > 0.02)

    def at(self, steps: np.ndarray) -> np.ndarray:
        experience = self.experience
        places: np.ndarray = experience.states[experience.origins[steps]][:, self.terrain.place]
        return places.astype(float)

    def along(self, steps: np.ndarray) -> list[int]:
        """The spots that cut a stretch of an episode into short, straight legs with safe ends."""
        steps = self._without_loops(steps)
        thinned = 1 + len(steps) // MAX_PATH
        steps = np.append(steps[:-1:thinned], steps[-1])
        path = self.at(steps)
        costs = [
            self._cost_of(place) if self._is_usable[x] else np.inf
            for x, place in zip(steps, path, strict=True)
        ]
        costs[-1], scaled = 0.0, path / self.strides
        leg = max(LEG, len(steps) * thinned / 12) / thinned
        totals, earlier = np.zeros(len(path)), np.zeros(len(path), int)
        for end in range(1, len(path)):
            starts = range(max(0, end - int(3 * leg)), end)
            legs = [
                ((end - x) / leg) ** 2 + (_bend(scaled[x : end + 1]) / BEND) ** 2 for x in starts
            ]
            best = int((totals[starts] + legs).argmin())
            earlier[end], totals[end] = starts[best], totals[starts[best]] + legs[best] + costs[end]
        picked, end = [], earlier[-1]
        while end:
            picked.append(path[end])
            end = earlier[end]
        return [self._number(each) for each in reversed(picked)]

    def spread(self, count: int) -> None:
        """Each spot is the safe place that is farthest from those before it."""
        places = self._places[self._survives] if self._survives.any() else self._places
        places = places[:: 1 + len(places) // 2_000]
        nearest = np.abs((places - places[0]) / self.tolerance).max(axis=1)
        while len(self.spots) < count and (not self.spots or nearest.max() > 4):
            around = np.abs((places - places[nearest.argmax()]) / self.tolerance).max(axis=1) < 3
            # The very edge of what has been seen is hard to reach, so it steps back from there.
            spot = places[around][
                np.abs(places[around] - places[around].mean(axis=0)).sum(axis=1).argmin()
            ]
            self.spots.append(spot)
            nearest = (
                np.minimum(nearest, np.abs((places - spot) / self.tolerance).max(axis=1)) * ~around
            )

    def _without_loops(self, steps: np.ndarray) -> np.ndarray:
        """With momentum, to come back at speed the other way is no loop."""
        states = self.experience.states[self.experience.origins[steps]]
        headings = states[:, list(self.terrain.speeds)] > 0
        cells = row_keys(np.hstack([self.at(steps) // self.tolerance, headings]).astype(int))
        last_visit = {cell: at for at, cell in enumerate(cells)}
        kept, at = [], 0
        while at < len(steps):
            kept.append(last_visit[cells[at]])
            at = kept[-1] + 1
        return steps[kept]

    def _cost_of(self, place: np.ndarray) -> float:
        """A good spot is one where the agent can stand, and where it seldom comes to grief."""
        gaps = np.abs(self._places - place)
        is_near = (gaps <= self.tolerance).all(axis=1)
        risk = 1 - self._survives[is_near].sum() / (is_near.sum() + 1)
        is_there, count = (gaps < self.strides / 2).all(axis=1), len(self.experience.moves)
        rests, tries = (
            np.bincount(self._moves[is_there], x, count) for x in (self._rests[is_there], None)
        )
        is_in_flight = self._can_stand and (rests / (tries + 1)).max() < STANDING
        return float(
            1 + 2 * risk + IN_FLIGHT * is_in_flight - 0.5 * (self._known(place) is not None)
        )

    def _known(self, place: np.ndarray) -> int | None:
        near = (
            at for at, x in enumerate(self.spots) if (np.abs(x - place) <= self.tolerance).all()
        )
        return next(near, None)

    def _number(self, place: np.ndarray) -> int:
        if (number := self._known(place)) is None:
            self.spots.append(place)
        return len(self.spots) - 1 if number is None else number


def _bend(path: np.ndarray) -> float:
    """How much longer it is to go by way of the path's farthest point than straight."""
    by_way_of = np.linalg.norm(path - path[0], axis=1) + np.linalg.norm(path - path[-1], axis=1)
    return float(by_way_of.max() - np.linalg.norm(path[-1] - path[0]))
