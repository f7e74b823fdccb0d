"""Puts machines into a run's spec in place of nodes, and freezes the learners that are left."""

import json
import re
from pathlib import Path
from typing import Any

import networkx as nx

from hierarq.compiler.program import Program
from hierarq.grammar import editing, parser, syntax
from hierarq.grammar.diagnostics import HierarqError, listing, suggest
from hierarq.grammar.formatting import laid_out


def nodes_to_distill(program: Program, asked_for: list[str]) -> list[str]:
    """Those asked for, and any that could not stay frozen beside them. By default, all that can."""
    nodes = program.spec.nodes
    for name in asked_for:
        if name not in program.learners:
            known = (
                f"those that do are {listing(program.learners)}"
                if program.learners
                else "none does"
            )
            what = f"`{name}` learns nothing" if name in nodes else f"there is no node `{name}`"
            raise HierarqError(f"{what}; {suggest(name, program.learners, known)}")
    found = asked_for or [x for x in program.learners if not (nodes[x].steers or nodes[x].holes)]
    if not program.learners:
        raise HierarqError("this run has no learner to distill")
    found = list(found or program.learners)
    found += [x for x in program.learners if nodes[x].kind == "machine" and x not in found]
    graph: nx.DiGraph[str] = program.hierarchy.graph
    for name in found:
        node = nodes[name]
        if node.steers or node.holes:
            raise HierarqError(
                f"`{name}` picks real numbers, and a tree can only pick among alternatives"
            )
        if node.kind == "machine" and node.choice_limit:
            raise HierarqError(
                f"`{name}` counts its choices with `limit`, and a tree would make none"
            )
        # A task's values rest on the tables of the tasks that it calls.
        if node.kind == "task" and program.learners[name].name == "table":
            found += [
                x for x in graph.predecessors(name) if nodes[x].kind == "task" and x not in found
            ]
    return [each for each in nodes if each in found]


def spliced(program: Program, machines: dict[str, str], run: Path | None, actions: str) -> str:
    """`actions` declares the actions, if the spec does not."""
    hierarchy = program.hierarchy
    spec = parser.parse(hierarchy.spec.source.text)  # With the nodes that `--flat` left out.
    dropped = syntax.Setting | syntax.Practice
    edits = [editing.removal(each) for each in spec.declarations if isinstance(each, dropped)]
    for node in spec.all(syntax.Node):
        name = node.name.id
        if name in machines:
            edits.append((node.span.start, node.extent.end, machines[name]))
        elif hierarchy.is_flat:
            edits.append(editing.removal(node))
        elif name in program.learners:
            edits += _freezing(node, run)
    if hierarchy.env and any(key.startswith("env.") for key in hierarchy.overrides):
        edits.append(_env_line(spec.all(syntax.Env)[0], hierarchy.env.arguments))
    settings = ["train:", "    steps = 0  # Nothing is left to learn."]
    if any(node.sees_image and name not in machines for name, node in program.spec.nodes.items()):
        settings.append(f"    n_stack = {program.spec.frames_stacked}")
    text = editing.tidied(editing.edited(spec.source.text, edits)).strip()
    return laid_out("\n\n".join(filter(None, [text, actions, "\n".join(settings)])))


def _freezing(node: syntax.Node, run: Path | None) -> list[editing.Edit]:
    if run is None:
        raise HierarqError(
            f"`{node.name.id}` stays frozen, so it needs a run: `save` the agent first"
        )
    text = node.span.source.text
    first = (node.parameters[-1] if node.parameters else node.name).span.end
    margin = re.findall(r"(?m)^[ \t]+(?=[^\s#)])", text[first : node.extent.end])
    line = f"{margin[0]}learn frozen(run={_written(str(run))})"
    if node.learn:
        return [(node.learn.extent.start, node.learn.extent.end, line)]
    return [(node.extent.end, node.extent.end, f"\n{line}")]


def _env_line(env: syntax.Env, arguments: dict[str, Any]) -> editing.Edit:
    text = env.span.source.text
    last = env.settings[-1] if env.settings else env.id
    closing = re.compile(r"(\s|,|#.*)*\)" if env.settings else r"( *\(\s*\))?").match(
        text, last.span.end
    )
    assert closing
    written = ", ".join(f"{name}={_written(value)}" for name, value in arguments.items())
    return env.id.span.end, closing.end(), f" ({written})"


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_written(k)}: {_written(v)}' for k, v in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
