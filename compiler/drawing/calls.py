"""The diagram of who calls whom."""

from typing import TYPE_CHECKING

import networkx as nx

from hierarq.compiler.drawing.diagram import Arrow, Box, Diagram, shortened
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import counted

if TYPE_CHECKING:
    from hierarq.compiler.hierarchy import Hierarchy

MOST_ARROWS_TO_ACTIONS = 16  # With more, each node just says how many actions it takes.
WIDEST = 110  # characters across a row of boxes, past which the diagram turns on its side


def call_diagram(hierarchy: Hierarchy) -> Diagram:
    graph, diagram = hierarchy.graph, Diagram("calls")
    to_actions = [(tail, head) for tail, head in graph.edges if head not in hierarchy.nodes]
    shows_actions = len(to_actions) <= MOST_ARROWS_TO_ACTIONS
    numbers: dict[str, int] = {}
    for name, node in hierarchy.nodes.items():
        parameters = ", ".join(each.name.id for each in node.parameters)
        facts = [node.kind, graph.nodes[name].get("learner")]
        if not shows_actions and (count := sum(x not in hierarchy.nodes for x in graph[name])):
            facts.append(counted(count, "action"))
        lines = (
            shortened(f"{name}({parameters})" if parameters else name),
            " · ".join(filter(None, facts)),
        )
        numbers[name] = diagram.add(Box(node.kind, lines, f"node-{len(numbers)}", node.comment))
    for _, action in to_actions if shows_actions else ():
        if action not in numbers:
            numbers[action] = diagram.add(
                Box("action", (shortened(action),), f"node-{len(numbers)}")
            )

    for name, node in hierarchy.nodes.items():
        written = {
            each.call.name.id for each in node.find(syntax.Do) if not any(each.find(syntax.Hole))
        }
        diagram.arrows += [
            Arrow(numbers[name], numbers[callee], is_learned=callee not in written)
            for callee in graph[name]
            if callee in numbers
        ]
    rows = nx.bfs_layers(graph.subgraph(numbers), "Root")
    widths = (sum(4 + max(map(len, diagram.boxes[numbers[x]].lines)) for x in row) for row in rows)
    diagram.is_sideways = max(widths) > WIDEST
    return diagram
