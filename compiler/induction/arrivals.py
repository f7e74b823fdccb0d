"""Finds exits that are really arrivals: any step onto a place works, from whichever side."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.experience import row_keys
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.rules import Rule

NEARLY_ALWAYS = 0.9


def with_arrivals(components: Components, rules: Iterable[Rule]) -> list[Rule]:
    groups: dict[object, list[Rule]] = {}
    for rule in rules:
        others = tuple(x for x in rule.conditions if x.factor not in components.ground_of)
        groups.setdefault((rule.value, rule.sources, rule.goal, others), []).append(rule)
    return [x for group in groups.values() for x in _arrivals(components, group) or group]


def _arrivals(components: Components, rules: list[Rule]) -> list[Rule]:
    """For rules that differ only in their places and moves. Empty if they are not arrivals."""
    experience, first = components.model.experience, rules[0]
    places = [
        x.column for each in rules for x in each.conditions if x.factor in components.ground_of
    ]
    columns = sorted(set(places), key=lambda each: each.factor)
    if first.goal is not None or len({components.ground_of[x.factor] for x in columns}) != 1:
        return []
    moves = tuple(components.moves_of(components.ground_of[columns[0].factor]))
    if not all(set(each.moves) <= set(moves) for each in rules):
        return []
    arrived = experience.states[
        experience.origins[np.concatenate([x.worked(experience) for x in rules])] + 1
    ]
    cells = np.unique(np.column_stack([each.read(arrived) for each in columns]), axis=0)
    if len(cells) > len(rules):
        return []

    others = tuple(x for x in first.conditions if x.factor not in components.ground_of)
    steps = replace(first, moves=moves).tried(experience)
    steps = steps[all_hold(others, experience.states[experience.origins[steps]])]
    before, after = (experience.states[experience.origins[steps] + each] for each in (0, 1))
    has_effect = (
        experience.pays[steps] if first.target == REWARD else after[:, first.target] == first.value
    )
    found, sides = [], experience.keys([each.factor for each in columns])
    for cell in cells.tolist():
        place = [Condition(column, (value,)) for column, value in zip(columns, cell, strict=True)]
        was_there = all_hold(place, before)
        arrives = all_hold(place, after) & ~was_there
        hits, tries = int(has_effect[arrives].sum()), int(arrives.sum())
        approaches = row_keys(
            np.column_stack([sides[experience.origins[steps]], experience.taken[steps]])
        )
        working, tried = (len(np.unique(approaches[x])) for x in (arrives & has_effect, arrives))
        if not hits or min(hits / tries, working / tried) < NEARLY_ALWAYS:
            return []
        # If it can be there already, it needs moves with which to step off and on again.
        own_moves = moves if was_there.any() else ()
        found.append(
            replace(first, moves=own_moves, conditions=(*others, *place), hits=hits, tries=tries)
        )
    return found
