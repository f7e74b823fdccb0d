"""Writes the hierarchy for a world with too many places for tables: a route of neural options."""

from math import ceil

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.conditions import Condition, is_run
from hierarq.compiler.induction.factors import spell_number
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.milestones import Milestone, find_milestones
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.outline import Draft, NoHierarchy, Outline, times, vector
from hierarq.compiler.induction.rules import FEW_HITS
from hierarq.compiler.induction.shaping import Shaping
from hierarq.compiler.induction.terrain import Terrain
from hierarq.compiler.induction.waypoints import Waypoints
from hierarq.grammar.formatting import INDENT

FIXED_START = 0.2  # Episodes start in one place if they do so within this share of the world.
SHORTEST_LEG, LONGEST_LEG = 20, 100  # steps that an option's limit and discount allow for
STEPS_PER_LEG = 30_000  # of training
MOST_STEERING = 200_000  # steps of training with continuous actions, where each costs far more
LANDMARKS = 12


class RouteWriter:
    def __init__(
        self, model: CausalModel, terrain: Terrain, outline: Outline, objective: str
    ) -> None:
        self.model, self.terrain, self.outline, self.objective = model, terrain, outline, objective
        self.experience, self.factors = model.experience, model.factors
        self.waypoints, self.shaping = Waypoints(terrain), Shaping(terrain, outline)
        self.root = outline.add("machine", ROOT)
        self.spot, self.spots = outline.local("spot"), outline.fresh("spots")
        self.limit = f"limit {10 * SHORTEST_LEG}"

    def write(self, trajectory: np.ndarray) -> None:
        if self.terrain.objection:
            raise NoHierarchy(self.terrain.objection)
        milestones = find_milestones(self.terrain, trajectory)
        if milestones and not any(each.place or each.flag for each in milestones):
            raise NoHierarchy("the reward comes at no one place, and no flag changes with it")
        if milestones:
            self.sees = self._seen(milestones)
            self._finish(self._route(milestones, trajectory))
            return
        self.waypoints.spread(LANDMARKS)
        self.write_choice(self.waypoints.spots, "spread over all that was explored")
        self.outline.leave_open(self.root, "no reward was seen")

    def write_choice(self, spots: list[np.ndarray], where: str) -> None:
        """`Root` is left to choose among the spots."""
        self.waypoints.spots, self.sees = spots, self._seen([])
        reach = self._reach(where)
        search = self._option("Search", "It is left to find the reward, from wherever it starts.")
        search.clauses = [self.limit, f"reward {self.objective}"]
        root = self.root
        root.kind, root.alternatives = "task", [f"{reach}(?)", search.name]
        distance = f"{self.shaping.distance}({self.spots}[{self.spot}])"
        flags = naming.spell_seen(self.factors, self._varied(self.terrain.flags))
        root.sees = [f"argmin([{distance} for {self.spot} in 0..{len(spots) - 1}])", *flags]
        root.evidence.append("It sees which spot is nearest.")
        self._finish(len(spots))

    @property
    def has_one_start(self) -> bool:
        place, spans = self.terrain.place, self.terrain.spans
        starts = self.experience.states[self.experience.starts][:, place]
        return bool((np.ptp(starts, axis=0) <= FIXED_START * spans[place]).all())

    def safety(self) -> list[str]:
        """Tests that no omen of a loss shows."""
        omens, bins = self.terrain.omens, self.experience.bins
        others = {x: set(bins[x].lows.tolist()) - {value} for x, value in omens.items()}
        return [Condition.equal(x, *other).spell(self.factors) for x, other in others.items()]

    def _pace(self, leg: float) -> None:
        length = max(SHORTEST_LEG, min(leg, LONGEST_LEG))
        self.limit = f"limit {round(10 * length, -2):.0f}"
        self.outline.settings["gamma"] = f"{1 - 0.6 / length:.2f}"

    def _finish(self, legs: int) -> None:
        steps = ceil(legs * STEPS_PER_LEG / 100_000) * 100_000
        steps = steps if self.model.moves.are_discrete else min(steps, MOST_STEERING)
        self.outline.settings["steps"] = f"{steps:_}"
        for lives in map(self.model.name, self.terrain.lives[:1]):
            self.root.clauses.append(f"fail {lives} < prev({lives})")
            self.root.evidence.append(f"`{lives}` only falls, and has run out at a bad end.")

    def _route(self, milestones: list[Milestone], trajectory: np.ndarray) -> int:
        root, routes = self.root, self._waypoints_to(milestones, trajectory[0])
        legs = len(milestones) + sum(map(len, routes))
        self._pace(len(trajectory) / legs)
        # Where steps cost, giving up would be a free way out.
        may_give_up = any(routes) and self.experience.usual_reward >= 0
        where = "along that episode, where it turned and could safely stop"
        reach = f"{'do' if may_give_up else 'try'} {self._reach(where)}" if any(routes) else ""
        for milestone, route in zip(milestones, routes, strict=True):
            if len(route) > 1:
                spots = f"{route[0]}..{route[-1]}" if is_run(route) else vector(map(str, route))
                root.statements += [f"for {self.spot} in {spots}:", f"{INDENT}{reach}({self.spot})"]
            elif route:
                root.statements.append(f"{reach}({route[0]})")
            root.statements.append(f"do {self._achieve(milestone, may_give_up)}")
        earned, steps = self.experience.rewards[trajectory].sum(), len(trajectory)
        root.evidence = [f"The best episode earned {earned:.4g} in {steps:,} steps, by this order."]
        return legs

    def _waypoints_to(self, milestones: list[Milestone], first: int) -> list[list[int]]:
        """One episode's path holds for others only while its ends are the same in all."""
        is_fixed, routes = self.has_one_start, []
        for milestone in milestones:
            is_fixed &= bool(milestone.place) and all(x.origin is None for x, _ in milestone.place)
            stretch, first = np.arange(first, milestone.step + 1), milestone.step + 1
            routes.append(self.waypoints.along(stretch) if is_fixed else [])
        return routes

    def _reach(self, where: str) -> str:
        shaping, spots, spot = self.shaping, self.waypoints.spots, f"{self.spots}[{self.spot}]"
        self.outline.declarations.append(
            f"const {self.spots} = {vector(map(shaping.point, spots))}"
        )
        option = self._option("Reach", f"Its spots lie {where}.")
        option.parameters = f"{self.spot}: 0..{len(spots) - 1}"
        tests = [f"all(abs({shaping.place} - {spot}) <= {shaping.point(self.waypoints.tolerance)})"]
        tests += self.safety()
        for factor, value in self.terrain.omens.items():
            omen = Condition.equal(factor, value).spell(self.factors)
            option.evidence.append(f"A loss often follows `{omen}`.")
        reward = self._reward(shaping.toward(spot))
        option.clauses = [f"until {' and '.join(tests)}", reward, self.limit]
        return option.name

    def _achieve(self, milestone: Milestone, is_limited: bool) -> str:
        flag, usual, seen = milestone.flag, self.experience.usual_reward, times(milestone.count)
        name = naming.for_value(self.factors[flag.factor], flag.values) if flag else "Collect"
        until = flag.spell(self.factors) if flag else f"{self.objective} > {spell_number(usual)}"
        point = self.shaping.target(milestone.place) if milestone.place else ""
        what = f"`{until}` came about" if flag else "A reward came"
        option = self._option(
            name, f"{what} {seen}, {f'near {point}' if point else 'at no one place'}."
        )
        option.evidence += [f"It earned {milestone.pay:.4g}."] if milestone.pay else []
        if milestone.count < FEW_HITS:
            self.outline.doubts.append(f"`{option.name}` rests on an event seen only {seen}")

        if flag or (milestone.pay > usual and not milestone.lasts):
            option.clauses = [f"until {until}"]
            option.clauses += [self._reward(self.shaping.toward(point))] if point else []
            option.clauses += [self.limit] if is_limited else []
        else:  # No test tells that it is done, so it works for the objective itself.
            unit = f" / {abs(milestone.pay):.3g}" if abs(milestone.pay) not in (0, 1) else ""
            lead = f" + {self.shaping.progress(point)}" if point else ""
            option.clauses = [self._reward(f"{self.objective}{unit}{lead}")]
        return option.name

    def _reward(self, gain: str) -> str:
        return f"reward {gain}"

    def _option(self, name: str, evidence: str) -> Draft:
        option = self.outline.add("option", name)
        option.evidence, option.sees = [evidence], self.sees
        return option

    def _seen(self, milestones: list[Milestone]) -> list[str]:
        """All options see the same, so that they share one network."""
        terrain, model = self.terrain, self.model
        flags = [each.flag.factor for each in milestones if each.flag]
        marks = [x.origin for each in milestones for x, _ in each.place if x.origin is not None]
        effects = [*terrain.place, *terrain.lives, *terrain.omens, *flags, REWARD]
        parents = [parent for each in effects for parent in model.parents(each)]
        seen = {*terrain.place, *terrain.details, *terrain.omens, *flags, *marks, *parents}
        seen = (seen if milestones else set(model.links)) - set(terrain.lives)
        names = naming.spell_seen(self.factors, self._varied(sorted(seen)))
        return [*names, "last_action"] if model.moves.are_discrete else names

    def _varied(self, factors: list[int]) -> list[int]:
        return [each for each in factors if len(self.experience.bins[each]) > 1]
