"""What a user is about to train, as plain data."""

from math import isfinite
from typing import Any

from hierarq.compiler import sizes
from hierarq.compiler.checked import Node
from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program


def summary(program: Program) -> dict[str, Any]:
    """A table's size is the most values that it can need, or None if there is no bound."""
    networks = {name: each for each in program.networks for name in each.nodes}
    nodes = program.spec.nodes
    return {
        "nodes": {name: _node(program, node, networks.get(name)) for name, node in nodes.items()},
        "flat_table": _bounded(sizes.flat_table_values(program.spec)),
    }


def _node(program: Program, node: Node, network: Network | None) -> dict[str, Any]:
    if not (learner := program.learners.get(node.name)):
        return {"kind": node.kind, "learner": None, "sees": []}
    seen = set(node.seen_arguments)
    direct = [each.name for each in node.parameters if seen.intersection(each.values.flat)]
    sees = [*(" ".join(each.text.split()) for each in node.sees), *direct]
    found = {"kind": node.kind, "learner": learner.description, "sees": sees}
    if network is None:
        return found | {"table": _bounded(sizes.table_values(program.spec, node))}
    shape = {
        "name": network.name,
        "inputs": len(network.features),
        "image": network.image,
        "layers": getattr(learner.settings, "net_arch", ()),
        "outputs": network.controls
        + (network.alternatives if network.alternatives > 1 or not network.controls else 0),
    }
    return found | {"network": shape}


def _bounded(count: float) -> int | None:
    return int(count) if isfinite(count) else None
