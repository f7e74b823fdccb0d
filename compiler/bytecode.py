"""The flat form of a program: what the compiler writes and the machine runs.

Every number lives in a 64-bit cell, reals by their bits. Instructions work on the cells of one
environment's memory. A *routine* is a run of instructions that ends in `HALT`; the tables below
name routines by their first instruction, and `NONE` stands for one that is left out.
"""

from enum import IntEnum, auto

import numpy as np

NONE = -1

# Cells that the machine itself fills.
RANDOM_CELL = 0
OUTCOME_CELL = 1
ENV_REWARD_CELL = 2
LAST_ACTION_CELL = 3


class Op(IntEnum):
    # target = left op right, on integers
    ADD = 0
    SUBTRACT = auto()
    MULTIPLY = auto()
    FLOOR_DIVIDE = auto()
    MODULO = auto()
    POWER = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    BIT_AND = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    # the same on reals; the functions of one argument ignore `right`
    REAL_ADD = auto()
    REAL_SUBTRACT = auto()
    REAL_MULTIPLY = auto()
    REAL_DIVIDE = auto()
    REAL_FLOOR_DIVIDE = auto()
    REAL_MODULO = auto()
    REAL_POWER = auto()
    REAL_MINIMUM = auto()
    REAL_MAXIMUM = auto()
    ATAN2 = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    TANH = auto()
    ASIN = auto()
    ACOS = auto()
    FLOOR = auto()
    ROUND = auto()
    FINITE = auto()
    # from reals to an integer
    REAL_EQUAL = auto()
    REAL_NOT_EQUAL = auto()
    REAL_LESS = auto()
    REAL_LESS_EQUAL = auto()
    TO_INTEGER = auto()
    # moving cells
    TO_REAL = auto()
    COPY = auto()
    GATHER = auto()  # target = the cell whose address is entry `left` of the table at `right`
    LOAD = auto()  # target = the frame's local number `left`
    STORE = auto()  # the frame's local number `target` = left
    OUTPUT = auto()  # the routine's output number `target` = left
    RANDOM = auto()  # target = a uniform real in [0, 1)
    CHECK = auto()  # a fault unless left <= target <= right
    JUMP = auto()  # to `target`, always forward
    JUMP_UNLESS = auto()  # to `target` if left is 0
    # handing control back
    HALT = auto()  # the routine's result is left, and it wrote `right` outputs
    LOOP = auto()  # to `target`, counted in case the program never acts
    SITE = auto()  # a `do` or a `choose`: row `target` of the sites
    RETURN = auto()  # the frame ends with outcome `target`


class Outcome(IntEnum):
    RUNNING = 0
    SUCCEEDED = 1
    FAILED = 2
    TIMED_OUT = 3
    INTERRUPTED = 4


class Kind(IntEnum):
    MACHINE = 0
    TASK = 1
    OPTION = 2


class Chooser(IntEnum):
    """Who picks among a site's alternatives, and by which update rule they learn."""

    WRITTEN = 0  # a `do`
    UNIFORM = auto()
    NETWORK = auto()
    MAXQ = auto()
    SMDP = auto()
    INTRA_OPTION = auto()
    HAMQ = auto()
    ALISP = auto()


class Effect(IntEnum):
    """What taking an alternative does."""

    ACT = 0  # its routine's output is a discrete action
    ACT_CONTINUOUSLY = auto()  # the network's answer is the action
    CALL = auto()  # its routine's outputs are the arguments of node `target`
    BRANCH = auto()  # go on at instruction `target`


def records(integers: str, reals: str = "") -> np.dtype[np.void]:
    return np.dtype(
        [(name, np.int64) for name in integers.split()]
        + [(name, np.float64) for name in reals.split()]
    )


INSTRUCTION = np.dtype([(name, np.int32) for name in ("op", "target", "left", "right")])

# `start` and `ending` are routines that give an Outcome. The `shared_` ones add the clauses of the
# ancestors that every call has. `achieved` outputs the arguments with each goal replaced by what
# the state achieves, and gives whether they fit. `site` is the one choice of a task or an option.
NODE = records(
    "kind entry arity start ending shared_start shared_ending reward achieved"
    " step_limit choice_limit site recursive",
    "gamma",
)

# `features` outputs what the chooser sees and gives a network's head. `context` outputs what the
# frame keeps while it waits here. It goes on at `resume`, or at `rescue` if a `try` fails. The last
# four place it in a network's inputs and outputs; see `hierarq.compiler.networks`.
SITE = records(
    "node pc first_alternative alternatives chooser network features context resume rescue"
    " relabelled frozen all_states first_input first_output slot slot_features",
    "learning_rate exploration",
)

# `prepare` gives whether the guard holds and the arguments lie in their domains. A `decomposed`
# child supplies its own value, as in MAXQ; a `markov` one goes on as if it had just started. An
# `open` one has real holes, which its `start`, unlike the child's own, does not read. One that
# `is_fixed` is always available, and is always the action `target`.
ALTERNATIVE = records("effect target prepare start open decomposed markov is_fixed")

# A node with its arguments, which every step teaches. Those of one outlook see the same features.
PUPIL = records("node arguments outlook")

# The routines that update memory, in the order in which a step runs them.
HEADER = records("observe_first shift observe objective depth")
