"""Writes options that lead to places picked from the transition graph."""

from collections.abc import Callable
from math import ceil

import networkx as nx
import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.bottlenecks import SCORES
from hierarq.compiler.induction.outline import Draft, NoHierarchy, Outline, vector
from hierarq.compiler.induction.places import Places
from hierarq.compiler.induction.regions import Regions
from hierarq.compiler.induction.spectra import summits

MOST_BOTTLENECKS, USUAL_EIGENOPTIONS = 32, 16
PRACTICE_A_PLACE, STEPS_A_PLACE = 50, 200
PATIENCE = 4


def bottlenecks(places: Places, score: str, count: int | None) -> tuple[list[list[int]], str]:
    """Each option's goals, and a word on how they were found. With a `count`, the best so many."""
    scoring, least = SCORES[score]
    scores = scoring(places)
    ranked = [x for x in (-scores).argsort(kind="stable").tolist() if scores[x] > 0]
    picked = ranked[:count] if count else [x for x in ranked if scores[x] >= least]
    if not (picked := picked[: count or MOST_BOTTLENECKS]):
        raise NoHierarchy(f"none of the {len(places):,} places stands out by {score}")
    ends = " to ".join(f"{each:.2g}" for each in sorted({*scores[[picked[0], picked[-1]]]}))
    return [[each] for each in picked], f"at bottlenecks, which score {ends} by {score}"


def peaks(places: Places, source: str, count: int | None) -> tuple[list[list[int]], str]:
    if not places.parts:
        raise NoHierarchy("few of the states lead to one another")
    count = count or USUAL_EIGENOPTIONS
    found = dict.fromkeys(tuple(each) for each in summits(places, source, count) if each)
    name = {"laplacian": "graph's Laplacian", "successor": "successor representation"}[source]
    return [list(each) for each in found][
        :count
    ], f"at the peaks of the slowest modes of the {name}"


class SubgoalWriter:
    def __init__(self, places: Places, outline: Outline) -> None:
        self.places, self.outline, self.regions = places, outline, Regions(places, outline)
        self.spot, experience = outline.local("spot"), places.experience
        self.sees = naming.spell_seen(experience.factors, places.factors)
        if not experience.moves.are_discrete:
            raise NoHierarchy("the actions are continuous, but no variable is a place to steer")

    def write(self, goals: list[list[int]], where: str, are_doors: bool) -> None:
        places, outline = self.places, self.outline
        root = outline.add("task", ROOT)
        option = outline.add("option", "Reach", f"{self.spot}: 0..{len(goals) - 1}")
        option.evidence, option.sees = [f"Its goals lie {where}."], self.sees
        starts = self._rooms_beside(goals) if are_doors else self._all_before(goals)
        if any(len(each) < len(places) for each in starts):
            near = self._test("near", lambda at: self.regions.test(starts[at], "around"), goals)
            option.clauses += [f"when {near}", f"fail not {near}"]
            option.evidence += ["It keeps to the places that lead there, and past no other goal."]
        option.clauses.append(f"until {self._arrival(goals)}")
        option.clauses.append(f"limit {self._limit()}")
        self._write_root(root, option)
        practice = round(PRACTICE_A_PLACE * len(places), -2)
        outline.settings["steps"] = f"{round(STEPS_A_PLACE * len(places), -3):_}"
        outline.practices.append(f"practice {option.name}(?) for {practice:_}")

    def _write_root(self, root: Draft, option: Draft) -> None:
        root.evidence = [f"The transition graph has {len(self.places):,} places."]
        root.sees, root.clauses = self.sees, ['learn table(method="intra_option")']
        root.alternatives = [f"{option.name}(?)", *self.places.experience.moves.names]

    def _limit(self) -> int:
        """Time enough to cross the whole graph, with slips."""
        across = nx.approximation.diameter(self.places.parts[0], seed=0)
        return 10 * ceil(PATIENCE * across / 10)

    def _arrival(self, goals: list[list[int]]) -> str:
        regions = self.regions
        if any(each[1:] for each in goals):
            return self._test("at", lambda at: regions.test(set(goals[at]), "peaks"), goals)
        name, points = self.outline.fresh("spots"), (regions.point(*each) for each in goals)
        self.outline.declarations.append(f"const {name} = {vector(points)}")
        return f"{regions.place} == {name}[{self.spot}]"

    def _test(self, name: str, spell: Callable[[int], str], goals: list[list[int]]) -> str:
        name, tests = self.outline.fresh(name), ",\n    ".join(map(spell, range(len(goals))))
        self.outline.declarations.append(
            f"def {name}({self.spot}) = [\n    {tests},\n][{self.spot}]"
        )
        return f"{name}({self.spot})"

    def _all_before(self, goals: list[list[int]]) -> list[set[int]]:
        """An episode's last place leads nowhere, but no option is asked about it."""
        ways = self.places.ways
        ends = {each for each, count in ways.out_degree if not count}
        return [ends.union(each, *(nx.ancestors(ways, x) for x in each)) for each in goals]

    def _rooms_beside(self, goals: list[list[int]]) -> list[set[int]]:
        links, doors = self.places.links, set(np.ravel(goals).tolist())
        rooms = list(nx.connected_components(links.subgraph(links.nodes - doors)))
        found = []
        for [door], before in zip(goals, self._all_before(goals), strict=True):
            inside = {door}.union(*(each for each in rooms if not each.isdisjoint(links[door])))
            found.append((inside | nx.node_boundary(links, inside)) & before)
        return found
