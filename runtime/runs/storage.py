"""Writes a run's files whole or not at all, and notices when one has been damaged."""

import json
import os
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from safetensors import safe_open
from safetensors.numpy import save

Arrays = dict[str, np.ndarray]
ARRAY = "an array"  # No attribute can have this name.


def replace_file(path: Path, contents: bytes) -> None:
    draft = path.with_name(f"{path.name}.part")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())  # Or after a power cut the new name may hold nothing.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], note: Any) -> None:
    packed, text = (
        {k: np.array(v, order="C", copy=None) for k, v in arrays.items()},
        json.dumps(note),
    )
    replace_file(path, save(packed, {"note": text, "crc32": _checksum(packed, text)}))


def read_arrays(path: Path, has_checksum: bool = True) -> tuple[Arrays, Any]:
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata() or {}
    text = metadata.get("note", "null")
    if has_checksum and metadata.get("crc32") != _checksum(arrays, text):
        raise ValueError(f"{path.name} does not match its checksum")
    return arrays, json.loads(text)


def write_tree(path: Path, tree: Any, other: Callable[[Any], Any] | None = None) -> None:
    """Lists and dicts of plain data and arrays. `other` makes such data of anything else."""
    arrays: Arrays = {}

    def outline(thing: Any) -> Any:
        if isinstance(thing, np.generic):
            return thing.item()
        if not isinstance(thing, np.ndarray):
            return (other or json.JSONEncoder().default)(thing)
        # As bytes, since safetensors has no records.
        arrays[name := str(len(arrays))] = np.ravel(thing).view(np.uint8)
        return {ARRAY: name, "dtype": dtype_to_descr(thing.dtype), "shape": thing.shape}

    text = json.dumps(tree, default=outline)
    write_arrays(path, arrays, text)


def read_tree(path: Path, other: Callable[[dict[str, Any]], Any] = dict) -> Any:
    arrays, text = read_arrays(path)

    def filled(entry: dict[str, Any]) -> Any:
        if ARRAY not in entry:
            return other(entry)
        dtype = descr_to_dtype(entry["dtype"])
        return arrays[entry[ARRAY]].view(dtype).reshape(entry["shape"])

    return json.loads(text, object_hook=filled)


def _checksum(arrays: Mapping[str, np.ndarray], text: str) -> str:
    total = zlib.crc32(text.encode())
    for name in sorted(arrays):
        total = zlib.crc32(
            name.encode(), zlib.crc32(arrays[name].ravel().view(np.uint8).data, total)
        )
    return str(total)
