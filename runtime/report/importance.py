"""Which inputs matter to a choice: how far it changes when each is shuffled among real states."""

from dataclasses import replace

import numpy as np

from hierarq.compiler.bytecode import ENV_REWARD_CELL, LAST_ACTION_CELL
from hierarq.compiler.checked import Node
from hierarq.compiler.spaces import path_text
from hierarq.compiler.terms import Form, reads
from hierarq.runtime.inspection.appraisal import Appraisal, appraise
from hierarq.runtime.inspection.situations import Situations
from hierarq.runtime.inspection.subject import Subject

FEWEST_GROUPS = 3  # With fewer inputs than this, each item of a vector is shuffled by itself.
MOST_GROUPS = 128


def importances(
    subject: Subject, site: int, situations: Situations, random: np.random.Generator
) -> dict[str, float]:
    """The share of choices that change, or for real ones their mean change, over half the range."""
    node, bytecode = subject.program.sites[site][0], subject.program.bytecode
    columns = {cell: at for at, cell in enumerate(bytecode.state_cells.tolist())}
    before, order = appraise(subject, site, situations), random.permutation(len(situations))
    shuffled = {}
    for name, cells in _inputs(subject, node).items():
        for cell in cells:  # It grows, since what `prev` reads must move along.
            cells += [bytecode.earlier[cell]] if cell in bytecode.earlier else []
        own, mixed = [columns[each] for each in cells], situations.cells.copy()
        mixed[:, own] = mixed[order][:, own]
        shuffled[name] = replace(situations, cells=mixed)
    rows = np.arange(len(situations))[:, None]
    for parameter in node.parameters:
        own, mixed = [int(each.value) for each in parameter.values.flat], situations.locals.copy()
        mixed[rows, situations.tops[:, None], own] = situations.own_locals[order][:, own]
        shuffled[parameter.name] = replace(situations, locals=mixed)
    found = {name: _change(before, appraise(subject, site, x)) for name, x in shuffled.items()}
    return dict(sorted(found.items(), key=lambda each: -each[1]))


def _inputs(subject: Subject, node: Node) -> dict[str, list[int]]:
    """The cells of each thing that the node's `sees` reads."""
    world, seen = subject.program.spec.world, reads(node.seen, Form.STATE)
    named = {path_text(leaf.path): each.values for leaf, each in world.state.inputs.items()}
    named |= {each.name: each.cells for each in world.variables}
    groups = {name: [int(x.value) for x in terms.flat] for name, terms in named.items()}
    groups["last_action"] = [LAST_ACTION_CELL + at for at in range(len(world.spaces.action_low))]
    groups["env_reward"] = [ENV_REWARD_CELL]
    groups = {name: cells for name, cells in groups.items() if seen.intersection(cells)}
    if len(groups) < FEWEST_GROUPS and len(seen) <= MOST_GROUPS:
        for name in [each for each in groups if each in named and named[each].ndim]:
            del groups[name]
            items = ((index, int(term.value)) for index, term in np.ndenumerate(named[name]))
            groups |= {f"{name}{list(index)}": [cell] for index, cell in items if cell in seen}
    if node.sees_image and world.state.image:
        groups["the image"] = [int(world.state.image.number.value)]
    return groups


def _change(before: Appraisal, after: Appraisal) -> float:
    both = before.is_known & after.is_known
    if not both.any():
        return 0.0
    changes = (before.best != after.best)[both].astype(float)
    if before.controls is not None and after.controls is not None:
        moved = np.abs(before.controls - after.controls)[both].mean(axis=1)
        changes = np.maximum(changes, moved)
    return float(changes.mean())
