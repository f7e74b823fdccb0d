"""The functions that `hierarq` exports for looking into agents and hierarchies.

Each imports what it needs, since some of that is slow to load.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierarq.grammar.diagnostics import HierarqError
from hierarq.progress import work_progress
from hierarq.runtime import MAX_STEPS, files

if TYPE_CHECKING:
    from hierarq.compiler.hierarchy import Hierarchy
    from hierarq.runtime.agent import Agent
    from hierarq.runtime.comparing import Comparison, Curve
    from hierarq.runtime.distilling.distillation import Distillation
    from hierarq.runtime.environments.making import EnvFactory
    from hierarq.runtime.inspection.explanation import Explanation
    from hierarq.runtime.inspection.subject import Subject
    from hierarq.runtime.inspection.tracing import Trace
    from hierarq.runtime.report.verdict import Verdict
    from hierarq.runtime.solving.solution import Solution

    File = str | PathLike[str]
    Run = Agent | File


SUFFIXES = {".svg": "svg", ".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid"}


def inspect(
    run: Run,
    out: File = "report.html",
    *,
    episodes: int | None = None,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    frames: bool = True,
    env: EnvFactory | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Verdict:
    """Writes a page that shows how an agent does and why, and gives what its top says.

    `run` is an agent or a run's folder. By default it plays up to 100 episodes, and starts no more
    after 6,000 steps. It replaces an earlier report, but no other file.
    """
    from hierarq.runtime.report.writing import SIGNATURE, write_report

    if episodes is not None and episodes < 1:
        raise HierarqError("`episodes` must be 1 or more")
    agent = _agent(run)
    files.check_free(Path(out), overwrite, SIGNATURE)
    title = agent.run.resolve().name if agent.run else Path(agent.hierarchy.spec.source.name).name
    with work_progress("inspecting", 100, "percent", progress) as update:
        page, verdict = write_report(
            _subject(agent, env),
            title,
            episodes,
            seed,
            max_steps,
            frames,
            lambda share, note: update(round(100 * share), note),
        )
    files.write(Path(out), page, overwrite, SIGNATURE)
    return verdict


def explain(
    run: Run,
    episode: int = 0,
    step: int = 0,
    *,
    state: str | Mapping[str, Any] | None = None,
    obs: Any = None,
    info: Mapping[str, Any] | None = None,
    node: str | None = None,
    seed: int = 0,
    env: EnvFactory | None = None,
) -> Explanation:
    """Why an agent acts as it does at a step of one of `evaluate`'s episodes.

    With `state`, `obs` or `node`, it is what the agent would do if it started there. `state` gives
    variables, as in `{"row": 2}` or `"row = 2"`; the rest come from `obs` and `info`, or else from
    that step. `node` is a call to start in place of `Root`, such as `"Drive(red)"`.
    """
    from hierarq.runtime.inspection import supposing
    from hierarq.runtime.inspection.subject import Subject

    if obs is not None:
        agent = _agent(run)
        subject = Subject(agent.program, agent.learned, None)
        cells = supposing.cells_of_observation(subject, obs, info or {})
    else:
        # One step more than is asked about, so that the cut does not show in it.
        found = trace(
            run, episode, seed=seed, max_steps=step + 1 if step >= 0 else MAX_STEPS, env=env
        )
        if state is None and node is None:
            return found.explain(step)
        subject, cells = found.subject, found.recording.tape[found.checked(step)]
    return supposing.suppose(subject, cells, state or "", node)


def trace(
    run: Run,
    episode: int = 0,
    *,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    env: EnvFactory | None = None,
) -> Trace:
    """Records one of `evaluate`'s episodes, to step through and search."""
    from hierarq.runtime.inspection.tracing import Trace

    return Trace(_subject(_agent(run), env), episode, seed, max_steps)


def film(
    run: Run,
    out: File,
    episodes: Iterable[int] = (0,),
    *,
    seed: int = 0,
    polling: bool = False,
    max_steps: int = MAX_STEPS,
    env: EnvFactory | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> None:
    """Writes these episodes as a .mp4, .webm, .gif or .webp, captioned with the call stack."""
    from hierarq.runtime.inspection.video import write_video

    subject, numbers = _subject(_agent(run), env), list(episodes)
    if not numbers:
        raise HierarqError("a clip needs an episode")
    with work_progress("filming", len(numbers), "episodes", progress) as update:
        write_video(subject, Path(out), numbers, seed, max_steps, polling, overwrite, update)


def graph(
    source: Hierarchy | Run,
    out: File | None = None,
    *,
    notation: str | None = None,
    machine: str | None = None,
    overwrite: bool = False,
) -> str:
    """Draws a hierarchy, a spec file or a run as "svg", "dot" or "mermaid", and gives the text.

    The notation goes by the name of `out`, and is DOT without one. With `machine`, it draws that
    machine's state diagram.
    """
    from hierarq.compiler.drawing.notations import SIGNATURE

    if out and not (notation := notation or SUFFIXES.get(Path(out).suffix.lower())):
        raise HierarqError(f"name a notation, or end {out} in one of {', '.join(SUFFIXES)}")
    text = _hierarchy(source, labelled=True).draw(notation or "dot", machine)
    if out:
        files.check_free(Path(out), overwrite, SIGNATURE)
        files.write(Path(out), text, overwrite, SIGNATURE)
    return text


def distill(
    run: Run,
    nodes: str | Iterable[str] = (),
    *,
    max_lines: int = 60,
    steps: int = 40_000,
    episodes: int = 100,
    seed: int = 0,
    out: File | None = None,
    env: EnvFactory | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Distillation:
    """Turns nodes' learners into decision trees, each a machine of at most `max_lines`.

    By default it takes every node that picks among alternatives. The others stay frozen. It plays
    about `steps` to fit the trees, and then scores the new spec on fresh `episodes`.
    """
    from hierarq import api
    from hierarq.runtime.distilling import splicing
    from hierarq.runtime.distilling.distillation import Distillation, Distiller

    if min(max_lines, steps, episodes) < 1:
        raise HierarqError("`max_lines`, `steps` and `episodes` must be 1 or more")
    agent = _agent(run)
    subject, program = _subject(agent, env), agent.program
    names = splicing.nodes_to_distill(program, [nodes] if isinstance(nodes, str) else list(nodes))
    splicing.spliced(program, dict.fromkeys(names, ""), agent.run, "")  # It may refuse.
    if out:
        files.check_free(Path(out), overwrite)
    distiller = Distiller(subject, names, max_lines, seed)
    with work_progress("distilling", steps, "steps", progress) as update:
        distilled = distiller.run(steps, update)
    machines = {name: each.text for name, each in distilled.items()}
    text = splicing.spliced(program, machines, agent.run, distiller.declaration)
    if out:
        files.write(Path(out), text, overwrite)
    hierarchy = api.parse(text, name=str(out or "<distilled>"), env=subject.factory)
    student, scores = api.train(hierarchy, progress=False), []
    for title, each in (("scoring the learners", agent), ("scoring the trees", student)):
        with work_progress(title, episodes, "episodes", progress) as update:
            scores.append(
                each.evaluate(
                    episodes, seed=seed, env=subject.factory, observer=lambda done, _: update(done)
                )
            )
    return Distillation(text, student, distilled, scores[0], scores[1], distiller.steps)


def solve(
    source: Hierarchy | Run,
    *,
    settings: Mapping[str, Any] | None = None,
    env: EnvFactory | None = None,
    progress: bool = True,
) -> Solution:
    """The exact best return under a hierarchy, the optimum without it, and where they part.

    The environment must have a finite model, as Gymnasium's toy-text ones do.
    """
    from contextlib import closing

    from hierarq.compiler.hierarchy import Hierarchy
    from hierarq.runtime.environments.describing import describe
    from hierarq.runtime.environments.making import recipe_for
    from hierarq.runtime.solving import chain, solution

    if not isinstance(source, Hierarchy) and not _is_spec(source):
        source = _agent(source)
        env = source.factory(env)
    hierarchy = _hierarchy(source).with_settings(settings or {})
    make = recipe_for(hierarchy, env or hierarchy.factory)
    with closing(make()) as made:
        spaces = describe(made, hierarchy)
    with work_progress("unfolding", chain.MOST_POINTS, "states", progress) as update:
        return solution.solve(hierarchy, spaces, make, lambda done: update(done, "at most"))


def compare(
    runs: Iterable[Run] | Mapping[str, Iterable[Run]],
    out: File | None = None,
    *,
    overwrite: bool = False,
) -> Comparison:
    """Plots returns in training, with bootstrap intervals over seeds, to a .png, .svg or .pdf.

    Runs that differ only in their seed form a group, unless a mapping names the groups. A folder
    stands for all the runs in it.
    """
    from hierarq.runtime import comparing

    grouped = {str(k): _curves(x) for k, x in runs.items()} if isinstance(runs, Mapping) else None
    comparison = comparing.compare(_curves(runs) if grouped is None else grouped)
    if out:
        comparison.save(out, overwrite=overwrite)
    return comparison


def _curves(runs: Any) -> list[Curve]:
    from hierarq.runtime.comparing import curve_of, curves_under

    curves: list[Curve] = []
    for each in runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]:
        if isinstance(each, str | PathLike):
            curves += curves_under(Path(each))
            continue
        from hierarq.runtime.runs.folder import description_of

        agent = _agent(each)
        name = agent.run or f"{Path(agent.hierarchy.spec.source.name).stem}-{len(curves)}"
        points = list(map(asdict, agent.metrics.curve))
        curves.append(curve_of(str(name), description_of(agent.program, False), points))
    return curves


def _agent(run: object) -> Agent:
    from hierarq.runtime.agent import Agent

    if isinstance(run, str | PathLike):
        return Agent.load(run)
    if not isinstance(run, Agent):
        raise HierarqError("this takes an agent, from `hierarq.train`, or the folder of a run")
    return run


def _subject(agent: Agent, env: EnvFactory | None) -> Subject:
    from hierarq.runtime.inspection.subject import Subject

    return Subject(agent.program, agent.learned, agent.factory(env))


def _is_spec(source: object) -> bool:
    return isinstance(source, str | PathLike) and not Path(source).is_dir()


def _hierarchy(source: Any, labelled: bool = False) -> Hierarchy:
    from hierarq import api
    from hierarq.compiler.hierarchy import Hierarchy
    from hierarq.grammar.parser import read
    from hierarq.runtime.checking import opened

    if isinstance(source, Hierarchy):
        return source
    if _is_spec(source):
        return api.load(source) if labelled else opened(read(Path(source)))
    program = _agent(source).program
    program.label_graph()
    return program.hierarchy
