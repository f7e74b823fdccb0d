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

from hierarq.grammar.diagnostics import HierarqError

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


@app.command()
def check(spec: Spec, flat: Flat = False, overrides: Overrides = None) -> None:
    """Check a spec, and show what each node would learn from."""
    from hierarq import display
    from hierarq.runtime.environments.describing import compile_for
    from hierarq.runtime.environments.making import recipe_for

    hierarchy = _read(spec)
    hierarchy = (hierarchy.flat() if flat else hierarchy).with_settings(_settings(overrides))
    program = compile_for(hierarchy, recipe_for(hierarchy))
    display.show_warnings(program)
    display.show_program(program)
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


def _unused(folder: Path) -> Path:
    numbered = (folder.with_name(f"{folder.name}-{number}") for number in count(2))
    return next(each for each in numbered if not each.exists()) if folder.exists() else folder


def _stop_on_signal() -> Event:
    """The first Ctrl-C or SIGTERM ends training in good order, and a second ends it at once."""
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
