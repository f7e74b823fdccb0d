"""What the learners do at each event in a step. The machine calls these only while learning."""

from hierarq.compiler.bytecode import NONE, Chooser, Kind, Outcome
from hierarq.runtime.learning import machines, subtasks
from hierarq.runtime.learning.intra_option import learn_within_options
from hierarq.runtime.learning.relabel import teach_pupils
from hierarq.runtime.learning.values import refresh_some, surveyed, worth
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.stack import is_own_ending
from hierarq.runtime.machine.state import NOW, Part, State
from hierarq.runtime.machine.survey import survey


@kernel
def stepped(m: State, lane: int) -> None:
    """The environment has answered, and each frame has its outcome."""
    this = m.lanes[lane]
    for at in range(this.pending):
        pending = m.pending[lane, at]
        pending.steps += 1
        pending.weight = pending.discount
        pending.discount *= m.nodes[m.frames[lane, pending.scope].node].gamma
    for depth in range(this.top + 1):
        frame = m.frames[lane, depth]
        if frame.scope != depth:
            continue
        if frame.trail > 0:
            segment = m.trails[lane, depth, frame.trail - 1]
            segment.weight = segment.discount
            segment.discount *= m.nodes[frame.node].gamma
        frame.earned = frame.pseudo = 0.0
        _pay(m, lane, depth)
        if m.sites[frame.site].chooser == Chooser.INTRA_OPTION and not m.sites[frame.site].frozen:
            try:  # noqa: SIM105
                learn_within_options(m, lane, depth)
            except Exception:
                pass  # It tries calls that the program may never make here.
    teach_pupils(m, lane, True)
    refresh_some(m)


@kernel
def ending(m: State, lane: int) -> None:
    """The frames from the lane's cut upward are about to be popped."""
    this = m.lanes[lane]
    cut, top = this.cut, this.top
    depth = top
    while depth >= cut and m.frames[lane, depth].scope >= cut:
        scope = m.frames[lane, depth].scope
        if m.frames[lane, scope].steps > 0:
            _pay(m, lane, scope)  # It may have ended only now, on the way to the next action.
        _end_scope(m, lane, scope, depth)
        this.cut, this.top = cut, top
        depth = scope - 1
    machines.move_on(m, lane, cut, Part.BEYOND.value)


@kernel
def choosing(m: State, lane: int) -> None:
    """The top frame has surveyed a choice, which completes the transitions that led to it."""
    top = m.lanes[lane].top
    frame = m.frames[lane, top]
    if m.sites[frame.site].chooser == Chooser.NETWORK:
        subtasks.finish_network(m, lane, top, True)
        machines.continue_network(m, lane, Outcome.RUNNING.value)
        return
    future = surveyed(m)
    subtasks.finish_table(m, lane, top, future)
    machines.finish(m, lane, frame.scope, top, future)


@kernel
def chose(m: State, lane: int, number: int, entry: int) -> None:
    top = m.lanes[lane].top
    if m.nodes[m.frames[lane, top].node].kind == Kind.MACHINE:
        machines.begin(m, lane, top, entry)
    else:
        subtasks.begin(m, lane, top, number, entry)


@kernel
def acting(m: State, lane: int) -> None:
    """The next action is settled."""
    for depth in range(m.lanes[lane].top):
        try:  # noqa: SIM105
            subtasks.extend(m, lane, depth)
        except Exception:
            pass  # The frame does not really choose here, so its clauses need not be defined.


@kernel
def _pay(m: State, lane: int, scope: int) -> None:
    """Brings the scope's rewards for this step up to date with its outcome."""
    frame = m.frames[lane, scope]
    earned, pseudo = subtasks.rewards(m, lane, scope, m.nodes[frame.node], frame.outcome)
    more_earned, more_pseudo = earned - frame.earned, pseudo - frame.pseudo
    frame.earned, frame.pseudo = earned, pseudo
    if frame.trail > 0:
        segment = m.trails[lane, scope, frame.trail - 1]
        segment.earned += segment.weight * more_earned
        segment.pseudo += segment.weight * more_pseudo
    for at in range(m.lanes[lane].pending):
        pending = m.pending[lane, at]
        if pending.scope == scope:
            machines.pay(m, pending, pending.weight * (more_earned + more_pseudo))


@kernel
def _end_scope(m: State, lane: int, scope: int, top: int) -> None:
    owner = m.frames[lane, scope]
    was_cut_off = not (m.lanes[lane].final or is_own_ending(owner.outcome))
    try:
        if m.nodes[owner.node].kind != Kind.MACHINE:
            _end_subtask(m, lane, scope, was_cut_off)
        if machines.is_waiting(m, lane, scope):
            is_known, future = True, worth(0.0)
            if was_cut_off:
                is_known, future = machines.look_ahead(m, lane, scope, top)
            if is_known:
                machines.finish(m, lane, scope, NONE, future)
    except Exception:
        pass  # What would have followed is undefined, so there is no target.
    machines.abandon(m, lane, scope)


@kernel
def _end_subtask(m: State, lane: int, depth: int, was_cut_off: bool) -> None:
    site = m.nodes[m.frames[lane, depth].node].site
    goes_on = was_cut_off and survey(m, lane, depth, site, NOW, True)
    if m.sites[site].chooser == Chooser.NETWORK:
        subtasks.finish_network(m, lane, depth, goes_on)
        return
    future = surveyed(m) if goes_on else worth(0.0)
    subtasks.finish_table(m, lane, depth, future)
    if depth > 0:
        m.frames[lane, depth - 1].unearned = future.clean
