"""Gives each place that is needed a node to go there, with parameters or a table of spots."""

from collections.abc import Sequence
from dataclasses import dataclass

from hierarq.compiler.induction import naming
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, spell_all
from hierarq.compiler.induction.outline import Draft, Outline, vector
from hierarq.compiler.induction.walks import fill_walk

Place = tuple[Condition, ...]  # Conditions on one ground.


@dataclass(frozen=True)
class Need:
    """Something that an exit needs: how to test for it, and the call that brings it about."""

    test: str
    call: str


@dataclass
class _Spots:
    node: Draft
    test: str
    names: dict[Place, str]


class GroundWriter:
    def __init__(self, components: Components, outline: Outline) -> None:
        self.components, self.model, self.outline = components, components.model, outline
        self.factors, self.experience = self.model.factors, self.model.experience
        # A task is paid by the objective, which tells it nothing unless steps cost.
        self.kind = "task" if self.experience.usual_reward < 0 else "option"
        self._named: dict[tuple[int, ...], _Spots] = {}
        self._ranges: dict[tuple[int, ...], tuple[Draft, list[set[float]]]] = {}
        self._others: dict[object, tuple[Draft, str]] = {}

    def need(self, place: Place, subject: str) -> Need:
        """`subject` is what happens there, for names."""
        factors, test = tuple(each.factor for each in place), spell_all(place, self.factors)
        if not all(each.is_point for each in place):
            if place not in self._others:
                node = self._node(f"Reach{naming.camel(subject)}", factors, test)
                self._others[place] = node, test
            return Need(test, self._others[place][0].name)
        if len(place) == 1 or any(each.column.origin is not None for each in place):
            values = [x.values if x.column.origin is None else self._all(x.factor) for x in place]
            node = self._by_value(factors, values)
            arguments = ", ".join(each.spell_value(self.factors) for each in place)
            return Need(test, f"{node.name}({arguments})")
        if factors not in self._named:
            self._named[factors] = _Spots(*self._by_spot(factors), {})
        spots = self._named[factors]
        if place not in spots.names:
            spots.names[place] = self.outline.fresh(f"{subject}_spot")
        name = spots.names[place]
        return Need(f"{spots.test}({name})", f"{spots.node.name}({name})")

    def keyed(self, places: Sequence[Place], key: str, domain: str, first: int) -> Need:
        """One of several points, picked by a key whose domain starts at `first`."""
        if (table := (tuple(places), first)) not in self._others:
            node, test = self._by_spot(tuple(each.factor for each in places[0]))
            self._declare(node, test, places, domain, first)
            self._others[table] = node, test
        node, test = self._others[table]
        return Need(f"{test}({key})", f"{node.name}({key})")

    def finish(self) -> None:
        for spots in self._named.values():
            enum = self.outline.fresh("Spot")
            self.outline.declarations.append(f"enum {enum}: {', '.join(spots.names.values())}")
            self._declare(spots.node, spots.test, list(spots.names), enum, 0)
        for factors, (node, values) in self._ranges.items():
            domains = (
                self.factors[x].spell_range(min(y), max(y))
                for x, y in zip(factors, values, strict=True)
            )
            node.parameters = ", ".join(
                map("{}: {}".format, self._parameters(factors), domains, strict=True)
            )

    def _all(self, factor: int) -> Sequence[float]:
        return list(self.experience.bins[factor].lows.tolist())

    def _parameters(self, factors: tuple[int, ...]) -> list[str]:
        names = [f"to_{naming.snake(self.model.name(each))}" for each in factors]
        return list(map(self.outline.local, names if len(names) > 1 else ["to"]))

    def _by_value(self, factors: tuple[int, ...], values: list[Sequence[float]]) -> Draft:
        if factors not in self._ranges:
            names = list(map(self.model.name, factors))
            until = " and ".join(
                map("{} == {}".format, names, self._parameters(factors), strict=True)
            )
            name = "MoveTo" if len(names) > 1 else f"Set{naming.camel(names[0])}"
            self._ranges[factors] = self._node(name, factors, until), [set() for _ in factors]
        node, ranges = self._ranges[factors]
        for seen, more in zip(ranges, values, strict=True):
            seen.update(more)
        return node

    def _by_spot(self, factors: tuple[int, ...]) -> tuple[Draft, str]:
        test = self.outline.fresh("at")
        return self._node("GoTo", factors, f"{test}({self.outline.local('spot')})"), test

    def _declare(
        self, node: Draft, test: str, places: Sequence[Place], domain: str, first: int
    ) -> None:
        table, spot = self.outline.fresh("spots"), self.outline.local("spot")
        join = vector if len(places[0]) > 1 else "".join
        rows = (join(each.spell_value(self.factors) for each in place) for place in places)
        here = join(self.model.name(each.factor) for each in places[0])
        index = f"{spot} {'+-'[first > 0]} {abs(first)}" if first else spot
        self.outline.declarations += [
            f"const {table} = {vector(rows)}",
            f"def {test}({spot}) = {here} == {table}[{index}]",
        ]
        node.parameters = f"{spot}: {domain}"

    def _node(self, name: str, factors: tuple[int, ...], until: str) -> Draft:
        node = self.outline.add(self.kind, name)
        node.clauses = [f"until {until}"]
        fill_walk(node, self.components, self.components.ground_of.get(factors[0], factors))
        return node
