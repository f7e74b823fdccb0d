"""Which exits of the level below a HEXQ level is offered, where, and what it must see to choose."""

from collections.abc import Iterator

import numpy as np

from hierarq.compiler.induction.conditions import Condition
from hierarq.compiler.induction.levels import Level
from hierarq.compiler.induction.model import CausalModel


def offers_at(model: CausalModel, level: Level, above: Level | None) -> dict[int, list[Condition]]:
    """Each action that has had an effect at this level, with the states in which it has."""
    experience = model.experience
    has_effect = experience.changed_any([x for x in level.factors if x in model.controlled])
    has_effect = (has_effect if above else has_effect | experience.pays)[level.steps]
    # A subtask keeps off its level's exits, unless it has nothing else or several goals.
    is_inside = has_effect & ~np.isin(level.steps, above.steps if above else level.steps)
    if is_inside.any() and len({state for state, _ in level.exits if state}) == 1:
        has_effect = is_inside
    states, actions = (
        experience.states[experience.origins[level.steps[has_effect]]],
        level.actions[has_effect],
    )
    return {
        action: list(_guard(model, level, states[actions == action], None if above else states))
        for action in np.unique(actions).tolist()
    }


def _guard(
    model: CausalModel, level: Level, worked: np.ndarray, covered: np.ndarray | None
) -> Iterator[Condition]:
    experience = model.experience
    for factor in level.factors:
        drifts = experience.rates[factor] and factor not in model.controlled
        if drifts or experience.bins[factor].is_wide:
            continue
        every, values = (
            set(np.unique(experience.before(factor)).tolist()),
            set(worked[:, factor].tolist()),
        )
        if covered is not None:  # At the top, where nothing is known to work, anything may.
            values |= every - set(covered[:, factor].tolist())
        if values < every:
            yield Condition.equal(factor, *sorted(values))


def seen_at(model: CausalModel, level: Level, below: Level) -> tuple[int, ...]:
    """Its own factors. Those below as well, if its own do not say which region it is in there."""
    experience, both = model.experience, [*below.factors, *level.factors]
    examples = np.unique(experience.keys(both)[experience.origins], return_index=True)[1]
    rows, cut = (
        experience.states[experience.origins[examples]][:, both].tolist(),
        len(below.factors),
    )
    pairs = {
        (below.regions[x], tuple(row[cut:]))
        for row in rows
        if (x := tuple(row[:cut])) in below.regions
    }
    return level.factors if len(pairs) == len({own for _, own in pairs}) else tuple(both)
