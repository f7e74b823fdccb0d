"""The transitions of tasks and options: from one choice to the next, or to the node's end.

With tables this is MAXQ-Q, or SMDP Q-learning where no child supplies its own
value. The transition is kept as a *trail* of segments, one for each state that the child passed
through, so that all those states learn from it.
"""

from hierarq.compiler.bytecode import NONE, OUTCOME_CELL, Chooser, Effect, Kind
from hierarq.runtime.learning import experience
from hierarq.runtime.learning.tables import row_of
from hierarq.runtime.learning.values import Future, update
from hierarq.runtime.machine.evaluate import as_real, compute
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.stack import prepare, same_call, spare_level
from hierarq.runtime.machine.state import NOW, Record, State


@kernel
def rewards(m: State, lane: int, level: int, node: Record, outcome: int) -> tuple[float, float]:
    """What a node learns for in this step, and its pseudo-reward."""
    m.memory[lane, NOW, OUTCOME_CELL] = outcome
    own = as_real(compute(m, node.reward, lane, level, NOW))
    if node.kind == Kind.OPTION:
        return own, 0.0
    return m.lanes[lane].objective, own


@kernel
def chosen(m: State, frame: Record) -> Record:
    return m.alternatives[m.sites[frame.site].first_alternative + frame.alternative]


@kernel
def begin(m: State, lane: int, depth: int, number: int, entry: int) -> None:
    """Opens the transition of a choice, unless it is learned step by step elsewhere."""
    frame = m.frames[lane, depth]
    site = m.sites[frame.site]
    alternative = m.alternatives[site.first_alternative + number]
    if site.frozen or (site.relabelled and alternative.effect <= Effect.ACT_CONTINUOUSLY):
        return
    if not (site.chooser == Chooser.INTRA_OPTION and alternative.markov):
        _add_segment(m, lane, depth, entry)


@kernel
def extend(m: State, lane: int, depth: int) -> None:
    """All-states updating: had the frame chosen the same call here, it would go the same way."""
    frame = m.frames[lane, depth]
    alternative = chosen(m, frame)
    if not (m.sites[frame.site].all_states and alternative.markov):
        return
    if 0 < frame.trail < m.trails.shape[2] and frame.chosen_at < frame.steps:
        spare = spare_level(m)
        if prepare(m, lane, depth, alternative, spare, NOW) and same_call(
            m, lane, alternative.target, spare, depth + 1
        ):
            entry = row_of(m, lane, depth, frame.site, NOW, True) + frame.alternative
            # A state that looks unchanged counts once, or long calls would outweigh short ones.
            if entry != m.trails[lane, depth, frame.trail - 1].entry:
                _add_segment(m, lane, depth, entry)


@kernel
def finish_table(m: State, lane: int, depth: int, future: Future) -> None:
    """Updates every state on the trail."""
    frame = m.frames[lane, depth]
    earned, pseudo, discount = 0.0, 0.0, 1.0
    for at in range(frame.trail - 1, -1, -1):
        segment, alternative = m.trails[lane, depth, at], chosen(m, frame)
        earned = segment.earned + segment.discount * earned
        pseudo = segment.pseudo + segment.discount * pseudo
        discount *= segment.discount
        parts = (earned, 0.0, pseudo)
        if alternative.decomposed:
            parts = (0.0, -discount * frame.unearned, pseudo)
        is_one_step = alternative.effect == Effect.ACT
        update(m, segment.entry, m.sites[frame.site], parts, discount, future, is_one_step, False)
    frame.trail, frame.unearned = 0, 0.0


@kernel
def finish_network(m: State, lane: int, depth: int, goes_on: bool) -> None:
    """Emits the transition. If value `goes_on`, the site has just been surveyed."""
    frame = m.frames[lane, depth]
    if frame.trail == 0:
        return
    segment = m.trails[lane, depth, 0]
    question = experience.question_row(m, lane, depth, frame.site)
    reward, level = segment.earned + segment.pseudo, depth if goes_on else NONE
    row = experience.emit(m, question, reward, segment.discount, frame.outcome, lane, level)
    if chosen(m, frame).effect == Effect.CALL:
        m.experience[row].child_outcome = m.frames[lane, depth + 1].outcome
    frame.trail = 0


@kernel
def _add_segment(m: State, lane: int, depth: int, entry: int) -> None:
    frame = m.frames[lane, depth]
    segment = m.trails[lane, depth, frame.trail]
    segment.entry = entry
    segment.earned = segment.pseudo = 0.0
    segment.discount = segment.weight = 1.0
    frame.trail += 1
