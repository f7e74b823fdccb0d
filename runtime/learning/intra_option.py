"""Intra-option Q-learning.

After each step, a frame updates every alternative that would have taken the same action.
"""

from hierarq.compiler.bytecode import NONE, Chooser, Effect, Kind, Outcome
from hierarq.runtime.learning.relabel import alternative_for_action
from hierarq.runtime.learning.tables import row_of
from hierarq.runtime.learning.values import Future, surveyed, update, worth
from hierarq.runtime.machine.evaluate import compute
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.stack import is_own_ending, prepare, same_call, spare_level
from hierarq.runtime.machine.state import BEFORE, NOW, Record, State
from hierarq.runtime.machine.survey import best, survey, total, value


@kernel
def learn_within_options(m: State, lane: int, depth: int) -> None:
    frame = m.frames[lane, depth]
    site = m.sites[frame.site]
    for number in range(site.alternatives):
        alternative = m.alternatives[site.first_alternative + number]
        if not alternative.markov or (site.relabelled and alternative.effect == Effect.ACT):
            continue
        if _agrees(m, lane, depth, alternative, number == frame.alternative):
            _learn(m, lane, depth, alternative, number)


@kernel
def _agrees(m: State, lane: int, depth: int, alternative: Record, is_running: bool) -> bool:
    """Whether choosing it before the step would have led to this action."""
    level = spare_level(m)
    if not prepare(m, lane, depth, alternative, level, BEFORE):
        return False
    if alternative.effect == Effect.ACT:
        return bool(m.outputs[0] == m.actions[lane, 0])
    child = m.nodes[alternative.target]
    if is_running and depth < m.lanes[lane].top:
        is_running = same_call(m, lane, alternative.target, level, depth + 1)
    if not is_running and compute(m, child.start, lane, level, BEFORE) != Outcome.RUNNING:
        return False
    # Only a table that picks the action itself can be asked what it would have done.
    if child.kind == Kind.MACHINE or m.sites[child.site].chooser < Chooser.MAXQ:
        return is_running
    own = alternative_for_action(m, lane, level, m.sites[child.site])
    if own == NONE or not survey(m, lane, level, child.site, BEFORE, False):
        return is_running
    return total(m, 0, own) >= total(m, 0, best(m, 0))


@kernel
def _learn(m: State, lane: int, depth: int, alternative: Record, number: int) -> None:
    frame, level = m.frames[lane, depth], spare_level(m)
    node = m.nodes[frame.node]
    future, discount = worth(0.0), 0.0
    if not (m.lanes[lane].final or is_own_ending(frame.outcome)):
        continues = (
            alternative.effect == Effect.CALL
            and compute(m, m.nodes[alternative.target].ending, lane, level, NOW) == Outcome.RUNNING
            and prepare(m, lane, depth, alternative, level + 1, NOW)
            and same_call(m, lane, alternative.target, level, level + 1)
        )
        if survey(m, lane, depth, frame.site, NOW, True) and not continues:
            future, discount = surveyed(m), node.gamma
        elif continues:
            clean, beyond = value(m, 0, number)
            future, discount = Future(m.probes[0].entry + number, 1, clean, beyond), node.gamma
    entry = row_of(m, lane, depth, frame.site, BEFORE, True) + number
    parts, is_action = (frame.earned, 0.0, frame.pseudo), alternative.effect == Effect.ACT
    update(m, entry, m.sites[frame.site], parts, discount, future, is_action, False)
