"""The functions that `hierarq` exports."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.grammar import parser
from hierarq.grammar.diagnostics import Diagnostic, HierarqError, listing
from hierarq.grammar.sources import Source
from hierarq.progress import exploring_progress, training_progress, work_progress
from hierarq.runtime.checking import opened, prepared
from hierarq.runtime.environments.making import EnvFactory, recipe_for

if TYPE_CHECKING:
    from hierarq.runtime.agent import Agent
    from hierarq.runtime.choices_env import ChoicesEnv
    from hierarq.runtime.induction import Audited, Induction
    from hierarq.runtime.probing import Probe
    from hierarq.runtime.runs.sweeping import Sweep

EXPLORATIONS = ("active", "random")
PROBING_STEPS = 10_000


def load(path: str | PathLike[str], *, env: EnvFactory | None = None) -> Hierarchy:
    """Reads and checks a spec file. See `parse`."""
    return _checked(opened(parser.read(Path(path)), env))


def parse(text: str, *, name: str = "<spec>", env: EnvFactory | None = None) -> Hierarchy:
    """Checks a spec against the environment that it names, or the one that `env` makes.

    With neither, its types are checked when it is trained. Mistakes raise one `SpecError`.
    Imports count from the folder of `name`, which is by default the working folder.
    """
    return _checked(opened(Source.of(name, text), env))


def train(
    hierarchy: Hierarchy | None,
    steps: int | None = None,
    seed: int | None = None,
    *,
    env: EnvFactory | None = None,
    flat: bool = False,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    ray: str | None = None,
    progress: bool = True,
    stop: Event | None = None,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Agent:
    """Learns a hierarchy's choices.

    `env` makes a new environment at each call, in place of the spec's `env` line. `flat` learns
    the same problem with no hierarchy. `out` is a new folder to save the run in. With `resume`, a
    run that is there goes on, and `hierarchy` may be None. `ray` is the address of a cluster for
    the simulators. Setting `stop` ends training early. `settings` and further keywords override
    the spec's; keys of `settings` may also be `Node.name` or `env.name`.
    """
    from hierarq.runtime.runs.running import Job, carry_out  # It loads numba.

    if resume and not out:
        raise HierarqError("`resume` needs the run's folder, as `out`")
    if hierarchy is not None or not resume:
        hierarchy = _require_hierarchy(hierarchy, "train")
        hierarchy = hierarchy.flat() if flat else hierarchy
        env = hierarchy.factory if env is None else env
    given = {key: value for key, value in (("steps", steps), ("seed", seed)) if value is not None}
    given = (settings or {}) | more_settings | given
    job = Job(hierarchy, env, Path(out) if out else None, resume, ray, given)
    return carry_out(job, partial(training_progress, shown=progress), stop)


def sweep(
    hierarchy: Hierarchy,
    out: str | PathLike[str],
    seeds: Sequence[int] = (0, 1, 2),
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    steps: int | None = None,
    env: EnvFactory | None = None,
    flat: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    progress: bool = True,
    stop: Event | None = None,
    settings: dict[str, Any] | None = None,
) -> Sweep:
    """Trains a run under `out` for each seed and each combination of the `grid`'s values.

    It uses `jobs` processes, or the Ray cluster at `ray`. Runs that are finished are skipped.
    """
    from hierarq.runtime.runs.sweeping import Plan

    hierarchy = _require_hierarchy(hierarchy, "sweep")
    env = hierarchy.factory if env is None else env
    given = (settings or {}) | ({} if steps is None else {"steps": steps})
    hierarchy = (hierarchy.flat() if flat else hierarchy).with_settings(given)
    plan = Plan(hierarchy, env, Path(out), seeds, grid or {}, jobs)
    total = sum(each.steps for each in plan.orders)
    with work_progress("sweeping", total, "steps", progress and bool(total), "advance") as observer:
        return plan.carry_out(ray, stop or Event(), observer)


def as_env(hierarchy: Hierarchy, *, env: EnvFactory | None = None) -> ChoicesEnv:
    """A Gymnasium environment whose steps are the hierarchy's choices, but for frozen nodes'."""
    from hierarq.runtime.choices_env import ChoicesEnv

    _require_hierarchy(hierarchy, "as_env")
    return ChoicesEnv(hierarchy, recipe_for(hierarchy, hierarchy.factory if env is None else env))


def induce(
    spec: str | PathLike[str] | Hierarchy | None = None,
    method: str = "visa",
    steps: int | None = None,
    seed: int = 0,
    *,
    env: EnvFactory | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    explore: str = "active",
    data: Any = (),
    save_data: str | PathLike[str] | None = None,
    edges: Iterable[tuple[str, str]] = (),
    no_edges: Iterable[tuple[str, str]] = (),
    score: str | None = None,
    options: int | None = None,
    candidates: Sequence[str] = (),
    progress: bool = True,
    stop: Event | None = None,
) -> Induction:
    """Explores, and writes a spec by "visa", "hexq", "himat", "betweenness", "eigenoptions" or
    "chain". With "abstraction", it keeps the nodes and picks their `sees` among `candidates`.

    `spec` is a file, a spec's text, a hierarchy, or an environment's id. `score` and `options` say
    how subgoals are picked from the transition graph, and how many.
    Without `steps`, it goes on until it has stopped finding things. `data` is one or more Minari
    datasets to learn from first, and `save_data` a new folder for one. `edges` and `no_edges` are
    (parent, child) pairs that correct the model. It raises `NothingFound` if there is no hierarchy.
    """
    from hierarq.compiler.induction.methods import Method
    from hierarq.runtime import files, induction, spec_files
    from hierarq.runtime.exploration.gathering import Request

    chosen = Method(method, score, options, _listed(candidates))
    if explore not in EXPLORATIONS:
        raise HierarqError(f"`explore` must be one of {listing(EXPLORATIONS)}, not {explore!r}")
    if isinstance(spec, Hierarchy):
        source, env = spec.spec, env or spec.factory
    else:
        source = spec_files.read("" if spec is None else spec)
    if out:
        files.check_free(Path(out), overwrite)
    with exploring_progress(progress, steps, stop) as observer:
        saved = Path(save_data) if save_data else None
        request = Request(
            steps, seed, explore == "active", _listed(data), saved, edges, no_edges, observer
        )
        induced = induction.induce(source, env, chosen, request)
    if out:
        files.write(Path(out), induced.text, overwrite)
    return induced


def audit(
    hierarchy: Hierarchy,
    steps: int | None = None,
    seed: int = 0,
    *,
    env: EnvFactory | None = None,
    data: Any = (),
    progress: bool = True,
) -> Audited:
    """Explores as `induce` does, and finds what each node's `sees` wrongly leaves out."""
    from hierarq.runtime import induction
    from hierarq.runtime.exploration.gathering import Request

    _require_hierarchy(hierarchy, "audit")
    make, program = prepared(hierarchy, env)
    with exploring_progress(progress, steps) as observer:
        request = Request(steps, seed, data=_listed(data), observer=observer)
        return induction.audit(program, make, request)


def probe(
    hierarchy: Hierarchy,
    steps: int = PROBING_STEPS,
    seed: int = 0,
    *,
    env: EnvFactory | None = None,
    progress: bool = True,
) -> Probe:
    """Plays with every choice made at random. It finds the variables' real ranges, and the
    conditions that never held and the nodes that never succeeded."""
    from hierarq.runtime import probing

    _require_hierarchy(hierarchy, "probe")
    if steps < 1:
        raise HierarqError("`steps` must be 1 or more")
    make, program = prepared(hierarchy, env)
    with work_progress("probing", steps, "steps", progress) as observer:
        return probing.probe(program, make, steps, seed, observer)


def warnings(hierarchy: Hierarchy, *, env: EnvFactory | None = None) -> list[Diagnostic]:
    """What `hierarq check` warns about: things that run, but are probably not meant."""
    _require_hierarchy(hierarchy, "warnings")
    return prepared(hierarchy, env)[1].warnings


def _require_hierarchy(given: object, taker: str) -> Hierarchy:
    if not isinstance(given, Hierarchy):
        raise HierarqError(f"`{taker}` takes a hierarchy, from `hierarq.load` or `hierarq.parse`")
    return given


def _listed(data: Any) -> Sequence[Any]:
    return data if isinstance(data, list | tuple) else [data]


def _checked(hierarchy: Hierarchy) -> Hierarchy:
    """A node's run may be named later, in the settings, so a spec that borrows is checked then."""
    if (hierarchy.factory or hierarchy.env) and not hierarchy.borrowers:
        prepared(hierarchy)[1].label_graph()
    return hierarchy
