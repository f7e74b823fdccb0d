"""Every step teaches every node that could have taken it, with every list of arguments."""

from hierarq.compiler.bytecode import NONE, Chooser, Effect, Outcome
from hierarq.runtime.learning import experience
from hierarq.runtime.learning.subtasks import rewards
from hierarq.runtime.learning.tables import row_of
from hierarq.runtime.learning.values import surveyed, update, worth
from hierarq.runtime.machine.evaluate import compute
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.stack import is_own_ending, prepare, same_call, spare_level
from hierarq.runtime.machine.state import BEFORE, NOW, Record, State
from hierarq.runtime.machine.survey import survey


@kernel
def teach_pupils(m: State, lane: int, stepped: bool) -> None:
    """After a step, or at an episode's start to find out who could run from there."""
    shared_row, shared_outlook = NONE, NONE
    for number in range(len(m.pupils)):
        outlook = m.pupils[number].outlook
        if outlook != shared_outlook:
            shared_row, shared_outlook = NONE, outlook
        try:
            shared_row = _teach(m, lane, number, stepped, shared_row)
        except Exception:
            # A clause may be undefined for a call that the program would never make here.
            m.could_run[lane, number] = False


@kernel
def _teach(m: State, lane: int, number: int, stepped: bool, row: int) -> int:
    """Gives the row of experience that pupils with the same outlook share."""
    pupil, level = m.pupils[number], spare_level(m)
    node = m.nodes[pupil.node]
    compute(m, pupil.arguments, lane, level, NOW)
    for at in range(node.arity):
        m.locals[lane, level, at] = m.outputs[at]

    still_runs = False
    if stepped:
        top = m.lanes[lane].top
        frame = m.frames[lane, top]
        acted = frame.node == pupil.node and same_call(m, lane, pupil.node, level, top)
        if acted:
            still_runs = frame.outcome == Outcome.RUNNING
            row = _learn(m, lane, node, frame.alternative, frame.outcome, True, row)
        elif m.could_run[lane, number]:
            outcome = compute(m, node.shared_ending, lane, level, NOW)
            still_runs = outcome == Outcome.RUNNING
            alternative = alternative_for_action(m, lane, level, m.sites[node.site])
            if alternative != NONE:
                row = _learn(m, lane, node, alternative, outcome, False, row)
    m.could_run[lane, number] = (
        still_runs or compute(m, node.shared_start, lane, level, NOW) == Outcome.RUNNING
    )
    return row


@kernel
def alternative_for_action(m: State, lane: int, level: int, site: Record) -> int:
    """The alternative that was available before the step and is the action taken, if any."""
    for number in range(site.alternatives):
        alternative = m.alternatives[site.first_alternative + number]
        if alternative.effect == Effect.ACT_CONTINUOUSLY:
            return number
        is_action = alternative.effect == Effect.ACT
        if is_action and prepare(m, lane, level, alternative, level, BEFORE):  # noqa: SIM102
            if m.outputs[0] == m.actions[lane, 0]:
                return number
    return NONE


@kernel
def _learn(
    m: State, lane: int, node: Record, alternative: int, outcome: int, acted: bool, row: int
) -> int:
    level, site = spare_level(m), m.sites[node.site]
    goes_on = not (m.lanes[lane].final or is_own_ending(outcome))
    if goes_on and not survey(m, lane, level, node.site, NOW, True):
        goes_on = False
        outcome = Outcome.FAILED.value if outcome == Outcome.RUNNING else outcome
    earned, pseudo = rewards(m, lane, level, node, outcome)
    discount = node.gamma if goes_on else 0.0

    if site.chooser != Chooser.NETWORK:
        future = surveyed(m) if goes_on else worth(0.0)
        entry = row_of(m, lane, level, node.site, BEFORE, True) + alternative
        update(m, entry, site, (earned, 0.0, pseudo), discount, future, True, False)
        return row

    is_new = row == NONE
    if is_new:
        row = experience.new_row(m, site.network, alternative)
        if m.alternatives[site.first_alternative].effect == Effect.ACT_CONTINUOUSLY:
            experience.copy_controls(m, row, m.lanes[lane].question)
    head = experience.write_features(m, row, experience.START, lane, level, node.site, BEFORE)
    if goes_on:
        experience.write_features(m, row, experience.END, lane, level, node.site, NOW)
        experience.write_mask(m, row, experience.END)
    if acted:
        question = experience.question_row(m, lane, m.lanes[lane].top, node.site)
        experience.mark_chosen(m, row, question, outcome)
    experience.write_lesson(m, row, head, earned + pseudo, discount)
    m.run[0].emitted += is_new
    return row
