"""Makes the top frame's choice, by table, by lot, or by asking a network."""

from hierarq.compiler.bytecode import NONE, Chooser, Kind, Outcome
from hierarq.runtime.learning import events, experience, exploration, machines
from hierarq.runtime.learning.experience import END, START
from hierarq.runtime.learning.values import worth
from hierarq.runtime.machine import stack
from hierarq.runtime.machine.jit import inlined, kernel
from hierarq.runtime.machine.state import NOW, State, Status
from hierarq.runtime.machine.survey import best, survey, total

QUESTION_FUEL = 1_000  # Asking is slow, so a loop that only asks is stopped sooner.


@kernel
def choose(m: State, lane: int) -> int:
    """The alternative to take. It is NONE if the frame cannot choose, or waits for a network."""
    top, learning = m.lanes[lane].top, m.run[0].learning != 0
    frame = m.frames[lane, top]
    chooser = m.sites[frame.site].chooser
    if chooser == Chooser.WRITTEN:
        if learning:
            machines.pass_through(m, lane)
        return 0
    if stack.out_of_choices(m, frame):
        stack.end(m, lane, top, Outcome.TIMED_OUT.value)
        return NONE
    if not survey(m, lane, top, frame.site, NOW, learning):
        stack.refuse(m, lane)
        return NONE
    frame.choices += 1
    if m.run[0].pauses and m.lanes[lane].forced != NONE:
        return int(m.lanes[lane].forced)
    if chooser == Chooser.UNIFORM:
        return exploration.pick_uniformly(m, lane)

    _set_idlers_aside(m, lane)
    if learning:
        events.choosing(m, lane)
    if chooser == Chooser.NETWORK:
        _ask(m, lane)
        return NONE
    explores = learning and not m.sites[frame.site].frozen
    number = exploration.explore(m, lane) if explores else best(m, 0)
    m.entries[m.probes[0].entry + number].stamp = _stamp(m, lane)
    if learning:
        events.chose(m, lane, number, m.probes[0].entry + number)
    return number


@kernel
def answer(m: State, lane: int) -> int:
    """The alternative that the network picked."""
    this = m.lanes[lane]
    reply, frame = m.experience[this.question], m.frames[lane, this.top]
    number = reply.alternative - m.sites[frame.site].first_output
    if m.run[0].learning:
        machines.finish(m, lane, frame.scope, this.top, worth(reply.value))
        events.chose(m, lane, number, this.question)
    return int(number)


@kernel
def poll(m: State, lane: int) -> None:
    """Greedy execution: interrupts the highest running call that a table would not make now."""
    this, spare = m.lanes[lane], stack.spare_level(m)
    for depth in range(min(this.top, this.cut - 1)):
        frame, child = m.frames[lane, depth], m.frames[lane, depth + 1]
        site = m.sites[frame.site]
        kinds = m.nodes[frame.node].kind, m.nodes[child.node].kind
        if site.chooser < Chooser.MAXQ or min(kinds[0], kinds[1]) == Kind.MACHINE:
            continue
        running = m.alternatives[site.first_alternative + frame.alternative]
        if not stack.prepare(m, lane, depth, running, spare, NOW):
            continue
        is_stale = not stack.same_call(m, lane, child.node, spare, depth + 1)
        survey(m, lane, depth, frame.site, NOW, False)
        is_beaten = m.offers[0, frame.alternative].available != 0 and (
            total(m, 0, best(m, 0)) > total(m, 0, frame.alternative)
        )
        if is_stale or is_beaten:
            for above in range(depth + 1, this.cut):
                m.frames[lane, above].outcome = Outcome.INTERRUPTED
            this.cut = depth + 1
            return


@kernel
def _ask(m: State, lane: int) -> None:
    this = m.lanes[lane]
    site = m.frames[lane, this.top].site
    this.status, this.question = Status.ASKING, _question(m, lane)
    this.fuel -= QUESTION_FUEL
    row = this.question
    m.experience[row].network, m.experience[row].stamp = m.sites[site].network, _stamp(m, lane)
    m.experience[row].head = experience.write_features(m, row, START, lane, this.top, site, NOW)
    experience.write_mask(m, row, START)
    if m.frames[lane, this.top].choices == 1:
        m.experience[row].mode = NONE


@kernel
def _set_idlers_aside(m: State, lane: int) -> None:
    """An alternative that just came back without acting costs nothing, so a learner would pick
    it for ever. It is skipped until the next step, if there is any other."""
    count = m.sites[m.probes[0].site].alternatives
    stamp, any_idler, any_other = _stamp(m, lane), False, False
    for number in range(count):
        if m.offers[0, number].available:
            has_idled = _idled(m, lane, number, stamp)
            any_idler, any_other = any_idler or has_idled, any_other or not has_idled
    for number in range(count if any_idler and any_other else 0):
        m.offers[0, number].available &= not _idled(m, lane, number, stamp)


@inlined
def _idled(m: State, lane: int, number: int, stamp: int) -> bool:
    top, site = m.lanes[lane].top, m.probes[0].site
    if m.sites[site].chooser != Chooser.NETWORK:
        return bool(m.entries[m.probes[0].entry + number].stamp == stamp)
    row = _question(m, lane)
    asked, output = m.experience[row], m.sites[site].first_output + number
    if asked.stamp != stamp:
        return False
    is_repeat = asked.head == experience.write_features(m, row, END, lane, top, site, NOW)
    for at in range(m.sites[site].first_input + m.run[0].outputs):
        is_repeat &= m.features[row, START, at] == m.features[row, END, at]
    return is_repeat and (output == asked.alternative or not m.masks[row, START, output])


@kernel
def _stamp(m: State, lane: int) -> int:
    """A number for this site, at this depth, in this step."""
    this = m.lanes[lane]
    return int((this.stamp * len(m.sites) + m.probes[0].site) * m.header[0].depth + this.top)


@kernel
def _question(m: State, lane: int) -> int:
    frame = m.frames[lane, m.lanes[lane].top]
    return experience.question_row(m, lane, frame.scope, frame.site)
