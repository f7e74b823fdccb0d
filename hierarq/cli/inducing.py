"""`hierarq induce`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hierarq.cli.options import (
    AsJson,
    Data,
    ExploringSteps,
    Force,
    Seed,
    stop_on_signal,
    unused,
)
from hierarq.compiler.induction.methods import CAUSAL, METHODS, ON_GRAPH
from hierarq.grammar.diagnostics import HierarqError, some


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
    method: Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")] = "visa",
    score: Annotated[
        str | None,
        Option(help=" ".join(f"For {k}: {', '.join(v)}." for k, v in ON_GRAPH.items())),
    ] = None,
    options: Annotated[int | None, Option(help="How many subgoals to take from the graph.")] = None,
    candidates: Annotated[
        list[str] | None,
        Option(
            "--candidate", metavar="A,B", help="For abstraction: variables that a node may see."
        ),
    ] = None,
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
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Explore, and write a spec from what is found. Ctrl-C ends exploring early."""
    from hierarq import NothingFound, api
    from hierarq.cli import display

    out = out or unused(
        Path(f"{Path(spec.rpartition(':')[2]).name.removesuffix('.hq')}_{method}.hq")
    )
    stop = stop_on_signal()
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
            score=score,
            options=options,
            candidates=candidates or (),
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
        if method in CAUSAL:
            display.show_findings(induced)
            print()
        print(f"Explored for {induced.env_steps:,} steps, and wrote {out} with {some(nodes)}.")
    if stop.is_set():
        raise Exit(130)


def _edge(text: str) -> tuple[str, str]:
    parent, colon, child = text.replace("->", ":").partition(":")
    if not colon:
        raise HierarqError(f"an edge is written PARENT:CHILD, not {text!r}")
    return parent, child
