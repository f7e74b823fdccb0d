"""`hierarq train` and `eval`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from shlex import quote
from typing import Annotated

from typer import Exit, Option

from hierarq.cli.options import (
    AsJson,
    Device,
    EpisodeSeed,
    Flat,
    Force,
    MaxSteps,
    Overrides,
    Ray,
    Run,
    Spec,
    newest,
    read_spec,
    settings_of,
    stop_on_signal,
    unused,
)
from hierarq.runtime import MAX_STEPS


def train(
    spec: Spec,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="A new folder. By default runs/<spec's name>.")
    ] = None,
    steps: Annotated[int | None, Option(help="Environment steps, summed over all copies.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same result.")] = None,
    flat: Flat = False,
    overrides: Overrides = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the run in --out, or the one given as SPEC.")
    ] = False,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Learn a spec's choices, and save the run. Ctrl-C stops early and saves."""
    from hierarq import api
    from hierarq.cli import display

    stop, hierarchy = stop_on_signal(), None
    settings = settings_of(overrides) | ({"device": device} if device else {})
    if resume and spec.is_dir() and not out:
        out = spec
    else:
        usual = Path("runs") / (spec.stem + "-flat" * flat)
        out, hierarchy = out or (newest if resume else unused)(usual), read_spec(spec, settings)
    agent = api.train(
        hierarchy,
        steps,
        seed,
        flat=flat,
        out=out,
        resume=resume,
        ray=ray,
        stop=stop,
        settings=settings,
    )
    print(f"Trained for {agent.metrics.steps:,} steps and saved in {out}. Late in training:\n")
    display.show_nodes(agent.metrics.nodes)
    if stop.is_set():
        print(f"To go on: hierarq train {quote(str(out))} --resume", file=sys.stderr)
        raise Exit(130)


def evaluate(
    run: Run,
    episodes: Annotated[int, Option(min=1, help="How many to play.")] = 100,
    seed: EpisodeSeed = 0,
    polling: Annotated[
        bool, Option("--polling", help="Let tasks and options choose again at every step.")
    ] = False,
    best: Annotated[
        bool, Option("--best", help="The policy that did best in training, not the latest.")
    ] = False,
    max_steps: MaxSteps = MAX_STEPS,
    video: Annotated[
        Path | None,
        Option(
            metavar="CLIP",
            help="Also write a .mp4, .webm, .gif or .webp, captioned with the call stack.",
        ),
    ] = None,
    video_episodes: Annotated[int, Option(min=1, help="How many episodes the clip shows.")] = 1,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Score a run's greedy policy on fresh episodes."""
    import hierarq
    from hierarq.cli import display
    from hierarq.progress import progress_bar

    agent = hierarq.Agent.load(run, best=best)
    if video:
        shown = range(min(episodes, video_episodes))
        hierarq.film(
            agent, video, shown, seed=seed, polling=polling, max_steps=max_steps, overwrite=force
        )
        print(f"Wrote {video}.", file=sys.stderr)
    with progress_bar("evaluating", episodes, "episodes") as update:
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
