"""The files of a run folder. Reading its JSON needs nothing that is slow to load."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hierarq.grammar.diagnostics import HierarqError

FORMAT = 3
SPEC, RUN, METRICS, LEARNED = "spec.hq", "run.json", "metrics.json", "learned.safetensors"
BEST, CHECKPOINT, STATE, LOCK = "best.safetensors", "checkpoint", "state.safetensors", ".lock"


def is_run(folder: Path) -> bool:
    return (folder / RUN).is_file() and (folder / SPEC).is_file()


def is_stored_spec(path: Path) -> bool:
    return path.resolve().name == SPEC and is_run(path.resolve().parent)


def inside(folder: Path, *names: str) -> Path:
    """A run may have come from someone else, so a link in it may not lead out of it."""
    path = folder.joinpath(*names)
    if not path.resolve().is_relative_to(folder.resolve()):
        raise HierarqError(f"{path} is a link that leads out of its run; put the file in its place")
    if not path.is_file():
        raise HierarqError(f"the run in {folder} is damaged: it has no file {Path(*names)}")
    return path


def read_json(folder: Path, name: str) -> Any:
    if not folder.exists():
        raise HierarqError(f"{folder} is not a run: it does not exist. `hierarq train` makes one")
    if not (folder / RUN).is_file():
        raise HierarqError(f"{folder} is not a run: it has no {RUN}. `hierarq train` makes one")
    with reporting_damage(folder):
        data = json.loads(inside(folder, name).read_bytes())
        if name == RUN and data["format"] not in range(1, FORMAT + 1):
            raise HierarqError(f"{folder} has format {data['format']}; it needs a newer hierarq")
    return data


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except HierarqError:
        raise
    except Exception as error:  # Any number of things can be wrong in a file.
        raise HierarqError(f"the run in {folder} is damaged: {error!r}") from error
