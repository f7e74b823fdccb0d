"""What is wrong in a spec, and how that is shown."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from hierarq.grammar.sources import Span

WIDEST = 120  # characters of a line that a message quotes


@dataclass(frozen=True)
class Diagnostic:
    """A cause, its place and a remedy. A warning has a `code`, by which a spec can allow it."""

    span: Span
    message: str
    remedy: str
    severity: Literal["error", "warning"] = "error"
    code: str = ""

    def to_json(self) -> dict[str, Any]:
        """Lines and columns count from 1, and the end is just past the last character."""
        span = self.marked
        return {
            "file": span.source.name,
            "line": span.line,
            "column": span.column,
            "end_line": span.line,
            "end_column": span.column + span.end - span.start,
            "severity": self.severity,
            "code": self.code or None,
            "message": self.message,
            "remedy": self.remedy,
        }

    @property
    def marked(self) -> Span:
        """What the carets stand under: the first line of its span, without a comment."""
        span = self.span.origin
        first = Span(span.source, span.start, span.start + len(span.text.partition("\n")[0]))
        return Span(span.source, span.start, span.start + max(1, len(first.words)))

    def painted(self, paint: Callable[[str], str]) -> str:
        """The message, with `paint` applied to what should stand out."""
        span = self.marked
        before = span.source.text[span.start - span.column + 1 : span.start]
        rest = span.source.text[span.start : span.start + WIDEST].partition("\n")[0]
        before = before if len(before) <= WIDEST else f"...{before[-WIDEST // 2 :]}"
        before, rest = (_printable(each.replace("\t", "    ")) for each in (before, rest))
        carets = "^" * max(1, _width(rest[: len(span.text)]))
        margin = " " * len(str(span.line))
        code = f" [{self.code}]" if self.severity == "warning" else ""
        return "\n".join(
            [
                f"{span}: {paint(f'{self.severity}:')} {_printable(self.message)}{code}",
                f" {span.line} | {before}{rest}".rstrip(),
                f" {margin} | {' ' * _width(before)}{paint(carets)}",
                f" {margin} = {self.remedy}",
            ]
        )

    def __str__(self) -> str:
        return self.painted(str)


def warning(code: str, span: Span, message: str, remedy: str) -> Diagnostic:
    return Diagnostic(span, message, remedy, "warning", code)


def _printable(text: str) -> str:
    """A spec must not be able to send commands to the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(unicodedata.combining(each) > 0 for each in text)


class HierarqError(Exception):
    """A problem that the user can mend. The command line shows it without a traceback."""


class SpecError(HierarqError):
    """Mistakes in a spec, found while compiling or running it. `diagnostics` lists them."""

    def __init__(self, span: Span, message: str, remedy: str, code: str = "") -> None:
        super().__init__(span, message, remedy)
        self.diagnostics = [Diagnostic(span, message, remedy, code=code)]

    @staticmethod
    def of(diagnostics: Sequence[Diagnostic]) -> SpecError:
        error = SpecError(diagnostics[0].span, diagnostics[0].message, diagnostics[0].remedy)
        error.diagnostics = list(diagnostics)
        return error

    @property
    def diagnostic(self) -> Diagnostic:
        """The first of them."""
        return self.diagnostics[0]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_lower_case = {each.lower(): each for each in known if each != name}
    found = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    # Two swapped letters are too large a part of a short name for that measure.
    found = found or [each for each in by_lower_case if sorted(each) == sorted(name.lower())]
    return by_lower_case[found[0]] if found else None


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy for an unknown name: the nearest known one, if any is near."""
    found = nearest(name, known)
    return f"did you mean `{found}`?" if found else otherwise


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
