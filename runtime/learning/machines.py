"""The transitions of machines, which run on past the machine's return to the end of its scope.

HAMQ learns from one choice to the very next. ALisp waits for the frame's own next choice, and
splits the reward on the way into three parts.
"""

from hierarq.compiler.bytecode import NONE, Chooser, Effect, Kind, Outcome
from hierarq.runtime.learning import experience
from hierarq.runtime.learning.tables import row_of
from hierarq.runtime.learning.values import Future, surveyed, update, worth
from hierarq.runtime.machine import stack
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.state import NOW, Part, Record, State
from hierarq.runtime.machine.survey import survey


@kernel
def begin(m: State, lane: int, depth: int, entry: int) -> None:
    frame, pending = m.frames[lane, depth], m.pending[lane, m.lanes[lane].pending]
    pending.entry, pending.site, pending.depth, pending.scope = (
        entry,
        frame.site,
        depth,
        frame.scope,
    )
    pending.part, pending.steps = Part.DURING, 0
    pending.during = pending.completion = pending.beyond = 0.0
    pending.discount = pending.weight = 1.0
    m.lanes[lane].pending += 1


@kernel
def is_waiting(m: State, lane: int, scope: int) -> bool:
    count = m.lanes[lane].pending
    return bool(count > 0 and m.pending[lane, count - 1].scope == scope)


@kernel
def move_on(m: State, lane: int, depth: int, part: int) -> None:
    """From now on, the choices made at this depth or deeper earn for a later part."""
    for at in range(m.lanes[lane].pending):
        pending = m.pending[lane, at]
        if pending.depth >= depth:
            pending.part = max(pending.part, part)


@kernel
def pay(m: State, pending: Record, amount: float) -> None:
    if pending.part == Part.COMPLETION or m.sites[pending.site].chooser != Chooser.ALISP:
        pending.completion += amount
    elif pending.part == Part.DURING:
        pending.during += amount
    else:
        pending.beyond += amount


@kernel
def finish(m: State, lane: int, scope: int, depth: int, future: Future) -> None:
    """Updates the choices that lead to the scope's next choice, at `depth`, or to its end."""
    while is_waiting(m, lane, scope):
        pending = m.pending[lane, m.lanes[lane].pending - 1]
        is_alisp = m.sites[pending.site].chooser == Chooser.ALISP
        has_returned = pending.part == Part.BEYOND
        if is_alisp and not has_returned and depth > pending.depth:
            return
        _update(m, lane, future, is_alisp and has_returned)


@kernel
def continue_network(m: State, lane: int, outcome: int) -> None:
    """The top frame has surveyed a network's choice. If that network made the scope's last one,
    it learns from the state itself. Other learners will take the state's value as a number."""
    top = m.lanes[lane].top
    frame = m.frames[lane, top]
    for at in range(m.lanes[lane].pending):
        pending = m.pending[lane, at]
        site = m.sites[pending.site]
        is_same = site.chooser == Chooser.NETWORK and site.node == frame.node
        if is_same and pending.scope == frame.scope:
            experience.emit(
                m, pending.entry, pending.completion, pending.discount, outcome, lane, top
            )
            pending.entry = NONE


@kernel
def pass_through(m: State, lane: int) -> None:
    """Learns a value for a `do` too, in case the scope is ever cut off before its next choice."""
    top = m.lanes[lane].top
    frame = m.frames[lane, top]
    if is_waiting(m, lane, frame.scope) and not _enters_machine(m, m.sites[frame.site]):
        entry = row_of(m, lane, top, frame.site, NOW, True)
        if m.sites[m.pending[lane, m.lanes[lane].pending - 1].site].chooser == Chooser.WRITTEN:
            _update(m, lane, _passing(m, entry), False)
        begin(m, lane, top, entry)


@kernel
def look_ahead(m: State, lane: int, scope: int, top: int) -> tuple[bool, Future]:
    """What would have followed in a scope that was cut off, whose last machine is at `top`.

    The doomed frames run on to their next site. Also gives whether a table knows its value.
    """
    this, frames = m.lanes[lane], m.frames[lane]
    last = min(top + 1, this.top)
    this.top, this.cut = top, top + 1
    if last > top and frames[last].outcome == Outcome.INTERRUPTED:
        frames[top].pc = m.sites[frames[top].site].pc
    for depth in range(scope + 1, last + 1):
        if frames[depth].outcome != Outcome.INTERRUPTED:
            stack.end(m, lane, depth, frames[depth].outcome)
            break

    while this.cut > scope:
        stack.pop_ended(m, lane)
        if not stack.run_to_site(m, lane):
            continue
        number = frames[this.top].site
        site = m.sites[number]
        if site.chooser == Chooser.WRITTEN and _enters_machine(m, site):
            stack.take(m, lane, 0)
        elif site.chooser == Chooser.WRITTEN:
            return True, _passing(m, row_of(m, lane, this.top, number, NOW, True))
        elif survey(m, lane, this.top, number, NOW, True):
            continue_network(m, lane, Outcome.INTERRUPTED.value)
            return site.chooser >= Chooser.MAXQ, surveyed(m)
        elif m.nodes[site.node].kind == Kind.MACHINE:
            stack.refuse(m, lane)
        else:
            break  # The owner would fail, and that must not reach the frames that live on.
    return True, worth(0.0)


@kernel
def abandon(m: State, lane: int, scope: int) -> None:
    while is_waiting(m, lane, scope):
        m.lanes[lane].pending -= 1


@kernel
def _enters_machine(m: State, site: Record) -> bool:
    only = m.alternatives[site.first_alternative]
    return bool(only.effect == Effect.CALL and m.nodes[only.target].kind == Kind.MACHINE)


@kernel
def _passing(m: State, entry: int) -> Future:
    return Future(entry, 1, m.entries[entry].completion, m.entries[entry].beyond)


@kernel
def _update(m: State, lane: int, future: Future, is_beyond: bool) -> None:
    """Closes the latest pending choice."""
    m.lanes[lane].pending -= 1
    pending = m.pending[lane, m.lanes[lane].pending]
    parts, site = (pending.during, pending.completion, pending.beyond), m.sites[pending.site]
    if site.chooser != Chooser.NETWORK:
        is_one_step = pending.steps <= 1
        update(m, pending.entry, site, parts, pending.discount, future, is_one_step, is_beyond)
    elif pending.entry != NONE:
        reward = pending.completion + pending.discount * (future.clean + future.beyond)
        experience.emit(m, pending.entry, reward, 0.0, Outcome.INTERRUPTED.value, lane, NONE)
