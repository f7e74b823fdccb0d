"""Grows the tables' arrays, and moves their contents in and out of a machine."""

from collections.abc import Iterable, Iterator

import numpy as np

from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.learning.tables import KEY_HEADER, index_keys
from hierarq.runtime.learning.values import settle
from hierarq.runtime.machine.state import ENTRY, LINK, State

Tables = dict[str, np.ndarray]
SAVED_FIELDS = ("visits", "during", "completion", "beyond")
GROWING = ("keys", "entries", "links")
LASTING_COUNTS = ("stamps", "refreshed", "episodes", "all_returns")
MAX_TABLE_BYTES = 2**30
SETTLING_WORK = 10_000_000  # refreshes
MAX_SWEEPS = 3_000


def settled(live: Tables) -> Tables:
    """The values for acting: all that was learned, without the hope in untried alternatives."""
    entries, links = live["entries"].copy(), live["links"]
    if len(links) > 1:
        lowest = (entries["during"] + entries["completion"] + entries["beyond"]).min()
        settle(entries, links, min(MAX_SWEEPS, 1 + SETTLING_WORK // len(entries)), lowest)
    return {"keys": live["keys"]} | {field: entries[field].copy() for field in SAVED_FIELDS}


def load_tables(m: State, tables: Tables | None) -> State:
    widest = m.offers.shape[1]
    # Key 0 marks an empty slot, and the first entries stand in for unseen states.
    keys, entries = np.zeros(1, np.int64), np.zeros(widest, ENTRY)
    if tables is not None:
        keys, entries = tables["keys"].astype(np.int64), np.zeros(len(tables["visits"]), ENTRY)
        for field in SAVED_FIELDS:
            entries[field] = tables[field]
        entries["fixed_completion"], entries["fixed_beyond"] = (
            tables["completion"],
            tables["beyond"],
        )
    m.run["keys_used"], m.run["entries_used"] = len(keys), len(entries)
    m.run["rows"] = len(keys) // (KEY_HEADER + 1)  # At most; indexing counts them.
    m.run["links_used"] = 1
    return with_room(m._replace(keys=keys, entries=entries, links=np.zeros(1, LINK)))


def live_tables(m: State) -> Tables:
    """All that it takes to go on learning."""
    run = m.run[0]
    counts = {name: np.array(run[name]) for name in LASTING_COUNTS}
    return counts | {name: getattr(m, name)[: run[f"{name}_used"]].copy() for name in GROWING}


def with_live_tables(m: State, tables: Tables) -> State:
    entries, links = tables["entries"], tables["links"]
    # Compiled code checks no bounds, and a run may have come from anyone.
    is_sound = (
        [entries.dtype, links.dtype, tables["keys"].dtype] == [ENTRY, LINK, np.int64]
        and tables["keys"].ndim == entries.ndim == links.ndim == 1
        and 0 <= tables["refreshed"] <= len(entries)
        and _are_within(entries["first_link"], len(links))
        and _are_within(links["row"], len(entries))
        and _are_within(links["available"], np.inf)
        and _are_within(links["next"][1:], np.arange(1, len(links)))
    )
    if not is_sound:
        raise HierarqError("the stored tables are damaged")
    for name in LASTING_COUNTS:
        m.run[name] = tables[name]
    for name in GROWING:
        m.run[f"{name}_used"] = len(tables[name])
    m.run["rows"] = len(tables["keys"]) // (KEY_HEADER + 1)
    return with_room(m._replace(keys=tables["keys"], entries=entries, links=links))


def _are_within(numbers: np.ndarray, ends: float | np.ndarray) -> bool:
    return bool(((numbers >= 0) & (numbers < ends)).all())


def rows_of(tables: Tables) -> Iterator[tuple[list[int], int]]:
    """Each key's cells, and its first entry."""
    keys, at = tables["keys"].tolist(), 1
    while at < len(keys):
        length, entry = keys[at : at + KEY_HEADER]
        at += KEY_HEADER + max(1, length)
        yield keys[at - length : at], entry


def packed_keys(rows: Iterable[tuple[list[int], int]]) -> np.ndarray:
    return np.array([0, *(x for cells, entry in rows for x in (len(cells), entry, *cells))])


def with_room(m: State) -> State:
    run = m.run[0]
    keys = _enlarged(m.keys, run["keys_used"] + run["keys_margin"])
    entries = _enlarged(m.entries, run["entries_used"] + run["entries_margin"])
    links = _enlarged(m.links, run["links_used"] + run["entries_margin"])
    slots = np.zeros(2 ** int(4 * (run["rows"] + run["rows_margin"])).bit_length(), np.int64)
    run["rows"] = index_keys(slots, keys, run["keys_used"], run["entries_used"])
    if run["rows"] < 0:
        raise HierarqError("the stored tables are damaged")
    return m._replace(slots=slots, keys=keys, entries=entries, links=links)


def _enlarged(array: np.ndarray, needed: int) -> np.ndarray:
    if needed * array.itemsize > MAX_TABLE_BYTES:
        raise HierarqError("the tables have outgrown 1 GB; let nodes see less, or use `learn dqn`")
    larger = np.zeros(max(len(array), 2 * needed, 1024), array.dtype)
    larger[: len(array)] = array
    return larger
