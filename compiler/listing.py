"""Shows bytecode as text, for a person to read."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hierarq.compiler import bytecode
from hierarq.compiler.bytecode import NONE, Chooser, Op, Outcome
from hierarq.compiler.program import Program
from hierarq.compiler.spaces import path_text
from hierarq.compiler.vectors import Vector

NODE_ROUTINES = ("start", "ending", "shared_start", "shared_ending", "reward", "achieved")
TWO_SIDED = {*map(Op, range(Op.SQRT)), *map(Op, range(Op.REAL_EQUAL, Op.TO_INTEGER))}
LARGE = 2**52  # A constant beyond it is taken to be a real's bits.


def listing(program: Program) -> str:
    labels, cells = _labels(program), _cell_names(program)
    lines = []
    for at, instruction in enumerate(program.bytecode.code.tolist()):
        lines += ["", *(f"{each}:" for each in labels[at])] if at in labels else []
        lines.append(f"{at:6}  {_instruction(program, cells, *instruction)}")
    return "\n".join(lines[1:])


def _instruction(
    program: Program, cells: list[str], code: int, target: int, left: int, right: int
) -> str:
    match op := Op(code):
        case Op.JUMP | Op.LOOP:
            operands = f"to {target}"
        case Op.JUMP_UNLESS:
            operands = f"{cells[left]}, to {target}"
        case Op.HALT:
            operands = cells[left] if left else ""
        case Op.RETURN:
            operands = Outcome(target).name.lower()
        case Op.SITE:
            chooser = Chooser(program.bytecode.sites["chooser"][target])
            operands = f"{target} ({chooser.name.lower()})"
        case Op.CHECK:
            operands = f"{cells[target]} in {cells[left]}..{cells[right]}"
        case Op.LOAD:
            operands = f"{cells[target]} = local {left}"
        case Op.STORE | Op.OUTPUT:
            operands = f"{'local ' * (op is Op.STORE)}{target} = {cells[left]}"
        case Op.GATHER:
            operands = f"{cells[target]} = item {cells[left]} of the table at ${right}"
        case Op.RANDOM:
            operands = cells[target]
        case _:
            operands = f"{cells[target]} = {cells[left]}" + f", {cells[right]}" * (op in TWO_SIDED)
    return f"{op.name.lower():18}{operands}".rstrip()


def _labels(program: Program) -> dict[int, list[str]]:
    code, labels = program.bytecode, defaultdict(list)
    for name, node in zip(code.node_names, code.nodes, strict=True):
        labels[node["entry"]].append(name)
        for routine in NODE_ROUTINES:
            labels[node[routine]].append(f"{name}, {routine}")
    for number, site in enumerate(code.sites):
        owner = f"{code.node_names[site['node']]}, site {number}"
        for routine in ("features", "context", "slot_features"):
            labels[site[routine]].append(f"{owner}, {routine}")
        written = program.sites[number][1].alternatives if number < len(program.sites) else []
        for at, each in enumerate(
            code.alternatives[site["first_alternative"] :][: site["alternatives"]]
        ):
            text = f" ({written[at].span.words})" if written and written[at].written else ""
            labels[each["prepare"]].append(f"{owner}, alternative {at}{text}")
    for pupil in code.pupils:
        labels[pupil["arguments"]].append(f"{code.node_names[pupil['node']]}, arguments to teach")
    for routine in ("objective", "observe", "observe_first", "shift"):
        labels[code.header[routine][0]].append(routine)
    return {int(at): names for at, names in labels.items() if at != NONE}


def _cell_names(program: Program) -> list[str]:
    """A constant goes by its value, and a cell with no name by `$` and its number."""
    code, world = program.bytecode, program.spec.world
    computes = (code.code["op"] <= Op.LOAD) | (code.code["op"] == Op.RANDOM)
    changing = {*code.code["target"][computes].tolist(), *code.state_cells.tolist()}
    names = [
        f"${at}" if at in changing else str(bits if abs(bits) < LARGE else real)
        for at, (bits, real) in enumerate(
            zip(code.memory.tolist(), code.memory.view(float).tolist(), strict=True)
        )
    ]
    names[bytecode.OUTCOME_CELL], names[bytecode.ENV_REWARD_CELL] = "outcome", "env_reward"
    named = {path_text(leaf.path): each.values for leaf, each in world.state.inputs.items()}
    named |= {each.name: each.cells for each in world.variables}
    named["last_action"] = world.scope.shared["last_action"]  # type: ignore[assignment]
    for name, cell in _items(named):
        names[cell] = name
    for cell, earlier in code.earlier.items():
        names[earlier] = f"prev({names[cell]})"
    return names


def _items(vectors: dict[str, Vector]) -> Iterator[tuple[str, int]]:
    for name, cells in vectors.items():
        for index, cell in np.ndenumerate(cells):
            yield f"{name}{list(index) if index else ''}", int(cell.value)
