"""Nodes that run, but would learn the wrong thing, or nothing."""

from collections.abc import Iterator
from contextlib import suppress
from math import isfinite

import networkx as nx

from hierarq.compiler import sizes, terms
from hierarq.compiler.analyses import ranges
from hierarq.compiler.analyses.lineage import Lineage
from hierarq.compiler.bytecode import ENV_REWARD_CELL, OUTCOME_CELL
from hierarq.compiler.check import OUTCOME_NAMES, CheckedSpec
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.learners import Learner
from hierarq.compiler.terms import Form, Term
from hierarq.grammar.diagnostics import Diagnostic, listing, warning
from hierarq.grammar.sources import Span

LARGE_TABLE = 10_000_000  # rows
DEEPEST = 16  # calls below a `fail`, so that a long chain takes linear time


def warnings(spec: CheckedSpec, learners: dict[str, Learner]) -> Iterator[Diagnostic]:
    sight = _Sight(spec)
    for name, node in spec.nodes.items():
        if node.declaration.fail:
            yield from _free_failure(spec, node, node.declaration.fail.span, learners)
        if not _learns(name, learners):
            continue
        written = node.declaration
        has_aim = written.until or written.reward or learners[name].name == "diayn"
        if node.kind == "option" and not has_aim:
            message = f"option `{name}` never earns a reward, so it learns nothing"
            remedy = "give it an `until` or a `reward`, such as `reward env_reward`"
            yield warning("no-reward", written.name.span, message, remedy)
        if (
            learners[name].name == "sac"
            and node.steers
            and not spec.world.spaces.has_bounded_actions
        ):
            message = f"`{name}` can use only a range of 2 of an action that has no bounds"
            remedy = "write `learn ppo`, or give the environment's actions bounds"
            yield warning("unbounded", written.name.span, message, remedy)
        if learners[name].name == "table":
            yield from _large_table(spec, node)
        if written.until and written.sees and (unseen := sight.unseen(node)):
            message = f"`{name}` ends on {listing(unseen)}, which it does not see"
            remedy = "add that to `sees`, or the learner cannot tell when it is near its end"
            yield warning("unseen", written.until.span, message, remedy)


def _learns(name: str, learners: dict[str, Learner]) -> bool:
    return name in learners and not learners[name].settings.frozen


def _large_table(spec: CheckedSpec, node: Node) -> Iterator[Diagnostic]:
    span, rows = node.declaration.name.span, sizes.table_rows(spec, node)
    if any(each.type.is_real for each in node.features):
        message = f"the table of `{node.name}` needs a row for every real value that it sees"
        yield warning("large-table", span, message, "round them, as in `sees floor(x * 10)`")
    elif isfinite(rows) and rows > LARGE_TABLE:
        message = f"the table of `{node.name}` may need {sizes.amount(rows)} rows"
        yield warning("large-table", span, message, "see less, or write `learn dqn`")


class _Sight:
    """Tells which variables a node's `until` reads that its learner knows nothing of."""

    def __init__(self, spec: CheckedSpec) -> None:
        self.lineage = Lineage(spec.world)
        self.variables = {
            int(cell.value): (each.name, cell)
            for each in spec.world.variables
            for cell in each.cells.flat
        }

    def unseen(self, node: Node) -> list[str]:
        if node.sees_image or not _steers_to_its_end(node):
            return []
        seen = terms.reads(node.seen, Form.STATE)
        # A seen variable tells something of those that it is computed from.
        hinted = seen | (self.lineage.with_ancestors(seen) & self.variables.keys())
        read = sorted(terms.reads([node.until], Form.STATE) & self.variables.keys() - hinted)
        unseen = [
            self.variables[each]
            for each in read
            if not self.lineage.with_ancestors([each]) & hinted and not self._is_event(node, each)
        ]
        return list(dict.fromkeys(name for name, cell in unseen if not _is_pinned(node, cell)))

    def _is_event(self, node: Node, cell: int) -> bool:
        """That a count changes is news, whatever the count is."""
        return cell in terms.reads(
            (x for x in terms.parts([node.until]) if x.form is Form.PREVIOUS), Form.STATE
        )


def _steers_to_its_end(node: Node) -> bool:
    """If its reward asks for something else, its `until` only says when to stop."""
    if node.reward is None or node.reward.is_constant:
        return True
    return OUTCOME_NAMES["succeeded"].item() in terms.parts([node.reward])  # type: ignore[union-attr]


def _is_pinned(node: Node, cell: Term) -> bool:
    """Whether it has one value all the time that the node runs."""
    with suppress(ranges.Undecided):
        cases = ranges.cases([(node.until, False), (node.fail, False), (node.when, True)])
        bounds = {known.get(cell, (cell.type.low, cell.type.high)) for known in cases}
        return len({end for each in bounds for end in each}) <= 1
    return True


def _free_failure(
    spec: CheckedSpec, failing: Node, span: Span, learners: dict[str, Learner]
) -> Iterator[Diagnostic]:
    """Looks for a learner whose costs stop when `failing` fails, and that pays nothing for it."""
    signs = terms.reads([failing.fail], Form.STATE) | {OUTCOME_CELL}
    for name in nx.single_source_shortest_path_length(spec.hierarchy.graph, failing.name, DEEPEST):
        if not _learns(name, learners):
            continue
        # After a lower machine fails, its choices go on paying for whatever follows.
        if (node := spec.nodes[name]).kind == "machine" and _goes_on(failing, node):
            continue
        rewards = _rewards(spec, failing if node.kind == "machine" else node)
        read = terms.reads(rewards, Form.STATE)
        if sum(each.type.low for each in rewards) < 0 and not signs & read:
            when = "if steps cost, " if ENV_REWARD_CELL in read else ""
            message = f"failing costs nothing, so {when}`{name}` may learn to fail to avoid costs"
            remedy = "charge for it in a reward, as in `reward -100 if failed else 0`"
            yield warning("free-fail", span, message, remedy)
            return


def _goes_on(failing: Node, chooser: Node) -> bool:
    return failing.kind == "machine" and ROOT not in (failing.name, chooser.name)


def _rewards(spec: CheckedSpec, node: Node) -> list[Term]:
    own = [node.reward] if node.reward else []
    return own if node.kind == "option" else [spec.objective, *own]
