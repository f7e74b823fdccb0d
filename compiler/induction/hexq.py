"""Writes HEXQ's levels: for each exit, a machine that goes to its state and takes its action."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.grounds import GroundWriter
from hierarq.compiler.induction.levels import find_levels
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.offers import offers_at, seen_at
from hierarq.compiler.induction.outline import Draft, Outline, guarded
from hierarq.compiler.induction.rules import COVERED, cover_every_start
from hierarq.grammar.diagnostics import counted, in_words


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
        self.spot, self.spots = outline.local("spot"), sorted(dict(self.levels[0].exits))

    def write(self) -> None:
        root, top = self.outline.add("task", ROOT), len(self.levels) - 1
        calls = self._lowest()
        for number in range(1, top):
            calls = self._middle(number, calls)
        if lack := self._lack(self._choose(root, top, calls)):
            root.alternatives += self.model.moves.names
            root.sees = naming.spell_seen(self.factors, (x for y in self.levels for x in y.factors))
            self.outline.leave_open(root, lack)
        self.outline.nodes[1:] = reversed(self.outline.nodes[1:])

    def _lack(self, guards: Iterable[list[Condition]]) -> str:
        model, experience = self.model, self.experience
        if not experience.pays.any():
            return "no reward was seen"
        starts = experience.states[experience.starts]
        is_offered = np.any([all_hold(each, starts) for each in guards], axis=0).mean() >= COVERED
        is_paid = cover_every_start(experience, model.rules(REWARD), model.uncontrolled)
        return "" if is_offered and is_paid else "in some states no known exit has an effect"

    def _lowest(self) -> list[_Call]:
        level = self.levels[0]
        places = [
            tuple(map(Condition.equal, level.factors, each, strict=True)) for each in self.spots
        ]
        self.grounds.keyed(places, self.spot, f"0..{len(places) - 1}", 0)
        walk = self.outline.nodes[-1]
        walk.evidence.insert(0, self._about(0))
        machines, calls = dict[object, Draft](), []
        uses = Counter(move for _, move in level.exits)
        for state, move in level.exits:
            action, number, is_shared = (
                self.model.moves.names[move],
                self.spots.index(state),
                uses[move] > 1,
            )
            if move not in machines:
                name = f"{action} at" if is_shared else f"go and {action}"
                go = f"{walk.name}({self.spot if is_shared else number})"
                machines[move] = self._machine(name, is_shared, [go, action])
            calls.append(_Call(machines[move], number if is_shared else None))
        self._tally(0, calls, machines.values())
        return calls

    def _middle(self, number: int, lower: list[_Call]) -> list[_Call]:
        level = self.levels[number]
        if not (values := sorted({state[0] for state, _ in level.exits if state})):
            return [lower[action] for _, action in level.exits]
        setter, factor = self._setter(number, values, lower), self.factors[level.factors[0]]
        machines, calls = dict[object, Draft](), []
        uses = Counter((state, lower[action].machine) for state, action in level.exits)
        for state, action in level.exits:
            inner = lower[action]
            if not (state and setter):
                calls.append(inner)
                continue
            kind = (state, inner.machine)
            if kind not in machines:
                verb = inner.machine.name.removesuffix("At").removeprefix("GoAnd")
                when = Condition.equal(level.factors[0], *state).spell(self.factors)
                first = setter.name + (f"({factor.spell(*state)})" if setter.parameters else "")
                last = f"{inner.machine.name}({self.spot})" if uses[kind] > 1 else str(inner)
                machines[kind] = self._machine(f"{verb} when {when}", uses[kind] > 1, [first, last])
            calls.append(_Call(machines[kind], inner.spot if uses[kind] > 1 else None))
        self._tally(number, calls, machines.values())
        return calls

    def _setter(self, number: int, values: list[float], lower: list[_Call]) -> Draft | None:
        """The subtask that brings a level to its exits' states, if any action can."""
        [target] = self.levels[number].factors
        factor, is_single = self.factors[target], len(values) == 1
        is_flag = is_single and factor.type.count == 2
        name = naming.for_value(factor, values) if is_flag else naming.camel(f"set {factor.name}")
        node, to = self.outline.add(self.grounds.kind, name), self.outline.local("to")
        node.parameters = "" if is_single else f"{to}: {factor.spell_range(values[0], values[-1])}"
        only = Condition.equal(target, *values).spell(self.factors)
        node.clauses = [f"until {only if is_single else f'{factor.name} == {to}'}"]
        if self._choose(node, number, lower):
            return node
        self.outline.nodes.remove(node)
        return None

    def _machine(self, name: str, is_shared: bool, calls: list[str]) -> Draft:
        parameter = f"{self.spot}: 0..{len(self.spots) - 1}" if is_shared else ""
        machine = self.outline.add("machine", naming.camel(name), parameter)
        machine.statements = [f"do {each}" for each in calls]
        return machine

    def _choose(self, node: Draft, number: int, calls: list[_Call]) -> list[list[Condition]]:
        """Gives the guards."""
        below, level, above = [*self.levels, None][number - 1 : number + 2]
        assert below and level
        offers = {calls[action]: x for action, x in offers_at(self.model, level, above).items()}
        for machine in dict.fromkeys(each.machine for each in offers):
            node.alternatives += self._calls_of(
                {x: y for x, y in offers.items() if x.machine is machine}
            )
        node.sees = naming.spell_seen(self.factors, seen_at(self.model, level, below))
        node.evidence = [self._about(number)]
        return list(offers.values())

    def _calls_of(self, offers: dict[_Call, list[Condition]]) -> Iterator[str]:
        """One call, if a variable's value is the number of the spot for every spot."""
        first, guard = next(iter(offers.items()))
        if len(offers) == len(self.spots) > 1 and len(guard) == 1:
            key = guard[0].factor
            if all(x == [Condition.equal(key, call.spot or 0)] for call, x in offers.items()):
                yield f"{first.machine.name}({self.model.name(key)})"
                return
        for call, guard in offers.items():
            yield guarded(str(call), (each.spell(self.factors) for each in guard))

    def _tally(self, number: int, calls: list[_Call], machines: Iterable[Draft]) -> None:
        experience, above = self.experience, self.levels[number + 1]
        slower = (x for each in self.levels[number + 1 :] for x in each.factors)
        events = {
            f"changed {self.model.name(x)}": experience.changed[:, x]
            for x in slower
            if x in self.model.controlled
        }
        events["paid"] = experience.pays
        for machine in machines:
            own = [at for at, each in enumerate(calls) if each.machine is machine]
            steps = above.steps[np.isin(above.actions, own)]
            effects = [
                f"{name} in {x[steps].sum():,}" for name, x in events.items() if x[steps].any()
            ]
            machine.evidence = [
                f"It takes {counted(len(own), 'exit')} of level {number + 1}.",
                f"Of {len(steps):,} tries, it {in_words(effects)}.",
            ]

    def _about(self, number: int) -> str:
        level = self.levels[number]
        rate = self.experience.changed_any(level.factors).mean()
        names = in_words(naming.spell_seen(self.factors, level.factors))
        how_often = f"changed in {rate:.1%} of steps" if rate else "never changed within an episode"
        regions = counted(len(set(level.regions.values())), "region")
        parts = f" It has {regions} and {counted(len(level.exits), 'exit')}." if level.exits else ""
        return f"Level {number + 1} is {names}, which {how_often}.{parts}"
