"""Works out what `Root` is after, from the exits that pay."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.rules import Rule

NEARLY_ALWAYS = 0.95


def as_goal(components: Components, rule: Rule) -> Rule:
    """If the episode's last payment is simply that of setting a switch, the rule says so."""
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
        steps = np.flatnonzero(
            experience.changed[:, switch] & (experience.after(switch) == after[0])
        )
        steps = steps[all_hold(others, experience.states[experience.origins[steps]])]
        if experience.pays[steps].mean() >= NEARLY_ALWAYS:
            goal = Condition.equal(switch, after[0].item())
            return replace(rule, conditions=(*others, goal), moves=(), goal=switch)
    return rule


def split_wishes(components: Components, rules: list[Rule]) -> tuple[list[Rule], list[Condition]]:
    """A flag that only makes a payment larger is a *wish*, not a need."""
    bins, wishes = components.model.experience.bins, []
    rules = sorted(rules, key=lambda each: -each.value)
    while True:
        for better, worse in combinations(rules, 2):
            differing = set(better.conditions) ^ set(worse.conditions)
            factors = {each.factor for each in differing}
            is_alike = (better.moves, better.goal) == (worse.moves, worse.goal)
            if (
                is_alike
                and len(factors) == 1
                and len(bins[min(factors)]) == 2
                and better.goal not in factors
            ):
                break
        else:
            return rules, list(dict.fromkeys(wishes))
        wishes += [each for each in better.conditions if each in differing]
        shared = tuple(each for each in better.conditions if each not in differing)
        counts = {"hits": better.hits + worse.hits, "tries": better.tries + worse.tries}
        rules[rules.index(better)] = replace(better, conditions=shared, **counts)  # type: ignore[arg-type]
        rules.remove(worse)
