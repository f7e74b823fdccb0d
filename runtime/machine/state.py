"""All the arrays that the machine works on. A *lane* is one environment's share of them."""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierarq.compiler.bytecode import records

Record = Any  # numba reads a record's fields as attributes, which numpy's types cannot say.
Records = Any
Cells = NDArray[np.int64]

# The moments that a lane remembers.
NOW = 0
BEFORE = 1

# How a lane's row of inputs starts. The parts of `obs` and `info` follow, and then, if networks see
# an image, its frame's number and its bytes.
TERMINATED = 0
TRUNCATED = 1
ENV_REWARD = 2
FIRST_INPUT = 3

TRAIL_LENGTH = 128
RECENT_EPISODES = 100


class Status(IntEnum):
    OVER = 0  # waits for a reset
    ACTING = auto()  # waits for a step
    ASKING = auto()  # waits for a network
    IDLE = auto()  # left alone
    PAUSED = auto()  # waits to be resumed
    STARTING = auto()
    STEPPED = auto()
    RUNNING = auto()


class Pauses(IntEnum):
    """Where lanes stop, so that Python can look at them or choose for them."""

    NEVER = 0
    AT_CHOICES = 1
    EVERYWHERE = 2  # At every site, and before ended frames are taken off the stack.


class Hindrance(IntEnum):
    """Why an alternative is not available."""

    NONE = 0
    GUARD = auto()
    DOMAIN = auto()
    ON_STACK = auto()
    REFUSED = auto()  # by its `fail` or its `when`
    UNTIL = auto()
    NOTHING_BELOW = auto()


class Part(IntEnum):
    """The three parts of a table's value; see `ENTRY`."""

    DURING = 0
    COMPLETION = 1
    BEYOND = 2


class Fault(Exception):
    """The program broke a rule. `RUN` says where, and with which value."""


# `episodes` counts those that started at the node `scored`. With a model of the environment, the
# machine goes on by itself for so many `rounds`.
RUN = records(
    "learning polling pauses root no_action stamps outputs key_length refreshed"
    " rows keys_used entries_used links_used keys_margin entries_margin rows_margin"
    " first_emitted emitted fault_pc fault_value scored episodes empty_episodes"
    " rounds modelled_steps horizon",
    "all_returns",
)

# Frames from `cut` to `top` have ended. After a `final` step no value is left for anyone. A
# lane that is `resumed` passes its pause, and takes the alternative `forced` unless that is NONE.
LANE = records(
    "status top cut final stamp fuel spin_pc spin_depth pending question steps ended_by_root"
    " resumed forced place elapsed world_draws",
    "objective episode_return",
)

# `scope` is the depth of the nearest task or option, or 0. `earned` and `pseudo` are the rewards
# of the last step, and `unearned` is the value that its child was cut off from.
FRAME = records(
    "node pc site alternative steps choices chosen_at scope outcome trail",
    "earned pseudo unearned",
)

# A survey's own stack, and what it found out about each alternative.
PROBE = records("site level cursor found valued entry")
OFFER = records("available hindrance", "child")

TALLY = records("calls succeeded failed timed_out interrupted steps")

# One alternative in one state. Its value is the sum of the reward `during` the alternative, the
# `completion` of the node afterwards, and what lies `beyond`: for a task the pseudo-reward, which
# its parents do not read; for a machine the reward after it returns.
# The `fixed_` parts are what does not come through its links.
ENTRY = records("visits first_link stamp", "during completion beyond fixed_completion fixed_beyond")

# A state that has followed an entry. Number 0 ends a list.
LINK = records("row available is_beyond next", "discount")

# A stretch of a task's or an option's transition. `weight` is the discount of its last step.
SEGMENT = records("entry", "earned pseudo discount weight")

# A machine's choice that still waits for its target. For a network, `entry` is its question.
PENDING = records("entry site depth scope part steps", "during completion beyond discount weight")

# A row of experience for a network. `head` made the choice, on the call that is `stream`.
EXPERIENCE = records(
    "network stream head alternative greedy mode outcome child_outcome stamp", "value"
)

# One outcome of an action. `up_to` adds its chance to those of the outcomes before it.
WORLD_MOVE = records("following ends", "up_to reward")


class State(NamedTuple):
    # The program
    header: Records
    code: Records
    nodes: Records
    sites: Records
    alternatives: Records
    pupils: Records
    state_cells: Cells
    input_cells: Cells
    # The lanes
    run: Records
    lanes: Records
    inputs: Cells
    actions: Cells
    memory: Cells  # [lane, moment, cell]
    frames: Records  # [lane, depth]
    locals: Cells  # [lane, level, cell]: a level for each depth, then spare ones for trying calls
    tallies: Records
    returns: NDArray[np.float64]  # Of the latest episodes, as a ring.
    # The environment, if its model is known
    moves: Records
    first_moves: Cells  # [state, action]
    sights: Cells  # [state, input]
    # Scratch space
    outputs: Cells
    key: Cells
    probes: Records
    offers: Records  # [probe, alternative]
    # The tables: an open-addressing index into keys, which point at entries
    slots: Cells
    keys: Cells
    entries: Records
    links: Records
    # Transitions under way
    trails: Records  # [lane, depth, segment]
    pending: Records
    could_run: Cells  # [lane, pupil]
    # Experience: a row for each frame's open question, then the rows emitted since the last call
    experience: Records
    features: NDArray[np.float32]  # [row, start or end, feature]
    masks: NDArray[np.bool_]  # [row, start or end, alternative]
    controls: NDArray[np.float32]  # [row, dimension]: an action or the holes, as they were sampled
    lessons: NDArray[np.float32]  # [row, reward or discount or whether it applies, head]
