"""The call stack: how frames start, run on and end. Nothing here learns."""

from hierarq.compiler.bytecode import (
    ENV_REWARD_CELL,
    LAST_ACTION_CELL,
    NONE,
    Effect,
    Kind,
    Op,
    Outcome,
)
from hierarq.runtime.machine.evaluate import as_real, compute, execute, fault
from hierarq.runtime.machine.jit import inlined, kernel
from hierarq.runtime.machine.state import (
    BEFORE,
    ENV_REWARD,
    FIRST_INPUT,
    NOW,
    TERMINATED,
    TRUNCATED,
    Record,
    State,
)

FUEL = 1_000_000  # How many times a program may loop between two actions.


@kernel
def observe(m: State, lane: int, is_first: bool) -> None:
    """Takes in the environment's answer, and computes the variables."""
    now, header, this = m.memory[lane, NOW], m.header[0], m.lanes[lane]
    for cell in m.state_cells:
        m.memory[lane, BEFORE, cell] = now[cell]
    compute(m, header.shift, lane, 0, NOW)
    now[ENV_REWARD_CELL] = m.inputs[lane, ENV_REWARD]
    for at in range(m.actions.shape[1]):
        now[LAST_ACTION_CELL + at] = m.actions[lane, at]
    for at in range(len(m.input_cells)):
        now[m.input_cells[at]] = m.inputs[lane, FIRST_INPUT + at]
    compute(m, header.observe_first if is_first else header.observe, lane, 0, NOW)
    if not is_first:
        this.objective = as_real(compute(m, header.objective, lane, 0, NOW))
        this.episode_return += this.objective
        this.steps += 1
    m.run[0].stamps += 1
    this.stamp = m.run[0].stamps
    this.fuel = FUEL
    this.spin_pc = NONE


@kernel
def judge(m: State, lane: int) -> None:
    """After a step: gives each frame its outcome, from `Root` down."""
    this, frames = m.lanes[lane], m.frames[lane]
    first = this.top + 1
    for depth in range(this.top + 1):
        frame, node = frames[depth], m.nodes[frames[depth].node]
        frame.steps += 1
        if first < depth and frames[first].outcome == Outcome.FAILED:
            frame.outcome = Outcome.FAILED
            continue
        frame.outcome = compute(m, node.ending, lane, depth, NOW)
        chose_its_last = (
            depth == this.top and node.kind != Kind.MACHINE and out_of_choices(m, frame)
        )
        if frame.outcome == Outcome.RUNNING:
            if frame.steps == node.step_limit or chose_its_last:
                frame.outcome = Outcome.TIMED_OUT
            elif first < depth:
                frame.outcome = Outcome.INTERRUPTED
        if frame.outcome != Outcome.RUNNING:
            first = min(first, depth)

    terminated = m.inputs[lane, TERMINATED] != 0
    this.final = terminated or is_own_ending(frames[0].outcome)
    this.cut = first
    if first <= this.top:
        end(m, lane, first, frames[first].outcome)
    if terminated or m.inputs[lane, TRUNCATED] != 0:
        for depth in range(this.cut):
            frames[depth].outcome = Outcome.INTERRUPTED
        this.cut = 0


@kernel
def is_own_ending(outcome: int) -> bool:
    return outcome == Outcome.SUCCEEDED or outcome == Outcome.FAILED


@kernel
def is_failure(outcome: int) -> bool:
    return outcome == Outcome.FAILED or outcome == Outcome.TIMED_OUT


@kernel
def out_of_choices(m: State, frame: Record) -> bool:
    return bool(0 < m.nodes[frame.node].choice_limit <= frame.choices)


@kernel
def end(m: State, lane: int, depth: int, outcome: int) -> None:
    """Ends a frame. A failure ends the machines that called it too, up to a `try` or a task."""
    frames = m.frames[lane]
    frames[depth].outcome = outcome
    while depth > 0 and is_failure(outcome):
        caller = frames[depth - 1]
        if m.sites[caller.site].rescue != NONE:
            caller.pc = m.sites[caller.site].rescue
            break
        caller.outcome = Outcome.FAILED
        depth -= 1
    m.lanes[lane].cut = depth


@kernel
def refuse(m: State, lane: int) -> None:
    """The top frame's site has nothing that can start."""
    top = m.lanes[lane].top
    frame = m.frames[lane, top]
    if m.nodes[frame.node].kind == Kind.MACHINE and m.sites[frame.site].rescue != NONE:
        frame.pc = m.sites[frame.site].rescue
    else:
        end(m, lane, top, Outcome.FAILED.value)


@kernel
def push(m: State, lane: int, node: int) -> None:
    this = m.lanes[lane]
    depth = this.top + 1
    frame = m.frames[lane, depth]
    frame.node, frame.pc, frame.outcome = node, m.nodes[node].entry, Outcome.RUNNING
    frame.steps = frame.choices = frame.trail = 0
    frame.earned = frame.pseudo = frame.unearned = 0.0
    inherits = depth > 0 and m.nodes[node].kind == Kind.MACHINE
    frame.scope = m.frames[lane, depth - 1].scope if inherits else depth
    this.top, this.cut = depth, depth + 1


@kernel
def pop_ended(m: State, lane: int) -> None:
    m.lanes[lane].top = m.lanes[lane].cut - 1


@kernel
def tally_ended(m: State, lane: int) -> None:
    for depth in range(m.lanes[lane].cut, m.lanes[lane].top + 1):
        frame = m.frames[lane, depth]
        tally = m.tallies[frame.node]
        tally.calls += 1
        tally.steps += frame.steps
        tally.succeeded += frame.outcome == Outcome.SUCCEEDED
        tally.failed += frame.outcome == Outcome.FAILED
        tally.timed_out += frame.outcome == Outcome.TIMED_OUT
        tally.interrupted += frame.outcome == Outcome.INTERRUPTED


@kernel
def run_to_site(m: State, lane: int) -> bool:
    """Runs the top frame. Gives whether it reached a site; if not, it has ended."""
    this = m.lanes[lane]
    frame = m.frames[lane, this.top]
    while True:
        frame.pc = execute(m, frame.pc, lane, this.top, NOW)
        instruction = m.code[frame.pc]
        if instruction.op == Op.SITE:
            frame.site = instruction.target
            return True
        if instruction.op == Op.RETURN:
            end(m, lane, this.top, int(instruction.target))
            return False
        _count_loop(m, this, frame.pc)
        frame.pc = instruction.target


@kernel
def _count_loop(m: State, this: Record, pc: int) -> None:
    """Once the fuel is gone, watches for as long again to find the outermost loop to blame."""
    this.fuel -= 1
    if this.fuel > 0:
        return
    if (
        this.spin_pc == NONE
        or this.top < this.spin_depth
        or (this.top == this.spin_depth and m.code[pc].target < m.code[this.spin_pc].target)
    ):
        this.spin_pc, this.spin_depth = pc, this.top
    if this.fuel < -FUEL:
        fault(m, this.spin_pc, 0)


@inlined
def prepare(m: State, lane: int, level: int, alternative: Record, into: int, moment: int) -> bool:
    """Whether the guard holds and the arguments fit. If so, they are put at level `into`."""
    if alternative.is_fixed:
        m.outputs[0] = alternative.target
        return True
    if not compute(m, alternative.prepare, lane, level, moment):
        return False
    if alternative.effect == Effect.CALL:
        for at in range(m.run[0].outputs):
            m.locals[lane, into, at] = m.outputs[at]
    return True


@kernel
def too_deep(m: State, lane: int, level: int, alternative: Record, moment: int) -> None:
    fault(m, execute(m, alternative.prepare, lane, level, moment), 0)


@kernel
def take(m: State, lane: int, number: int) -> bool:
    """Takes an alternative of the top frame's site. Gives whether that was an action."""
    top = m.lanes[lane].top
    frame = m.frames[lane, top]
    site = m.sites[frame.site]
    alternative = m.alternatives[site.first_alternative + number]
    frame.alternative, frame.chosen_at, frame.pc = number, frame.steps, site.resume
    prepare(m, lane, top, alternative, top + 1, NOW)
    if alternative.effect == Effect.ACT:
        m.actions[lane, 0] = m.outputs[0]
    elif alternative.effect == Effect.BRANCH:
        frame.pc = alternative.target
    elif alternative.effect == Effect.CALL:
        verdict = compute(m, alternative.start, lane, top + 1, NOW)
        if verdict == Outcome.FAILED:
            refuse(m, lane)
        elif verdict == Outcome.RUNNING:
            if top + 1 == m.header[0].depth:
                too_deep(m, lane, top, alternative, NOW)
            push(m, lane, alternative.target)
    return bool(alternative.effect <= Effect.ACT_CONTINUOUSLY)


@kernel
def same_call(m: State, lane: int, node: int, level: int, other: int) -> bool:
    """Whether two levels hold the same arguments for a node."""
    same = True
    for at in range(m.nodes[node].arity):
        same &= m.locals[lane, level, at] == m.locals[lane, other, at]
    return same


@kernel
def spare_level(m: State) -> int:
    """The first level of locals that no frame uses."""
    return int(m.header[0].depth + 1)
