"""An environment whose model is known, stepped by compiled code."""

from hierarq.runtime.machine.evaluate import as_bits, next_draw
from hierarq.runtime.machine.jit import entry_point, kernel
from hierarq.runtime.machine.references import by_reference
from hierarq.runtime.machine.state import ENV_REWARD, TERMINATED, TRUNCATED, State, Status


@entry_point
def step_worlds(state: State) -> None:
    simulate(by_reference(state))


@kernel
def simulate(m: State) -> None:
    """Does what `Simulators.start` does. A reset is a move from one more state, the last."""
    run = m.run[0]
    for lane in range(len(m.lanes)):
        this, inputs = m.lanes[lane], m.inputs[lane]
        if this.status == Status.ACTING:
            number = m.first_moves[this.place, m.actions[lane, 0] - run.no_action - 1]
            this.elapsed += 1
            run.modelled_steps += 1
        elif this.status == Status.OVER:
            number, this.elapsed = m.first_moves[-1, 0], 0
        else:
            continue
        this.world_draws, lot = next_draw(this.world_draws)
        while lot >= m.moves[number].up_to:
            number += 1
        move = m.moves[number]
        this.place = move.following
        for at in range(len(inputs)):
            inputs[at] = m.sights[this.place, at]
        inputs[TERMINATED], inputs[ENV_REWARD] = move.ends, as_bits(move.reward)
        inputs[TRUNCATED] = this.elapsed == run.horizon
