"""Words a syntax error. Common slips have messages of their own."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lark import Token

from hierarq.grammar.diagnostics import Diagnostic, in_words, nearest, suggest
from hierarq.grammar.forms import CLAUSES, DECLARATIONS, FORMS, STATEMENTS, WITHIN
from hierarq.grammar.sources import Source, Span

DESCRIPTIONS = {
    "NAME": "a name",
    "STRING": "a string",
    "INTEGER": "a number",
    "REAL": "a number",
    "_IMPORT": "`import`",
    "_NL": "the end of the line",
    "_INDENT": "an indented line",
    "_DEDENT": "the end of the block",
    "$END": "the end of the text",
}
WRAPPER = 'write `wrap "module:Class"`'
OPERATORS = {
    *("AND", "OR", "NOT", "IN", "IF", "PIPE", "CARET", "AMPERSAND", "SHIFT", "PLUS", "MINUS"),
    *("STAR", "DIVIDE", "PERCENT", "POWER", "DOT", "LSQB", "LPAR", "COMPARE", "DOTDOT"),
}
# Text from other languages. It counts if the parser stopped in it, or just after it.
FOREIGN = {
    r"===": ("there is no `===`", "write `==`"),
    r"=>|≥": ("this is not how to compare", "write `>=`"),
    r"=<|≤": ("this is not how to compare", "write `<=`"),
    r"<>|≠|!==": ("this is not how to compare", "write `!=`"),
    r"&&": ("there is no `&&`", "write `and`"),
    r"\|\|": ("there is no `||`", "write `or`"),
    r"!(?!=)": ("there is no `!`", "write `not`"),
    r"\bis\b( +not\b)?": ("there is no `is`", "write `==` or `!=`"),
    r"(?<=\w) *([-+*/]=|\+\+)": ("a value cannot be changed in place", "write `n = n + 1`"),
    r"(?<![\w.])\d+\.(?![\d.])": ("a number cannot end in a point", "write `1.0` or `1`"),
    r"^ *(//|/\*|--|\"\"\")": ("this is not how a comment starts", "write `#`"),
    r";": ("there is no `;`", "give each statement a line of its own"),
    r"\\": ("a backslash does not join lines", "break the line after a comma, or in brackets"),
    r"[“”‘’]": ("this is a curly quote", 'use straight quotes: "'),  # noqa: RUF001
    r"[−–—]": ("this is a dash, not a minus", "write `-`"),  # noqa: RUF001
}


@dataclass(frozen=True)
class Slip:
    """The parser has stopped at token number `at` of a line, or past the last, at its end."""

    source: Source
    tokens: list[Token]
    at: int
    accepted: set[str]
    heading: str  # The first word of the line that opens its block.
    spellings: Mapping[str, str]

    @property
    def found(self) -> Token | None:
        return self.tokens[self.at] if self.at < len(self.tokens) else None

    @property
    def misspelt(self) -> str | None:
        """The keyword that the line's first word was meant to be."""
        first = self.tokens[0]
        if first.type != "NAME" or self.at > 1 or self.tokens[1:2] == ["="]:
            return None
        return nearest(first, FORMS)

    def diagnostic(self) -> Diagnostic:
        rules: list[Callable[[], Diagnostic | None]]
        rules = [self._foreign, self._stray, self._keyword, self._first_word, self._punctuation]
        for rule in rules:
            if found := rule():
                return found
        what = f"`{self.found}`" if self.found else DESCRIPTIONS["_NL"]
        return self._here(f"expected {self._expected()}, found {what}", self._form())

    def _span(self, at: int) -> Span:
        token = self.tokens[min(at, len(self.tokens) - 1)]
        start = (token.start_pos if at < len(self.tokens) else token.end_pos) or 0
        return Span(self.source, start, max(start + 1, token.end_pos or 0))

    def _here(self, message: str, remedy: str, at: int | None = None) -> Diagnostic:
        return Diagnostic(self._span(self.at if at is None else at), message, remedy)

    def _form(self) -> str:
        first = self.tokens[0]
        if self.found and self.found.type == "NAME":
            keywords = filter(str.isidentifier, map(self.spellings.__getitem__, self.accepted))
            if remedy := suggest(self.found, keywords):
                return remedy
        if self.heading in WITHIN and first not in ("practice", "wrap"):
            return f"a line under `{self.heading}` is written like `{WITHIN[self.heading]}`"
        if first in FORMS:
            return f"it is written like `{FORMS[first].example}`"
        if "MACHINE" in self.accepted:
            return "start it with `env`, `observe`, `actions`, `const`, `def` or a kind of node"
        return "an expression is written as in Python, with `true` and `false`"

    def _foreign(self) -> Diagnostic | None:
        here = self._span(self.at)
        first = here.start - here.column + 1
        line = self.source.text[first : here.start + 10]
        reach = self._span(self.at - 1).end if self.at else here.start + 1
        for pattern, wording in FOREIGN.items():
            for each in re.finditer(pattern, line):
                start, end = first + each.end() - len(each[0].lstrip()), first + each.end()
                if start <= here.start and end >= reach:
                    return Diagnostic(Span(self.source, start, end), *wording)
        return None

    def _stray(self) -> Diagnostic | None:
        if not self.found or self.found.type != "STRAY":
            return None
        if self.found in "\"'":
            return self._here("this string is never closed", f"end it with {self.found}")
        described = unicodedata.name(self.found, "a control character").lower()
        remedy = "replace it with a plain space" if self.found.isspace() else "remove it"
        return self._here(f"unexpected character {self.found.value!r} ({described})", remedy)

    def _keyword(self) -> Diagnostic | None:
        """One that is used as a name, or stands in the wrong block."""
        first, found = self.tokens[0], self.found
        is_assigned = self.tokens[1:2] in (["="], [":"]) and self.heading in ("observe", "train")
        if first in CLAUSES and self.at == 1 and found in ("=", ":"):
            return self._here(f"`{first}` takes no `{found}`", self._form())
        if self.at == 1 and found == "=" and self.heading and first.type != "NAME":
            return self._as_name(0)
        if not found or found.type == "NAME" or not found.isidentifier():
            return None
        if self.at == 0 and not is_assigned:
            return self._misplaced(found)
        if found in STATEMENTS and self.tokens[self.at - 1] == ":" and "DO" in self.accepted:
            return self._here(f"`{found}` cannot follow a colon", "put it on an indented line")
        is_operator = found.type in OPERATORS or found == "else"
        follows_dot = self.tokens[self.at - 1] == "."
        if "NAME" in self.accepted and not is_operator and not follows_dot:
            return self._as_name(self.at)
        return None

    def _as_name(self, at: int) -> Diagnostic | None:
        word = self.tokens[at]
        message = f"`{word}` is a keyword, so it cannot be used as a name"
        remedy = f"pick another, such as `{word}_`"
        remedy = "the environment's reward is `env_reward`" if word == "reward" and at else remedy
        remedy = "a spec sees only `obs` and `info`" if word == "env" and at > 1 else remedy
        return self._here(message, remedy, at) if word.isidentifier() else None

    def _misplaced(self, word: Token) -> Diagnostic | None:
        if word in ("elif", "else"):
            return self._here(f"this `{word}` has no `if` before it", "line it up with its `if`")
        if word in CLAUSES or word == "state":
            remedy = "put it directly under the heading of a machine, a task or an option"
        elif word in STATEMENTS:
            remedy = "put it in the indented body of a node, such as `machine Root:`"
        elif word in DECLARATIONS:
            remedy = "declarations stand at the top level: remove its indentation"
        elif word == "practice":
            remedy = "put it under `train:`"
        else:
            return None
        return self._here(f"`{word}` cannot stand here", remedy)

    def _first_word(self) -> Diagnostic | None:
        first, following = self.tokens[0], self.tokens[1:2]
        if first.type != "NAME" or self.at > 1 or self.heading in WITHIN:
            return None
        if first in ("import", "from"):
            return self._here("an import names a file, in quotes", _like("import"), 0)
        is_call = self.at == 1 and following in ([], ["("], ["["])
        if (keyword := self.misspelt) and (not is_call or keyword in ("pass", "break", "return")):
            return self._here(f"unknown keyword `{first}`", f"did you mean `{keyword}`?", 0)
        if is_call and self.accepted == {"EQUAL"}:
            return self._here(f"`{first}` is not a statement", f"write `do` before `{first}`", 0)
        if "MACHINE" in self.accepted and following == ["="]:
            remedy = f"write `const {first} = ...`, or indent it under `observe:` or `train:`"
            return self._here(f"`{first}` is set outside any block", remedy)
        return None

    def _punctuation(self) -> Diagnostic | None:
        found, first, before = self.found, self.tokens[0], self.tokens[: self.at]
        if found == "=" and "COMPARE" in self.accepted and self.heading not in ("actions", "enum"):
            is_bracketed = sum((x == "(") - (x == ")") for x in before) > 0
            if is_bracketed and first in ("choose", "do", "try") and "if" not in before:
                return self._here("a call's arguments have no names", "give them in order")
            return self._here("`=` sets a name, and does not compare", "write `==`")
        if not found and "COLON" in self.accepted and self.heading != "observe":
            return self._here("this line opens a block, but has no `:`", "end the line with `:`")
        if not found and before[-1] == ",":
            return self._here("nothing follows this comma", "remove it", self.at - 1)
        if before[-2:-1] == ["."] and self.accepted == {"LPAR"}:
            remedy = f'for a key, write `["{before[-1]}"]`; a module\'s names need no prefix'
            return self._here("values have no attributes", remedy, self.at - 1)
        if found == "for" and {"RPAR", "RSQB"} & self.accepted:
            remedy = "write `[e for v in values]`, and nest those for two"
            return self._here("a comprehension has square brackets and one `for`", remedy)
        if first == "wrap" and found == ".":
            return self._here("a wrapper from a module is named in quotes", WRAPPER)
        if self.accepted & {"DOTDOT", "RPAR"} == {"DOTDOT"} and before[-1] == "]":
            remedy = "for a few values, take an index such as `0..1` into a `const` vector"
            return self._here("a domain is a range or an enum, not a list", remedy, self.at - 1)
        if found == "," and "RPAR" in self.accepted:
            return self._here("there are no tuples", "write a vector, as in `[1, 2]`")
        if first == "choose" and self.at > 1 and found in ("or", "|", "and"):
            return self._here(f"`{found}` does not join alternatives", "write a comma")
        if first == "do" and found == ",":
            return self._here("`do` makes one call", "give each a `do`, or write `choose`")
        if found and found.type == "NAME" and self.accepted & {"COMMA", "RPAR"} == {"COMMA"}:
            remedy = suggest(found, ["if", "for"], "put a comma between the items")
            return self._here(f"expected {self._expected()}, found `{found}`", remedy)
        return None

    def _expected(self) -> str:
        accepted = self.accepted
        if "MACHINE" in accepted:
            return "a declaration"
        if "GOTO" in accepted:
            return "a clause or a statement" if "UNTIL" in accepted else "a statement"
        if "INTEGER" in accepted:
            return "an expression"
        continues_expression = bool({"POWER", "PIPE"} & accepted)
        shown = sorted(accepted - OPERATORS if continues_expression else accepted)
        names = [DESCRIPTIONS.get(each) or f"`{self.spellings[each]}`" for each in shown]
        return in_words(names + ["an operator"] * continues_expression, "or")


def _like(keyword: str) -> str:
    return f"it is written like `{FORMS[keyword].example}`"
