"""Groups tokens into logical lines, and finds how deep in blocks each stands."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from lark import Token

BRACKETS = {"(": ")", "[": "]", "{": "}"}
CLOSING = set(BRACKETS.values())
TAB_WIDTH = 8
STARTS_ITEM = {"NAME", "NOT", "TRUE", "FALSE"}


@dataclass(slots=True)
class Line:
    """A line goes on inside brackets, and after a comma, so long lists need no brackets."""

    indent: int
    tokens: list[Token] = field(default_factory=list)
    end: Token | None = None  # The line break, with the comments and blank lines after it.
    unclosed: Token | None = None  # A bracket that nothing closes.
    depth: int = 0
    is_aligned: bool = True  # Whether it lines up with a block above it.


def lines_of(tokens: list[Token]) -> list[Line]:
    lines = [each for each in _joined(tokens) if each.tokens]
    indents = [0]
    for line in lines:
        if line.indent > indents[-1]:
            indents.append(line.indent)
        while len(indents) > 1 and line.indent <= indents[-2]:
            indents.pop()
        line.is_aligned, line.depth = line.indent == indents[-1], len(indents) - 1
        if line.tokens[0] == "import" and [x.type for x in line.tokens[1:2]] == ["STRING"]:
            line.tokens[0].type = "_IMPORT"  # Anywhere else it is a name.
    return lines


def _joined(tokens: list[Token]) -> Iterator[Line]:
    unclosed = _unclosed(tokens)
    line, brackets = Line(0), 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "_NL":
            if not (brackets or (line.tokens[-1:] == [","] and _goes_on(following))):
                line.end = token
                yield line
                line = Line(len(token.rpartition("\n")[2].expandtabs(TAB_WIDTH)))
            continue
        if token.start_pos in unclosed:
            line.unclosed = token
        elif token in BRACKETS:
            brackets += 1
        elif token in CLOSING:
            brackets = max(0, brackets - 1)
        elif brackets and following == "=" and token.isidentifier():
            token.type = "NAME"  # An environment may have a setting such as `task`.
        line.tokens.append(token)
    yield line


def _goes_on(following: Token | None) -> bool:
    if following is None:
        return False
    return following.type in STARTS_ITEM or not following.isidentifier()


def _unclosed(tokens: Iterable[Token]) -> set[int | None]:
    opened = []
    for token in tokens:
        if token in BRACKETS:
            opened.append(token.start_pos)
        elif token in CLOSING and opened:
            opened.pop()
    return set(opened)
