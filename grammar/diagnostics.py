"""Places in a spec, what is wrong there, and how that is shown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal


@dataclass(frozen=True, eq=False)
class Source:
    """A spec's text, and the name by which messages refer to it."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """The characters from `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def words(self) -> str:
        """Its text on one line, without comments."""
        code = re.sub(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|#.*""", r"\1", self.text)
        return re.sub(r"\s*\n\s*", " ", code).strip()

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    """A cause, its place and a remedy."""

    span: Span
    message: str
    remedy: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        span = self.span
        line = span.source.text.split("\n")[span.line - 1]
        before = line[: span.column - 1].expandtabs(4)
        carets = "^" * max(1, len(span.text.split("\n")[0]))
        margin = " " * len(str(span.line))
        lines = [
            f"{span}: {self.severity}: {self.message}",
            f" {span.line} | {line.expandtabs(4)}",
            f" {margin} | {' ' * len(before)}{carets}",
        ]
        if self.remedy:
            lines.append(f" {margin} = {self.remedy}")
        return "\n".join(lines)


class HierarqError(Exception):
    """A problem that the user can mend. The command line shows it without a traceback."""


class SpecError(HierarqError):
    """A mistake at a place in a spec, found while compiling or running it."""

    def __init__(self, span: Span, message: str, remedy: str = "") -> None:
        super().__init__(span, message, remedy)
        self.diagnostic = Diagnostic(span, message, remedy)

    def __str__(self) -> str:
        return str(self.diagnostic)


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy for an unknown name: the nearest known one, if any is near."""
    by_lower_case = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f"did you mean `{by_lower_case[nearest[0]]}`?" if nearest else otherwise


def in_words(items: Sequence[str], joiner: str = "and") -> str:
    return f" {joiner} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def some(names: Sequence[str], most: int = 6) -> str:
    """The first few, and how many more."""
    return in_words(
        names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    )


def listing(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
