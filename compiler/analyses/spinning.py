"""Finds loops and recursions that can go round without acting.

The state cannot change on such a round, so its conditions must all hold at once. It warns only
where they are independent enough to show that they can.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, islice

import networkx as nx

from hierarq.compiler import terms
from hierarq.compiler.analyses import ranges
from hierarq.compiler.analyses.lineage import Lineage
from hierarq.compiler.analyses.ranges import Claim
from hierarq.compiler.bytecode import Effect, Op
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Alternative, Jump, Label, Loop, Node, Return, Site
from hierarq.compiler.terms import TRUE, Form, Term
from hierarq.grammar.diagnostics import Diagnostic, warning

MOST_STEPS = 200  # that are tried for one loop
Path = tuple[int, tuple[Claim, ...], str]  # Where it is, what it takes, and a call that it skips.


def warnings(spec: CheckedSpec) -> Iterator[Diagnostic]:
    finder = _Finder(spec)
    for node in spec.nodes.values():
        yield from finder.loops(node)
    first_calls = {name: site for name, node in spec.nodes.items() if (site := _first_call(node))}
    graph = nx.DiGraph([(k, str(v.alternatives[0].target)) for k, v in first_calls.items()])
    for cycle in nx.simple_cycles(graph):
        message = f"`{min(cycle)}` calls itself without ever acting"
        remedy = "act before the call, or give it a case that ends it"
        yield warning("spin", first_calls[min(cycle)].span, message, remedy)


def _first_call(node: Node) -> Site | None:
    """The call that a machine makes at once, whatever the state."""
    first = node.body[0]
    is_bare = not (node.declaration.when or node.declaration.until or node.declaration.fail)
    is_call = isinstance(first, Site) and not first.is_choice and first.alternatives[0].target
    return first if is_bare and is_call and isinstance(first, Site) else None


class _Finder:
    def __init__(self, spec: CheckedSpec) -> None:
        self.spec, self.lineage = spec, Lineage(spec.world)

    def loops(self, node: Node) -> Iterator[Diagnostic]:
        labels = {step: at for at, step in enumerate(node.body) if isinstance(step, Label)}
        for at, loop in enumerate(node.body):
            if not isinstance(loop, Loop) or labels[loop.label] > at:
                continue
            for _, claims, idle in self._rounds(node, labels, labels[loop.label], at):
                if self._can_hold(node, claims):
                    remedy = "make sure that each time round it reaches an action"
                    remedy = f"{idle}: test for that, and act or leave the loop" if idle else remedy
                    yield warning(
                        "spin", loop.span, "this can go round for ever without acting", remedy
                    )
                    break

    def _rounds(self, node: Node, labels: dict[Label, int], top: int, end: int) -> Iterator[Path]:
        waiting: list[Path] = [(top, (), "")]
        for _ in range(MOST_STEPS):
            if not waiting:
                return
            at, claims, idle = path = waiting.pop()
            if at == end:
                yield path
                continue
            onward: list[Path] = []
            match step := node.body[at]:
                case Jump(label, Term() as test):
                    onward = [(labels[label], ((test, False),), ""), (at + 1, ((test, True),), "")]
                case Jump(label) | Loop(label):
                    onward = [(labels[label], (), "")]
                case Site():
                    for each in islice(step.alternatives, MOST_STEPS):
                        onward += [(labels[x], *rest) for x, *rest in self._idle(step, each)]  # type: ignore[misc]
                case _ if not isinstance(step, Return):
                    onward = [(at + 1, (), "")]
            waiting += [
                (to, (*claims, *more), idle or why)
                for to, more, why in onward
                # Going back is another loop's round, which is judged by itself.
                if to > at and not any(x.is_constant and x.value != holds for x, holds in more)
            ]

    def _idle(
        self, site: Site, call: Alternative
    ) -> Iterator[tuple[Label, tuple[Claim, ...], str]]:
        """The ways to get past an alternative with no action."""
        guard = (ranges.rebuilt(call.guard), True)
        if isinstance(call.target, Label):
            yield call.target, (guard,), ""
        if call.effect is not Effect.CALL or call.holes:
            return
        child = self.spec.nodes[str(call.target)]
        clauses = (child.fail, child.when, child.until)
        given = {at: call.outputs[at] for at in terms.reads(clauses, Form.LOCAL)}
        if not all(each.is_constant for each in given.values()):
            return  # An argument may be made so that the call always has something to do.
        fail, when, until = (ranges.rebuilt(each, given) for each in clauses)
        starts = (guard, (call.admissible, True), (fail, False), (when, True))
        if not child.sites:
            yield site.resume, (*starts, (until, False)), f"`{child.name}` never acts"
        if not site.is_choice:
            why = f"`{child.name}` ends at once while its `until` holds"
            yield site.resume, (*starts, (until, True)), why
        if not site.is_choice and site.rescue:
            yield (
                site.rescue,
                ((fail, True),),
                f"`{child.name}` fails at once while its `fail` holds",
            )
            yield (
                site.rescue,
                ((when, False),),
                f"`{child.name}` cannot start unless its `when` holds",
            )

    def _can_hold(self, node: Node, claims: tuple[Claim, ...]) -> bool:
        parts = list(terms.parts(test for test, _ in claims))
        if any(
            x.form is Op.RANDOM or (x.form is Form.LOCAL and x.value >= len(node.arguments))
            for x in parts
        ):
            return False  # These can change from one round to the next.
        if not ranges.is_possible(*claims):
            return False
        above = [self.spec.nodes[x] for x in nx.ancestors(self.spec.hierarchy.graph, node.name)]
        endings = [node.fail, node.until]
        endings += [x.apart_from_arguments(clause) for x in above for clause in (x.fail, x.until)]
        claims = tuple(
            dict.fromkeys(
                x for x in (*claims, *((y, False) for y in endings)) if x[0] is not TRUE or not x[1]
            )
        )
        about = [
            {x: self._rests_on(x) for x in ranges.subjects(test)}
            for test, _ in claims
            if not test.is_constant
        ]
        for first, second in combinations(about, 2):
            if any(a is not b and first[a] & second[b] for a in first for b in second):
                return False
        with suppress(ranges.Undecided):
            return next(ranges.cases(claims), None) is not None
        return False

    def _rests_on(self, subject: Term) -> set[int]:
        return self.lineage.inputs([subject]) | {-1 - x for x in terms.reads([subject], Form.LOCAL)}
