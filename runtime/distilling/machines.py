"""Writes a node as a machine, with a tree in place of each choice."""

from collections.abc import Callable, Mapping

from hierarq.compiler.checked import Node
from hierarq.grammar import editing, syntax
from hierarq.grammar.formatting import INDENT, WIDTH, laid_out
from hierarq.grammar.sources import Span
from hierarq.runtime.distilling.phrases import Option, Phrases, comparand
from hierarq.runtime.distilling.trees import Leaf, Tree

Lines = list[str]
Case = tuple[str, Lines]  # A test, or "" for `else`, and its body.


class MachineWriter:
    def __init__(
        self, node: Node, trees: Mapping[Span, tuple[Phrases, Tree]], local: Callable[[str], str]
    ) -> None:
        self.node, self.trees, self.local = node, trees, local

    def lines(self) -> Lines:
        written, node = self.node.declaration, self.node
        parameters = ", ".join(each.span.words for each in written.parameters)
        body = [
            f"{keyword} {test.span.words}"
            for keyword in ("when", "until", "fail")
            if (test := getattr(written, keyword))
        ]
        body += [written.limit.span.words] if written.limit and node.step_limit else []
        if node.kind == "machine":
            body += self._body(written.body)
            for state in written.states:
                body += _block(f"state {state.name.id}", self._body(state.body))
        else:
            tree = self._tree(
                node.choices[0].span, lambda x: [f"{'try' if x.is_call else 'do'} {x.text}"]
            )
            repeat = (
                f"for {self.local('turn')} in 1..{node.choice_limit}"
                if node.choice_limit
                else "loop"
            )
            body += _block(repeat, tree) + ["return failed"] * bool(node.choice_limit)
        heading = f"machine {node.name}({parameters}):" if parameters else f"machine {node.name}:"
        return laid_out("\n".join([heading, *(INDENT + each for each in body)])).splitlines()

    def _body(self, body: syntax.Body) -> Lines:
        return [line for statement in body for line in self._statement(statement)]

    def _statement(self, statement: syntax.Statement) -> Lines:
        match statement:
            case syntax.Try(_, attempt, otherwise):
                rescue = self._body(otherwise)
                ending = _block("else", rescue) if rescue else []
                if attempt.span not in self.trees:
                    return [f"try {attempt.span.words.removeprefix('do ')}", *ending]
                return self._tree(
                    attempt.span, lambda x: [f"try {x.text}", *ending], rescue or ["pass"]
                )
            case syntax.ChooseBranch(span, branches):
                names, picked = [each.name.id for each in branches], self.local("picked")
                tree = self._tree(span, lambda x: [f"{picked} = {names.index(x.text)}  # {x.text}"])
                cases = [(f"{picked} == {at}", self._body(x.body)) for at, x in enumerate(branches)]
                return tree + _chain(cases)
            case syntax.If(_, test, then, otherwise):
                cases = [(test.span.words, self._body(then)), ("", self._body(otherwise))]
                return _chain(cases[: 1 + bool(otherwise)])
            case syntax.While(_, test, body):
                return _block(f"while {test.span.words}" if test else "loop", self._body(body))
            case syntax.For(_, repeat, body):
                return _block(repeat.span.words, self._body(body))
            case syntax.Random(_, chances):
                blocks = (_block(each.weight.span.words, self._body(each.body)) for each in chances)
                return ["random:", *(INDENT + line for each in blocks for line in each)]
        if statement.span in self.trees:
            return self._tree(statement.span, lambda x: [f"do {x.text}"])
        return [statement.span.words]

    def _tree(
        self, span: Span, take: Callable[[Option], Lines], stuck: Lines | None = None
    ) -> Lines:
        phrases, tree = self.trees[span]

        def cases(tree: Tree, known: dict[str, bool]) -> list[Case]:
            if isinstance(tree, Leaf):
                return _leaf_cases(phrases, tree, known, take, stuck or ["return failed"])
            feature = phrases.features[tree.feature]
            test = feature.text
            if not feature.is_test:
                type = feature.term.type
                bound = (
                    repr(tree.threshold)
                    if type.is_real
                    else phrases.words.number(type, tree.threshold)
                )
                test = f"{comparand(test)} > {bound}"
            opposite = editing.negated(test)
            sides = [
                (test, cases(tree.high, known | {test: True, opposite: False})),
                (opposite, cases(tree.low, known | {test: False, opposite: True})),
            ]
            # The longer side goes on as `elif`, which saves a level.
            (test, first), (_, rest) = sorted(sides, key=lambda side: len(side[1]))
            return [(test, _chain(first)), *rest]

        return _chain(cases(tree, {}))


def _leaf_cases(
    phrases: Phrases,
    leaf: Leaf,
    known: dict[str, bool],
    take: Callable[[Option], Lines],
    stuck: Lines,
) -> list[Case]:
    """It never takes what is not available, even in a state that it has not met."""
    always = [at for at, each in enumerate(phrases.options) if not each.condition]
    cases: list[Case] = []
    for option in (phrases.options[each] for each in (*leaf.order, *always)):
        if not option.condition or known.get(option.condition):
            return [*cases, ("", take(option))]
        if option.condition not in known:
            cases.append((option.condition, take(option)))
            known = known | {option.condition: False, editing.negated(option.condition): True}
    return [*cases, ("", stuck)]


def _chain(cases: list[Case]) -> Lines:
    if not cases[0][0]:
        return cases[0][1]
    heads = (
        f"{'elif' if at else 'if'} {test}" if test else "else" for at, (test, _) in enumerate(cases)
    )
    return [
        line for head, (_, body) in zip(heads, cases, strict=True) for line in _block(head, body)
    ]


def _block(head: str, body: Lines) -> Lines:
    # `try` is no simple statement, so it needs a line of its own.
    is_simple = len(body) == 1 and ":" not in body[0] and not body[0].startswith("try ")
    if is_simple and len(head) + len(body[0]) < WIDTH - 20:
        return [f"{head}: {body[0]}"]
    return [f"{head}:", *(INDENT + each for each in body)]
