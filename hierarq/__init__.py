"""A hierarchy compiler for reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hierarq.api import as_env, audit, induce, load, parse, probe, sweep, train, warnings
    from hierarq.compiler.hierarchy import Hierarchy
    from hierarq.compiler.induction.model import CausalModel
    from hierarq.grammar.diagnostics import Diagnostic, HierarqError, SpecError
    from hierarq.grammar.formatting import formatted
    from hierarq.inspecting import compare, distill, explain, film, graph, inspect, solve, trace
    from hierarq.runtime.agent import Agent
    from hierarq.runtime.comparing import Comparison
    from hierarq.runtime.distilling.distillation import Distillation
    from hierarq.runtime.evaluation import Evaluation
    from hierarq.runtime.induction import Induction, NothingFound
    from hierarq.runtime.inspection.explanation import Explanation
    from hierarq.runtime.inspection.tracing import Trace
    from hierarq.runtime.networks.interface import (
        Answers,
        Assessment,
        Learner,
        Questions,
        Transitions,
    )
    from hierarq.runtime.probing import Probe
    from hierarq.runtime.report.verdict import Verdict
    from hierarq.runtime.runs.sweeping import Sweep
    from hierarq.runtime.solving.solution import Solution

__all__ = [
    "Agent",
    "Answers",
    "Assessment",
    "CausalModel",
    "Comparison",
    "Diagnostic",
    "Distillation",
    "Evaluation",
    "Explanation",
    "Hierarchy",
    "HierarqError",
    "Induction",
    "Learner",
    "NothingFound",
    "Probe",
    "Questions",
    "Solution",
    "SpecError",
    "Sweep",
    "Trace",
    "Transitions",
    "Verdict",
    "as_env",
    "audit",
    "compare",
    "distill",
    "explain",
    "film",
    "formatted",
    "graph",
    "induce",
    "inspect",
    "load",
    "parse",
    "probe",
    "solve",
    "sweep",
    "trace",
    "train",
    "warnings",
]

# Imported on first use, so that `--help` and the simulators' workers start quickly.
_HOMES = {
    ".api": "as_env audit induce load parse probe sweep train warnings",
    ".compiler.hierarchy": "Hierarchy",
    ".compiler.induction.model": "CausalModel",
    ".grammar.diagnostics": "Diagnostic HierarqError SpecError",
    ".grammar.formatting": "formatted",
    ".inspecting": "compare distill explain film graph inspect solve trace",
    ".runtime.agent": "Agent",
    ".runtime.comparing": "Comparison",
    ".runtime.distilling.distillation": "Distillation",
    ".runtime.evaluation": "Evaluation",
    ".runtime.induction": "Induction NothingFound",
    ".runtime.inspection.explanation": "Explanation",
    ".runtime.inspection.tracing": "Trace",
    ".runtime.networks.interface": "Answers Assessment Learner Questions Transitions",
    ".runtime.probing": "Probe",
    ".runtime.report.verdict": "Verdict",
    ".runtime.runs.sweeping": "Sweep",
    ".runtime.solving.solution": "Solution",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"module 'hierarq' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
