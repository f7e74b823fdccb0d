"""Spells a set of places as a test: a few boxes where those fit exactly, or else a list."""

import numpy as np

from hierarq.compiler.induction.conditions import Column, Condition, spell_all
from hierarq.compiler.induction.geometry import grown, within
from hierarq.compiler.induction.outline import Outline, vector
from hierarq.compiler.induction.places import Places

MOST_BOXES = 4
SEEDS = 24


class Regions:
    """What was never visited, such as a wall, may fall on either side."""

    def __init__(self, places: Places, outline: Outline) -> None:
        self.places, self.outline = places, outline
        self.factors = [places.experience.factors[each] for each in places.factors]
        self.place = self._joined([each.name for each in self.factors])
        self._levels = [np.unique(each) for each in places.points.T]
        pairs = zip(self._levels, places.points.T, strict=True)
        self._ranks = np.transpose([levels.searchsorted(each) for levels, each in pairs])

    def point(self, place: int) -> str:
        pairs = zip(self.factors, self.places.points[place], strict=True)
        return self._joined([factor.spell(value) for factor, value in pairs])

    def test(self, members: set[int], name: str) -> str:
        """A list is declared as a constant with this name."""
        inside = np.isin(np.arange(len(self.places)), list(members))
        if inside.all():
            return "true"
        left, boxes = inside.copy(), list[np.ndarray]()
        while left.any() and len(boxes) < min(MOST_BOXES, len(members) - 1):
            seeds = np.flatnonzero(left)[:: 1 + left.sum() // SEEDS]
            found = (self._grown(each, inside) for each in seeds)
            boxes.append(max(found, key=lambda box: within(box, self._ranks[left]).sum()))
            left &= ~within(boxes[-1], self._ranks)
        if not left.any():
            return " or ".join(map(self._spelled, boxes))
        if len(members) == 1:
            return f"{self.place} == {self.point(*members)}"
        points = vector(sorted(map(self.point, members), key=lambda each: (len(each), each)))
        if len(members) > MOST_BOXES:
            self.outline.declarations.append(
                f"const {(name := self.outline.fresh(name))} = {points}"
            )
            points = name
        return f"{self.place} in {points}"

    def _grown(self, seed: int, inside: np.ndarray) -> np.ndarray:
        """A box of ranks."""
        ranks = self._ranks
        whole = np.array([ranks.min(axis=0), ranks.max(axis=0)])

        def may_grow(_: np.ndarray, wider: np.ndarray) -> bool:
            return bool(within(whole, wider).all() and inside[within(wider, ranks)].all())

        box = grown(ranks[[seed, seed]], np.ones(len(self.factors), int), may_grow)
        held = ranks[within(box, ranks)]
        return np.array([held.min(axis=0), held.max(axis=0)])

    def _spelled(self, box: np.ndarray) -> str:
        conditions = []
        for factor, levels, (low, high) in zip(
            self.places.factors, self._levels, box.T, strict=True
        ):
            values = levels[low : high + 1].tolist()
            if not self.places.experience.factors[factor].type.is_real:
                values = list(range(int(values[0]), int(values[-1]) + 1))
            if high - low + 1 < len(levels):
                conditions.append(Condition(Column(factor), tuple(values)))
        return spell_all(conditions, self.places.experience.factors)

    @staticmethod
    def _joined(items: list[str]) -> str:
        return vector(items) if items[1:] else items[0]
