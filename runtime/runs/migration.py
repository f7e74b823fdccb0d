"""Brings what a run of format 1 has learned up to date."""

from collections.abc import Iterator

import numpy as np

from hierarq.compiler.bytecode import Effect, Kind, Op
from hierarq.compiler.lower import Bytecode
from hierarq.compiler.program import Program
from hierarq.runtime.learning.store import packed_keys, rows_of

# Format 1 did not store the scale of a network's values, which acting does not need.
SCALES: dict[str, dict[str, np.ndarray]] = {
    "dqn": {"extremes": np.zeros((2, 2))},
    "ppo": {"return_scale": np.ones(1)},
}


def from_format_1(program: Program, arrays: dict[str, dict[str, np.ndarray]]) -> None:
    for plan in program.networks:
        arrays[f"network {plan.name}"] |= SCALES[plan.learner.name]
    rows = rows_of(arrays["table"])
    arrays["table"]["keys"] = packed_keys(
        (key, entry) for cells, entry in rows for key in _readings(program.bytecode, cells)
    )


def _readings(code: Bytecode, cells: list[int]) -> Iterator[list[int]]:
    """Format 1 did not mark a key's waiting sites. Each way to read a key gets its row."""
    site = code.sites[cells[0]]
    if len(cells) == 1 + _outputs(code, site["features"]):
        yield cells
    first = site["first_alternative"]
    calls = code.alternatives[first : first + site["alternatives"]]
    callees = calls["target"][calls["effect"] == Effect.CALL]
    after = 1 + _outputs(code, site["context"])
    if after < len(cells) and 0 <= cells[after] < len(code.sites):
        callee = code.sites[cells[after]]["node"]
        if callee in callees and code.nodes[callee]["kind"] == Kind.MACHINE:
            for rest in _readings(code, cells[after:]):
                yield [~cells[0], *cells[1:after], *rest]


def _outputs(code: Bytecode, routine: int) -> int:
    halt = routine + np.argmax(code.code["op"][routine:] == Op.HALT)
    return int(code.code["right"][halt])
