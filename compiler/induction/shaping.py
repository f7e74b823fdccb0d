"""Spells points of a wide place, and writes the rewards that lead an option toward one."""

from collections.abc import Iterable
from functools import cached_property
from math import ceil, floor

import numpy as np

from hierarq.compiler.induction import naming
from hierarq.compiler.induction.bins import digits_for
from hierarq.compiler.induction.conditions import Column
from hierarq.compiler.induction.outline import Outline, vector
from hierarq.compiler.induction.terrain import Terrain

PER_STRIDE = 0.015
ALIKE = 4  # Dimensions are taken to share a unit if their spans are within this factor.


class Shaping:
    """Each function is declared in the spec when it is first used."""

    def __init__(self, terrain: Terrain, outline: Outline) -> None:
        self.terrain, self.outline, self.factors = terrain, outline, terrain.experience.factors
        names = naming.spell_seen(self.factors, terrain.place)
        items = vector(self.factors[each].name for each in terrain.place)
        self.place = names[0] if len(names) == 1 < len(terrain.place) else items
        self._strides, self._spans = terrain.strides[terrain.place], terrain.spans[terrain.place]
        self._shares_unit = self._spans.max() < ALIKE * self._spans.min()

    def point(self, values: Iterable[float]) -> str:
        return vector(map(self._number, self.terrain.place, values, strict=True))

    def target(self, place: Iterable[tuple[Column, float]]) -> str:
        """A point, any part of which may be given as a gap from another factor."""
        return vector(self._coordinate(*each) for each in place)

    def between(self, lows: np.ndarray, highs: np.ndarray) -> list[str]:
        tests = []
        for factor, low, high in zip(self.terrain.place, lows, highs, strict=True):
            ends = (self._number(factor, x) for x in (low, high))
            if not self.factors[factor].type.is_real:
                ends = (str(each) for each in (ceil(low), floor(high)))
            tests.append(f"{self.factors[factor].name} in {'..'.join(ends)}")
        return tests

    def toward(self, point: str) -> str:
        return f"{self._toward}({point})"

    def progress(self, point: str) -> str:
        """A little for each stride nearer, and at most about 1 for crossing the world."""
        weight = min(PER_STRIDE, (self._strides / self._spans).min())
        if self._shares_unit:
            weight = min(PER_STRIDE / self._strides.min(), 1 / self._spans.max())
        return f"{weight:.1g} * {self._nearer}({point})"

    @cached_property
    def distance(self) -> str:
        gap = f"{self.place} - {self._to}"
        strides = vector(f"{each:.2g}" for each in self._strides)
        return self._define(
            "distance", f"norm({gap if self._shares_unit else f'({gap}) / {strides}'})"
        )

    @cached_property
    def _nearer(self) -> str:
        now = f"{self.distance}({self._to})"
        return self._define("progress", f"prev({now}) - {now}")

    @cached_property
    def _toward(self) -> str:
        return self._define(
            "toward", f"1 if succeeded else -0.1 if failed else {self.progress(self._to)}"
        )

    @property
    def _to(self) -> str:
        return self.outline.local("to")

    def _define(self, name: str, body: str) -> str:
        name = self.outline.fresh(name)
        self.outline.declarations.append(f"def {name}({self._to}) = {body}")
        return name

    def _number(self, factor: int, value: float) -> str:
        if not self.factors[factor].type.is_real:
            return str(int(value))
        return str(round(float(value), digits_for(self.terrain.spans[factor] / 40)) + 0.0)

    def _coordinate(self, column: Column, value: float) -> str:
        if column.origin is None:
            return self._number(column.factor, value)
        origin = self.factors[column.origin].name
        if abs(value) < self.terrain.spans[column.factor] / 10:
            return origin
        return f"{origin} {'-+'[value > 0]} {self._number(column.factor, abs(value))}"
