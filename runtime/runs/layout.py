"""The files of a run folder. Reading its JSON needs nothing that is slow to load."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from hierarq.grammar.diagnostics import HierarqError

FORMAT = 2
SPEC, RUN, METRICS, LEARNED = "spec.hq", "run.json", "metrics.json", "learned.safetensors"


def is_run(folder: Path) -> bool:
    return (folder / RUN).is_file() and (folder / SPEC).is_file()


def is_stored_spec(path: Path) -> bool:
    return path.resolve().name == SPEC and is_run(path.resolve().parent)


def read_json(folder: Path, name: str) -> Any:
    if not folder.exists():
        raise HierarqError(f"{folder} is not a run: it does not exist. `hierarq train` makes one")
    if not (folder / RUN).is_file():
        raise HierarqError(f"{folder} is not a run: it has no {RUN}. `hierarq train` makes one")
    with reporting_damage(folder):
        data = json.loads((folder / name).read_bytes())
        if name == RUN and data["format"] not in (1, FORMAT):
            raise HierarqError(f"{folder} has format {data['format']}; it needs a newer hierarq")
    return data


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise HierarqError(f"the run in {folder} is damaged: {error!r}") from error
