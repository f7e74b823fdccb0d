"""Writes the hierarchy for a world whose places are too many for tables: a route of neural options."""

from math import ceil

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.bins import digits_for
from hierarq.compiler.induction.conditions import Column, Condition, is_run
from hierarq.compiler.induction.factors import spell_number
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.milestones import Milestone, find_milestones
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.outline import (
    INDENT,
    Draft,
    NoHierarchy,
    Outline,
    comment,
    times,
    vector,
)
from hierarq.compiler.induction.terrain import Terrain
from hierarq.compiler.induction.waypoints import Waypoints

FIXED_START = 0.2  # Episodes start in one place if they do so within this share of the world.
SHAPING = 0.015  # for each stride nearer
STEPS_PER_LEG = 40_000
LANDMARKS = 12


class RouteWriter:
    def __init__(
        self, model: CausalModel, terrain: Terrain, outline: Outline, objective: str
    ) -> None:
        self.model, self.terrain, self.outline, self.objective = model, terrain, outline, objective
        self.experience, self.factors = model.experience, model.factors
        self.waypoints = Waypoints(terrain)
        names = naming.spell_seen(self.factors, terrain.place)
        is_whole = len(names) == 1 < len(terrain.place)
        self.place = names[0] if is_whole else vector(map(model.name, terrain.place))
        self.root = outline.add("machine", ROOT)
        self.root.clauses = [f"fail {x} < prev({x})" for x in map(model.name, terrain.lives[:1])]
        self._toward = self._distance = ""

    def write(self, trajectory: np.ndarray) -> None:
        if self.terrain.objection:
            raise NoHierarchy(self.terrain.objection)
        milestones = find_milestones(self.terrain, trajectory)
        if milestones and not any(each.place or each.flag for each in milestones):
            raise NoHierarchy(
                "the reward comes at no particular place, and no flag changes with it"
            )
        self.sees = self._seen(milestones)
        legs = self._route(milestones, trajectory) if milestones else self._landmarks()
        steps = max(100_000, ceil(legs * STEPS_PER_LEG / 100_000) * 100_000)
        self.outline.settings["steps"] = (
            f"{steps if self.model.moves.are_discrete else min(steps, 200_000):_}"
        )
        if self.terrain.lives:
            lives = self.model.name(self.terrain.lives[0])
            self.root.evidence.append(
                f"`{lives}` only falls, and has run out when an episode ends badly."
            )

    def _route(self, milestones: list[Milestone], trajectory: np.ndarray) -> int:
        experience, terrain, root = self.experience, self.terrain, self.root
        starts = experience.states[experience.starts][:, terrain.place]
        has_route = bool(
            (np.ptp(starts, axis=0) <= FIXED_START * terrain.spans[terrain.place]).all()
        )
        routes, first = [], trajectory[0]
        for milestone in milestones:
            has_route &= bool(milestone.place) and all(x.origin is None for x, _ in milestone.place)
            routes.append(
                self.waypoints.along(np.arange(first, milestone.step + 1)) if has_route else []
            )
            first = milestone.step + 1
        legs = len(milestones) + sum(map(len, routes))
        length = max(20, min(len(trajectory) / legs, 100))
        self.limit = f"limit {round(10 * length, -2):.0f}"
        self.outline.settings["gamma"] = f"{1 - 0.6 / length:.2f}"
        reach = (
            self._reach("along that episode, where it turned and could safely stop")
            if any(routes)
            else ""
        )
        # Where steps cost, giving up would be a free way out.
        do = "try" if experience.usual_reward < 0 else "do"
        spot = self.outline.local("spot")
        for milestone, route in zip(milestones, routes, strict=True):
            if route:
                spots = f"{route[0]}..{route[-1]}" if is_run(route) else vector(map(str, route))
                loop = [f"for {spot} in {spots}:", f"{INDENT}{do} {reach}({spot})"]
                root.statements += loop if route[1:] else [f"{do} {reach}({route[0]})"]
            root.statements.append(
                f"do {self._achieve(milestone, is_limited=do == 'do' and has_route)}"
            )
        earned = experience.rewards[trajectory].sum()
        root.evidence = [
            f"The best episode earned {earned:.4g} in {len(trajectory):,} steps, by this order."
        ]
        return legs

    def _landmarks(self) -> int:
        self.waypoints.spread(LANDMARKS)
        self.limit, root = "limit 200", self.root
        reach = self._reach("spread over all that was explored")
        search = self._option(
            "Search", "It is left to find the reward, from wherever it is called."
        )
        search.clauses = [self.limit, f"reward {self.objective}"]
        spot, last = self.outline.local("spot"), len(self.waypoints.spots) - 1
        root.kind, root.alternatives = "task", [f"{reach}(?)", search.name]
        nearest = f"argmin([{self._distance}({self._spots}[{spot}]) for {spot} in 0..{last}])"
        root.sees = [nearest, *naming.spell_seen(self.factors, self._changing(self.terrain.flags))]
        root.evidence = ["No reward was seen, so which places matter is left to be learned."]
        return last + 1

    def _reach(self, where: str) -> str:
        outline, waypoints, terrain = self.outline, self.waypoints, self.terrain
        self._spots, spot = outline.fresh("spots"), outline.local("spot")
        rows = vector(vector(map(self._spell, terrain.place, each)) for each in waypoints.spots)
        outline.declarations[:0] = [
            comment(f"Values of {self.place}."),
            f"const {self._spots} = {rows}",
        ]
        tolerance = vector(map(self._spell, terrain.place, waypoints.tolerance))
        tests = [f"all(abs({self.place} - {self._spots}[{spot}]) <= {tolerance})"]
        option = self._option("Reach", f"Its spots lie {where}.")
        for factor, value in terrain.omens.items():
            other = next(x for x in self.experience.bins[factor].lows.tolist() if x != value)
            tests.append(Condition.equal(factor, other).spell(self.factors))
            omen = Condition.equal(factor, value).spell(self.factors)
            option.evidence[0] += f" A loss often follows `{omen}`."
        option.parameters = f"{spot}: 0..{len(waypoints.spots) - 1}"
        reward = self._reward(f"{self._spots}[{spot}]")
        option.clauses = [f"until {' and '.join(tests)}", reward, self.limit]
        return option.name

    def _achieve(self, milestone: Milestone, is_limited: bool) -> str:
        flag, usual = milestone.flag, spell_number(self.experience.usual_reward)
        name, until = "Collect", f"{self.objective} > {usual}"
        if flag:
            name = naming.for_value(self.factors[flag.factor], flag.values)
            until = flag.spell(self.factors)
        point = vector(self._spell_target(*each) for each in milestone.place)
        what = f"`{until}` came about" if flag else "A reward came"
        where = f", near {point}" if milestone.place else ", at no one place"
        earned = f" It earned {milestone.pay:.4g}." if milestone.pay else ""
        option = self._option(name, f"{what} {times(milestone.count)}{where}.{earned}")
        if milestone.count < 3:
            self.outline.doubts.append(
                f"`{option.name}` rests on an event that was seen only {times(milestone.count)}"
            )
        ends = self.experience.terminated[milestone.step] and not flag
        if milestone.lasts or (ends and milestone.pay <= self.experience.usual_reward):
            gain = f"({self.objective}) / {abs(milestone.pay):.3g}".replace(
                "(env_reward)", "env_reward"
            )
            gain = gain.removesuffix(" / 1") if milestone.pay else self.objective
            option.clauses = [
                f"reward {gain}" + (f" + {self._progress(point)}" if milestone.place else "")
            ]
        else:
            shaped = [self._reward(point)] if milestone.place else []
            option.clauses = [f"until {until}", *shaped, *[self.limit] * is_limited]
        return option.name

    def _option(self, name: str, evidence: str) -> Draft:
        option = self.outline.add("option", name)
        option.evidence, option.sees = [evidence], self.sees
        return option

    def _reward(self, point: str) -> str:
        if not self._toward:
            self._toward, to = self.outline.fresh("toward"), self.outline.local("to")
            progress = self._progress(to)
            self.outline.declarations.append(
                f"def {self._toward}({to}) = 1 if succeeded else -0.1 if failed else {progress}"
            )
        return f"reward {self._toward}({point})"

    def _progress(self, point: str) -> str:
        """A small reward for each stride nearer."""
        strides, spans = self.waypoints.strides, self.terrain.spans[self.terrain.place]
        shares_unit = spans.max() < 4 * spans.min()
        if not self._distance:
            self._distance, self._nearer = map(self.outline.fresh, ("distance", "progress"))
            to = self.outline.local("to")
            gap = (
                f"{self.place} - {to}"
                if shares_unit
                else f"({self.place} - {to}) / {vector(f'{x:.2g}' for x in strides)}"
            )
            self.outline.declarations += [
                f"def {self._distance}({to}) = norm({gap})",
                f"def {self._nearer}({to}) = prev({self._distance}({to})) - {self._distance}({to})",
            ]
        weight = (
            min(SHAPING / strides.min(), 1 / spans.max())
            if shares_unit
            else min(SHAPING, (strides / spans).min())
        )
        return f"{weight:.1g} * {self._nearer}({point})"

    def _seen(self, milestones: list[Milestone]) -> list[str]:
        """All options see the same, so that they share one network."""
        terrain, model = self.terrain, self.model
        flags = [each.flag.factor for each in milestones if each.flag]
        marks = [x.origin for each in milestones for x, _ in each.place if x.origin is not None]
        effects = [*terrain.place, *terrain.lives, *terrain.omens, *flags, REWARD]
        parents = [parent for each in effects for parent in model.parents(each)]
        seen = {*terrain.place, *terrain.details, *terrain.omens, *flags, *marks, *parents}
        if not milestones:
            seen |= set(range(len(self.factors)))
        names = naming.spell_seen(self.factors, self._changing(sorted(seen - set(terrain.lives))))
        return names + ["last_action"] * model.moves.are_discrete

    def _changing(self, factors: list[int]) -> list[int]:
        return [each for each in factors if len(self.experience.bins[each]) > 1]

    def _spell(self, factor: int, value: float) -> str:
        if not self.factors[factor].type.is_real:
            return str(int(value))
        return str(round(float(value), digits_for(self.terrain.spans[factor] / 40)) + 0.0)

    def _spell_target(self, column: Column, value: float) -> str:
        if column.origin is None:
            return self._spell(column.factor, value)
        origin = self.factors[column.origin].name
        if abs(value) < self.terrain.spans[column.factor] / 10:
            return origin
        return f"{origin} {'-+'[value > 0]} {self._spell(column.factor, abs(value))}"
