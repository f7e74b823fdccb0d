"""Changes parts of a spec's text, and leaves the rest as it was written."""

import re
from collections.abc import Iterable, Mapping

from hierarq.grammar import parser, syntax
from hierarq.grammar.sources import Source, Span

Edit = tuple[int, int, str]  # What to put from one position up to another.

_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "in": "not in"}
_OPPOSITES |= {opposite: symbol for symbol, opposite in _OPPOSITES.items()}


def edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def removal(line: syntax.Element) -> Edit:
    return line.extent.start, line.extent.end + 1, ""


def tidied(text: str) -> str:
    """Without what removals leave behind: an empty `train:`, and runs of blank lines."""
    text = re.sub(r"(?m)^train *:[^\n]*\n(?!(\s*#[^\n]*\n)*\n*[ \t]+[^\s#])", "", text)
    return re.sub(r"\n{3,}", "\n\n", text)


def substituted(
    expression: syntax.Expression,
    values: Mapping[str, str],
    inlined: Mapping[str, syntax.Function] | None = None,
    at_standstill: bool = False,
) -> str:
    """Its text, with text for some names and the bodies of some functions put in."""

    def within(part: syntax.Expression) -> str:
        return substituted(part, values, inlined, at_standstill)

    match expression:
        case syntax.Name(_, name):
            return values.get(name, name)
        case syntax.Apply(_, syntax.Name(_, "prev"), (argument,)) if at_standstill:
            return within(argument)
        case syntax.Apply(_, syntax.Name(_, name), arguments) if inlined and name in inlined:
            given = zip(inlined[name].parameters, arguments, strict=True)
            own = {parameter.id: within(argument) for parameter, argument in given}
            return substituted(inlined[name].body, own, inlined, at_standstill)
        case syntax.Comprehension(_, item, syntax.Repeat(_, name, over)):
            # It gets a name of its own, in case a value that is put in uses the same one.
            own_name = name.id + "_" * any(re.search(rf"\b{name.id}\b", x) for x in values.values())
            inner = substituted(item, {**values, name.id: own_name}, inlined, at_standstill)
            return f"[{inner} for {own_name} in {within(over)}]"
    span, edits = expression.span, []
    for part, is_enclosed in _parts(expression):
        text = within(part)
        if isinstance(part, syntax.Name | syntax.Apply) and not is_enclosed:
            text = operand(text)
        edits.append((part.span.start - span.start, part.span.end - span.start, text))
    text = edited(span.text, edits)
    return Span(Source("", text), 0, len(text)).words


def operand(text: str) -> str:
    """In brackets, unless it binds as tightly as a name."""
    loose = syntax.Unary | syntax.Binary | syntax.Comparison | syntax.Conditional
    return f"({text})" if isinstance(parser.parse_expression(text), loose) else text


def negated(test: str) -> str:
    match parser.parse_expression(test):
        case syntax.Unary(_, "not", inner):
            return inner.span.text
        case syntax.Comparison(_, (left, right), (symbol,)):
            gap = test[left.span.end : right.span.start]
            opposite = re.sub(r"[^\s()].*[^\s()]|[^\s()]", _OPPOSITES[symbol], gap)
            return test[: left.span.end] + opposite + test[right.span.start :]
    return f"not {operand(test)}"


def conjoined(tests: Iterable[str]) -> str:
    def conjunct(test: str) -> str:
        parsed = parser.parse_expression(test)
        is_loose = isinstance(parsed, syntax.Conditional) or getattr(parsed, "operator", "") == "or"
        return f"({test})" if is_loose else test

    distinct = list(dict.fromkeys(tests))
    return " and ".join(map(conjunct, distinct) if distinct[1:] else distinct)


def _parts(expression: syntax.Expression) -> list[tuple[syntax.Expression, bool]]:
    """Its direct parts, and whether each stands between brackets or commas of its own."""
    return [
        (each, field in ("arguments", "items", "subscripts"))
        for field, each in expression.children()
        if isinstance(each, syntax.Expression) and field not in ("function", "name")
    ]
