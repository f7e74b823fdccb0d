"""Extra variables that record, as an audit explores, where each node could start and would end."""

from dataclasses import dataclass

from hierarq.compiler.checked import Node
from hierarq.compiler.program import Program
from hierarq.grammar import syntax

MAX_CALLS = 6  # of one node, with different arguments
CLAUSES = ("when", "until", "fail")


@dataclass(frozen=True)
class Probes:
    declarations: list[syntax.Element]
    # For each node and each of some calls of it: the number of each clause's variable.
    calls: dict[str, list[dict[str, int]]]

    @property
    def count(self) -> int:
        return len(self.declarations) // 2


def probes_for(program: Program) -> Probes:
    probes = Probes([], {})
    for name, node in program.spec.nodes.items():
        learner = program.learners.get(name)
        lists = learner.instances if learner else [()] * (not node.parameters)
        lists = [] if any(each.values.ndim for each in node.parameters) else lists
        picked = lists[:: 1 + (len(lists) - 1) // MAX_CALLS] if lists else []
        probes.calls[name] = [_probe(node, [int(x.value) for x in each], probes) for each in picked]
    return probes


def _probe(node: Node, arguments: list[int], probes: Probes) -> dict[str, int]:
    numbers = {}
    for clause in CLAUSES:
        if (test := getattr(node.declaration, clause)) is None:
            continue
        span, numbers[clause] = test.span, probes.count
        name = syntax.Name(span, f"{clause} of {node.name} {probes.count}")
        parameters = tuple(each.name for each in node.declaration.parameters)
        call = syntax.Apply(span, name, tuple(syntax.Literal(span, each) for each in arguments))
        probes.declarations.append(syntax.Function(span, name, parameters, test))
        probes.declarations.append(
            syntax.Variable(span, name, syntax.Name(span, "bool"), call, None)
        )
    return numbers
