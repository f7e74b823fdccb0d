"""Parses a spec, or a part of one."""

import unicodedata
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from operator import itemgetter
from pathlib import Path
from typing import Any

from lark import Lark
from platformdirs import user_cache_path

from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.layout import Line, lines_of
from hierarq.grammar.problems import Problems, gathering
from hierarq.grammar.recovery import Feeder
from hierarq.grammar.sources import Source
from hierarq.grammar.syntax import Alternative, Expression, Spec
from hierarq.grammar.tree_builder import build

MOST_CHARACTERS = 5_000_000


@cache
def lark_parser(strict: bool = False) -> Lark:
    grammar = files("hierarq.grammar").joinpath("hierarq.lark").read_text(encoding="utf-8")
    # Building the parser takes longer than the rest of `check`. Lark's default place for its
    # cache, a pickle, is the temporary folder that all users share.
    cached: str | bool = False
    with suppress(OSError):
        cached = str(user_cache_path("hierarq", ensure_exists=True) / "parser")
    parser = Lark(
        grammar,
        start=["start", "expr", "alternative", "givens", "stray"],
        parser="lalr",
        lexer="basic",  # It reserves keywords everywhere; the contextual lexer would not.
        propagate_positions=True,
        strict=strict,
        cache=not strict and cached,
    )
    # Most reductions only pass an expression up a level of precedence. Lark would work out its
    # position again each time, which is a third of the time to parse.
    builders = parser.parse_interactive("", "start").parser_state.parse_conf.callbacks
    for rule in parser.rules:
        if rule.options.expand1 and not rule.alias and [x.is_term for x in rule.expansion] == [0]:
            builders[rule] = itemgetter(0)  # type: ignore[index]
    return parser


@cache
def _spellings() -> dict[str, str]:
    written = {each.name: str(each.pattern.value) for each in lark_parser().terminals}
    return written | dict.fromkeys(("_INDENT", "_DEDENT", "_IMPORT", "$END"), "")


def keywords() -> set[str]:
    """The reserved words."""
    return set(filter(str.isidentifier, _spellings().values()))


def read(path: Path) -> Source:
    return Source.of(str(path), saved_text(path))


def saved_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise HierarqError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise HierarqError(f"{path} is in another encoding than UTF-8: save it as UTF-8") from None
    _limit_length(str(path), text)
    return text


def _limit_length(name: str, text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise HierarqError(f"{name} is too long: the limit is {MOST_CHARACTERS:,} characters")


def lines(source: Source) -> list[Line]:
    _limit_length(source.name, source.text)
    parser = lark_parser().parse_interactive(source.text, "start")
    return lines_of(list(parser.lexer_thread.lex(parser.parser_state)))  # type: ignore[no-untyped-call]


def parse(text: str, name: str = "<spec>") -> Spec:
    return parse_source(Source.of(name, text))


def parse_source(source: Source, problems: Problems | None = None) -> Spec:
    """Given `problems`, it adds its errors to them, and leaves out the declarations they are in."""
    with gathering(problems) as found:
        spec: Spec = build(_feeder(source, "start", found).file(lines(source)), source, found)
    kept = (each for each in spec.declarations if each.span.text and not found.is_broken(each.span))
    return replace(spec, declarations=tuple(kept)) if found else spec


def parse_expression(text: str, name: str = "<expression>") -> Expression:
    expression: Expression = _fragment(text, name, "expr")
    return expression


def parse_alternative(text: str, name: str = "<call>") -> Alternative:
    alternative: Alternative = _fragment(text, name, "alternative")
    return alternative


def parse_givens(text: str, name: str = "<state>") -> list[tuple[Expression, Expression]]:
    """`a = 1, b[0] = 2`, as pairs."""
    return list(_fragment(text, name, "givens"))


def _fragment(text: str, name: str, start: str) -> Any:
    source = Source(name, unicodedata.normalize("NFC", text.strip()))
    with gathering(None) as problems:
        return build(_feeder(source, start, problems).fragment(lines(source)), source, problems)


def _feeder(source: Source, start: str, problems: Problems) -> Feeder:
    return Feeder(lark_parser().parse_interactive("", start), source, _spellings(), problems)
