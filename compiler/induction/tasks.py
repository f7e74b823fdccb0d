"""Writes a node for each value that is needed of a switch, from `Root`'s needs downward.

A node's alternatives are its exits' actions, and the calls that set up their contexts. This is how
VISA nests options, and how HI-MAT splits a task.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold, is_run
from hierarq.compiler.induction.evidence import about_exits, about_parents
from hierarq.compiler.induction.families import Family, fold
from hierarq.compiler.induction.goals import as_goal, split_wishes
from hierarq.compiler.induction.grounds import GroundWriter, Need
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import Draft, Outline, guarded
from hierarq.compiler.induction.rows import RowWriter
from hierarq.compiler.induction.rules import Rule, leading_to

MAX_FAMILIES = 12
RELIABLE = 0.5
COVERED = 0.98  # The share of episodes in which some exit must apply.
FEW_HITS = 3


@dataclass
class _Way:
    """One family's part of a `choose`."""

    given: list[str] = field(default_factory=list)  # Tests that no call can change.
    switches: list[Need] = field(default_factory=list)
    places: list[Need] = field(default_factory=list)
    last: list[str] = field(default_factory=list)

    def alternatives(self) -> Iterable[str]:
        """Grounds come after switches, since setting a switch may mean moving."""
        ready = [*self.given, *(each.test for each in self.switches)]
        yield from (guarded(each.call, self.given) for each in self.switches)
        yield from (guarded(each.call, ready) for each in self.places)
        yield from (guarded(each, [*ready, *(x.test for x in self.places)]) for each in self.last)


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

    def write(self, may_wish: Callable[[int], bool] = lambda _: True) -> None:
        root, components = self.outline.add("task", ROOT), self.components
        paying = [as_goal(components, components.enabled(each)) for each in self.rules_for(REWARD)]
        rules, wishes = split_wishes(components, paying)
        is_open = self._fill(root, REWARD, rules)
        unmeetable = [
            x
            for rule in rules
            for x in rule.conditions
            if x.factor in components.switches and not self._can_meet(x)
        ]
        extras = [each for wish in (*wishes, *unmeetable) for each in self._steps_toward(wish)]
        if not rules:
            starts = self.experience.usual_start
            onward = (x for each in components.switches for x in self.rules_for(each))
            extras += [
                Condition.equal(x.target, x.value) for x in onward if x.value != starts[x.target]
            ]
        extras = [each for each in dict.fromkeys(extras) if may_wish(each.factor)]
        root.alternatives[:0] = [self._need(each).call for each in extras]
        if (wishes or extras) and not is_open:
            seen = self.model.causes(self.model.parents(REWARD))
            root.sees = naming.spell_seen(self.factors, set(seen) - set(components.ground_of))
        root.evidence += [f"It pays more if `{each.spell(self.factors)}`." for each in wishes]
        self.grounds.finish()

    def _steps_toward(self, wish: Condition) -> list[Condition]:
        """The wish itself. Or, if it can only be lost, whatever would spoil the exits that lose it."""
        if self._can_meet(wish):
            return [wish]
        losing = (each for each in self.model.rules(wish.factor) if each.value not in wish.values)
        flags = [
            x
            for rule in losing
            for x in rule.conditions
            if len(self.experience.bins[x.factor]) == 2
        ]
        opposites = (
            replace(x, values=tuple({*self.experience.bins[x.factor].lows.tolist()} - {*x.values}))
            for x in flags
        )
        return list(filter(self._can_meet, opposites))

    def _can_meet(self, condition: Condition) -> bool:
        is_switch = condition.factor in self.components.switches and condition.column.origin is None
        return is_switch and bool(leading_to(self.rules_for(condition.factor), condition.values))

    def _need(self, condition: Condition) -> Need:
        test, factor = condition.spell(self.factors), self.factors[condition.factor]
        if call := self._rows.call_for(condition):
            return Need(test, call)
        if condition.is_point and len(self.experience.bins[condition.factor]) > 2:
            node = self._node_for_value(condition.factor, condition.values[0])
            argument = f"({factor.spell(condition.values[0])})" if node.parameters else ""
            return Need(test, node.name + argument)
        if condition not in self._nodes:
            name = naming.for_value(factor, condition.values)
            node = self._nodes[condition] = self.outline.add(self.grounds.kind, name)
            node.clauses = [f"until {test}"]
            rules = leading_to(self.rules_for(condition.factor), condition.values)
            self._fill(node, condition.factor, self._with_sources(rules, condition.values))
        return Need(test, self._nodes[condition].name)

    def _node_for_value(self, target: int, value: float) -> Draft:
        """Values that the same actions give share a node. So do all those that lead to each other."""
        rules, factor = self.rules_for(target), self.factors[target]
        moves_to = {
            x.value: {m for each in rules if each.value == x.value for m in each.moves}
            for x in rules
        }
        group = tuple(sorted(each for each in moves_to if moves_to[each] == moves_to[value]))
        direct = [each for each in rules if each.value in group]
        sources = {source for each in direct for source in each.sources}
        others = set(self.experience.bins[target].lows.tolist())
        into_hub = [x for x in rules if {x.value} == sources and not set(x.moves) & moves_to[value]]
        by_hub = {source for x in into_hub for source in x.sources} >= others - sources
        is_direct = (
            is_run(group) and not sources & set(group) and (by_hub or sources == others - {value})
        )
        if not is_direct:
            group, direct = tuple(sorted(moves_to)), rules
        if (target, group) in self._nodes:
            return self._nodes[target, group]

        verb = self.model.moves.names[min(moves_to[value])]
        has_verb = is_direct and len(moves_to[value]) == 1 and verb.isidentifier()
        name = naming.camel(f"{verb if has_verb else 'set'} {factor.name}")
        node = self._nodes[target, group] = self.outline.add(self.grounds.kind, name)
        to = factor.spell(value)
        if len(group) > 1:
            to = self.outline.local("to")
            node.parameters = f"{to}: {factor.spell_range(group[0], group[-1])}"
        node.clauses = [f"until {factor.name} == {to}"]
        hub = sources if is_direct and sources != others - {value} else set()
        ends = group if len(group) == 1 else ()
        self._fill(
            node, target, self._with_sources(direct, ends), is_direct and len(group) > 1, bool(hub)
        )
        return node

    def _with_sources(self, rules: list[Rule], ends: Sequence[float]) -> list[Rule]:
        """Makes a condition of each rule's sources, unless they are all that it can start from."""
        found = []
        for rule in map(self.components.enabled, rules):
            values = set(self.experience.bins[rule.target].lows.tolist()) - set(ends)
            own = (
                ()
                if values <= set(rule.sources)
                else (Condition.equal(rule.target, *rule.sources),)
            )
            found.append(replace(rule, conditions=(*own, *rule.conditions)))
        return found

    def _fill(
        self,
        node: Draft,
        target: int,
        rules: list[Rule],
        by_value: bool = False,
        by_hub: bool = False,
    ) -> bool:
        """Says whether the node was left *open*, to find with any action what its exits miss."""
        model, grounded = self.model, self.components.ground_of
        conditions = {each for rule in rules for each in rule.conditions}
        given = {
            x
            for x in conditions
            if not (x.factor in grounded or self._can_meet(x))
            or (x.factor == target and not by_hub)
        }
        families = fold(rules, {each.factor for each in given}, by_value, self._can_follow)
        node.evidence = [
            *about_exits(model, target, rules),
            *about_parents(model, target),
            *self.remark(target),
        ]

        starts = self.experience.states[self.experience.starts]
        applies = [
            all_hold((x for x in rule.conditions if x in given and x.factor != target), starts)
            for rule in rules
        ]
        lack = ""
        if len(families) > MAX_FAMILIES:
            lack, shared = (
                "Its exits are too many to list",
                set.intersection(*({*x.conditions} for x in rules)),
            )
            node.alternatives = [
                self._need(x).call
                for x in rules[0].conditions
                if x in shared - given and self._can_meet(x)
            ]
        else:
            for family in families:
                node.alternatives += self._way(family, given, by_value).alternatives()
            if not rules or np.any(applies, axis=0).mean() < COVERED:
                lack = "In some episodes no known exit applies" if rules else "No reward was seen"
            elif sum(each.hits for each in rules) < RELIABLE * sum(each.tries for each in rules):
                lack = "Its exits mostly fail"
        if rules and max(each.hits for each in rules) < FEW_HITS:
            self.outline.doubts.append(
                f"`{node.name}` rests on exits that worked only once or twice"
            )

        seen = {x for each in conditions for x in each.column.factors} | ({target} - {REWARD})
        if lack:
            seen = set(model.causes([*seen, *model.parents(target)] if rules else model.links))
            helpful = {move for each in (*seen, target) for move in model.moves_for(each)}
            is_waiting = not rules or any(
                self.experience.rates[x] and x not in model.controlled for x in seen
            )
            moves = [x for at, x in enumerate(model.moves.names) if at in helpful or is_waiting]
            node.alternatives = [
                x for x in node.alternatives if x.partition(" if ")[0] not in moves
            ] + moves
            node.evidence.append(f"{lack}, so it may also act by itself.")
            self.outline.doubts.append(f"`{node.name}` is left open: {lack[0].lower()}{lack[1:]}")
        node.sees = naming.spell_seen(self.factors, seen)
        return bool(lack)

    def _can_follow(self, conditions: list[Condition], keys: tuple[float, ...]) -> bool:
        factor = conditions[0].factor
        if factor in self.components.ground_of:
            return True
        if (
            tuple(each.values[0] for each in conditions) != keys
            or len(self.experience.bins[factor]) <= 2
        ):
            return False
        return (
            all(map(self._can_meet, conditions))
            and len({self._node_for_value(factor, x).name for x in keys}) == 1
        )

    def _way(self, family: Family, given: set[Condition], by_value: bool) -> _Way:
        first, varying, way = family.rules[0], family.varying(), _Way()
        key = self.outline.local("to") if by_value else self.model.name(family.key or 0)
        if by_value and family.key is None:
            way.given.append(f"{key} == {self.factors[first.target].spell(first.value)}")
        elif by_value and len(family.keys) < len(
            {x.value for x in self.rules_for(first.target) if x.moves == first.moves}
        ):
            way.given.append(
                f"{key} in {self.factors[first.target].spell_range(family.keys[0], family.keys[-1])}"
            )
        way.last = [self.model.moves.names[each] for each in first.moves]

        for condition in (x for x in first.conditions if x.factor not in self.components.ground_of):
            name = self.model.name(condition.factor)
            if condition.factor == family.key and not by_value:
                # While a node runs, its target is not at its goal.
                spare = (
                    self.factors[family.key].type.count
                    - len(family.keys)
                    - (family.key == first.target)
                )
                way.given += [replace(condition, values=family.keys).spell(self.factors)] * (
                    spare > 0
                )
            elif condition in given:
                way.given.append(condition.spell(self.factors))
            else:
                need = self._need(condition)
                if condition.column in varying:
                    need = Need(f"{name} == {key}", f"{need.call.partition('(')[0]}({key})")
                if condition.factor == first.goal:
                    way.last = [need.call]
                else:
                    way.switches.append(need)

        subject = (
            "goal" if first.target == REWARD else naming.subject(self.model.name(first.target))
        )
        for ground in self.components.grounds:
            places = [
                tuple(x for x in rule.conditions if x.factor in ground) for rule in family.rules
            ]
            if places[0] and len(set(places)) == 1:
                way.places.append(self.grounds.need(places[0], subject))
            elif places[0]:
                domain = self.factors[family.key or 0].spell_range(family.keys[0], family.keys[-1])
                way.places.append(self.grounds.keyed(places, key, domain, int(family.keys[0])))
        return way
