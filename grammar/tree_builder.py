"""Turns Lark's parse tree into the syntax tree."""

import json
from collections.abc import Callable
from typing import Any

from lark import Token, Tree

from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.problems import Problems
from hierarq.grammar.sources import Source, Span

Rule = Callable[..., Any]
TESTS = ("when", "until", "fail")


class _Malformed(Exception):
    """Holds an error, and an element that can stand in for the one that has it."""


def build(tree: Tree[Token], source: Source, problems: Problems) -> Any:
    built: dict[int, Any] = {}
    # Bottom up without recursion, since a long sum is a deep tree.
    subtrees = [tree]
    for each in subtrees:
        subtrees += [child for child in each.children if isinstance(child, Tree)]
    for subtree in reversed(subtrees):
        children = [built[id(c)] if isinstance(c, Tree) else c for c in subtree.children]
        meta = subtree.meta
        span = Span(source, 0, 0) if meta.empty else Span(source, meta.start_pos, meta.end_pos)
        try:
            built[id(subtree)] = RULES[subtree.data](span, *children)
        except _Malformed as malformed:
            error, built[id(subtree)] = malformed.args
            problems.note(error)
    return built[id(tree)]


def _spec(span: Span, *items: Any) -> syntax.Spec:
    groups = tuple(x if isinstance(x, syntax.Group) else syntax.Group(x.span, (x,)) for x in items)
    return syntax.Spec(span.source, tuple(x for each in groups for x in each.members), groups)


def _env(span: Span, id: syntax.String, settings: Any, *wraps: syntax.Wrap) -> syntax.Group:
    return syntax.Group(span, (syntax.Env(span, id, settings), *wraps))


def _group(_: Span, *children: Any) -> tuple[Any, ...]:
    return children


def _words(_: Span, *tokens: Token) -> str:
    return " ".join(tokens)


def _with_rest(element: Rule, leading: int = 0) -> Rule:
    """A rule whose children, after the leading ones, are one tuple."""
    return lambda span, *children: element(span, *children[:leading], children[leading:])


def _number(span: Span, token: Token) -> syntax.Literal:
    try:
        if token.type == "REAL":
            return syntax.Literal(span, float(token))
        value = int(token, 10 if token.isdigit() else 0)
    except ValueError:
        error = SpecError(span, f"`{token}` is not a number", "write it like `1_000` or `0.5`")
        raise _Malformed(error, syntax.Literal(span, 1)) from None
    if value >= 2**63:
        error = SpecError(span, "this integer does not fit in 64 bits", "write it as a real number")
        raise _Malformed(error, syntax.Literal(span, 1))
    return syntax.Literal(span, value)


def _string(span: Span, token: Token) -> syntax.String:
    inside = token[1:-1]
    if token[0] == "'":
        inside = inside.replace("\\'", "'").replace('"', '\\"')
    try:
        return syntax.String(span, json.loads(f'"{inside}"', strict=False))
    except ValueError:
        error = SpecError(span, "unknown escape in this string", "write `\\\\` for `\\`")
        raise _Malformed(error, syntax.String(span, inside)) from None


def _slice(span: Span, *parts: Any) -> syntax.Slice:
    return syntax.Slice(span, tuple(part for part in parts if not isinstance(part, Token)))


def _node(
    span: Span, kind: str, name: syntax.Name, parameters: tuple[syntax.Parameter, ...], *lines: Any
) -> syntax.Node:
    clauses: dict[str, Any] = {}
    errors = []
    for line in lines:
        if isinstance(line, syntax.Statement | syntax.State):
            continue
        is_clause = isinstance(line, syntax.Clause)
        keyword = line.keyword if is_clause else type(line).__name__.lower()
        if keyword in clauses:
            remedy = "join the two with `and` or `or`" if keyword in TESTS else "keep one"
            errors.append(Diagnostic(line.span, f"`{name.id}` has a second `{keyword}`", remedy))
        clauses[keyword] = line.value if is_clause else line
    node = syntax.Node(
        span,
        kind,
        name,
        parameters,
        body=tuple(line for line in lines if isinstance(line, syntax.Statement)),
        states=tuple(line for line in lines if isinstance(line, syntax.State)),
        **clauses,
    )
    if errors:
        raise _Malformed(SpecError.of(errors), node)
    return node


RULES: dict[str, Rule] = {
    "start": _spec,
    **dict.fromkeys(("observe", "actions", "train"), _with_rest(syntax.Group)),
    **dict.fromkeys(("body", "entry", "givens", "given"), _group),
    **dict.fromkeys(("settings", "names", "parameters", "repeats"), _group),
    **dict.fromkeys(("kind", "clause_keyword", "comparator"), _words),
    "import_": _with_rest(syntax.Import, 1),
    "env": _env,
    "wrap": syntax.Wrap,
    "setting": syntax.Setting,
    "const": syntax.Const,
    "enum": _with_rest(syntax.Enum, 1),
    "function": syntax.Function,
    "variable": syntax.Variable,
    "action": syntax.Action,
    "objective": syntax.Objective,
    "practice": syntax.Practice,
    "node": _node,
    "parameter": syntax.Parameter,
    "clause": syntax.Clause,
    "limit": lambda span, count, choices: syntax.Limit(span, count, choices is not None),
    "sees": _with_rest(syntax.Sees),
    "learn": syntax.Learn,
    "state": syntax.State,
    "do": syntax.Do,
    "choose": _with_rest(syntax.Choose),
    "alternative": syntax.Alternative,
    "repeat": syntax.Repeat,
    "call": _with_rest(syntax.Call, 1),
    "hole": syntax.Hole,
    "attempt": syntax.Try,
    "branches": _with_rest(syntax.ChooseBranch),
    "branch": syntax.Branch,
    "random": _with_rest(syntax.Random),
    "chance": syntax.Chance,
    "if_": syntax.If,
    "elif_": lambda *parts: (syntax.If(*parts),),
    "while_": syntax.While,
    "loop": lambda span, body: syntax.While(span, None, body),
    "for_": syntax.For,
    "assign": syntax.Assign,
    "goto": syntax.Goto,
    "return_": syntax.Return,
    "jump": lambda span, token: syntax.Jump(span, str(token)),
    "conditional": syntax.Conditional,
    "binary": lambda span, left, operator, right: syntax.Binary(span, left, str(operator), right),
    "unary": lambda span, operator, operand: syntax.Unary(span, str(operator), operand),
    "comparison": lambda span, *parts: syntax.Comparison(span, parts[::2], parts[1::2]),
    "range": syntax.Range,
    "index": _with_rest(syntax.Index, 1),
    "method": _with_rest(syntax.Method, 2),
    "slice": _slice,
    "number": _number,
    "boolean": lambda span, token: syntax.Literal(span, token == "true"),
    "apply": _with_rest(syntax.Apply, 1),
    "vector": _with_rest(syntax.Vector),
    "comprehension": syntax.Comprehension,
    "mapping": _with_rest(syntax.Mapping),
    "name": lambda span, token: syntax.Name(span, str(token)),
    "string": _string,
}
