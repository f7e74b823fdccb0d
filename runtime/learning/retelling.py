"""Runs a node's clauses over states that have passed, under arguments that it was not given.

These work on a spare machine with one lane. A *snapshot* is the state cells of one moment.
"""

import numpy as np
from numpy.typing import NDArray

from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.runtime.learning import experience
from hierarq.runtime.learning.experience import END, START
from hierarq.runtime.learning.subtasks import rewards
from hierarq.runtime.machine.evaluate import as_real, compute
from hierarq.runtime.machine.jit import entry_point, kernel
from hierarq.runtime.machine.references import by_reference
from hierarq.runtime.machine.stack import is_own_ending, spare_level
from hierarq.runtime.machine.state import NOW, Cells, Record, Records, State
from hierarq.runtime.machine.survey import survey


@entry_point
def evaluate_each(
    state: State, routine: int, snapshots: Cells, arguments: Cells, results: Cells, outputs: Cells
) -> None:
    """The result is NONE where the routine is undefined."""
    m = by_reference(state)
    for row in range(len(snapshots)):
        _recall(m, snapshots[row], arguments[row])
        try:
            results[row] = compute(m, routine, 0, spare_level(m), NOW)
        except Exception:
            results[row] = NONE
        for at in range(outputs.shape[1]):
            outputs[row, at] = m.outputs[at]


@entry_point
def retell(
    state: State, node: int, tape: NDArray[np.int64], stretches: Records, arguments: Cells
) -> None:
    """Writes a row of experience for each stretch of the tape. Those that cannot be had teach no
    head."""
    m = by_reference(state)
    m.run[0].first_emitted = 0
    for row in range(len(stretches)):
        m.run[0].emitted, stretch = row, stretches[row]
        experience.new_row(m, NONE, stretch.alternative)
        try:  # noqa: SIM105
            _retell(m, m.nodes[node], row, tape[stretch.lane], stretch, arguments[row])
        except Exception:
            pass  # A clause may be undefined for a call that the program would never make.


@kernel
def _retell(m: State, node: Record, row: int, tape: Cells, stretch: Record, given: Cells) -> None:
    level, now = spare_level(m), stretch.start
    _recall(m, tape[now % len(tape)], given)
    survey(m, 0, level, node.site, NOW, False)
    if not m.offers[0, stretch.alternative].available:
        return
    experience.write_features(m, row, START, 0, level, node.site, NOW)
    experience.write_mask(m, row, START)

    reward, discount, outcome = 0.0, 1.0, Outcome.RUNNING.value
    while now < stretch.end and outcome == Outcome.RUNNING:
        now += 1
        _recall(m, tape[now % len(tape)], given)
        m.lanes[0].objective = as_real(compute(m, m.header[0].objective, 0, level, NOW))
        outcome = compute(m, node.shared_ending, 0, level, NOW)
        earned, pseudo = rewards(m, 0, level, node, outcome)
        reward += discount * (earned + pseudo)
        discount *= node.gamma
    is_over = is_own_ending(outcome) or (stretch.final != 0 and now == stretch.end)
    if is_over or not survey(m, 0, level, node.site, NOW, False):
        discount = 0.0
    else:
        experience.write_features(m, row, END, 0, level, node.site, NOW)
        experience.write_mask(m, row, END)
    experience.write_lesson(m, row, 0, reward, discount)


@kernel
def _recall(m: State, snapshot: Cells, arguments: Cells) -> None:
    for at in range(len(snapshot)):
        m.memory[0, NOW, m.state_cells[at]] = snapshot[at]
    for at in range(len(arguments)):
        m.locals[0, spare_level(m), at] = arguments[at]
