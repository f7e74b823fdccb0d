"""Writes `Root` from the exits that pay. The rest of the hierarchy follows from what they need."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction import naming
from hierarq.compiler.induction.arrivals import with_arrivals
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.rules import Rule
from hierarq.compiler.induction.tasks import TaskWriter

NEARLY_ALWAYS = 0.95


def write_root(writer: TaskWriter, may_wish: Callable[[int], bool] = lambda _: True) -> None:
    """`may_wish` says which factors it may also be offered a call for, beside those it needs."""
    components, model = writer.components, writer.model
    root = writer.outline.add("task", ROOT)
    paying = [_as_goal(components, each) for each in writer.rules_for(REWARD)]
    paying = list(map(components.enabled, with_arrivals(components, paying)))
    rules, wishes = _split_wishes(components, paying)
    is_open = writer.fill(root, REWARD, rules)

    needs = (x for each in rules for x in each.conditions if x.factor in components.switches)
    to_keep = [each for each in needs if not writer.can_meet(each)]
    extras = [each for wish in (*wishes, *to_keep) for each in _steps_toward(writer, wish)]
    for switch in () if rules else components.switches:
        values = {each.value for each in writer.rules_for(switch)}
        values.discard(model.homes[switch])
        extras += [Condition.equal(switch, each) for each in sorted(values)]
    extras = [each for each in dict.fromkeys(extras) if may_wish(each.factor)]
    root.alternatives[:0] = [writer.need(each).call for each in extras]
    if (wishes or extras) and not is_open:
        causes = set(model.causes(model.parents(REWARD))) - set(components.ground_of)
        named = {x for rule in rules for each in rule.conditions for x in each.column.factors}
        root.sees = naming.spell_seen(model.factors, causes | named)
    root.evidence += [f"It pays more if `{each.spell(model.factors)}`." for each in wishes]
    writer.grounds.finish()


def _as_goal(components: Components, rule: Rule) -> Rule:
    """If the episode's last payment is simply that for setting a switch, the rule says so."""
    model = components.model
    experience, worked = model.experience, rule.worked(model.experience)
    if not experience.terminated[worked].all():
        return rule
    for switch in components.switches:
        after = experience.states[experience.origins[worked] + 1, switch]
        if not experience.changed[worked, switch].all() or (after != after[0]).any():
            continue
        its_own = {switch, *model.parents(switch)}
        others = tuple(each for each in rule.conditions if each.factor not in its_own)
        goal = Condition.equal(switch, after[0].item())
        is_met = all_hold([*others, goal], experience.states)
        meets = np.flatnonzero(is_met[experience.origins + 1])
        if len(meets) and experience.pays[meets].mean() >= NEARLY_ALWAYS:
            return replace(rule, conditions=(*others, goal), moves=(), goal=switch)
    return rule


def _split_wishes(components: Components, rules: list[Rule]) -> tuple[list[Rule], list[Condition]]:
    """A flag that only makes a payment larger is a *wish*, not a need."""
    bins, wishes = components.model.experience.bins, list[Condition]()
    rules = sorted(rules, key=lambda each: -each.value)
    while True:
        for better, worse in combinations(rules, 2):
            differing = set(better.conditions) ^ set(worse.conditions)
            flags = {x.factor for x in differing if len(bins[x.factor]) == 2} - {better.goal}
            is_alike = (better.moves, better.goal) == (worse.moves, worse.goal)
            if is_alike and len(flags) == 1 and all(each.factor in flags for each in differing):
                break
        else:
            return rules, list(dict.fromkeys(wishes))
        wishes += [x for x in better.conditions if x in differing and better.value > worse.value]
        shared = tuple(each for each in better.conditions if each not in differing)
        hits, tries = better.hits + worse.hits, better.tries + worse.tries
        rules[rules.index(better)] = replace(better, conditions=shared, hits=hits, tries=tries)
        rules.remove(worse)


def _steps_toward(writer: TaskWriter, wish: Condition) -> list[Condition]:
    """The wish itself. If it can only be lost, whatever would spoil the exits that lose it."""
    if writer.can_meet(wish):
        return [wish]
    losing = (each for each in writer.model.rules(wish.factor) if each.value not in wish.values)
    opposites = []
    for condition in (each for rule in losing for each in rule.conditions):
        others = set(writer.experience.bins[condition.factor].lows.tolist()) - set(condition.values)
        opposites += [replace(condition, values=tuple(others))] if len(others) == 1 else []
    return list(filter(writer.can_meet, opposites))
