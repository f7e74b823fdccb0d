"""Writes a node for each value that is needed of a switch, and in turn for what its exits need.

This is how VISA nests options, and how HI-MAT splits a task.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hierarq.compiler.induction import naming
from hierarq.compiler.induction.arrivals import with_arrivals
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, is_run
from hierarq.compiler.induction.evidence import about_exits, about_parents
from hierarq.compiler.induction.families import fold
from hierarq.compiler.induction.grounds import GroundWriter, Need
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import Draft, Outline
from hierarq.compiler.induction.rows import RowWriter
from hierarq.compiler.induction.rules import (
    FEW_HITS,
    RELIABLE,
    Rule,
    cover_every_start,
    leading_to,
    totals,
)
from hierarq.compiler.induction.ways import Way

MAX_FAMILIES = 12


class TaskWriter:
    """`rules_for` gives the exits that it may use, and `remark` what else to say of a factor."""

    def __init__(
        self,
        components: Components,
        outline: Outline,
        rules_for: Callable[[int], list[Rule]],
        remark: Callable[[int], list[str]] = lambda _: [],
    ) -> None:
        self.components, self.model, self.outline = components, components.model, outline
        self.factors, self.experience = self.model.factors, self.model.experience
        self.rules_for, self.remark = rules_for, remark
        self.grounds = GroundWriter(components, outline)
        self._rows = RowWriter(components, outline, rules_for, self.grounds.kind)
        self._nodes: dict[object, Draft] = {}

    def can_meet(self, condition: Condition) -> bool:
        is_switch = condition.factor in self.components.switches and condition.column.origin is None
        return is_switch and bool(leading_to(self.rules_for(condition.factor), condition.values))

    def need(self, condition: Condition, is_keyed: bool = False) -> Need:
        test, factor = condition.spell(self.factors), self.factors[condition.factor]
        if call := self._rows.call_for(condition):
            return Need(test, call)
        has_many = condition.is_point and len(self.experience.bins[condition.factor]) > 2
        if has_many and (is_keyed or self._direct(condition.factor, condition.values[0])[0]):
            node = self._node_for_value(condition.factor, condition.values[0])
            argument = f"({factor.spell(condition.values[0])})" if node.parameters else ""
            return Need(test, node.name + argument)
        if condition not in self._nodes:
            name = naming.for_value(factor, condition.values)
            node = self._nodes[condition] = self.outline.add(self.grounds.kind, name)
            node.clauses = [f"until {test}"]
            rules = leading_to(self.rules_for(condition.factor), condition.values)
            self.fill(node, condition.factor, self._in_full(rules, condition.values))
        return Need(test, self._nodes[condition].name)

    def fill(
        self,
        node: Draft,
        target: int,
        rules: list[Rule],
        values: tuple[float, ...] = (),
        by_hub: bool = False,
    ) -> bool:
        """Gives it its alternatives and `sees`. Says whether it had to be left open.

        With `values`, its parameter picks the exit. With `by_hub`, another node reaches the source.
        """
        model = self.model
        node.evidence = [
            *about_exits(model, target, rules),
            *about_parents(model, target),
            *self.remark(target),
        ]

        def is_given(condition: Condition) -> bool:
            if condition.factor == target and not by_hub:
                return True
            return not (condition.factor in self.components.ground_of or self.can_meet(condition))

        conditions = [each for rule in rules for each in rule.conditions]
        given = {each.factor for each in set(conditions) if is_given(each)}
        families = fold(rules, given, bool(values), self._can_follow)
        if len(families) > MAX_FAMILIES:
            lack = "its exits are too many to list"
            shared = (x for x in rules[0].conditions if conditions.count(x) == len(rules))
            node.alternatives = [
                self.need(x).call for x in shared if self.can_meet(x) and not is_given(x)
            ]
        else:
            lack = self._lack(rules, given - {target}, by_hub)
            for family in families:
                way = Way(family, self.grounds, self.need, is_given, values)
                node.alternatives += way.alternatives()
        if rules and max(each.hits for each in rules) < FEW_HITS:
            self.outline.doubts.append(
                f"`{node.name}` rests on exits that worked only once or twice"
            )

        seen = {x for each in conditions for x in each.column.factors} | ({target} - {REWARD})
        if node.kind == "task" and (moves := sorted({x for each in rules for x in each.moves})):
            seen |= model.mechanism(REWARD, tuple(moves)).evidence.keys()
        if lack:
            seen = set(model.causes([*seen, *model.parents(target)] if rules else model.links))
            self._leave_open(node, lack, [*seen, target] if rules else [])
        node.sees = naming.spell_seen(self.factors, seen)
        return bool(lack)

    def _lack(self, rules: list[Rule], given: set[int], by_hub: bool) -> str:
        """Why the exits alone would not do, if they would not."""
        if not rules:
            return "no reward was seen"
        experience, target = self.experience, rules[0].target
        known = [value for each in rules for value in (each.value, *each.sources)]
        is_stranded = (
            not (by_hub or target == REWARD)
            and not np.isin(experience.states[experience.starts, target], known).all()
        )
        if is_stranded or not cover_every_start(experience, rules, given):
            return "no known exit applies at the start of some episodes"
        hits, tries = totals(rules)
        return "its exits mostly fail" if hits < RELIABLE * tries else ""

    def _leave_open(self, node: Draft, lack: str, factors: list[int]) -> None:
        """It may take any action that bears on the factors. To wait for one, any at all will do."""
        model = self.model
        helpful = {move for each in factors for move in model.moves_for(each)}
        drifting = [
            x
            for x in factors
            if x != REWARD and self.experience.rates[x] and x not in model.controlled
        ]
        moves = [
            x for at, x in enumerate(model.moves.names) if at in helpful or drifting or not factors
        ]
        node.alternatives = [x for x in node.alternatives if x.partition(" if ")[0] not in moves]
        node.alternatives += moves
        self.outline.leave_open(node, lack)

    def _direct(self, target: int, value: float) -> tuple[tuple[float, ...], bool]:
        """The values that the same moves give, if they do so in one exit from any other value.

        Or by way of a *hub*, as a passenger goes by way of the taxi; it also says if so.
        """
        rules, moves_to = self.rules_for(target), dict[float, set[int]]()
        for rule in rules:
            moves_to.setdefault(rule.value, set()).update(rule.moves)
        moves = moves_to[value]
        group = tuple(sorted(each for each in moves_to if moves_to[each] == moves))
        sources = {source for each in rules if each.value in group for source in each.sources}
        others = set(self.experience.bins[target].lows.tolist()) - sources
        to_hub = [x for x in rules if {x.value} == sources and not set(x.moves) & moves]
        by_hub = others != {value} and {x for each in to_hub for x in each.sources} >= others
        is_direct = is_run(group) and not sources & set(group) and (by_hub or others == {value})
        return (group, by_hub) if is_direct else ((), False)

    def _node_for_value(self, target: int, value: float) -> Draft:
        """Values that are reached directly in the same way share a node. So do all the others."""
        rules, factor = self.rules_for(target), self.factors[target]
        direct, by_hub = self._direct(target, value)
        group = direct or tuple(sorted({each.value for each in rules}))
        if (target, group) in self._nodes:
            return self._nodes[target, group]
        own = [each for each in rules if each.value in group]
        verb, *others = {self.model.moves.names[move] for each in own for move in each.moves}
        verb = verb if direct and verb.isidentifier() and not others else "set"
        node = self.outline.add(self.grounds.kind, naming.camel(f"{verb} {factor.name}"))
        self._nodes[target, group], to = node, factor.spell(value)
        if len(group) > 1:
            to = self.outline.local("to")
            node.parameters = f"{to}: {factor.spell_range(group[0], group[-1])}"
        node.clauses = [f"until {factor.name} == {to}"]
        ends, values = ((), direct) if len(group) > 1 else (group, ())
        self.fill(node, target, self._in_full(own, ends), values, by_hub)
        return node

    def _in_full(self, rules: list[Rule], ends: Sequence[float]) -> list[Rule]:
        """With all that they need as conditions: sources too, unless any but the `ends` will do."""
        found = []
        for rule in map(self.components.enabled, with_arrivals(self.components, rules)):
            others = set(self.experience.bins[rule.target].lows.tolist()) - {*ends, *rule.sources}
            own = [Condition.equal(rule.target, *rule.sources)] if others else []
            found.append(replace(rule, conditions=(*own, *rule.conditions)))
        return found

    def _can_follow(self, conditions: list[Condition], keys: tuple[float, ...]) -> bool:
        factor = conditions[0].factor
        if factor in self.components.ground_of:
            return True
        equal_keys = tuple(each.values[0] for each in conditions) == keys
        if not (
            equal_keys
            and len(self.experience.bins[factor]) > 2
            and all(map(self.can_meet, conditions))
        ):
            return False
        return len({self._node_for_value(factor, each) for each in keys}) == 1
