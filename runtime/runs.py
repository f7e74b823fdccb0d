"""Run folders: the spec, the settings and metrics as JSON, and the learned state as safetensors."""

import hashlib
import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load, save

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import Program, compile_program
from hierarq.compiler.spaces import Spaces
from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.parser import parse_file
from hierarq.runtime.metrics import Metrics, NodeStatistics, Progress
from hierarq.runtime.networks.interface import make_learners
from hierarq.runtime.training import Learned, lanes_for

FORMAT = 1
SPEC, RUN, METRICS, LEARNED = "spec.hq", "run.json", "metrics.json", "learned.safetensors"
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
def claim(folder: Path) -> Iterator[None]:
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


def write(folder: Path, program: Program, learned: Learned, own_env: bool) -> None:
    """Fills a folder that has been claimed."""
    hierarchy = program.hierarchy
    arrays = {f"table/{name}": array for name, array in learned.tables.items()}
    for network in learned.networks:
        arrays |= {f"network {network.plan.name}/{k}": v for k, v in network.weights().items()}
    # Defaults are written out, so that the run does not depend on a later version's.
    settings = hierarchy.overrides | asdict(hierarchy.settings) | {"n_envs": lanes_for(program)}
    for name, learner in program.learners.items():
        own = {"learn": learner.name, **asdict(learner.settings), "method": None}
        if learner.name == "table":
            own["method"] = learner.chooser.name.lower()
        settings |= {f"{name}.{key}": value for key, value in own.items()}
    run = {
        "format": FORMAT,
        "spec_sha256": _digest(hierarchy),
        "flat": hierarchy.is_flat,
        "own_env": own_env,
        "settings": {k: v for k, v in settings.items() if v is not None or k.startswith("env.")},
        "spaces": program.spaces.to_json(),
        "versions": _versions(),
    }
    try:
        (folder / SPEC).write_text(hierarchy.spec.source.text, encoding="utf-8")
        (folder / LEARNED).write_bytes(save(arrays))
        # The run's own file comes last, so that a folder that has it is whole.
        for name, data in ((METRICS, asdict(learned.metrics)), (RUN, run)):
            (folder / name).write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")
    except OSError as error:
        raise HierarqError(f"cannot write to {folder}: {error.strerror}") from None


def read(folder: Path) -> tuple[Program, Learned, bool]:
    """Also gives whether the run was trained on an environment that was passed in from Python."""
    if not (folder / RUN).is_file():
        raise HierarqError(f"{folder} is not a run: it has no {RUN}. `hierarq train` makes one")
    try:
        run = json.loads((folder / RUN).read_bytes())
        if run["format"] != FORMAT:
            raise HierarqError(f"{folder} has format {run['format']}; it needs a newer hierarq")
        hierarchy = Hierarchy(parse_file(folder / SPEC))
        if _digest(hierarchy) != run["spec_sha256"]:
            raise HierarqError(f"{folder / SPEC} has been edited since training; restore it")
        hierarchy = (hierarchy.flat() if run["flat"] else hierarchy).with_settings(run["settings"])
        program = compile_program(hierarchy, Spaces.from_json(run["spaces"]))
        return program, _read_learned(folder, program), run["own_env"]
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise HierarqError(f"the run in {folder} is damaged: {error!r}") from error


def _read_learned(folder: Path, program: Program) -> Learned:
    arrays = load((folder / LEARNED).read_bytes())

    def under(owner: str) -> dict[str, Any]:
        parted = ((name.partition("/"), array) for name, array in arrays.items())
        return {name: array for (prefix, _, name), array in parted if prefix == owner}

    networks = make_learners(program, lanes=1, seed=0)
    for network in networks:
        network.load(under(f"network {network.plan.name}"))
    stored = json.loads((folder / METRICS).read_bytes())
    metrics = Metrics(
        [Progress(**point) for point in stored["curve"]],
        {name: NodeStatistics(**counts) for name, counts in stored["nodes"].items()},
    )
    return Learned(under("table"), networks, metrics)


def _digest(hierarchy: Hierarchy) -> str:
    """What was learned fits only the spec that it was learned for."""
    return hashlib.sha256(hierarchy.spec.source.text.encode()).hexdigest()


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
