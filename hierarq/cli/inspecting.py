"""The commands that look into runs and specs."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hierarq
from hierarq.cli.options import (
    AsJson,
    Episode,
    EpisodeSeed,
    Force,
    MaxSteps,
    Overrides,
    Run,
    SpecOrRun,
    settings_of,
    unused,
)
from hierarq.grammar.diagnostics import HierarqError, in_words
from hierarq.runtime import MAX_STEPS


def inspect(
    run: Run,
    out: Annotated[
        Path, Option(metavar="REPORT.html", help="It replaces an earlier report.")
    ] = Path("report.html"),
    episodes: Annotated[
        int | None, Option(min=1, help="How many to play. By default 100, or about 6,000 steps.")
    ] = None,
    seed: EpisodeSeed = 0,
    max_steps: MaxSteps = MAX_STEPS,
    frames: Annotated[bool, Option(help="Show the environment's frames, or else plots.")] = True,
    force: Force = False,
) -> None:
    """Write a page that shows how a run's agent does, and why."""
    verdict = hierarq.inspect(
        run, out, episodes=episodes, seed=seed, max_steps=max_steps, frames=frames, overwrite=force
    )
    print(f"{verdict}\n\nWrote {out}.")


def explain(
    run: Run,
    episode: Episode = 0,
    step: Annotated[int, Option(help="From 0, or back from -1 for the end.")] = 0,
    state: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE,...", help="Start from that step's state with these changes."),
    ] = None,
    obs: Annotated[str | None, Option(metavar="JSON", help="Start from this observation.")] = None,
    node: Annotated[
        str | None, Option(metavar="CALL", help="Start in this call, not in Root.")
    ] = None,
    seed: EpisodeSeed = 0,
    as_json: AsJson = False,
) -> None:
    """Say why the agent acts as it does, at a step or in a state."""
    try:
        observation = obs and json.loads(obs)
    except ValueError as error:
        raise HierarqError(f"--obs takes JSON, such as 3 or [0.1, 0.2]: {error}") from None
    given = ", ".join(state) if state else None
    found = hierarq.explain(run, episode, step, state=given, obs=observation, node=node, seed=seed)
    print(json.dumps(found.to_json()) if as_json else found)


def trace(
    run: Run,
    episode: Episode = 0,
    breakpoints: Annotated[
        list[str] | None,
        Option(
            "--break",
            metavar="WHEN",
            help="Stop at a node, an action or a condition: 'Go(red)', 'x > 3', 'Go if x > 3'.",
        ),
    ] = None,
    step: Annotated[bool, Option("--step", help="Step through it at a prompt.")] = False,
    perfetto: Annotated[
        Path | None, Option(metavar="TRACE.json", help="Write it for ui.perfetto.dev.")
    ] = None,
    seed: EpisodeSeed = 0,
    max_steps: MaxSteps = MAX_STEPS,
    force: Force = False,
) -> None:
    """List an episode's calls and actions, or stop at some."""
    from hierarq.cli.debugger import Debugger

    found = hierarq.trace(run, episode, seed=seed, max_steps=max_steps)
    debugger = Debugger(found, breakpoints or [])
    if perfetto:
        found.save(perfetto, overwrite=force)
        print(f"Wrote {perfetto}. Open it at ui.perfetto.dev.", file=sys.stderr)
    if step:
        debugger.cmdloop()
    elif breakpoints:
        debugger.show_every_stop()
    elif not perfetto:
        print(*found.log(), f"Return {found.total:g}.", sep="\n")


def graph(
    spec: SpecOrRun,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .svg, .dot or .mmd. By default it prints DOT.")
    ] = None,
    notation: Annotated[str | None, Option("--format", help="svg, dot or mermaid.")] = None,
    machine: Annotated[
        str | None, Option(metavar="NAME", help="Draw this machine's state diagram.")
    ] = None,
    force: Force = False,
) -> None:
    """Draw a hierarchy, or one of its machines."""
    text = hierarq.graph(spec, out, notation=notation, machine=machine, overwrite=force)
    print(f"Wrote {out}." if out else text.rstrip())


def distill(
    run: Run,
    nodes: Annotated[
        list[str] | None,
        Option("--node", metavar="NAME", help="By default, every node that can be."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="NEW.hq", help="By default <run's name>_distilled.hq.")
    ] = None,
    max_lines: Annotated[int, Option(min=1, help="The most lines in one machine.")] = 60,
    steps: Annotated[
        int, Option(min=1, help="About how many steps to play, to fit the trees.")
    ] = 40_000,
    episodes: Annotated[int, Option(min=1, help="How many fresh ones to score them on.")] = 100,
    seed: EpisodeSeed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the spec with small decision trees in place of learners."""
    from hierarq.cli import display

    out = out or unused(Path(f"{run.resolve().name}_distilled.hq"))
    result = hierarq.distill(
        run,
        nodes or (),
        max_lines=max_lines,
        steps=steps,
        episodes=episodes,
        seed=seed,
        out=out,
        overwrite=force,
    )
    if as_json:
        print(json.dumps(result.to_json() | {"out": str(out)}))
        return
    for each in result.nodes.values():
        print(each.text, end="\n\n")
    display.show_distillation(result)
    if nodes and (more := [each for each in result.nodes if each not in nodes]):
        print(f"{in_words(more)} could not stay frozen beside {in_words(nodes)}.")
    left = list(result.agent.program.learners)
    print(f"Wrote {out}, with {', '.join(left) + ' frozen' if left else 'no learner left'}.")


def solve(spec: SpecOrRun, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Give the exact best return with and without the hierarchy."""
    from hierarq.cli import display

    solution = hierarq.solve(spec, settings=settings_of(overrides))
    if as_json:
        print(json.dumps(solution.to_json()))
    else:
        display.show_solution(solution)


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs, or folders of them.")],
    out: Annotated[
        Path, Option(metavar="PLOT", help="A .png, .svg or .pdf. It replaces an earlier plot.")
    ] = Path("comparison.png"),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Plot runs' learning curves, with intervals over their seeds."""
    from hierarq.cli import display

    comparison = hierarq.compare(runs, out, overwrite=force)
    if as_json:
        print(json.dumps(comparison.to_json() | {"out": str(out)}))
    else:
        display.show_comparison(comparison)
        print(f"\nWrote {out}.")
