"""Claims a run's folder, and writes its files."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.learning.store import Tables
from hierarq.runtime.metrics import Metrics
from hierarq.runtime.networks.interface import Weights
from hierarq.runtime.runs.events import EVENTS, append_events
from hierarq.runtime.runs.folder import description_of
from hierarq.runtime.runs.layout import BEST, CHECKPOINT, LEARNED, LOCK, METRICS, RUN, SPEC
from hierarq.runtime.runs.storage import replace_file, write_arrays
from hierarq.runtime.training import Learned

# It is written first, and becomes the run's own file once the rest is there. So a folder that has
# it holds only a start that was cut short.
UNFINISHED = f"{RUN}.new"


@dataclass(frozen=True)
class Policy:
    """A copy of what has been learned."""

    tables: Tables
    weights: dict[str, Weights]
    metrics: Metrics

    @staticmethod
    def of(learned: Learned) -> Policy:
        weights = {each.plan.name: each._lasting_weights for each in learned.networks}
        return Policy(learned.tables, weights, learned.metrics)


@contextmanager
def claimed(folder: Path, resuming: bool = False) -> Iterator[None]:
    """Holds a folder for one process. If nothing gets saved, it leaves nothing behind."""
    from filelock import FileLock, Timeout

    is_new = not folder.exists()
    with reporting_failure(folder):
        if not (is_new or folder.is_dir()):
            raise HierarqError(f"{folder} already exists; name a new folder for the run")
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / LOCK).exists():
            _require_free(folder, resuming)
        try:
            (lock := FileLock(folder / LOCK, timeout=0)).acquire()
        except Timeout:
            raise HierarqError(f"another process is writing to {folder}") from None
    is_ours = False
    try:
        _require_free(folder, resuming)
        is_ours = True
        yield
    finally:
        with suppress(OSError):
            if is_ours and (folder / UNFINISHED).exists():
                _clear(folder)
            (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            if is_new:
                folder.rmdir()


def _require_free(folder: Path, resuming: bool) -> None:
    names = {each.name for each in folder.iterdir()} - {LOCK, f"{UNFINISHED}.part"}
    if RUN in names and not resuming:
        remedy = "name a new folder for the run, or go on with that one by --resume"
        raise HierarqError(f"{folder} already exists; {remedy}")
    if names and not names & {RUN, UNFINISHED}:
        raise HierarqError(f"{folder} already exists, and is no run; name a new folder for the run")


def _clear(folder: Path) -> None:
    shutil.rmtree(folder / CHECKPOINT, ignore_errors=True)
    for name in (SPEC, METRICS, LEARNED, BEST, EVENTS, UNFINISHED):
        (folder / name).unlink(missing_ok=True)


@contextmanager
def reporting_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HierarqError(f"cannot write to {folder}: {error.strerror}") from None


class Writer:
    def __init__(self, folder: Path, program: Program, own_env: bool) -> None:
        self.folder = folder
        description = json.dumps(description_of(program, own_env), indent=1).encode() + b"\n"
        self.steps: int | None = None  # Those of the last policy that it wrote.
        self._logged = 0
        with reporting_failure(folder):
            if (folder / RUN).exists():
                replace_file(folder / RUN, description)
            else:
                replace_file(folder / UNFINISHED, description)
                replace_file(folder / SPEC, program.hierarchy.spec.source.text.encode())

    def write_best(self, best: Policy | None) -> None:
        with reporting_failure(self.folder):
            if best:
                _write_policy(self.folder / BEST, best)

    def write(self, latest: Policy) -> None:
        """The metrics come first, since a policy's file says where in them it stands."""
        folder, curve = self.folder, latest.metrics.curve
        nodes = {name: vars(each) for name, each in latest.metrics.nodes.items()}
        with reporting_failure(folder):
            metrics = json.dumps({"curve": [*map(vars, curve)], "nodes": nodes})
            replace_file(folder / METRICS, metrics.encode() + b"\n")
            _write_policy(folder / LEARNED, latest)
            if self.steps is None:
                (folder / EVENTS).unlink(missing_ok=True)
            points = curve if curve[-1].nodes else curve[:-1]  # The last may only mark this save.
            append_events(folder, points[self._logged :])
            self._logged = len(points)
            if (folder / UNFINISHED).exists():
                (folder / UNFINISHED).replace(folder / RUN)
        self.steps = latest.metrics.steps

    def disown(self) -> None:
        """Has `claimed` take the run away."""
        with suppress(OSError):
            (self.folder / RUN).replace(self.folder / UNFINISHED)


def _write_policy(path: Path, policy: Policy) -> None:
    arrays = {f"table/{name}": array for name, array in policy.tables.items()}
    for network, weights in policy.weights.items():
        arrays |= {f"network {network}/{name}": array for name, array in weights.items()}
    nodes = {name: vars(each) for name, each in policy.metrics.nodes.items()}
    write_arrays(path, arrays, {"point": vars(policy.metrics.curve[-1]), "nodes": nodes})
