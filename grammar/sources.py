"""A spec's text, and places in it."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Source:
    """A spec's text, and the name by which messages refer to it."""

    name: str
    text: str = field(repr=False)
    # For a text that was put together from files: where each part starts, and what it copies.
    parts: tuple[tuple[int, Span], ...] = field(default=(), repr=False)

    @staticmethod
    def of(name: str, saved: str) -> Source:
        """The same source however the text was saved."""
        text = saved.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return Source(name, unicodedata.normalize("NFC", text.rstrip() + "\n"))

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(each.end() for each in re.finditer("\n", self.text))]

    def place(self, position: int) -> tuple[int, int]:
        """The line and the column, both from 1."""
        line = bisect_right(self.line_starts, position)
        return line, position - self.line_starts[line - 1] + 1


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
        return self.source.place(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.place(self.start)[1]

    @property
    def origin(self) -> Span:
        """The same characters, in the file where the user wrote them."""
        parts = self.source.parts
        if not (at := bisect_right(parts, self.start, key=lambda part: part[0])):
            return self
        first, copied = parts[at - 1]
        start, end = (min(x - first + copied.start, copied.end) for x in (self.start, self.end))
        return Span(copied.source, start, end)

    def seen_from(self, other: Span) -> str:
        """Its line, as a message about another place would name it."""
        origin = self.origin
        is_near = origin.source is other.origin.source
        return f"line {origin.line}" + ("" if is_near else f" of {origin.source.name}")

    def __contains__(self, other: Span) -> bool:
        return self.source is other.source and self.start <= other.start < self.end

    def __str__(self) -> str:
        origin = self.origin
        return f"{origin.source.name}:{origin.line}:{origin.column}"
