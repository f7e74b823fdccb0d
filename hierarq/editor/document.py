"""All that can be known about a spec that is being typed."""

from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hierarq.compiler import analyses
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.hierarchy import NO_ROOT, Hierarchy
from hierarq.compiler.imports import whole_spec
from hierarq.compiler.learners import Learner
from hierarq.compiler.program import examine
from hierarq.compiler.spaces import Spaces
from hierarq.grammar import parser, scopes, syntax
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.problems import Problems
from hierarq.grammar.sources import Source, Span
from hierarq.runtime.checking import is_env_whole
from hierarq.runtime.environments.describing import describe
from hierarq.runtime.environments.making import recipe_for

TRUSTED = {"", "hierarq.examples", "minigrid.wrappers"}
# These would open a window or write files, at every change of a spec that is only being read.
DISPLAYS = ("RecordVideo", "HumanRendering")


class Environments:
    """Makes each environment once, since that is slow."""

    def __init__(self, imports_modules: bool) -> None:
        self.imports_modules = imports_modules
        self._known: dict[str, Spaces] = {}

    def spaces(self, hierarchy: Hierarchy) -> Spaces | None:
        if not (env := hierarchy.env):
            return None
        modules = {each.name.rpartition(":")[0] for each in (env, *hierarchy.wrappers)}
        if modules - TRUSTED and not self.imports_modules:
            return None
        key = repr([(each.name, each.arguments) for each in (env, *hierarchy.wrappers)])
        if key not in self._known:
            quiet = copy(hierarchy)
            quiet.wrappers = [each for each in hierarchy.wrappers if each.name not in DISPLAYS]
            if env.arguments.get("render_mode") == "human":
                quiet.env = replace(env, arguments=env.arguments | {"render_mode": "rgb_array"})
            with closing(recipe_for(quiet)()) as made:
                self._known[key] = describe(made, hierarchy)
        return self._known[key]


class Document:
    def __init__(self, source: Source, environments: Environments) -> None:
        self.source = source
        self.spec = syntax.Spec(source, (), ())
        self.checked: CheckedSpec | None = None
        self.learners: dict[str, Learner] = {}
        self._imports: list[syntax.Import] = []
        try:
            self.diagnostics = self._examine(environments)
        except SpecError as error:
            self.diagnostics = error.diagnostics

    def _examine(self, environments: Environments) -> list[Diagnostic]:
        self.spec = parser.parse_source(self.source, problems := Problems())
        self._imports = self.spec.all(syntax.Import)
        if self._imports:
            self.spec = whole_spec(self.source, problems := Problems())
        syntax_errors = problems.found
        hierarchy = Hierarchy(self.spec, problems=problems)
        if not hierarchy.env and any(each.code == NO_ROOT for each in problems.found):
            return syntax_errors  # It is a part, which may use what its importer declares.
        spaces = None
        with problems.attempt():
            spaces = environments.spaces(hierarchy) if is_env_whole(problems) else None
        if found := examine(hierarchy, spaces, problems):
            self.checked, self.learners = found
        if found and not problems:
            return analyses.warnings(*found)
        return [each for each in problems.found if each.code != NO_ROOT]

    @cached_property
    def shared(self) -> dict[scopes.Key, scopes.Definition]:
        return scopes.declared(self.spec.declarations)

    def declarations_at(self, position: int) -> list[syntax.Element]:
        """Those that start on the last line, up to this position, on which any does."""
        own = (x for x in self.spec.declarations if x.span.origin.source is self.source)
        earlier = [each for each in own if each.span.origin.start <= position]
        return [each for each in earlier if each.span.line == earlier[-1].span.line]

    def definition_at(self, position: int) -> Span | None:
        if (found := self.name_at(position)) and (definition := found[2]):
            return definition[0].span.origin
        for line in (each for each in self._imports if each.span.start <= position < each.span.end):
            for name in (x for x in line.names if x.span.start <= position <= x.span.end):
                return next(
                    (v[0].span.origin for k, v in self.shared.items() if k[1] == name.id), None
                )
            return Span(Source(str(Path(self.source.name).parent / line.file.value), "\n"), 0, 0)
        return None

    def name_at(self, position: int) -> tuple[scopes.Key, Span, scopes.Definition | None] | None:
        for declaration in self.declarations_at(position):
            own = scopes.own(declaration)
            defined = (scopes.declared([declaration]) | own).items()
            for role, name in (*scopes.uses(declaration), *((k[0], v[0]) for k, v in defined)):
                if (span := name.span.origin).start <= position <= span.end:
                    key = role, name.id
                    return key, span, own.get(key) or self.shared.get(key)
        return None
