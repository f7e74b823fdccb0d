"""An induced hierarchy before it is text, and the text that it becomes."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

from hierarq.compiler.expressions import CONSTANTS
from hierarq.compiler.functions import FUNCTIONS
from hierarq.compiler.hierarchy import ROOT
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.formatting import INDENT, WIDTH
from hierarq.grammar.parser import keywords


class NoHierarchy(HierarqError):
    """The experience shows no structure that a spec could use. The message says what would help."""


@dataclass(eq=False)
class Draft:
    """A node. Its `evidence` becomes the comment above it."""

    kind: str
    name: str
    parameters: str = ""
    evidence: list[str] = field(default_factory=list)
    clauses: list[str] = field(default_factory=list)
    sees: list[str] | None = None
    alternatives: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [*self.clauses, *self.statements]
        if self.sees is not None:
            lines.append(f"sees {', '.join(self.sees) or '[]'}")
        body = [INDENT + each for each in lines]
        if alternatives := list(dict.fromkeys(self.alternatives)):
            choose = f"{INDENT}choose {', '.join(alternatives)}"
            if len(choose) > WIDTH and any(" if " in each for each in alternatives):
                choose = f"{INDENT}choose " + f",\n{INDENT * 2}".join(alternatives)
            body.append(choose)
        parameters = f"({self.parameters})" if self.parameters else ""
        heading = f"{self.kind} {self.name}{parameters}:"
        return "\n".join([comment(" ".join(self.evidence)), heading, *body])


class Outline:
    def __init__(self, spec: syntax.Spec) -> None:
        names = (name.id for each in spec.declarations for name in each.find(syntax.Name))
        self._taken = {*names, *keywords(), *FUNCTIONS, *CONSTANTS, ROOT}
        self._own_settings = {each.name.id for each in spec.all(syntax.Setting)}
        self._locals: dict[str, str] = {}
        self.declarations: list[str] = []
        self.nodes: list[Draft] = []
        self.settings: dict[str, str] = {}
        self.practices: list[str] = []
        self.doubts: list[str] = []

    def fresh(self, name: str) -> str:
        """The name, numbered if it is taken."""
        joiner = "" if name[0].isupper() and not name[-1].isdigit() else "_"
        numbered = (f"{name}{joiner}{number}" if number > 1 else name for number in range(1, 10**6))
        name = next(each for each in numbered if each not in self._taken)
        self._taken.add(name)
        return name

    def local(self, name: str) -> str:
        """A parameter's name, which all nodes may share."""
        if name not in self._locals:
            self._locals[name] = self.fresh(name)
        return self._locals[name]

    def add(self, kind: str, name: str, parameters: str = "") -> Draft:
        draft = Draft(
            kind, name if name == ROOT and not self.nodes else self.fresh(name), parameters
        )
        self.nodes.append(draft)
        return draft

    def leave_open(self, node: Draft, lack: str) -> None:
        node.evidence.append(f"It may also act by itself, since {lack}.")
        self.doubts.append(f"`{node.name}` is left open, since {lack}")

    def text(self) -> str:
        settings = [
            f"{INDENT}{k} = {v}" for k, v in self.settings.items() if k not in self._own_settings
        ]
        settings += [INDENT + each for each in self.practices]
        parts = [
            "\n".join(self.declarations),
            *map(str, self.nodes),
            "\n".join(["train:", *settings]) if settings else "",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"


def comment(text: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )


def vector(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def guarded(call: str, tests: Iterable[str]) -> str:
    guard = " and ".join(dict.fromkeys(filter(None, tests)))
    return f"{call} if {guard}" if guard else call


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
