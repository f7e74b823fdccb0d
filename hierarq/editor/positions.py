"""Converts between an editor's positions and a source's, whose text has been normalised."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable

from lsprotocol.types import Position, Range

from hierarq.grammar.sources import Source, Span


class Positions:
    def __init__(self, name: str, text: str, units: Callable[[str], int]) -> None:
        """`units` measures text as the editor does."""
        self.rows, self.units = re.split(r"\r\n|\r|\n", text), units
        # Blanks at the end stay, since the cursor may be among them.
        self.source = Source(name, "".join(_normal(row) + "\n" for row in self.rows))

    def offset(self, position: Position) -> int:
        line = min(position.line, len(self.rows) - 1)
        row = self.rows[line]
        count = bisect_right(
            range(len(row) + 1), position.character, key=lambda x: self.units(row[:x])
        )
        return self.source.line_starts[line] + len(_normal(row[: count - 1]))

    def position(self, offset: int) -> Position:
        line, column = self.source.place(min(offset, len(self.source.text) - 1))
        row = self.rows[line - 1]
        count = bisect_left(range(len(row) + 1), column, key=lambda x: len(_normal(row[:x])))
        return Position(line - 1, self.units(row[: count - 1]))

    def range(self, span: Span) -> Range:
        return Range(self.position(span.start), self.position(span.end))


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
