"""A hierarchy compiler for reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hierarq.api import as_env, audit, induce, load, parse, train
    from hierarq.compiler.hierarchy import Hierarchy
    from hierarq.compiler.induction.model import CausalModel
    from hierarq.grammar.diagnostics import HierarqError, SpecError
    from hierarq.runtime.agent import Agent
    from hierarq.runtime.evaluation import Evaluation
    from hierarq.runtime.induction import Induction, NothingFound
    from hierarq.runtime.networks.interface import Answers, Learner, Questions, Transitions

__all__ = [
    "Agent",
    "Answers",
    "CausalModel",
    "Evaluation",
    "Hierarchy",
    "HierarqError",
    "Induction",
    "Learner",
    "NothingFound",
    "Questions",
    "SpecError",
    "Transitions",
    "as_env",
    "audit",
    "induce",
    "load",
    "parse",
    "train",
]

# Imported on first use, so that `--help` and the simulators' workers start quickly.
_HOMES = {
    **dict.fromkeys(("as_env", "audit", "induce", "load", "parse", "train"), "hierarq.api"),
    **dict.fromkeys(("HierarqError", "SpecError"), "hierarq.grammar.diagnostics"),
    **dict.fromkeys(
        ("Answers", "Learner", "Questions", "Transitions"), "hierarq.runtime.networks.interface"
    ),
    **dict.fromkeys(("Induction", "NothingFound"), "hierarq.runtime.induction"),
    "CausalModel": "hierarq.compiler.induction.model",
    "Hierarchy": "hierarq.compiler.hierarchy",
    "Agent": "hierarq.runtime.agent",
    "Evaluation": "hierarq.runtime.evaluation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hierarq' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
