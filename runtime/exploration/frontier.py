"""Walks to wherever a move has been tried least, in a world of narrow variables."""

from collections.abc import Sequence

import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.geometry import Grid
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.runtime.exploration.atlas import UNKNOWN, Atlas
from hierarq.runtime.exploration.log import Log
from hierarq.runtime.exploration.roaming import RESTART, Plan

STRAYING = 8  # steps
PATIENCE = 8  # steps that get no nearer


def states_of(components: Components) -> Grid:
    """Noise is left out, and so is whatever nothing has been seen to depend on."""
    model = components.model
    relevant = model.causes([*model.controlled, *model.parents(REWARD)])
    return Grid([each for each in relevant if not model.experience.bins[each].is_wide])


def frontier(
    experience: Experience,
    states: Grid,
    switches: Sequence[int],
    log: Log,
    random: np.random.Generator,
) -> Plan:
    """A rare setting of the switches makes its states worth more, and so does a rare payment."""
    atlas, count = Atlas(experience, states, experience.ruins), len(experience.moves)
    settings = Grid(switches).numbers(experience.states)
    rarity = np.bincount(settings)[settings[atlas.examples]] ** -0.5
    rare_pay = atlas.total(experience.pays) * rarity.max() / (1 + experience.pays.sum())
    prizes = (rarity + 4 * rare_pay) / (1 + atlas.tries) * random.uniform(0.8, 1, atlas.tries.shape)
    ends = np.zeros(len(experience.states))
    ends[experience.origins[experience.terminated] + 1] = 1
    prizes[:, np.bincount(atlas.cells, 1 - ends) == 0] = 0  # Nothing can be tried after the end.
    worths = atlas.toward(prizes.max(axis=0))
    from_start = worths[:, atlas.cells[experience.starts]].max(axis=0).mean()

    highest, stalled, straying = 0.0, 0, 0
    while True:
        if (cell := atlas.locate(log.state)) == UNKNOWN:
            yield int(random.integers(count))
            continue
        onward, untried = worths[:, cell].argmax(), prizes[:, cell].argmax()
        worth, prize = worths[onward, cell], prizes[untried, cell]
        if 4 * max(worth, prize) < from_start and not straying:
            highest, stalled, straying = 0.0, 0, 2
            yield RESTART
        elif straying or prize >= worth or stalled > PATIENCE:
            highest, stalled = 0.0, 0
            straying = straying - 1 if straying else int(random.integers(STRAYING))
            prizes[untried, cell] /= 2
            yield int(untried)
        else:
            highest, stalled = max(highest, worth), 0 if worth > highest else stalled + 1
            yield int(onward)
