"""Describes a run for its folder, and reads one back."""

import hashlib
import platform
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import Program, compile_program
from hierarq.compiler.spaces import Spaces
from hierarq.grammar import parser
from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.sources import Source
from hierarq.runtime.metrics import Metrics, NodeStatistics, Progress
from hierarq.runtime.networks.hardware import threads_for
from hierarq.runtime.networks.making import make_learners
from hierarq.runtime.runs.layout import (
    BEST,
    FORMAT,
    LEARNED,
    METRICS,
    RUN,
    SPEC,
    inside,
    read_json,
    reporting_damage,
)
from hierarq.runtime.runs.migration import from_format_1
from hierarq.runtime.runs.storage import read_arrays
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


def description_of(program: Program, own_env: bool) -> dict[str, Any]:
    hierarchy = program.hierarchy
    # Defaults are written out, so that the run does not depend on a later version's.
    settings = hierarchy.overrides | asdict(hierarchy.settings)
    settings |= {"n_envs": lanes_for(program), "n_stack": program.spec.frames_stacked}
    settings |= {"threads": threads_for(program)}
    for name, learner in program.learners.items():
        own = {"learn": learner.name, **asdict(learner.settings)}
        if learner.name == "table":
            own["method"] = learner.chooser.name.lower()
        settings |= {f"{name}.{key}": value for key, value in own.items()}
    return {
        "format": FORMAT,
        "spec_sha256": _digest(hierarchy.spec.source),
        "flat": hierarchy.is_flat,
        "own_env": own_env,
        "settings": {
            k: v for k, v in settings.items() if v is not None or k in hierarchy.overrides
        },
        "spaces": program.spaces.to_json(),
        "versions": _versions(),
    }


@dataclass(frozen=True)
class Described:
    program: Program
    own_env: bool  # Whether it was trained on an environment that was passed in from Python.
    format: int


@dataclass(frozen=True)
class Stored(Described):
    arrays: dict[str, dict[str, np.ndarray]]  # By owner, then by name.
    note: Any  # From format 3: the point of the curve at which it was learned, and `nodes` then.


def read_description(folder: Path) -> Described:
    run = read_json(folder, RUN)
    with reporting_damage(folder):
        source = parser.read(inside(folder, SPEC))
        if _digest(source) != run["spec_sha256"]:
            raise HierarqError(f"{folder / SPEC} has been edited since training; restore it")
        hierarchy = Hierarchy(parser.parse_source(source))
        hierarchy = (hierarchy.flat() if run["flat"] else hierarchy).with_settings(run["settings"])
        program = compile_program(hierarchy, Spaces.from_json(run["spaces"]))
        return Described(program, run["own_env"], run["format"])


def read_stored(folder: Path, best: bool = False) -> Stored:
    described = read_description(folder)
    if best and not (folder / BEST).exists():
        raise HierarqError(f"{folder} has only its latest policy; the best is kept while training")
    with reporting_damage(folder):
        flat, note = read_arrays(inside(folder, BEST if best else LEARNED), described.format >= 3)
        arrays: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in flat.items():
            owner, _, name = key.partition("/")
            arrays[owner][name] = array
        if described.format == 1:
            from_format_1(described.program, arrays)
        return Stored(described.program, described.own_env, described.format, arrays, note)


def read_learned(folder: Path, stored: Stored) -> Learned:
    networks = make_learners(stored.program, lanes=1, seed=0)
    with reporting_damage(folder):
        for network in networks:
            network.load(stored.arrays[f"network {network.plan.name}"])
        written = read_json(folder, METRICS)
        curve = [Progress(**point) for point in written["curve"]]
        if not curve:
            raise ValueError(f"{METRICS} has no curve")
        note = stored.note or {"point": vars(curve[-1]), "nodes": written["nodes"]}
        last = Progress(**note["point"])
        nodes = {name: NodeStatistics(**counts) for name, counts in note["nodes"].items()}
        metrics = Metrics([*(each for each in curve if each.steps < last.steps), last], nodes)
    return Learned(stored.arrays["table"], networks, metrics)


def _digest(source: Source) -> str:
    """What was learned fits only the spec that it was learned for."""
    return hashlib.sha256(source.text.encode()).hexdigest()


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
