"""Skill chaining: from a reward backward, each option ends where the next one can start."""

from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from hierarq.compiler import fourier
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.geometry import Grid, grown, within
from hierarq.compiler.induction.milestones import Milestone
from hierarq.compiler.induction.outline import Draft, NoHierarchy
from hierarq.compiler.induction.routes import RouteWriter
from hierarq.compiler.induction.terrain import DOOM, Terrain
from hierarq.grammar.formatting import INDENT

FARTHER = 1.3  # A start region reaches this many times as far from the goal as its first spot.
DETOUR = 1.2
PRECISION, FEW_PASSES = 0.9, 3  # What a strip needs, to be added to a start region.
SHORT_LIMIT = 80  # steps, where a timeout does not end the episode
FEW_NUMBERS = 4  # that a Fourier option sees
FOURIER_STEPS = 5_000  # of training, for each option
COST = 0.02  # What a usual step costs an option: about what a step at full speed gains it.


class Walks:
    """The safe steps that were taken, as a graph of small cells."""

    def __init__(self, terrain: Terrain) -> None:
        experience = terrain.experience
        self.places = experience.states[experience.origins][:, terrain.place].astype(float)
        widths = [*terrain.cell_widths, *np.ones(len(terrain.flags))]
        numbers = Grid(terrain.place + terrain.flags, widths).numbers(experience.states)
        self.cells, arrivals = numbers[experience.origins], numbers[experience.origins + 1]
        self.flags = experience.keys(terrain.flags)[experience.origins]
        self.is_safe = safe = ~experience.leads_to(terrain.losses(experience), DOOM)
        ends = arrivals[safe], self.cells[safe]
        self._backward = sparse.csr_array((np.ones(safe.sum()), ends), (numbers.max() + 1,) * 2)
        self._examples = np.unique(self.cells, return_index=True)

    def hops_to(self, steps: np.ndarray) -> np.ndarray:
        """For each step: how many cells lie between where it starts and where any of these does."""
        goals = np.unique(self.cells[steps])
        hops = dijkstra(self._backward, True, goals, unweighted=True, min_only=True)
        return np.asarray(hops[self.cells])

    def shortest(self, first: int, last: int) -> np.ndarray:
        """Steps from many episodes, one in each cell of the shortest way between two."""
        _, onward = dijkstra(self._backward, True, self.cells[last], True, unweighted=True)
        path = [self.cells[first]]
        while onward[path[-1]] >= 0:
            path.append(onward[path[-1]])
        cells, examples = self._examples
        return np.array([first, *examples[cells.searchsorted(path[1:-1])], last])


@dataclass(frozen=True)
class Start:
    """A box from which the goal of an option has been reached."""

    spot: np.ndarray
    box: np.ndarray  # The lows, then the highs.
    passes: int

    def holds(self, places: np.ndarray) -> np.ndarray:
        return within(self.box, places)


class ChainWriter(RouteWriter):
    def write(self, trajectory: np.ndarray, is_shown: bool = False) -> None:
        """An episode that it was shown is followed as it is. Its own may be shortened."""
        if len(self.terrain.place) == 1 and self.terrain.speeds and not self.terrain.objection:
            raise NoHierarchy("on a line, a region cannot tell a run-up from the way back")
        self.walks, self.is_shown = Walks(self.terrain), is_shown
        self._numbers = count(1)
        super().write(trajectory)
        seen = sorted([*self.terrain.place, *self.terrain.details])
        types = [self.factors[each].type for each in seen]
        is_light = len(seen) <= FEW_NUMBERS and all(x.is_real and fourier.extent(x) for x in types)
        if is_light and self.model.moves.are_discrete:
            for option in (options := self.outline.nodes[1:]):
                option.sees = naming.spell_seen(self.factors, seen)
                option.clauses.append("learn fourier(learning_rate=0.3, trace_decay=0.7)")
            self.outline.settings["steps"] = f"{FOURIER_STEPS * len(options):_}"

    def _route(self, milestones: list[Milestone], trajectory: np.ndarray) -> int:
        firsts = [trajectory[0], *(each.step + 1 for each in milestones)]
        chains = [self._starts(x, y.step) for x, y in zip(firsts, milestones, strict=False)]
        legs = len(chains) + sum(map(len, chains))
        self._pace(len(trajectory) / legs if self.is_shown else 0)
        if self.experience.usual_reward < 0:
            self.limit = f"limit {SHORT_LIMIT}"
        for milestone, starts in zip(milestones, chains, strict=True):
            self._write_chain(milestone, starts, milestone is milestones[0], len(chains) == 1)
        source = "the episode that it was shown" if self.is_shown else "what was explored"
        self.root.evidence = [f"Each option ends where the next can start, by {source}."]
        return legs

    def _starts(self, first: int, last: int) -> list[Start]:
        """In the order in which they are passed."""
        walks, steps = self.walks, np.arange(first, last + 1)
        if not self.is_shown and walks.is_safe.all():
            steps = walks.shortest(first, last)
        spots = [self.waypoints.spots[each] for each in self.waypoints.along(steps)]
        among, goal, starts = walks.flags == walks.flags[last], steps[-1:], list[Start]()
        for spot in reversed(spots):
            if not (starts and starts[-1].holds(spot)):
                aim = starts[-1].spot if starts else walks.places[last]
                hops = walks.hops_to(goal)
                straight = (np.abs(walks.places - aim) / self.terrain.cell_widths).max(axis=1)
                # The option will be drawn straight toward its aim, so a long way round is no use.
                is_direct = hops <= DETOUR * straight + 2
                starts.append(self._grown(spot, hops, is_direct, among, walks.places[first]))
                goal = np.flatnonzero(among & starts[-1].holds(walks.places))
        return starts[::-1]

    def _grown(
        self,
        spot: np.ndarray,
        hops: np.ndarray,
        is_direct: np.ndarray,
        among: np.ndarray,
        origin: np.ndarray,
    ) -> Start:
        """Pushes each face out while nearly all that it takes in leads safely to the goal."""
        walks, tolerance = self.walks, self.waypoints.tolerance
        box = np.array([spot - tolerance, spot + tolerance])
        is_near = among & within(box, walks.places) & np.isfinite(hops)
        farthest = FARTHER * hops[is_near].max(initial=0)
        is_good = walks.is_safe & is_direct & (hops <= farthest)
        is_behind_wall = np.isfinite(hops) & (hops > FARTHER * farthest)

        def may_grow(box: np.ndarray, wider: np.ndarray) -> bool:
            strip = among & within(wider, walks.places) & ~within(box, walks.places)
            if _passes(strip & is_good) < FEW_PASSES or is_behind_wall[strip].any():
                return False
            return bool(is_good[strip].mean() >= PRECISION and not within(wider, origin))

        box = grown(box, tolerance / 2, may_grow)
        return Start(spot, box, _passes(among & within(box, walks.places)))

    def _write_chain(
        self, milestone: Milestone, starts: list[Start], is_first: bool, is_only: bool
    ) -> None:
        may_give_up = self.experience.usual_reward >= 0
        tests, options = list(map(self._declared, starts)), list[Draft]()
        # Where steps cost, it may not give up. After a timeout it goes on from where it is.
        repeats = is_only and not may_give_up
        varies = repeats or (is_first and not self.has_one_start)
        for at, start in enumerate(starts):
            evidence = f"Its goal is where the next can start, as {start.passes:,} passes showed."
            options.append(option := self._option(f"Link{len(self.outline.nodes)}", evidence))
            until = " or ".join(tests) if varies and not at else tests[at]
            reward = self._reward(self.shaping.toward(self.shaping.point(start.spot)))
            option.clauses = [f"until {until}", reward, *[self.limit] * (may_give_up or repeats)]
        self._achieve(milestone, may_give_up or repeats)
        options.append(self.outline.nodes[-1])
        for option, test in zip(options[1:], tests, strict=True):
            option.clauses.insert(0, f"when {test}")
        calls = [f"{'try' if varies else 'do'} {each.name}" for each in options]
        looped = ["loop:  # allow: spin", *(INDENT + each for each in calls)]
        self.root.statements += looped if repeats else calls

    def _declared(self, start: Start) -> str:
        tests = [*self.shaping.between(*start.box), *self.safety()]
        name = self.outline.fresh(f"start_{next(self._numbers)}")
        self.outline.declarations.append(f"def {name}() = {' and '.join(tests)}")
        return f"{name}()"

    def _reward(self, gain: str) -> str:
        """Where steps cost, an option bears a little of that."""
        if (usual := self.experience.usual_reward) < 0:
            weight = COST / -np.median(np.minimum(self.experience.rewards, usual))
            gain += f" + {weight:.1g} * min({self.objective}, 0)"
        return super()._reward(gain)


def _passes(is_there: np.ndarray) -> int:
    return int((np.diff(is_there.astype(int), prepend=0) > 0).sum())
