"""Surveys one site in many situations, which need not be those of a running lane."""

import numpy as np
from numpy.typing import NDArray

from hierarq.compiler.bytecode import NONE, Chooser, Outcome, records
from hierarq.runtime.learning import experience
from hierarq.runtime.machine.evaluate import compute
from hierarq.runtime.machine.jit import entry_point, kernel
from hierarq.runtime.machine.references import by_reference
from hierarq.runtime.machine.state import NOW, Cells, Record, Records, State
from hierarq.runtime.machine.survey import best, survey

# A situation is not `defined` if a clause faults in it. `could_start` is about its top frame.
FINDING = records("top defined could_start entry best head")


@entry_point
def examine(
    state: State,
    site: int,
    cells: Cells,
    frames: Records,
    locals: Cells,
    findings: Records,
    offers: Records,
    features: NDArray[np.float32],
) -> None:
    """Fills the last three, on a spare machine with one lane. Each finding's `top` is given."""
    m = by_reference(state)
    for row in range(len(findings)):
        for at in range(cells.shape[1]):
            m.memory[0, NOW, m.state_cells[at]] = cells[row, at]
        for depth in range(findings[row].top + 1):
            m.frames[0, depth] = frames[row, depth]
            for at in range(locals.shape[2]):
                m.locals[0, depth, at] = locals[row, depth, at]
        try:
            _examine(m, site, findings[row], offers[row], features[row])
        except Exception:
            findings[row].defined = False


@kernel
def _examine(
    m: State, site: int, finding: Record, offers: Records, features: NDArray[np.float32]
) -> None:
    top, chooser = finding.top, m.sites[site].chooser
    finding.best = NONE
    if survey(m, 0, top, site, NOW, False) and chooser >= Chooser.MAXQ:
        finding.best = best(m, 0)
    finding.entry = m.probes[0].entry
    for number in range(len(offers)):
        offers[number] = m.offers[0, number]
    if chooser == Chooser.NETWORK:
        finding.head = experience.write_features(m, 0, experience.START, 0, top, site, NOW)
        for at in range(len(features)):
            features[at] = m.features[0, experience.START, at]
    verdict = compute(m, m.nodes[m.sites[site].node].start, 0, top, NOW)
    finding.defined, finding.could_start = True, verdict == Outcome.RUNNING
