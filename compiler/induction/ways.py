"""Writes a family of exits as alternatives: calls that set up its context, and then its action."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from hierarq.compiler.induction import naming
from hierarq.compiler.induction.conditions import Column, Condition
from hierarq.compiler.induction.families import Family
from hierarq.compiler.induction.grounds import GroundWriter, Need
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import guarded


class Way:
    """`need_for` gives the call that meets a condition, unless it `is_given` and is only tested."""

    def __init__(
        self,
        family: Family,
        grounds: GroundWriter,
        need_for: Callable[[Condition, bool], Need],
        is_given: Callable[[Condition], bool],
        values: tuple[float, ...],
    ) -> None:
        """`values` are those of the node's parameter, if it says which exit to take."""
        self.family, self.grounds, self.model = family, grounds, grounds.model
        self.first, keys = family.rules[0], family.keys
        self.key = grounds.outline.local("to") if values else self.model.name(family.key or 0)
        self.given: list[str] = []
        self.switches: list[Need] = []
        self.last = [self.model.moves.names[each] for each in self.first.moves]
        if values and keys != values:
            wanted = Condition.equal(self.first.target, *keys or [self.first.value])
            factor = replace(self.model.factors[wanted.factor], variable=self.key, index=())
            self.given.append(replace(wanted, column=Column(0)).spell([factor]))
        for condition in self.first.conditions:
            if condition.factor == family.key and not values:
                self._test_key(condition)
            elif is_given(condition):
                self.given.append(condition.spell(self.model.factors))
            elif condition.factor not in grounds.components.ground_of:
                self._meet(condition, need_for(condition, condition.column in family.varying()))
        self.places = list(self._places())

    def alternatives(self) -> Iterator[str]:
        """Grounds come after switches, since setting a switch may mean moving."""
        ready = [*self.given, *(each.test for each in self.switches)]
        yield from (guarded(each.call, self.given) for each in self.switches)
        yield from (guarded(each.call, ready) for each in self.places)
        yield from (guarded(each, [*ready, *(x.test for x in self.places)]) for each in self.last)

    def _test_key(self, condition: Condition) -> None:
        factors, keys = self.model.factors, self.family.keys
        # While a node runs, its own target is not at its goal.
        if (
            len(keys) + (condition.factor == self.first.target)
            < factors[condition.factor].type.count
        ):
            self.given.append(replace(condition, values=keys).spell(factors))

    def _meet(self, condition: Condition, need: Need) -> None:
        if condition.column in self.family.varying():
            test = f"{self.model.name(condition.factor)} == {self.key}"
            need = Need(test, f"{need.call.partition('(')[0]}({self.key})")
        if condition.factor == self.first.goal:
            self.last = [need.call]
        else:
            self.switches.append(need)

    def _places(self) -> Iterator[Need]:
        family, target = self.family, self.first.target
        subject = "goal" if target == REWARD else naming.subject(self.model.name(target))
        for ground in self.grounds.components.grounds:
            places = [
                tuple(x for x in each.conditions if x.factor in ground) for each in family.rules
            ]
            if places[0] and len(set(places)) == 1:
                yield self.grounds.need(places[0], subject)
            elif places[0]:
                first, last = family.keys[0], family.keys[-1]
                domain = self.model.factors[family.key or 0].spell_range(first, last)
                yield self.grounds.keyed(places, self.key, domain, int(first))
