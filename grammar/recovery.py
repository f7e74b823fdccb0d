"""Feeds lines to the parser. After an error it finishes the line itself, and goes on."""

from collections.abc import Mapping

from lark import Token, Tree, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from hierarq.grammar.diagnostics import Diagnostic
from hierarq.grammar.layout import BRACKETS, Line
from hierarq.grammar.problems import Problems
from hierarq.grammar.slips import Slip
from hierarq.grammar.sources import Source, Span

# What stands in for missing text. In this order, they bring anything to an end.
FILLERS = (
    *("_NL", "_DEDENT", "RPAR", "RSQB", "RBRACE", "_INDENT", "PASS", "EQUAL", "COLON", "NAME"),
    *("STRING", "IN", "ELSE", "DOTDOT", "LPAR", "FOR", "WRAP"),
)
MOST_FILLERS = 100  # If a line needs more, parsing stops there.


class Feeder:
    def __init__(
        self,
        parser: InteractiveParser,
        source: Source,
        spellings: Mapping[str, str],
        problems: Problems,
    ) -> None:
        self.parser, self.source, self.spellings = parser, source, spellings
        self.problems = problems
        self.position = 0
        self.blocks: list[tuple[int, Line]] = []  # The depth of each open one, and its heading.
        self.depth = 0

    def file(self, lines: list[Line]) -> Tree[Token]:
        skipped_under: int | None = None
        above = Line(0)
        for line, following in zip(lines, [*lines[1:], Line(0)], strict=False):
            if skipped_under is not None and line.depth > skipped_under:
                self._spoil(line)
                continue
            self._enter(line, above)
            is_heading = following.depth > line.depth
            is_whole = self._line(line, is_heading)
            has_no_block = is_heading and not is_whole and "_INDENT" not in self._accepted()
            skipped_under, above = line.depth if has_no_block else None, line
        self._enter(Line(0), above)
        tree: Tree[Token] = self.parser.feed_token(self._made("$END"))
        return tree

    def fragment(self, lines: list[Line]) -> Tree[Token]:
        """An expression or the like, whose first error is the only one."""
        tokens = [each for line in lines for each in line.tokens]
        for at, token in enumerate([*tokens, self._made("$END")]):
            try:
                tree: Tree[Token] = self.parser.feed_token(token)
            except UnexpectedToken:
                line = Line(0, tokens or [self._made("NAME")])
                self._report(line, self._slip(line, at if tokens else 1))
                self.problems.raise_any()
        return tree

    def _enter(self, line: Line, above: Line) -> None:
        """Opens and closes blocks, as the line's indentation says."""
        if not line.is_aligned:
            message = "this line's indentation matches no block above it"
            self._complain(line.tokens[0], message, "line it up with one")
        if line.depth > self.depth:
            if self._feed(self._made("_INDENT")):
                self.blocks.append((line.depth, above))
            else:
                remedy = "line it up with the line above, or break that line after a comma"
                self._complain(line.tokens[0], "this line is indented, but opens no block", remedy)
                self._spoil(above)
        elif self._needs_block():
            if above.tokens[-1:] == [":"]:
                remedy = "indent the lines that belong to it, or write `pass`"
                self._complain(above.tokens[-1], "this block is empty", remedy)
                self._spoil(above)
            self._reach("_INDENT")
            self._reach("_DEDENT")
        while self.blocks and self.blocks[-1][0] > line.depth:
            self._reach("_DEDENT")
            self.blocks.pop()
        self.depth = line.depth

    def _line(self, line: Line, is_heading: bool) -> bool:
        """Gives whether the line was as it should be."""
        if line.tokens[:2] == ["else", "if"]:
            both = line.tokens[0].update("ELIF", "elif")
            both.end_pos = line.tokens[1].end_pos
            self._complain(both, "there is no `else if`", "write `elif`")
            line.tokens[:2] = [both]
        if (at := self._feed_from(line, 0)) is None:
            return True
        slip = self._slip(line, at)
        self._report(line, slip)
        if not slip.found and "COLON" in slip.accepted and is_heading and not line.unclosed:
            self._feed(self._made("COLON"))
            if self._feed(line.end or self._made("_NL")):
                return False
        elif at == 0 and (keyword := slip.misspelt):
            is_meant = self._feed(line.tokens[0].update(keyword.upper(), keyword))
            if is_meant and (at := self._feed_from(line, 1)) is None:
                return False
        self._spoil(line)
        if at:
            self._reach("_NL", "COLON" if is_heading else "")
        return False

    def _feed_from(self, line: Line, first: int) -> int | None:
        """Gives the number of the token that does not fit, if there is one."""
        feed, at = self.parser.feed_token, first
        tokens = [*line.tokens, line.end or self._made("_NL")]
        try:
            for at in range(first, len(tokens)):
                feed(tokens[at])
        except UnexpectedToken:
            self.position = tokens[max(at - 1, 0)].end_pos or 0
            return at
        self.position = tokens[-1].end_pos or 0
        return None

    def _feed(self, token: Token) -> bool:
        try:
            self.parser.feed_token(token)
        except UnexpectedToken:
            return False
        return True

    def _made(self, type: str) -> Token:
        text = '""' if type == "STRING" else "pass" if type == "PASS" else ""
        return Token(type, text, self.position, end_pos=self.position)

    def _reach(self, goal: str, favourite: str = "") -> None:
        """Feeds what it takes for the goal to fit, and then the goal."""
        opened = 0
        for _ in range(MOST_FILLERS):
            if not opened and self._feed(self._made(goal)):
                return
            accepted = self._accepted()
            filler = next((each for each in (favourite, *FILLERS) if each in accepted), goal)
            opened += (filler == "_INDENT") - (filler == "_DEDENT")
            self._feed(self._made(filler))
        self.problems.raise_any()

    def _needs_block(self) -> bool:
        choices = self.parser.choices()  # type: ignore[no-untyped-call]
        return set(filter(str.isupper, choices)) == {"_INDENT"}

    def _accepted(self) -> set[str]:
        return set(self.parser.accepts())  # type: ignore[no-untyped-call]

    def _slip(self, line: Line, at: int) -> Slip:
        heading = str(self.blocks[-1][1].tokens[0]) if self.blocks else ""
        return Slip(self.source, line.tokens, at, self._accepted(), heading, self.spellings)

    def _report(self, line: Line, slip: Slip) -> None:
        if (bracket := line.unclosed) and not (slip.found and slip.found.type == "STRAY"):
            remedy = f"close it with `{BRACKETS[bracket]}`"
            self._complain(bracket, f"this `{bracket}` is never closed", remedy)
        else:
            self.problems.insist(slip.diagnostic())

    def _complain(self, token: Token, message: str, remedy: str) -> None:
        span = Span(self.source, token.start_pos or 0, token.end_pos or 0)
        self.problems.insist(Diagnostic(span, message, remedy))

    def _spoil(self, line: Line) -> None:
        """What a broken line means is a guess, so nothing that rests on it is reported."""
        if not line.tokens:
            return
        start, end = line.tokens[0].start_pos or 0, line.tokens[-1].end_pos or 0
        self.problems.disregard(Span(self.source, start, end + 1))
        self.problems.spoil(["", *(str(each) for each in line.tokens if each.isidentifier())])
        # Nor is anything said about its node as a whole.
        self.problems.spoil(str(x) for _, head in self.blocks[:1] for x in head.tokens[1:2])
