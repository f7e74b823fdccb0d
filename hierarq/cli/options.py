"""The arguments and options that commands share."""

import signal
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from threading import Event
from typing import Annotated, Any

from typer import Argument, Option

from hierarq.grammar.diagnostics import HierarqError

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
Run = Annotated[Path, Argument(metavar="RUN", help="A folder that `train` wrote.")]
SpecOrRun = Annotated[Path, Argument(metavar="SPEC", help="A .hq file, or a run's folder.")]
EpisodeSeed = Annotated[int, Option(min=0, help="Picks the episodes; none is a training one.")]
Episode = Annotated[int, Option(min=0, help="Which of `eval`'s episodes, from 0.")]
MaxSteps = Annotated[int, Option(min=1, help="Cut off an episode at this length.")]
Device = Annotated[
    str | None, Option(metavar="auto|cpu|cuda", help="Where convolutions run. By default, auto.")
]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use this Ray cluster: HOST:PORT, or auto.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]


def read_spec(spec: Path, settings: dict[str, Any]) -> Any:
    from hierarq.grammar.parser import read
    from hierarq.runtime.checking import opened

    return opened(read(spec), overrides=settings)


def settings_of(overrides: list[str] | None) -> dict[str, Any]:
    from hierarq.compiler.constants import parse_value

    settings = {}
    for override in overrides or ():
        key, equals, value = override.partition("=")
        if not equals:
            raise HierarqError(f"--set takes KEY=VALUE, not {override!r}")
        settings[key.strip()] = parse_value(value)
    return settings


def unused(path: Path) -> Path:
    return next(each for each in _numbered(path) if not each.exists())


def newest(path: Path) -> Path:
    """The last one that `unused` gave."""
    return [path, *takewhile(Path.exists, _numbered(path))][-1]


def _numbered(path: Path) -> Iterator[Path]:
    stem, suffix = (path.stem, path.suffix) if path.suffix == ".hq" else (path.name, "")
    yield path
    yield from (path.with_name(f"{stem}-{number}{suffix}") for number in count(2))


def stop_on_signal() -> Event:
    """The first Ctrl-C or SIGTERM ends the work in good order, and a second ends it at once."""
    stop = Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
