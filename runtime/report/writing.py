"""Puts a report together."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter

from hierarq.compiler.checked import Node
from hierarq.compiler.drawing.diagram import Arrow, Box, Diagram, shortened
from hierarq.compiler.drawing.notations import to_svg
from hierarq.compiler.induction import record
from hierarq.compiler.vocabulary import figure
from hierarq.grammar.highlighting import HierarqLexer
from hierarq.runtime.inspection.camera import Camera
from hierarq.runtime.inspection.endings import LATE
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.report import replays
from hierarq.runtime.report.census import Census
from hierarq.runtime.report.maps import Maps
from hierarq.runtime.report.packing import Strings, short
from hierarq.runtime.report.verdict import Verdict, verdict_of

SIGNATURE = '<meta name="generator" content="hierarq">'
SCRIPTS = ("dom", "charts", "why", "timeline", "replay", "maps", "graph", "nodes", "main")
PLAYING, FILMING = 0.55, 0.35  # Rough shares of the work, for the progress bar.


def write_report(
    subject: Subject,
    title: str,
    episodes: int | None,
    seed: int,
    max_steps: int,
    with_frames: bool,
    observer: Callable[[float, str], None],
) -> tuple[str, Verdict]:
    program, census, strings = subject.program, Census(subject), Strings()
    census.take(episodes, seed, max_steps, lambda done: observer(PLAYING * done, "playing"))
    camera = Camera(subject, with_frames)
    filming = replays.Replays(subject, camera, strings)
    maps = Maps(census, strings, filming.pictures)
    nodes = [_node(census, node) | maps.of(node) for node in program.spec.nodes.values()]
    filmed = filming.play(
        replays.pick(census.episodes),
        seed,
        max_steps,
        lambda x: observer(PLAYING + FILMING * x, "filming"),
    )
    verdict, curve = verdict_of(census), subject.learned.metrics.curve
    data = {
        "weakest": verdict.weakest,
        "rate": camera.rate,
        "episodes": [
            [x.number, x.total, x.steps, x.culprit, x.ending in LATE] for x in census.episodes
        ],
        "curve": {
            "steps": [x.steps for x in curve],
            "returns": [short(x.mean_return) for x in curve],
        },
        "nodes": nodes,
        "columns": maps.columns(),
        "replays": filmed,
        "strings": list(strings.numbers),
        "pictures": list(filming.pictures.numbers),
    }
    program.label_graph()
    hierarchy, causes = program.hierarchy, record.read(program.hierarchy.spec.source.text)
    machines = {
        at: x.name for at, x in enumerate(program.spec.nodes.values()) if x.kind == "machine"
    }
    templates = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"prose": _prose, "figure": figure}
    page = templates.from_string(_asset("report.html")).render(
        title=title,
        environment=hierarchy.env.name if hierarchy.env and not subject.factory else None,
        is_flat=hierarchy.is_flat,
        steps_trained=subject.learned.metrics.steps,
        seed=seed,
        verdict=verdict,
        problem=camera.problem,
        source=_highlighted(hierarchy.spec.source.text),
        graph=Markup(hierarchy.draw()),
        machines={at: Markup(hierarchy.draw(machine=name)) for at, name in machines.items()},
        causal_graph=causes.edges and Markup(to_svg(_causal_diagram(causes))),
        exits=causes.exits,
        # No text can then end the script, or open a comment in it.
        data=Markup(
            json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        ),
        style=Markup(_asset("report.css")),
        script=Markup("\n".join(_asset(f"{name}.js") for name in SCRIPTS)),
    )
    observer(1.0, "")
    return page, verdict


def _node(census: Census, node: Node) -> dict[str, Any]:
    program, tally = census.subject.program, census.tallies[node.name]
    learner, extent = program.learners.get(node.name), node.declaration.extent
    graph, curve = program.hierarchy.graph, census.subject.learned.metrics.curve
    figures = dict.fromkeys(name for point in curve for name in point.nodes.get(node.name, ()))
    return {
        "name": node.name,
        "kind": node.kind,
        "learner": learner and learner.description,
        "lines": None
        if program.hierarchy.is_flat
        else [extent.line, extent.line + extent.text.count("\n")],
        "callers": list(graph.predecessors(node.name)),
        "callees": list(graph.successors(node.name)),
        "calls": tally.outcomes.total(),
        "outcomes": {outcome.value: count for outcome, count in tally.outcomes.items()},
        "blamed": tally.blamed_calls.total(),
        "causes": [[outcome, text, count] for (outcome, text), count in tally.causes.most_common()],
        "durations": sorted(tally.durations.items()),
        "curves": {
            name: [short(point.nodes.get(node.name, {}).get(name), 3) for point in curve]
            for name in figures
            if name in ("success_rate", "mean_steps")
        },
    }


def _causal_diagram(causes: record.Record) -> Diagram:
    diagram = Diagram("causes", is_sideways=True)
    names = dict.fromkeys(name for edge in causes.edges for name in edge[:2])
    numbers = {
        x: diagram.add(Box("reward" if x == "reward" else "variable", (shortened(x),)))
        for x in names
    }
    diagram.arrows += [
        Arrow(numbers[tail], numbers[head], nats) for tail, head, nats in causes.edges
    ]
    return diagram


def _highlighted(text: str) -> list[Markup]:
    lines = highlight(text, HierarqLexer(stripnl=False, tabsize=4), HtmlFormatter(nowrap=True))
    return [Markup(each) for each in lines.removesuffix("\n").split("\n")]


def _prose(text: str) -> Markup:
    pieces = (
        Markup("<code>%s</code>") % x if at % 2 else escape(x)
        for at, x in enumerate(text.split("`"))
    )
    return Markup().join(pieces)


def _asset(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")
