"""Run folders: the spec, the settings and metrics as JSON, and the learned state as safetensors."""

import hashlib
import json
import platform
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import Program, compile_program
from hierarq.compiler.spaces import Spaces
from hierarq.grammar import parser
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.metrics import Metrics, NodeStatistics, Progress
from hierarq.runtime.networks.making import Diverged, make_learners
from hierarq.runtime.runs.events import append_events
from hierarq.runtime.runs.layout import (
    FORMAT,
    LEARNED,
    METRICS,
    RUN,
    SPEC,
    read_json,
    reporting_damage,
)
from hierarq.runtime.runs.migration import from_format_1
from hierarq.runtime.training import Learned, lanes_for

LIBRARIES = (
    "hierarq",
    "gymnasium",
    "numpy",
    "numba",
    "torch",
    "ale-py",
    "mujoco",
    "gymnasium-robotics",
)


@contextmanager
def writing(folder: Path, program: Program, own_env: bool) -> Iterator[Callable[[Learned], None]]:
    """Gives a function that saves the run. Each checkpoint replaces the one before."""
    writer = _Writer(folder, program, own_env)
    with _claim(folder):
        try:
            yield writer.write
        except Diverged as error:
            if writer.steps is None:
                raise
            kept = f"The checkpoint from step {writer.steps:,} stays in {folder}"
            raise HierarqError(f"{error}. {kept}") from error


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    """Holds a new or empty folder for one run. If nothing gets saved, it leaves nothing behind."""
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError
        (folder / SPEC).touch(exist_ok=False)  # Only one of two processes can succeed here.
    except FileExistsError:
        raise HierarqError(f"{folder} already exists; name a new folder for the run") from None
    except OSError as error:
        raise HierarqError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        if not (folder / LEARNED).exists():
            with suppress(OSError):
                (folder / SPEC).unlink()
                if is_new:
                    folder.rmdir()


class _Writer:
    def __init__(self, folder: Path, program: Program, own_env: bool) -> None:
        self.folder, self.spec = folder, program.hierarchy.spec.source.text
        self.description = description_of(program, own_env)
        self.steps: int | None = None  # Those of the last checkpoint.

    def write(self, learned: Learned) -> None:
        arrays = {f"table/{name}": array for name, array in learned.tables.items()}
        for network in learned.networks:
            arrays |= {f"network {network.plan.name}/{k}": v for k, v in network.weights().items()}
        written = -1 if self.steps is None else self.steps
        try:
            self._replace(SPEC, self.spec.encode())
            self._replace(LEARNED, save({k: np.array(v, order="C") for k, v in arrays.items()}))
            # The run's own file comes last, so that a folder that has it is whole.
            for name, data in ((METRICS, asdict(learned.metrics)), (RUN, self.description)):
                self._replace(name, json.dumps(data, indent=1).encode() + b"\n")
            append_events(self.folder, [x for x in learned.metrics.curve if x.steps > written])
        except OSError as error:
            raise HierarqError(f"cannot write to {self.folder}: {error.strerror}") from None
        self.steps = learned.metrics.steps

    def _replace(self, name: str, contents: bytes) -> None:
        draft = self.folder / f"{name}.part"
        try:
            draft.write_bytes(contents)
            draft.replace(self.folder / name)
        finally:
            draft.unlink(missing_ok=True)


def description_of(program: Program, own_env: bool) -> dict[str, Any]:
    hierarchy = program.hierarchy
    # Defaults are written out, so that the run does not depend on a later version's.
    settings = hierarchy.overrides | asdict(hierarchy.settings)
    settings |= {"n_envs": lanes_for(program), "n_stack": program.spec.frames_stacked}
    for name, learner in program.learners.items():
        own = {"learn": learner.name, **asdict(learner.settings)}
        if learner.name == "table":
            own["method"] = learner.chooser.name.lower()
        settings |= {f"{name}.{key}": value for key, value in own.items()}
    return {
        "format": FORMAT,
        "spec_sha256": _digest(hierarchy),
        "flat": hierarchy.is_flat,
        "own_env": own_env,
        "settings": {
            k: v for k, v in settings.items() if v is not None or k in hierarchy.overrides
        },
        "spaces": program.spaces.to_json(),
        "versions": _versions(),
    }


@dataclass(frozen=True)
class Stored:
    program: Program
    own_env: bool  # Whether it was trained on an environment that was passed in from Python.
    arrays: dict[str, dict[str, np.ndarray]]  # By owner, then by name.


def read_stored(folder: Path) -> Stored:
    run = read_json(folder, RUN)
    with reporting_damage(folder):
        hierarchy = Hierarchy(parser.parse_source(parser.read(folder / SPEC)))
        if _digest(hierarchy) != run["spec_sha256"]:
            raise HierarqError(f"{folder / SPEC} has been edited since training; restore it")
        hierarchy = (hierarchy.flat() if run["flat"] else hierarchy).with_settings(run["settings"])
        program = compile_program(hierarchy, Spaces.from_json(run["spaces"]))
        arrays: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in load((folder / LEARNED).read_bytes()).items():
            owner, _, name = key.partition("/")
            arrays[owner][name] = array
        if run["format"] == 1:
            from_format_1(program, arrays)
        return Stored(program, run["own_env"], arrays)


def read_learned(folder: Path, stored: Stored) -> Learned:
    networks = make_learners(stored.program, lanes=1, seed=0)
    with reporting_damage(folder):
        for network in networks:
            network.load(stored.arrays[f"network {network.plan.name}"])
        written = read_json(folder, METRICS)
        metrics = Metrics(
            [Progress(**point) for point in written["curve"]],
            {name: NodeStatistics(**counts) for name, counts in written["nodes"].items()},
        )
        if not metrics.curve:
            raise ValueError(f"{METRICS} has no curve")
    return Learned(stored.arrays["table"], networks, metrics)


def _digest(hierarchy: Hierarchy) -> str:
    """What was learned fits only the spec that it was learned for."""
    return hashlib.sha256(hierarchy.spec.source.text.encode()).hexdigest()


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
