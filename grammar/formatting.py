"""The one printer of specs. It changes only the space between tokens, so it keeps their meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lark import Token

from hierarq.grammar import parser
from hierarq.grammar.layout import BRACKETS, CLOSING, TAB_WIDTH, Line
from hierarq.grammar.sources import Source

WIDTH = 100
INDENT = "    "
OPERANDS = {"NAME", "STRING", "INTEGER", "REAL", "TRUE", "FALSE", "RPAR", "RSQB", "RBRACE", "QMARK"}


def formatted(text: str, name: str = "<spec>") -> str:
    """Raises `SpecError` unless the text parses."""
    source = Source.of(name, text)
    parser.parse_source(source)
    return laid_out(source.text)


def laid_out(text: str) -> str:
    """For text that is known to be well formed, such as one node of a spec."""
    source = Source.of("", text)
    printed: list[str] = []
    above, position = Line(0), 0
    for line in parser.lines(source):
        between = source.text[position : line.tokens[0].start_pos]
        printed += _between(between.split("\n")[bool(position) : -1], above, line)
        position = line.tokens[-1].end_pos or 0
        printed += _Printer(line, source).lines()
        above = line
    rest = source.text[position:].split("\n")[bool(position) : -1]
    whole = "\n".join(printed + _between(rest, above, Line(0)))
    return re.sub(r"\n{3,}", "\n\n", whole).strip("\n") + "\n"


def _between(rows: list[str], above: Line, below: Line) -> list[str]:
    """The comments and blank lines between two lines of code."""
    # A comment that is indented further than the line below it closes the block above.
    closing = 0
    for at, row in enumerate(rows if above.depth > below.depth else ()):
        indent = len(row[: len(row) - len(row.lstrip())].expandtabs(TAB_WIDTH))
        if row.strip() and indent <= below.indent:
            break
        closing = at + 1 if row.strip() else closing
    depths = [above.depth] * closing + [below.depth] * (len(rows) - closing)
    kept = [
        row.strip() and INDENT * depth + row.strip()
        for row, depth in zip(rows, depths, strict=True)
    ]
    if below.depth > above.depth:
        while kept and not kept[0]:
            kept.pop(0)
    elif not below.depth and (above.depth or below.tokens[-1:] == [":"]) and all(kept[closing:]):
        kept.insert(closing, "")
    return kept


@dataclass
class _Word:
    text: str  # With the space before it.
    depth: int  # How many brackets it stands in, not counting its own.
    comments: list[str]  # Those before it: one that ends the row above, then whole rows.
    starts_row: bool


class _Printer:
    """Keeps a logical line's own breaks, and adds more after commas while a row is too long."""

    def __init__(self, line: Line, source: Source) -> None:
        self.margin = line.depth
        self.words = list(_words(line.tokens, source.text))
        self.comment = (line.end or "").partition("\n")[0].strip()

    def lines(self) -> list[str]:
        rows: list[str] = []
        opened: list[int] = []  # The level of the row on which each open bracket stands.
        start = 0
        while start < len(self.words):
            first = self.words[start]
            level = self.margin + bool(start)
            if opened:
                level = opened[-1] + (first.depth == len(opened))
            if first.comments:
                rows[-1] += first.comments[0] and f"  {first.comments[0]}"
                inner = opened[-1] + 1 if opened else level
                rows += [INDENT * inner + each for each in first.comments[1:] if each]
            row = self.words[start : self._end(start, WIDTH - len(INDENT * level))]
            rows.append(INDENT * level + "".join(each.text for each in row).lstrip())
            for word in row:
                opened[word.depth :] = [level] * (word.text.strip() in BRACKETS)
            start += len(row)
        rows[-1] += self.comment and f"  {self.comment}"
        return rows

    def _end(self, start: int, room: int) -> int:
        """Where the row ends: at the outermost comma that leaves it at least half full."""
        words, commas = self.words, []
        length = -words[start].text.startswith(" ")
        for at in range(start, len(words)):
            if at > start and words[at].starts_row:
                return at
            if at > start and words[at - 1].text == "," and words[at].text not in CLOSING:
                commas.append((length > room // 2, -words[at].depth, at))
            length += len(words[at].text)
            if length > room and commas:
                return max(commas)[-1]
        return len(words)


def _words(tokens: list[Token], text: str) -> Iterator[_Word]:
    brackets: list[str] = []
    is_unary = False
    yield _Word(str(tokens[0]), 0, [], starts_row=True)
    for at, token in enumerate(tokens):
        if at:
            before = tokens[at - 1]
            rows = text[before.end_pos : token.start_pos].split("\n")[:-1]
            space = "" if is_unary else _space(before, token, brackets[-1] if brackets else "")
            if token in CLOSING:
                brackets.pop()
            comments = [row.strip() for row in rows]
            yield _Word(space + token, len(brackets), comments, starts_row=bool(rows))
        is_unary = token in ("-", "+", "~") and (not at or tokens[at - 1].type not in OPERANDS)
        if token in BRACKETS:
            brackets.append(token)


def _space(before: Token, token: Token, bracket: str) -> str:
    pair = (str(before), str(token))
    if before == ".." and token.startswith("."):
        return " "  # `0.. .5` would otherwise be hard to read.
    if before in BRACKETS or token in CLOSING or token == "," or "." in pair or ".." in pair:
        return ""
    if token == ":":
        return " " if before == "," else ""
    if (before == ":" and bracket == "[") or ("=" in pair and bracket):
        return ""
    is_attached = before.type in OPERANDS and before.type != "STRING" and token in ("(", "[")
    return "" if is_attached else " "
