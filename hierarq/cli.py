"""The command line. Each command imports what it needs, so that `--help` is quick."""

import json
import signal
import sys
from dataclasses import asdict
from itertools import count
from pathlib import Path
from threading import Event
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from hierarq.grammar.diagnostics import HierarqError, some

app = Typer(
    help="A hierarchy compiler for reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Spec = Annotated[Path, Argument(metavar="SPEC", help="A .hq file.")]
Flat = Annotated[bool, Option("--flat", help="The same problem with no hierarchy.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a setting: NAME, Node.NAME or env.NAME."),
]


ExploringSteps = Annotated[
    int | None,
    Option(help="Steps to explore for. By default, until it stops finding things."),
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Data = Annotated[
    list[str] | None,
    Option(metavar="DATASET", help="Learn from a Minari dataset first: a folder or a local id."),
]


@app.command()
def check(
    spec: Spec,
    flat: Flat = False,
    overrides: Overrides = None,
    audit: Annotated[
        bool, Option("--audit", help="Also explore, and find what a `sees` wrongly leaves out.")
    ] = False,
    steps: ExploringSteps = None,
    seed: Seed = 0,
    data: Data = None,
) -> None:
    """Check a spec, and show what each node would learn from."""
    from hierarq import api, display
    from hierarq.runtime.environments.describing import compile_for
    from hierarq.runtime.environments.making import recipe_for

    if not audit and (steps is not None or seed or data):
        raise HierarqError("--steps, --seed and --data are for --audit")
    hierarchy = _read(spec)
    hierarchy = (hierarchy.flat() if flat else hierarchy).with_settings(_settings(overrides))
    program = compile_for(hierarchy, recipe_for(hierarchy))
    display.show_warnings(program)
    display.show_program(program)
    if audit:
        audited = api.audit(hierarchy, steps, seed, data=data or ())
        display.show_doubts(audited)
        if audited.unsafe:
            sys.exit("\n".join(map(str, audited.unsafe)))
        print(f"\nIn {len(audited.model.experience):,} steps, no `sees` was found to be unsafe.")
    print(f"\n{spec} is ready to train.")


@app.command()
def train(
    spec: Spec,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="A new folder. By default runs/<spec's name>.")
    ] = None,
    steps: Annotated[int | None, Option(help="Environment steps, summed over all copies.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same result.")] = None,
    flat: Flat = False,
    overrides: Overrides = None,
) -> None:
    """Learn a spec's choices, and save the run. Ctrl-C stops early and saves."""
    from hierarq import api, display

    out = out or _unused(Path("runs") / (spec.stem + "-flat" * flat))
    stop = _stop_on_signal()
    settings = _settings(overrides)
    agent = api.train(_read(spec), steps, seed, flat=flat, out=out, stop=stop, settings=settings)
    print(f"Trained for {agent.metrics.steps:,} steps and saved in {out}. Late in training:\n")
    display.show_nodes(agent.metrics.nodes)
    if stop.is_set():
        raise Exit(130)


@app.command("eval")
def evaluate(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that `train` wrote.")],
    episodes: Annotated[int, Option(min=1, help="How many to play.")] = 100,
    seed: Annotated[int, Option(min=0, help="Picks the episodes; none is a training one.")] = 0,
    polling: Annotated[
        bool, Option("--polling", help="Let tasks and options choose again at every step.")
    ] = False,
    max_steps: Annotated[int, Option(min=1, help="Cut off an episode at this length.")] = 30_000,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Score a run's greedy policy on fresh episodes."""
    from hierarq import Agent, display

    agent = Agent.load(run)
    with display.progress_bar("evaluating", episodes, "episodes") as update:
        result = agent.evaluate(
            episodes,
            seed=seed,
            polling=polling,
            max_steps=max_steps,
            observer=lambda done, steps: update(done, f"{steps:,} steps"),
        )
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        display.show_evaluation(result)


@app.command()
def induce(
    spec: Annotated[
        str,
        Argument(
            metavar="SPEC", help="A .hq file with `env` and `observe`, or an environment's id."
        ),
    ],
    out: Annotated[
        Path | None,
        Option(metavar="NEW.hq", help="A new file. By default <spec's name>_<method>.hq."),
    ] = None,
    method: Annotated[str, Option(help="visa, hexq or himat.")] = "visa",
    steps: ExploringSteps = None,
    seed: Seed = 0,
    explore: Annotated[str, Option(help="active or random.")] = "active",
    data: Data = None,
    save_data: Annotated[
        Path | None, Option(metavar="DATASET", help="A new folder to save the experience in.")
    ] = None,
    edges: Annotated[
        list[str] | None, Option("--edge", metavar="PARENT:CHILD", help="An edge that is there.")
    ] = None,
    no_edges: Annotated[
        list[str] | None, Option("--no-edge", metavar="PARENT:CHILD", help="An edge that is not.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file that --out names.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Learn a causal model by acting, and write a spec from it. Ctrl-C ends exploring early."""
    from hierarq import NothingFound, api, display

    out = out or _unused(
        Path(f"{Path(spec.rpartition(':')[2]).name.removesuffix('.hq')}_{method}.hq")
    )
    stop = _stop_on_signal()
    try:
        induced = api.induce(
            spec,
            method,
            steps,
            seed,
            out=out,
            overwrite=force,
            explore=explore,
            data=data or (),
            save_data=save_data,
            edges=list(map(_edge, edges or ())),
            no_edges=list(map(_edge, no_edges or ())),
            stop=stop,
        )
    except NothingFound as error:
        if as_json:
            print(json.dumps(error.findings.to_json() | {"out": None, "error": str(error)}))
        raise
    display.show_doubts(induced)
    nodes = list(induced.hierarchy.nodes)
    if as_json:
        print(json.dumps(induced.to_json() | {"out": str(out), "method": method, "nodes": nodes}))
    else:
        display.show_findings(induced)
        print(f"\nExplored for {induced.env_steps:,} steps, and wrote {out} with {some(nodes)}.")
    if stop.is_set():
        raise Exit(130)


def _edge(text: str) -> tuple[str, str]:
    parent, colon, child = text.replace("->", ":").partition(":")
    if not colon:
        raise HierarqError(f"an edge is written PARENT:CHILD, not {text!r}")
    return parent, child


def _read(spec: Path) -> Any:
    from hierarq.compiler.hierarchy import Hierarchy
    from hierarq.grammar.parser import parse_file

    return Hierarchy(parse_file(spec))


def _settings(overrides: list[str] | None) -> dict[str, Any]:
    from hierarq.compiler.constants import parse_value

    settings = {}
    for override in overrides or ():
        key, equals, value = override.partition("=")
        if not equals:
            raise HierarqError(f"--set takes KEY=VALUE, not {override!r}")
        settings[key.strip()] = parse_value(value)
    return settings


def _unused(path: Path) -> Path:
    stem, suffix = (path.stem, path.suffix) if path.suffix == ".hq" else (path.name, "")
    numbered = (path.with_name(f"{stem}-{number}{suffix}") for number in count(2))
    return next(each for each in numbered if not each.exists()) if path.exists() else path


def _stop_on_signal() -> Event:
    """The first Ctrl-C or SIGTERM ends the work in good order, and a second ends it at once."""
    stop = Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


def main() -> None:
    try:
        app(prog_name="hierarq")
    except HierarqError as error:
        has_place = hasattr(error, "diagnostic")
        sys.exit(str(error) if has_place else f"error: {error}")
