"""Writes options that lead to places picked from the transition graph."""

from math import ceil

import networkx as nx

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.bottlenecks import SCORES
from hierarq.compiler.induction.outline import Draft, NoHierarchy, Outline, vector
from hierarq.compiler.induction.places import Places
from hierarq.compiler.induction.regions import Regions
from hierarq.compiler.induction.spectra import summits
from hierarq.grammar.formatting import INDENT

MOST_BOTTLENECKS, USUAL_EIGENOPTIONS = 32, 16
PRACTICE_A_PLACE, STEPS_A_PLACE = 100, 250
PATIENCE = 4
SEARCH_GAMMA = 0.95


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
    goals = [list(each) for each in found][:count]
    return goals, f"at the peaks of the slowest modes of the {name}"


class SubgoalWriter:
    def __init__(self, places: Places, outline: Outline, objective: str) -> None:
        self.places, self.outline, self.objective = places, outline, objective
        self.regions, self.spot = Regions(places, outline), outline.local("spot")
        self.sees = naming.spell_seen(places.experience.factors, places.factors)
        self.spots = outline.fresh("spots")
        if not places.experience.moves.are_discrete:
            raise NoHierarchy("the actions are continuous, but no variable is a place to steer")

    def write(self, goals: list[list[int]], where: str, are_doors: bool) -> None:
        places, outline = self.places, self.outline
        root = outline.add("task", ROOT)
        root.evidence = [f"The transition graph has {len(places):,} places."]
        rooms = self._rooms({each[0] for each in goals}) if are_doors else []
        reach = self._reach(goals, where, rooms)
        if len(rooms) > 1:
            self._write_rooms(root, reach, rooms)
        else:
            root.sees, root.clauses = self.sees, ['learn table(method="intra_option")']
            root.alternatives = [f"{reach}(?)", *places.experience.moves.names]
        outline.settings["steps"] = f"{round(STEPS_A_PLACE * len(places), -3):_}"
        outline.practices = [
            f"practice {reach}(?) for {round(PRACTICE_A_PLACE * len(places), -2):_}"
        ]

    def _reach(self, goals: list[list[int]], where: str, rooms: list[set[int]]) -> str:
        option = self.outline.add("option", "Reach", f"{self.spot}: 0..{len(goals) - 1}")
        option.evidence, option.sees = [f"Its goals lie {where}."], self.sees
        arrival, starts = self._arrival(goals), list(map(self._all_before, goals))
        for start, goal in zip(starts, goals, strict=True) if rooms else ():
            start &= set(goal).union(*(each for each in rooms if goal[0] in each))
        if any(len(each) < len(self.places) for each in starts):
            option.clauses.append(f"fail not {self._test('near', self.spot, starts)}({self.spot})")
        option.clauses += [f"until {arrival}", self._limit(self.places.parts[0])]
        return option.name

    def _write_rooms(self, root: Draft, reach: str, rooms: list[set[int]]) -> None:
        """If `Root` saw every place, the options would only give it more to learn."""
        room, last = self.outline.local("room"), len(rooms) - 1
        inside = f"{self._test('inside', room, rooms)}({room})"
        search = self.outline.add("option", "Search", f"{room}: 0..{last}")
        search.evidence, search.sees = ["It looks for the reward within one room."], self.sees
        reward = self.objective
        if (cost := self.places.experience.usual_reward) < 0:
            reward += f" - ({-cost / (1 - SEARCH_GAMMA):.3g} if failed else 0)"
            search.evidence.append("To leave costs as much as to stay for ever.")
        limit = self._limit(self.places.links.subgraph(max(rooms, key=len)))
        search.clauses = [f"fail not {inside}", f"reward {reward}", limit]
        search.clauses.append(f"learn table(gamma={SEARCH_GAMMA})")
        root.evidence.append(f"The bottlenecks cut it into {len(rooms)} rooms.")
        root.sees = [f"find([{inside} for {room} in 0..{last}], true)"]
        root.sees.append(f"find({self.spots}, {self.regions.place})")
        root.alternatives = [f"{reach}(?)", f"{search.name}(?)"]

    def _arrival(self, goals: list[list[int]]) -> str:
        if any(each[1:] for each in goals):
            return f"{self._test('at', self.spot, list(map(set, goals)))}({self.spot})"
        points = vector(self.regions.point(*each) for each in goals)
        self.outline.declarations.append(f"const {self.spots} = {points}")
        return f"{self.regions.place} == {self.spots}[{self.spot}]"

    def _test(self, name: str, parameter: str, regions: list[set[int]]) -> str:
        """Declares a function that tells whether the agent is in the region with some number."""
        tests = "".join(f"{INDENT}{self.regions.test(each, 'places')},\n" for each in regions)
        name = self.outline.fresh(name)
        self.outline.declarations.append(f"def {name}({parameter}) = [\n{tests}][{parameter}]")
        return name

    def _all_before(self, goal: list[int]) -> set[int]:
        """An episode's last place leads nowhere, but no option is asked about it."""
        ways = self.places.ways
        ends = {each for each, count in ways.out_degree if not count}
        return ends.union(goal, *(nx.ancestors(ways, each) for each in goal))

    def _rooms(self, doors: set[int]) -> list[set[int]]:
        """Each with its doors."""
        links = self.places.links
        rooms = nx.connected_components(links.subgraph(links.nodes - doors))
        ordered = sorted(rooms, key=lambda each: min(self.places.points[list(each)].tolist()))
        return [each | nx.node_boundary(links, each) for each in ordered]

    @staticmethod
    def _limit(graph: nx.Graph[int]) -> str:
        """Time enough to cross it, with slips."""
        return f"limit {10 * ceil(PATIENCE * nx.approximation.diameter(graph, seed=0) / 10)}"
