"""Warnings: specs that run, but probably do not mean what they say."""

from collections.abc import Iterator

import networkx as nx

from hierarq.compiler import terms
from hierarq.compiler.bytecode import OUTCOME_CELL
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.learners import Learner
from hierarq.compiler.terms import Form, Term
from hierarq.grammar.diagnostics import Diagnostic


def warnings(spec: CheckedSpec, learners: dict[str, Learner]) -> Iterator[Diagnostic]:
    for name, node in spec.nodes.items():
        declaration = node.declaration
        if declaration.fail and (culprit := _gains_by_failing(spec, node)):
            yield Diagnostic(
                declaration.fail.span,
                f"failing costs nothing, so `{culprit.name}` may learn to fail to avoid costs",
                "charge for it in a reward, as in `reward -100 if failed else 0`",
                "warning",
            )
        if node.kind == "option" and not (declaration.until or declaration.reward):
            yield Diagnostic(
                declaration.name.span,
                f"option `{name}` never earns a reward, so it learns nothing",
                "give it an `until` or a `reward`, such as `reward env_reward`",
                "warning",
            )
        is_table = name in learners and learners[name].name == "table"
        if is_table and any(each.type.is_real for each in node.features):
            yield Diagnostic(
                declaration.name.span,
                f"the table of `{name}` needs a row for every real value that it sees",
                "round them, as in `sees floor(x * 10)`",
                "warning",
            )


def _gains_by_failing(spec: CheckedSpec, failing: Node) -> Node | None:
    """A learner whose costs stop when `failing` fails, and that pays nothing for it."""
    signs = terms.reads([failing.fail], Form.STATE) | {OUTCOME_CELL}
    below = nx.descendants(spec.hierarchy.graph, failing.name)
    for name, node in spec.nodes.items():
        # After a lower machine fails, its choices go on paying for whatever follows.
        ends = name in below or name == failing.name
        if not ends or not node.choices or (node.kind == "machine" and _goes_on(failing, node)):
            continue
        rewards = _rewards(spec, failing if node.kind == "machine" else node)
        may_cost = sum(each.type.low for each in rewards) < 0
        if may_cost and not signs & terms.reads(rewards, Form.STATE):
            return node
    return None


def _goes_on(failing: Node, chooser: Node) -> bool:
    return failing.kind == "machine" and ROOT not in (failing.name, chooser.name)


def _rewards(spec: CheckedSpec, node: Node) -> list[Term]:
    own = [node.reward] if node.reward else []
    return own if node.kind == "option" else [spec.objective, *own]
