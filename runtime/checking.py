"""Opens specs for the commands and the API, and reports all of a spec's errors together."""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.imports import whole_spec
from hierarq.compiler.program import Program, examine
from hierarq.compiler.spaces import Spaces
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.problems import Problems
from hierarq.grammar.sources import Source
from hierarq.runtime.environments.describing import compile_for, describe
from hierarq.runtime.environments.making import EnvFactory, Recipe, recipe_for


def opened(
    source: Source, factory: EnvFactory | None = None, overrides: Mapping[str, Any] | None = None
) -> Hierarchy:
    """It makes the environment only if there are errors, to find the rest of them."""
    problems = Problems()
    spec = whole_spec(source, problems)
    hierarchy = Hierarchy(spec, factory, problems=problems)
    if problems:
        for_env = {k: v for k, v in (overrides or {}).items() if k.startswith("env.")}
        hierarchy = Hierarchy(spec, factory, for_env, problems=problems)
        examine(hierarchy, _spaces(hierarchy, problems), problems)
        problems.raise_any()
    return hierarchy


def prepared(hierarchy: Hierarchy, factory: EnvFactory | None = None) -> tuple[Recipe, Program]:
    """How to make its environment, and the program for that."""
    try:
        make = recipe_for(hierarchy, hierarchy.factory if factory is None else factory)
        return make, compile_for(hierarchy, make)
    except SpecError as error:
        problems = Problems()
        with suppress(SpecError):
            problems.note(error)
            examine(hierarchy, None, problems)
        raise SpecError.of(problems.found) from error.__cause__


def is_env_whole(problems: Problems) -> bool:
    """Whether the lines that describe the environment have been understood."""
    return not any(map(problems.is_spoiled, ("env", "wrap", "import")))


def _spaces(hierarchy: Hierarchy, problems: Problems) -> Spaces | None:
    if is_env_whole(problems) and (hierarchy.env or hierarchy.factory):
        with problems.attempt(), closing(recipe_for(hierarchy, hierarchy.factory)()) as env:
            return describe(env, hierarchy)
    return None
