"""What nothing leads to: nodes, states, statements and variables."""

from collections.abc import Iterator

import networkx as nx

from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Label, Node, Site
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.locals import successors
from hierarq.grammar import scopes, syntax
from hierarq.grammar.diagnostics import Diagnostic, warning


def warnings(spec: CheckedSpec) -> Iterator[Diagnostic]:
    hierarchy = spec.hierarchy
    running = {ROOT, *hierarchy.called}
    # A spec may practise a node only so that another run can borrow it.
    for pupil in {each.pupil for each in spec.practices} - running:
        running |= {pupil, *nx.descendants(hierarchy.graph, pupil)}
    for name, node in spec.nodes.items():
        if name not in running:
            message = f"no call from `{ROOT}` leads to `{name}`"
            remedy = "call it with `do` or `choose`, or remove it"
            yield warning("unreachable", node.declaration.name.span, message, remedy)
        if node.kind == "machine":
            yield from _dead_code(node)
    yield from _unused_variables(spec)


def _dead_code(machine: Node) -> Iterator[Diagnostic]:
    following, reached, waiting = successors(machine.body), set(), [0]
    while waiting:
        if (at := waiting.pop()) not in reached:
            reached.add(at)
            waiting += following[at]
    is_reported = False
    for at, step in enumerate(machine.body):
        if at in reached:
            is_reported = False
        elif isinstance(step, Label) and step.state:
            is_reported = True
            remedy = f"write `goto {step.state.id}`; running off a state's end returns"
            yield warning(
                "unreachable",
                step.state.span,
                f"nothing leads to the state `{step.state.id}`",
                remedy,
            )
        elif isinstance(step, Site) and not is_reported:
            is_reported = True
            remedy = "what comes before it always jumps, returns or loops: move it, or remove it"
            yield warning("unreachable", step.span, "this statement can never run", remedy)


def _unused_variables(spec: CheckedSpec) -> Iterator[Diagnostic]:
    if any(node.choices and not node.declaration.sees for node in spec.nodes.values()):
        return  # It sees them all.
    written = spec.hierarchy.spec
    users = [
        x
        for x in written.declarations
        if isinstance(x, syntax.Node | syntax.Objective | syntax.Practice)
    ]
    used = scopes.with_needs(users, scopes.declared(written.declarations))
    for variable in written.all(syntax.Variable):
        name = variable.name
        is_own = name.span.origin.source.name == written.source.name
        if id(variable) not in used and is_own and not name.id.startswith("_"):
            remedy = f"add it to a `sees`, or remove it; to only watch it, name it `_{name.id}`"
            yield warning("unused", name.span, f"no node reads or sees `{name.id}`", remedy)
