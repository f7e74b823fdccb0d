"""Sizes the machine's arrays for a program. Compiled code checks none of these bounds."""

from math import ceil, prod

import numpy as np

from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.program import Program
from hierarq.runtime.machine import state


def question_rows(program: Program, lanes: int) -> int:
    """A row for each frame, and for each scope and network if a machine has a network."""
    networks, nodes = program.networks, program.spec.nodes
    for_machines = any(nodes[each.nodes[0]].kind == "machine" for each in networks)
    blocks = bool(networks) + for_machines * len(networks)
    return blocks * lanes * int(program.bytecode.header["depth"][0])


def _needed_rows(program: Program, lanes: int) -> int:
    """In one call a lane emits at most a row for each pupil, and one for each question."""
    pupils = len(program.bytecode.pupils) + 1 if program.networks else 0
    return 2 * question_rows(program, lanes) + lanes * pupils


def spare_rows(program: Program, m: state.State) -> int:
    return len(m.experience) - _needed_rows(program, len(m.lanes))


def allocate(program: Program, lanes: int, learning: bool, spare_rows: int = 0) -> state.State:
    code, networks, spaces = program.bytecode, program.networks, program.spaces
    depth = int(code.header["depth"][0])
    widest = int(code.sites["alternatives"].max(initial=1))
    longest_key = depth * (code.frame_size + 1) + code.most_outputs + 1
    inputs = [
        cell.value
        for each in program.spec.world.state.inputs.values()
        for cell in (*each.values.flat, *([each.present] if each.present else []))
    ]
    pixels = 0
    if image := program.spec.world.state.image:
        inputs.append(image.number.value)
        pixels = ceil(prod(image.leaf.frame_shape) / 8)
    questions, rows = question_rows(program, lanes), spare_rows + _needed_rows(program, lanes)

    run = np.zeros(1, state.RUN)
    run["no_action"] = spaces.action_low[0] - 1 if spaces.is_discrete else 0
    run["first_emitted"], run["scored"] = questions, code.node_names.index(ROOT)
    run["rows_margin"] = 2 * len(code.pupils) + 3 * depth + 1
    run["keys_margin"] = run["rows_margin"] * (longest_key + 2)
    run["entries_margin"] = run["rows_margin"] * widest

    features = max((each.width for each in networks), default=0)
    outputs = max((each.alternatives for each in networks), default=0)
    controls = max((each.controls for each in networks), default=0)
    heads = max((len(each.goal_heads) for each in networks), default=0)

    return state.State(
        header=code.header,
        code=code.code,
        nodes=code.nodes,
        sites=code.sites,
        alternatives=code.alternatives,
        pupils=code.pupils,
        state_cells=code.state_cells,
        input_cells=np.array(inputs, np.int64),
        run=run,
        lanes=np.zeros(lanes, state.LANE),
        inputs=np.zeros((lanes, state.FIRST_INPUT + len(inputs) + pixels), np.int64),
        actions=np.zeros((lanes, len(spaces.action_low)), np.int64),
        memory=np.tile(code.memory, (lanes, 2, 1)),
        frames=np.zeros((lanes, depth), state.FRAME),
        locals=np.zeros((lanes, 2 * depth + 4, code.frame_size), np.int64),
        tallies=np.zeros(len(code.nodes), state.TALLY),
        returns=np.zeros(state.RECENT_EPISODES),
        moves=np.zeros(0, state.WORLD_MOVE),
        first_moves=np.zeros((0, 0), np.int64),
        sights=np.zeros((0, 0), np.int64),
        outputs=np.zeros(code.most_outputs, np.int64),
        key=np.zeros(longest_key, np.int64),
        probes=np.zeros(depth, state.PROBE),
        offers=np.zeros((depth, widest), state.OFFER),
        slots=np.zeros(0, np.int64),
        keys=np.zeros(0, np.int64),
        entries=np.zeros(0, state.ENTRY),
        links=np.zeros(0, state.LINK),
        trails=np.zeros((lanes, depth, state.TRAIL_LENGTH * learning), state.SEGMENT),
        pending=np.zeros((lanes, depth * (depth + 3) * learning), state.PENDING),
        could_run=np.zeros((lanes, len(code.pupils)), np.int64),
        experience=np.zeros(rows, state.EXPERIENCE),
        features=np.zeros((rows, 2, features), np.float32),
        masks=np.zeros((rows, 2, outputs), np.bool_),
        controls=np.zeros((rows, controls), np.float32),
        lessons=np.zeros((rows, 3, heads), np.float32),
    )
