"""`hierarq sweep`."""

import re
import sys
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

from typer import Exit, Option

from hierarq.cli.options import (
    Device,
    Flat,
    Overrides,
    Ray,
    Spec,
    read_spec,
    settings_of,
    stop_on_signal,
)
from hierarq.grammar.diagnostics import HierarqError, counted


def sweep(
    spec: Spec,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="By default runs/<spec's name>-sweep.")
    ] = None,
    seeds: Annotated[str, Option(help="A list such as 0,1,2, or a range such as 0..4.")] = "0..2",
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values to try for a setting.")
    ] = None,
    steps: Annotated[int | None, Option(help="Environment steps for each run.")] = None,
    flat: Flat = False,
    overrides: Overrides = None,
    jobs: Annotated[int | None, Option(min=1, help="Runs at once. By default, one a core.")] = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Train seeds by settings. Run it again to finish what is left."""
    from hierarq import api

    out = out or Path("runs") / f"{spec.stem}{'-flat' * flat}-sweep"
    settings = settings_of(overrides) | ({"device": device} if device else {})
    stop = stop_on_signal()
    done = api.sweep(
        read_spec(spec, settings),
        out,
        _seeds(seeds),
        dict(map(_values, grid or ())),
        steps=steps,
        flat=flat,
        jobs=jobs,
        ray=ray,
        stop=stop,
        settings=settings,
    )
    for run, cause in done.failed.items():
        print(f"{run} failed: {cause}", file=sys.stderr)
    others = {"had finished before": done.skipped, "failed": done.failed, "left": done.unfinished}
    rest = "".join(f", {len(runs):,} {what}" for what, runs in others.items() if runs)
    print(
        f"Trained {counted(len(done.trained), 'run')}{rest}.",
        f"Next: hierarq compare {quote(str(out))}",
    )
    if stop.is_set() or done.failed:
        raise Exit(130 if stop.is_set() else 1)


def _seeds(text: str) -> range | list[int]:
    if ends := re.fullmatch(r" *(\d+)\.\.(\d+) *", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    if not re.fullmatch(r"[\d, ]+", text):
        raise HierarqError(
            f"--seeds takes a list such as 0,1,2 or a range such as 0..4, not {text!r}"
        )
    return list(map(int, re.findall(r"\d+", text)))


def _values(text: str) -> tuple[str, list[Any]]:
    from hierarq.compiler.constants import parse_value

    key, equals, values = text.partition("=")
    if not equals:
        raise HierarqError(f"--grid takes KEY=A,B, not {text!r}")
    listed = parse_value(f"[{values}]")  # It stays text if it has bare words, such as `dqn,ppo`.
    return key.strip(), listed if isinstance(listed, list) else [
        *map(parse_value, values.split(","))
    ]
