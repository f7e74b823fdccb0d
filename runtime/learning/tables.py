"""One hash table holds every table learner's values, so that only visited states take room.

A key is stored as [its length, its first entry, its cells...], and has one entry an alternative.
The cells are a site and what it sees. For a machine, each site that waits under it comes first,
with its context. Those are inverted, or a context could pass for something that the site saw.
"""

from hierarq.compiler.bytecode import Kind
from hierarq.runtime.machine.evaluate import compute, scramble
from hierarq.runtime.machine.jit import entry_point, inlined, kernel
from hierarq.runtime.machine.state import Cells, State

KEY_HEADER = 2
MIXER = 0x2545F4914F6CDD1D
UNSEEN = 0  # The first entries stay zero, and stand in for a state that has no row.


@kernel
def row_of(m: State, lane: int, level: int, site: int, moment: int, create: bool) -> int:
    """The first entry for what a site sees. A machine also sees where it stands."""
    run = m.run[0]
    run.key_length = 0
    if m.nodes[m.sites[site].node].kind == Kind.MACHINE:
        for depth in range(m.frames[lane, level].scope, level):
            waiting = m.frames[lane, depth].site
            compute(m, m.sites[waiting].context, lane, depth, moment)
            _extend_key(m, ~waiting)
    compute(m, m.sites[site].features, lane, level, moment)
    _extend_key(m, site)

    slot = _find(m.slots, m.keys, m.key, 0, run.key_length)
    if m.slots[slot] == 0:
        if not create:
            return UNSEEN
        m.slots[slot] = start = run.keys_used
        m.keys[start], m.keys[start + 1] = run.key_length, run.entries_used
        for at in range(run.key_length):
            m.keys[start + KEY_HEADER + at] = m.key[at]
        run.rows += 1
        run.keys_used += KEY_HEADER + run.key_length
        run.entries_used += m.sites[site].alternatives
    return int(m.keys[m.slots[slot] + 1])


@inlined
def has_room(m: State) -> bool:
    """Whether all the rows that one step or one choice can add would fit."""
    run = m.run[0]
    return bool(
        2 * (run.rows + run.rows_margin) <= len(m.slots)
        and run.keys_used + run.keys_margin <= len(m.keys)
        and run.entries_used + run.entries_margin <= len(m.entries)
        and run.links_used + run.entries_margin <= len(m.links)
    )


@entry_point
def index_keys(slots: Cells, keys: Cells, keys_used: int, last_row: int) -> int:
    """Fills an empty index. Gives the number of rows, or -1 if the keys are damaged."""
    start, rows = 1, 0
    while start < keys_used:
        length, cells = keys[start], start + KEY_HEADER
        if not (0 < length <= keys_used - cells and 0 <= keys[start + 1] <= last_row):
            return -1
        slots[_find(slots, keys, keys, cells, length)] = start
        start, rows = cells + length, rows + 1
    return rows


@inlined
def _extend_key(m: State, site: int) -> None:
    run = m.run[0]
    m.key[run.key_length] = site
    for at in range(run.outputs):
        m.key[run.key_length + 1 + at] = m.outputs[at]
    run.key_length += 1 + run.outputs


@kernel
def _hash(cells: Cells, start: int, length: int) -> int:
    digest = length
    for at in range(start, start + length):
        digest = digest * MIXER + cells[at]
    return scramble(digest)


@inlined
def _find(slots: Cells, keys: Cells, cells: Cells, start: int, length: int) -> int:
    """The slot that holds the key, or the empty one where it belongs."""
    slot = _hash(cells, start, length) & (len(slots) - 1)
    while slots[slot] != 0:
        stored = slots[slot]
        matched = 0 if keys[stored] == length else -1
        while 0 <= matched < length:
            is_equal = keys[stored + KEY_HEADER + matched] == cells[start + matched]
            matched = matched + 1 if is_equal else -1
        if matched == length:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot
