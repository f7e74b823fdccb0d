"""One step of the whole machine, for every lane: from the environment's answer to an action."""

from hierarq.compiler.bytecode import NONE, Chooser, Outcome
from hierarq.runtime.learning import events, machines
from hierarq.runtime.learning.relabel import teach_pupils
from hierarq.runtime.learning.tables import has_room
from hierarq.runtime.machine import choices, stack
from hierarq.runtime.machine.evaluate import compute
from hierarq.runtime.machine.jit import entry_point, inlined, kernel
from hierarq.runtime.machine.references import by_reference
from hierarq.runtime.machine.state import NOW, Part, Pauses, State, Status
from hierarq.runtime.machine.world import simulate

# What `advance` reports, as bits.
SOME_ASK = 1
SOME_OVER = 2
NEEDS_ROOM = 4

PAUSE_FUEL = 50  # Pausing is slow, so a loop that never acts is stopped sooner.


@entry_point
def advance(state: State, environments_answered: bool) -> int:
    """Runs each lane until it acts, asks a network, pauses, or its episode is over.

    Call it again, with the questions answered and the tables grown, until it needs neither.
    """
    m = by_reference(state)
    while True:
        report = _advance_lanes(m, environments_answered)
        if m.run[0].rounds == 0 or report & NEEDS_ROOM:
            return report
        m.run[0].rounds -= 1
        simulate(m)
        environments_answered = True


@kernel
def _advance_lanes(m: State, environments_answered: bool) -> int:
    report = 0
    for lane in range(len(m.lanes)):
        this = m.lanes[lane]
        if environments_answered and this.status == Status.OVER:
            this.status = Status.STARTING
        elif environments_answered and this.status == Status.ACTING:
            this.status = Status.STEPPED
        while this.status >= Status.STARTING or this.status == Status.ASKING:
            if this.status != Status.ASKING and not has_room(m):
                report |= NEEDS_ROOM
                break
            _move(m, lane)
            if this.status == Status.ASKING:
                report |= SOME_ASK
                break
            if this.status == Status.OVER:
                report |= SOME_OVER
    return report


@entry_point
def sense(state: State, is_first: bool) -> float:
    """Computes the first lane's variables, runs no node, and gives the step's objective."""
    m = by_reference(state)
    stack.observe(m, 0, is_first)
    objective: float = m.lanes[0].objective
    return objective


@kernel
def _move(m: State, lane: int) -> None:
    this, learning = m.lanes[lane], m.run[0].learning != 0
    status, this.status = this.status, Status.RUNNING
    number = NONE
    if status == Status.STARTING:
        _start_episode(m, lane)
    elif status == Status.STEPPED:
        stack.observe(m, lane, False)
        stack.judge(m, lane)
        if learning:
            events.stepped(m, lane)
        elif m.run[0].polling:
            choices.poll(m, lane)
    elif status == Status.ASKING:
        number = choices.answer(m, lane)
    elif this.cut <= this.top:
        if not _pauses(m, lane, False):
            _unwind(m, lane)
    elif stack.run_to_site(m, lane) and not _pauses(m, lane, True):
        machines.move_on(m, lane, this.top, Part.COMPLETION.value)
        number = choices.choose(m, lane)
    if number != NONE and stack.take(m, lane, number):
        this.status = Status.ACTING
        if learning:
            events.acting(m, lane)


@inlined
def _pauses(m: State, lane: int, is_at_site: bool) -> bool:
    this, pauses = m.lanes[lane], m.run[0].pauses
    if pauses == Pauses.NEVER or this.resumed:
        this.resumed = False
        return False
    if pauses == Pauses.EVERYWHERE or (
        is_at_site and m.sites[m.frames[lane, this.top].site].chooser != Chooser.WRITTEN
    ):
        this.status = Status.PAUSED
        this.fuel -= PAUSE_FUEL
    return bool(this.status == Status.PAUSED)


@kernel
def _start_episode(m: State, lane: int) -> None:
    this, root = m.lanes[lane], m.run[0].root
    this.top, this.pending, this.final, this.steps, this.episode_return = NONE, 0, False, 0, 0.0
    for at in range(m.actions.shape[1]):
        m.actions[lane, at] = m.run[0].no_action
    stack.observe(m, lane, True)
    stack.push(m, lane, root)
    verdict = compute(m, m.nodes[root].start, lane, 0, NOW)
    if verdict != Outcome.RUNNING:
        stack.end(m, lane, 0, verdict)
    elif m.run[0].learning:
        teach_pupils(m, lane, False)


@kernel
def _unwind(m: State, lane: int) -> None:
    this = m.lanes[lane]
    stack.tally_ended(m, lane)
    if this.cut == 0:
        this.status = Status.OVER
        this.ended_by_root = m.frames[lane, 0].outcome != Outcome.INTERRUPTED
        _score(m, lane)
    if m.run[0].learning:
        events.ending(m, lane)
    stack.pop_ended(m, lane)


@kernel
def _score(m: State, lane: int) -> None:
    this, run = m.lanes[lane], m.run[0]
    run.empty_episodes = 0 if this.steps else run.empty_episodes + 1
    if m.frames[lane, 0].node == run.scored:
        m.returns[run.episodes % len(m.returns)] = this.episode_return
        run.episodes += 1
        run.all_returns += this.episode_return
