"""Writes HEXQ's levels: for each exit, a machine that goes to its state and takes its action."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.grounds import GroundWriter
from hierarq.compiler.induction.levels import Level, find_levels
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import Draft, Outline, guarded
from hierarq.compiler.induction.rules import COVERED, cover_every_start
from hierarq.grammar.diagnostics import in_words


@dataclass(frozen=True)
class _Call:
    """How the level above takes an exit. Exits that differ only in their spot share a machine."""

    machine: Draft
    spot: int | None

    def __str__(self) -> str:
        return self.machine.name + ("" if self.spot is None else f"({self.spot})")


class HexqWriter:
    def __init__(self, components: Components, outline: Outline) -> None:
        self.model, self.outline = components.model, outline
        self.experience, self.factors = self.model.experience, self.model.factors
        self.levels, self.grounds = find_levels(components), GroundWriter(components, outline)
        self.spot = outline.local("spot")

    def write(self) -> None:
        root, (lowest, *middle, top) = self.outline.add("task", ROOT), self.levels
        calls = self._lowest(lowest)
        for below, level in zip(self.levels, middle, strict=False):
            calls = self._middle(level, below, calls)
        is_offered = self._choose(root, top, self.levels[-2], calls)
        given = set(self.model.links) - self.model.controlled
        is_paid = cover_every_start(self.experience, self.model.rules(REWARD), given)
        lack = (
            ""
            if is_paid and is_offered.mean() >= COVERED
            else "in some states no known exit has an effect"
        )
        if lack := lack if self.experience.pays.any() else "no reward was seen":
            root.alternatives += self.model.moves.names
            seen = [factor for level in self.levels for factor in level.factors]
            root.sees = naming.spell_seen(self.factors, seen)
            self.outline.leave_open(root, lack)
        self.grounds.finish()
        self.outline.nodes[1:] = reversed(self.outline.nodes[1:])

    def _lowest(self, level: Level) -> list[_Call]:
        states = sorted({state for state, _ in level.exits})
        places = [tuple(map(Condition.equal, level.factors, each)) for each in states]
        self._domain = f"{self.spot}: 0..{len(states) - 1}"
        go = self.grounds.keyed(places, self.spot, f"0..{len(states) - 1}", 0).call
        self.outline.nodes[-1].evidence.insert(0, self._about(level))
        machines: dict[int, Draft] = {}
        calls = []
        for state, move in level.exits:
            action, number = self.model.moves.names[move], states.index(state)
            is_shared = sum(each == move for _, each in level.exits) > 1
            if move not in machines:
                walk = go if is_shared else go.replace(f"({self.spot})", f"({number})")
                machines[move] = self._machine(
                    f"{action} at" if is_shared else f"go and {action}", is_shared, walk, action
                )
            calls.append(_Call(machines[move], number if is_shared else None))
        self._tally(level, calls, machines.values())
        return calls

    def _middle(self, level: Level, below: Level, lower: list[_Call]) -> list[_Call]:
        factor, values = self.factors[level.factors[0]], sorted({x[0] for x, _ in level.exits if x})
        if not values:
            return [lower[action] for _, action in level.exits]
        name = (
            naming.for_value(factor, values) if factor.type.count == 2 and len(values) == 1 else ""
        )
        node = self.outline.add(self.grounds.kind, name or f"Set{naming.camel(factor.name)}")
        to = self.outline.local("to") if len(values) > 1 else ""
        node.parameters = f"{to}: {factor.spell_range(values[0], values[-1])}" if to else ""
        goal = Condition.equal(level.factors[0], values[0]).spell(self.factors)
        node.clauses = [f"until {factor.name} == {to}" if to else f"until {goal}"]
        self._choose(node, level, below, lower)
        if not node.alternatives:
            self.outline.nodes.remove(node)

        machines: dict[object, Draft] = {}
        calls = []
        kinds = [(state, lower[action].machine.name) for state, action in level.exits]
        for kind, (state, action) in zip(kinds, level.exits, strict=True):
            inner, is_shared = lower[action], kinds.count(kind) > 1
            if not state:
                calls.append(inner)
                continue
            [value] = state
            if kind not in machines:
                first = node.name + (f"({factor.spell(value)})" if to else "")
                last = f"{inner.machine.name}({self.spot})" if is_shared else str(inner)
                words = Condition.equal(level.factors[0], value).spell(self.factors)
                name = f"{inner.machine.name.removesuffix('At').removeprefix('GoAnd')} when {words}"
                machines[kind] = self._machine(
                    name, is_shared, *[first] * bool(node.alternatives), last
                )
            calls.append(_Call(machines[kind], inner.spot if is_shared else None))
        self._tally(level, calls, machines.values())
        return calls

    def _machine(self, name: str, is_shared: bool, *calls: str) -> Draft:
        machine = self.outline.add("machine", naming.camel(name), self._domain if is_shared else "")
        machine.statements = [f"do {each}" for each in calls]
        return machine

    def _tally(self, level: Level, calls: list[_Call], machines: Iterable[Draft]) -> None:
        number = self.levels.index(level) + 1
        above = self.levels[number]
        taken = np.bincount(above.actions, minlength=len(calls))
        changed = self.experience.changed[above.steps]
        slower = [
            x for each in self.levels[number:] for x in each.factors if x in self.model.controlled
        ]
        for machine in machines:
            own = [at for at, each in enumerate(calls) if each.machine is machine]
            is_own = np.isin(above.actions, own)
            effects = [
                f"changed {self.model.name(x)} in {changed[is_own, x].sum():,}"
                for x in slower
                if changed[is_own, x].any()
            ]
            effects += (
                [f"paid in {paid:,}"]
                if (paid := self.experience.pays[above.steps][is_own].sum())
                else []
            )
            count = "An exit" if len(own) == 1 else f"{len(own)} exits"
            machine.evidence = [
                f"{count} of level {number}. Of {taken[own].sum():,} tries, it {in_words(effects)}."
            ]

    def _choose(self, node: Draft, level: Level, below: Level, calls: list[_Call]) -> np.ndarray:
        """Offers each exit from below where it has had an effect. Gives the starts that have one."""
        experience = self.experience
        states = experience.states[experience.origins[level.steps]]
        moved = [each for each in level.factors if each in self.model.controlled]
        has_effect = experience.changed[level.steps][:, moved].any(axis=1)
        if level.exits:
            above = self.levels[self.levels.index(level) + 1]
            is_inside = has_effect & ~np.isin(level.steps, above.steps)
            goals = {state for state, _ in level.exits if state}
            can_stay = is_inside.any() and len(goals) == 1
            has_effect = is_inside if can_stay else has_effect
        else:
            has_effect |= experience.pays[level.steps]
        offers = {}
        for action in np.unique(level.actions[has_effect]).tolist():
            seen = states[has_effect & (level.actions == action)]
            offers[action] = list(self._guard(level, seen, states[has_effect]))
        node.alternatives = self._folded({calls[x].machine.name: [] for x in offers}, offers, calls)
        seen_factors = level.factors + (() if self._tells_region(level, below) else below.factors)
        node.sees = naming.spell_seen(self.factors, seen_factors)
        node.evidence = [self._about(level)]
        starts = experience.states[experience.starts]
        return np.array([all_hold(each, starts) for each in offers.values()]).any(axis=0)

    def _guard(self, level: Level, seen: np.ndarray, covered: np.ndarray) -> Iterable[Condition]:
        for factor in level.factors:
            bins = self.experience.bins[factor]
            is_given = not (
                bins.is_wide
                or (self.experience.rates[factor] and factor not in self.model.controlled)
            )
            # Where nothing is known to work, anything may.
            unknown = (
                set()
                if level.exits
                else set(self.experience.before(factor).tolist()) - set(covered[:, factor].tolist())
            )
            values = sorted({*seen[:, factor].tolist(), *unknown})
            if is_given and set(values) < set(self.experience.before(factor).tolist()):
                yield Condition.equal(factor, *values)

    def _folded(
        self,
        by_machine: dict[str, list[int]],
        offers: dict[int, list[Condition]],
        calls: list[_Call],
    ) -> list[str]:
        alternatives = []
        for action in offers:
            by_machine[calls[action].machine.name].append(action)
        for name, actions in by_machine.items():
            guards = [offers[each] for each in actions]
            follows = len(actions) > 1 and all(
                guard == [Condition.equal(guards[0][0].factor, calls[each].spot or 0)]
                if guards[0]
                else False
                for each, guard in zip(actions, guards, strict=True)
            )
            if follows and self._domain.endswith(f"..{len(actions) - 1}"):
                alternatives.append(f"{name}({self.model.name(guards[0][0].factor)})")
            else:
                alternatives += [
                    guarded(str(calls[x]), (y.spell(self.factors) for y in offers[x]))
                    for x in actions
                ]
        return alternatives

    def _tells_region(self, level: Level, below: Level) -> bool:
        """Whether this level's variables say which region of the level below the agent is in."""
        if len(set(below.regions.values())) == 1:
            return True
        rows = np.unique(
            self.experience.states[self.experience.origins][:, [*below.factors, *level.factors]],
            axis=0,
        )
        cut = len(below.factors)
        pairs = {(below.regions.get(tuple(x[:cut])), tuple(x[cut:])) for x in rows.tolist()}
        return len(pairs) == len({own for _, own in pairs})

    def _about(self, level: Level) -> str:
        rate = self.experience.changed[:, list(level.factors)].any(axis=1).mean()
        names = in_words(naming.spell_seen(self.factors, level.factors))
        how_often = f"changed in {rate:.1%} of steps" if rate else "never changed within an episode"
        text = f"Level {self.levels.index(level) + 1} is {names}, which {how_often}."
        regions, exits = len(set(level.regions.values())), len(level.exits)
        return text + (
            f" It has {regions} region{'s' * (regions > 1)} and {exits} exit{'s' * (exits > 1)}."
            if exits
            else ""
        )
