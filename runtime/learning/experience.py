"""Writes the questions that networks answer, and the transitions that they learn from."""

from hierarq.compiler.bytecode import NONE, Kind
from hierarq.runtime.machine.evaluate import as_real, compute
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.state import NOW, State

START, END = 0, 1
REWARD, DISCOUNT, APPLIES = 0, 1, 2


@kernel
def question_row(m: State, lane: int, depth: int, site: int) -> int:
    """A machine's question outlives its frame, so it is filed under its scope's depth."""
    is_machine = m.nodes[m.sites[site].node].kind == Kind.MACHINE
    block = 1 + m.sites[site].network if is_machine else 0
    return int((block * len(m.lanes) + lane) * m.header[0].depth + depth)


@kernel
def write_features(
    m: State, row: int, side: int, lane: int, level: int, site: int, moment: int
) -> int:
    """Gives the head that they are for."""
    first = m.sites[site].first_input
    m.features[row, side, :first] = 0
    for depth in range(m.frames[lane, level].scope if first else level, level):
        waiting = m.sites[m.frames[lane, depth].site]
        compute(m, waiting.slot_features, lane, depth, moment)
        _copy_outputs(m, row, side, waiting.slot)
    head = compute(m, m.sites[site].features, lane, level, moment)
    _copy_outputs(m, row, side, first)
    return head


@kernel
def _copy_outputs(m: State, row: int, side: int, first: int) -> None:
    for at in range(m.run[0].outputs):
        m.features[row, side, first + at] = as_real(m.outputs[at])


@kernel
def write_mask(m: State, row: int, side: int) -> None:
    """Records what the last survey found available."""
    site = m.sites[m.probes[0].site]
    m.masks[row, side] = False
    for number in range(site.alternatives):
        m.masks[row, side, site.first_output + number] = m.offers[0, number].available


@kernel
def emit(
    m: State, question: int, reward: float, discount: float, outcome: int, lane: int, level: int
) -> int:
    """Completes a question's transition, and gives its row.

    Unless `level` is NONE it leads to the last survey.
    """
    asked = m.experience[question]
    row = new_row(m, asked.network, asked.alternative)
    mark_chosen(m, row, question, outcome)
    if level != NONE:
        write_features(m, row, END, lane, level, m.probes[0].site, NOW)
        write_mask(m, row, END)
    write_lesson(m, row, asked.head, reward, discount if level != NONE else 0.0)
    m.run[0].emitted += 1
    return row


@kernel
def new_row(m: State, network: int, alternative: int) -> int:
    """An empty transition, which ends nowhere and teaches no head yet."""
    row = m.run[0].first_emitted + m.run[0].emitted
    header = m.experience[row]
    header.network, header.alternative = network, alternative
    header.stream = header.head = header.mode = header.outcome = header.child_outcome = NONE
    header.greedy = False
    m.features[row] = 0
    m.masks[row] = True
    m.controls[row] = 0
    m.lessons[row] = 0
    return int(row)


@kernel
def mark_chosen(m: State, row: int, question: int, outcome: int) -> None:
    """Says that the transition followed a real choice."""
    header, asked = m.experience[row], m.experience[question]
    header.stream, header.head, header.greedy = question, asked.head, asked.greedy
    header.outcome, header.mode = outcome, asked.mode
    for at in range(m.features.shape[2]):
        m.features[row, START, at] = m.features[question, START, at]
    for at in range(m.masks.shape[2]):
        m.masks[row, START, at] = m.masks[question, START, at]
    copy_controls(m, row, question)


@kernel
def copy_controls(m: State, row: int, question: int) -> None:
    for at in range(m.controls.shape[1]):
        m.controls[row, at] = m.controls[question, at]


@kernel
def write_lesson(m: State, row: int, head: int, reward: float, discount: float) -> None:
    m.lessons[row, REWARD, head] = reward
    m.lessons[row, DISCOUNT, head] = discount
    m.lessons[row, APPLIES, head] = 1
