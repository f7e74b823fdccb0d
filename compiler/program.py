"""A compiled spec, and the function that runs all the compiler's phases."""

from dataclasses import dataclass

from hierarq.compiler import analyses
from hierarq.compiler.check import CheckedSpec, check
from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.learners import Learner, Network, pick_learners, plan_networks
from hierarq.compiler.lower import Bytecode, lower
from hierarq.compiler.spaces import Spaces
from hierarq.grammar.diagnostics import Diagnostic, SpecError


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


def compile_program(hierarchy: Hierarchy, spaces: Spaces) -> Program:
    try:
        spec = check(hierarchy, spaces)
        learners = pick_learners(spec)
        networks = plan_networks(spec, learners)
        bytecode = lower(spec, learners, networks)
    except RecursionError:
        remedy = "split long expressions into variables, and deep blocks into machines"
        raise SpecError(hierarchy.spec.start, "this spec is nested too deeply", remedy) from None
    return Program(spec, learners, networks, bytecode, list(analyses.warnings(spec, learners)))
