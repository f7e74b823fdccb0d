"""Turns line breaks and indentation into the tokens that mark blocks."""

from collections.abc import Iterator
from itertools import chain, pairwise

from lark import Token
from lark.lark import PostLex

OPENING = {"(", "[", "{"}
CLOSING = {")", "]", "}"}
TAB_WIDTH = 8


class LayoutError(Exception):
    def __init__(self, position: int, message: str, remedy: str) -> None:
        self.position, self.message, self.remedy = position, message, remedy


class Layout(PostLex):
    """Python's indentation. A line also goes on after a comma, so long lists need no brackets."""

    always_accept = ("_NL",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        indents = [0]
        # Listed first, so that an unclosed bracket is reported rather than what it leads to.
        for token in list(_joined_lines(stream)):
            yield token
            if token.type != "_NL":
                continue
            end = token.end_pos or 0
            indent = len(token.rpartition("\n")[2].expandtabs(TAB_WIDTH))
            if indent > indents[-1]:
                indents.append(indent)
                yield Token("_INDENT", "", end, end_pos=end)
            while indent < indents[-1]:
                indents.pop()
                yield Token("_DEDENT", "", end, end_pos=end)
            if indent != indents[-1]:
                raise LayoutError(
                    end, "this line's indentation matches no block above it", "line it up with one"
                )


def _joined_lines(stream: Iterator[Token]) -> Iterator[Token]:
    brackets: list[Token] = []
    previous = ""
    end = Token("$END", "")
    for token, following in pairwise(chain(stream, [end])):
        if token.type == "_NL" and (brackets or (previous == "," and following is not end)):
            continue
        if token in OPENING:
            brackets.append(token)
        elif token in CLOSING and brackets:
            brackets.pop()
        elif brackets and following == "=" and token.isidentifier():
            # An environment may have a setting that is named like a keyword, such as `task`.
            token = token.update(type="NAME")
        previous = token
        yield token
    if brackets:
        bracket = brackets[-1]
        raise LayoutError(bracket.start_pos or 0, f"this `{bracket}` is never closed", "close it")
