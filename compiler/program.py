"""A compiled spec, and the function that runs all the compiler's phases."""

from dataclasses import dataclass
from functools import cached_property

from hierarq.compiler import analyses
from hierarq.compiler.check import CheckedSpec, check
from hierarq.compiler.checked import Node, Site
from hierarq.compiler.hierarchy import Hierarchy, refusing_deep_nesting
from hierarq.compiler.learners import Learner, pick_learners
from hierarq.compiler.lower import Bytecode, lower
from hierarq.compiler.networks import Network, Networks
from hierarq.compiler.spaces import Spaces
from hierarq.grammar.diagnostics import Diagnostic


@dataclass(frozen=True)
class Program:
    spec: CheckedSpec
    learners: dict[str, Learner]
    networks: list[Network]
    bytecode: Bytecode
    warnings: list[Diagnostic]

    @property
    def hierarchy(self) -> Hierarchy:
        return self.spec.hierarchy

    @property
    def spaces(self) -> Spaces:
        return self.spec.world.spaces

    @cached_property
    def sites(self) -> list[tuple[Node, Site]]:
        """In the order of the bytecode's, which go on with those of `practice`."""
        return [(node, site) for node in self.spec.nodes.values() for site in node.sites]

    def label_graph(self) -> None:
        """Gives each node of the hierarchy's graph that chooses the name of its learner."""
        for name, learner in self.learners.items():
            self.hierarchy.graph.nodes[name]["learner"] = learner.name

    def site_of(self, subtask: str) -> int:
        """The number of a task's or an option's choice."""
        return int(self.bytecode.nodes["site"][self.bytecode.node_names.index(subtask)])


def compile_program(hierarchy: Hierarchy, spaces: Spaces) -> Program:
    with refusing_deep_nesting(hierarchy.spec):
        return compile_checked(check(hierarchy, spaces))


def compile_checked(spec: CheckedSpec) -> Program:
    with refusing_deep_nesting(spec.hierarchy.spec):
        learners = pick_learners(spec)
        networks = Networks(spec, learners)
        bytecode = lower(spec, learners, networks)
    return Program(spec, learners, networks.all, bytecode, list(analyses.warnings(spec, learners)))
