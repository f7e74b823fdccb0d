"""The functions that `hierarq` exports."""

from __future__ import annotations

from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.display import training_progress
from hierarq.grammar import parser
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.describing import compile_for
from hierarq.runtime.environments.making import EnvFactory, recipe_for

if TYPE_CHECKING:
    from hierarq.runtime.agent import Agent
    from hierarq.runtime.choices_env import ChoicesEnv


def load(path: str | PathLike[str], *, env: EnvFactory | None = None) -> Hierarchy:
    """Reads and checks a spec file. See `parse`."""
    return _checked(Hierarchy(parser.parse_file(Path(path)), env))


def parse(text: str, *, name: str = "<spec>", env: EnvFactory | None = None) -> Hierarchy:
    """Checks a spec against the environment that it names, or the one that `env` makes.

    With neither, its types are checked when it is trained. A mistake raises `SpecError`.
    """
    return _checked(Hierarchy(parser.parse(text, name), env))


def train(
    hierarchy: Hierarchy,
    steps: int | None = None,
    seed: int | None = None,
    *,
    env: EnvFactory | None = None,
    flat: bool = False,
    out: str | PathLike[str] | None = None,
    progress: bool = True,
    stop: Event | None = None,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Agent:
    """Learns a hierarchy's choices.

    `env` makes a new environment at each call, in place of the spec's `env` line. `flat` learns
    the same problem with no hierarchy. `out` is a new folder to save the run in. Setting `stop`
    ends training early. `settings` and further keywords override the spec's; keys of `settings`
    may also be `Node.name` or `env.name`.
    """
    # These load numba, which checking a spec does not need.
    from hierarq.runtime import training
    from hierarq.runtime.agent import Agent
    from hierarq.runtime.runs import folder, transfer

    if not isinstance(hierarchy, Hierarchy):
        raise HierarqError("`train` takes a hierarchy, from `hierarq.load` or `hierarq.parse`")
    given = {key: value for key, value in (("steps", steps), ("seed", seed)) if value is not None}
    hierarchy = hierarchy.flat() if flat else hierarchy
    hierarchy = hierarchy.with_settings((settings or {}) | more_settings | given)
    env = hierarchy.factory if env is None else env
    make = recipe_for(hierarchy, env)
    program = compile_for(hierarchy, make)
    saving = folder.writing(Path(out), program, env is not None) if out else nullcontext()
    with saving as save:
        with training_progress(program, shown=progress) as observer:
            learned = training.train(program, make, transfer.start_borrowers, observer, stop, save)
        if save:
            save(learned)
    return Agent(program, learned, env, own_env=env is not None)


def as_env(hierarchy: Hierarchy, *, env: EnvFactory | None = None) -> ChoicesEnv:
    """A Gymnasium environment whose steps are the hierarchy's choices, but for frozen nodes'."""
    from hierarq.runtime.choices_env import ChoicesEnv

    if not isinstance(hierarchy, Hierarchy):
        raise HierarqError("`as_env` takes a hierarchy, from `hierarq.load` or `hierarq.parse`")
    return ChoicesEnv(hierarchy, recipe_for(hierarchy, hierarchy.factory if env is None else env))


def _checked(hierarchy: Hierarchy) -> Hierarchy:
    """A node's run may be named later, in the settings, so a spec that borrows is checked then."""
    if (hierarchy.factory or hierarchy.env) and not hierarchy.borrowers:
        program = compile_for(hierarchy, recipe_for(hierarchy, hierarchy.factory))
        for name, learner in program.learners.items():
            hierarchy.graph.nodes[name]["learner"] = learner.name
    return hierarchy
