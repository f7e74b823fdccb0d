"""Parses a spec, and words its syntax errors."""

import unicodedata
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from platformdirs import user_cache_path

from hierarq.grammar.diagnostics import HierarqError, Source, Span, SpecError, in_words, suggest
from hierarq.grammar.layout import Layout, LayoutError
from hierarq.grammar.syntax import Alternative, Expression, Spec
from hierarq.grammar.tree_builder import build

TOKEN_DESCRIPTIONS = {
    "NAME": "a name",
    "STRING": "a string",
    "INTEGER": "a number",
    "REAL": "a number",
    "_NL": "the end of the line",
    "_INDENT": "an indented line",
    "_DEDENT": "the end of the block",
    "$END": "the end of the text",
}
OPERATORS = {
    *("AND", "OR", "NOT", "IN", "IF", "PIPE", "CARET", "AMPERSAND", "SHIFT", "PLUS", "MINUS"),
    *("STAR", "DIVIDE", "PERCENT", "POWER", "DOT", "LSQB", "LPAR", "COMPARE", "DOTDOT"),
}


@cache
def lark_parser(strict: bool = False) -> Lark:
    grammar = files("hierarq.grammar").joinpath("hierarq.lark").read_text(encoding="utf-8")
    # Building the parser takes longer than the rest of `check`. Lark's default place for its
    # cache, a pickle, is the temporary folder that all users share.
    cached: str | bool = False
    with suppress(OSError):
        cached = str(user_cache_path("hierarq", ensure_exists=True) / "parser")
    return Lark(
        grammar,
        start=["start", "expr", "alternative", "givens"],
        parser="lalr",
        lexer="basic",  # It reserves keywords everywhere; the contextual lexer would not.
        postlex=Layout(),
        propagate_positions=True,
        strict=strict,
        cache=not strict and cached,
    )


def keywords() -> set[str]:
    spellings = (str(each.pattern.value) for each in lark_parser().terminals)
    return set(filter(str.isidentifier, spellings))


def parse(text: str, name: str = "<spec>") -> Spec:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    spec: Spec = _parse(text.rstrip() + "\n", name, "start")
    return spec


def parse_expression(text: str, name: str = "<expression>") -> Expression:
    expression: Expression = _parse(text.strip(), name, "expr")
    return expression


def parse_alternative(text: str, name: str = "<call>") -> Alternative:
    alternative: Alternative = _parse(text.strip(), name, "alternative")
    return alternative


def parse_givens(text: str, name: str = "<state>") -> list[tuple[Expression, Expression]]:
    """`a = 1, b[0] = 2`, as pairs."""
    return list(_parse(text.strip(), name, "givens"))


def _parse(text: str, name: str, start: str) -> Any:
    source = Source(name, unicodedata.normalize("NFC", text))
    try:
        return build(lark_parser().parse(source.text, start), source)
    except LayoutError as error:
        span = Span(source, error.position, error.position + 1)
        raise SpecError(span, error.message, error.remedy) from None
    except UnexpectedCharacters as error:
        raise _bad_character(source, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _bad_token(source, error.token, set(error.accepts or ())) from None


def parse_file(path: Path) -> Spec:
    try:
        return parse(path.read_text(encoding="utf-8"), str(path))
    except OSError as error:
        raise HierarqError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise HierarqError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _bad_character(source: Source, position: int) -> SpecError:
    character = source.text[position]
    span = Span(source, position, position + 1)
    if character in "\"'":
        return SpecError(span, "this string is never closed", f"end it with {character}")
    if character in "“”‘’":  # noqa: RUF001
        return SpecError(span, "this is a curly quote", 'use straight quotes: "')
    described = unicodedata.name(character, "a control character").lower()
    remedy = "write `not` to negate" if character == "!" else "remove it"
    return SpecError(span, f"unexpected character {character!r} ({described})", remedy)


def _bad_token(source: Source, token: Token, accepted: set[str]) -> SpecError:
    start = min(token.start_pos or 0, len(source.text.rstrip()))
    span = Span(source, start, start + (1 if token.type == "_NL" else len(token)))
    is_layout = token.type[0] in "_$"
    found = TOKEN_DESCRIPTIONS[token.type] if is_layout else f"`{token}`"
    remedy = ""
    if token.type == "EQUAL" and "COMPARE" in accepted:
        remedy = "write `==` to compare"
    elif token.type == "_NL" and "COLON" in accepted:
        remedy = "end the line with `:`"
    elif accepted == {"EQUAL"} and token.type in ("_NL", "LPAR"):
        remedy = "write `do` before the name of an action or a node"
    elif token.type == "_INDENT":
        remedy = "line it up with the line above, or end that line with `:`"
    elif token.type == "NAME":
        remedy = suggest(token, filter(str.isidentifier, map(_spelling, accepted)))
    elif token.isidentifier() and "NAME" in accepted:
        remedy = f"`{token}` is a keyword, so it cannot be used as a name"
    return SpecError(span, f"expected {_expected(accepted)}, found {found}", remedy)


def _spelling(terminal: str) -> str:
    if terminal in TOKEN_DESCRIPTIONS:
        return TOKEN_DESCRIPTIONS[terminal]
    return str(lark_parser().get_terminal(terminal).pattern.value)


def _expected(accepted: set[str]) -> str:
    if "MACHINE" in accepted:
        return "a declaration"
    if "GOTO" in accepted:
        return "a clause or a statement" if "UNTIL" in accepted else "a statement"
    if "INTEGER" in accepted:
        return "an expression"
    continues_expression = bool({"POWER", "PIPE"} & accepted)
    shown = sorted(accepted - OPERATORS if continues_expression else accepted)
    names = [TOKEN_DESCRIPTIONS.get(each) or f"`{_spelling(each)}`" for each in shown]
    if continues_expression:
        names.append("an operator")
    return in_words(names, "or")
