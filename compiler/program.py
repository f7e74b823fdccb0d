"""A compiled spec, and the functions that run the compiler's phases."""

from dataclasses import dataclass
from functools import cached_property

from hierarq.compiler.analyses import warnings
from hierarq.compiler.check import CheckedSpec, check
from hierarq.compiler.checked import Node, Site
from hierarq.compiler.hierarchy import Hierarchy, refusing_deep_nesting
from hierarq.compiler.learners import Learner, pick_learners
from hierarq.compiler.lower import Bytecode, lower
from hierarq.compiler.names import check_names
from hierarq.compiler.networks import Network, Networks
from hierarq.compiler.spaces import Spaces
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.problems import Problems, is_fatal


@dataclass(frozen=True)
class Program:
    spec: CheckedSpec
    learners: dict[str, Learner]
    layout: Networks

    @property
    def networks(self) -> list[Network]:
        return self.layout.all

    @cached_property
    def bytecode(self) -> Bytecode:
        """Made on first use, since `check` can do without it."""
        with refusing_deep_nesting(self.hierarchy.spec):
            return lower(self.spec, self.learners, self.layout)

    @property
    def hierarchy(self) -> Hierarchy:
        return self.spec.hierarchy

    @property
    def spaces(self) -> Spaces:
        return self.spec.world.spaces

    @cached_property
    def warnings(self) -> list[Diagnostic]:
        return warnings(self.spec, self.learners)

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
    try:
        with refusing_deep_nesting(hierarchy.spec):
            return compile_checked(check(hierarchy, spaces))
    except SpecError as first:
        if is_fatal(first):
            raise
        examine(hierarchy, spaces, problems := Problems())
        problems.note(first)
        raise SpecError.of(problems.found) from None


def compile_checked(spec: CheckedSpec) -> Program:
    with refusing_deep_nesting(spec.hierarchy.spec):
        learners = pick_learners(spec)
        return Program(spec, learners, Networks(spec, learners))


def examine(
    hierarchy: Hierarchy, spaces: Spaces | None, problems: Problems
) -> tuple[CheckedSpec, dict[str, Learner]] | None:
    """Finds all the errors that it can. Without spaces, those are only the unknown names."""
    check_names(hierarchy.spec, hierarchy.spec.declarations, problems)
    with problems.attempt(), refusing_deep_nesting(hierarchy.spec):
        if spaces:
            spec = check(hierarchy, spaces, problems)
            return spec, pick_learners(spec, problems)
    return None
