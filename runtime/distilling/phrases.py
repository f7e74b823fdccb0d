"""The words that a tree may use at one choice: its alternatives, and things to test."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.bytecode import Effect
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Alternative, Node, Site
from hierarq.compiler.terms import Form, Term, reads
from hierarq.compiler.types import Sort
from hierarq.compiler.vectors import Vector
from hierarq.compiler.vocabulary import Vocabulary
from hierarq.grammar import editing, parser, syntax
from hierarq.grammar.diagnostics import SpecError

FEW_VALUES = 20  # An integer with so few is also tested for each of them.
LONGEST_CLUE = 48  # characters, of a part of a clause that is offered as a test


@dataclass(frozen=True)
class Option:
    """An alternative as a machine writes it. It is available if `condition`, if any, holds."""

    text: str
    condition: str
    is_call: bool


@dataclass(frozen=True)
class Feature:
    text: str
    term: Term
    equals: int | None = None  # It is then a test for this value.

    @property
    def is_test(self) -> bool:
        return self.equals is not None or self.term.type.sort is Sort.BOOL


class Phrases:
    def __init__(self, spec: CheckedSpec, node: Node, site: Site, actions: dict[int, str]) -> None:
        self.spec, self.node, self.site, self.actions = spec, node, site, actions
        self.words = Vocabulary(spec)
        self.words.labels["action"] = actions | self.words.labels.get("action", {})
        self._functions = {x.name.id: x for x in spec.hierarchy.spec.all(syntax.Function)}
        self.options = [self._option(each) for each in site.alternatives]
        found = {each.text: each for each in self._features()}
        self.features = list(found.values())

    def _option(self, alternative: Alternative) -> Option:
        written = alternative.written
        if written is None:
            return Option(self.actions[int(alternative.outputs[0].value)], "", False)
        picks = {name: self._exactly(value) for name, value in alternative.picks.items()}
        tests = []
        if written.guard and not alternative.guard.is_constant:
            tests.append(self._still(written.guard, picks))
        if isinstance(written, syntax.Branch):
            return Option(written.name.id, editing.conjoined(tests), False)
        name, arguments = written.call.name.id, self._arguments(alternative, written.call, picks)
        if alternative.effect is Effect.ACT:
            if length := self.spec.world.actions[name].length:
                numbers, type = self.spec.world.actions[name].numbers, alternative.outputs[0].type
                if type.low < numbers[0] or type.high > numbers[-1]:
                    tests.append(f"{editing.operand(arguments[0])} in 0..{length - 1}")
                name = f"{name}[{arguments[0]}]"
            return Option(name, editing.conjoined(tests), False)
        tests += self._start(self.spec.nodes[name], alternative, arguments)
        call = f"{name}({', '.join(arguments)})" if arguments else name
        return Option(call, editing.conjoined(tests), True)

    def _arguments(
        self, alternative: Alternative, call: syntax.Call, picks: dict[str, str]
    ) -> list[str]:
        outputs = [each.value for each in alternative.outputs]
        if alternative.effect is Effect.CALL:
            filled = self.words.arguments(call.name.id, outputs)
        else:
            filled = [str(int(outputs[0]) - self.spec.world.actions[call.name.id].first)]
        return [
            value if isinstance(each, syntax.Hole) else editing.substituted(each, picks)
            for each, value in zip(call.arguments, filled, strict=False)
        ]

    def _start(self, child: Node, alternative: Alternative, arguments: list[str]) -> Iterator[str]:
        outputs = iter(alternative.outputs)
        for parameter, text in zip(child.parameters, arguments, strict=True):
            types, domain = (
                [next(outputs).type for _ in parameter.values.flat],
                parameter.domain.type,
            )
            if domain.is_finite and any(x.low < domain.low or x.high > domain.high for x in types):
                ends = (self.words.number(domain, each) for each in (domain.low, domain.high))
                yield f"{editing.operand(text)} in {'..'.join(ends)}"
        given = {each.name: text for each, text in zip(child.parameters, arguments, strict=True)}
        written = child.declaration
        for test, must_hold in (
            (written.fail, False),
            (written.when, True),
            (written.until, False),
        ):
            if test:
                text = self._still(test, given)
                yield text if must_hold else editing.negated(text)

    def _still(self, test: syntax.Expression, values: dict[str, str]) -> str:
        """As a call's start reads it, where `prev(e)` is `e`."""
        looking_back = {name: x for name, x in self._functions.items() if self._looks_back(x)}
        return editing.substituted(test, values, looking_back, at_standstill=True)

    def _looks_back(self, function: syntax.Function) -> bool:
        called = {each.function.id for each in function.body.find(syntax.Apply)}
        others = (self._functions[x] for x in called & self._functions.keys() - {function.name.id})
        return "prev" in called or any(map(self._looks_back, others))

    def _exactly(self, value: object) -> str:
        assert isinstance(value, np.ndarray)
        if value.ndim:
            return f"[{', '.join(self._exactly(np.asarray(each)) for each in value)}]"
        term: Term = value.item()
        if not term.is_constant:
            raise SpecError(
                self.site.span,
                "cannot distill a `for` over values that are not constants",
                "list its alternatives one by one",
            )
        return repr(term.value) if term.type.is_real else self.words.number(term.type, term.value)

    def _features(self) -> Iterator[Feature]:
        node, world = self.node, self.spec.world
        for text in dict.fromkeys(each.condition for each in self.options if each.condition):
            yield from self._items(text)
        kept = {*node.arguments, *self.site.live_before}
        own = self.site.scope.own.items()
        texts = [name for name, x in own if isinstance(x, np.ndarray) and kept.issuperset(x.flat)]
        texts += [
            each.span.words if node.declaration.sees else each.text
            for each in node.sees
            if not each.has_image
        ]
        if node.sees_image:  # A tree cannot, so it reads the variables.
            texts += [each.name for each in world.variables]
        for text in texts:
            yield from self._items(text)
        for text in self._clues():
            with suppress(SpecError):  # It may read an outcome, or a comprehension's own name.
                yield from (
                    x
                    for x in self._items(text)
                    if reads([x.term], Form.STATE) and reads([x.term], Form.LOCAL)
                )

    def _clues(self) -> Iterator[str]:
        """Parts of its `until` that relate the state to its arguments, such as a gap to a goal."""
        if until := self.node.declaration.until:
            whole = parser.parse_expression(editing.substituted(until, {}, self._functions, True))
            for part in whole.find(syntax.Expression):
                is_gap = isinstance(part, syntax.Binary) and part.operator == "-"
                if (is_gap or isinstance(part, syntax.Comparison)) and part is not whole:
                    yield from [part.span.text] * (len(part.span.text) <= LONGEST_CLUE)

    def _items(self, text: str) -> Iterator[Feature]:
        written = parser.parse_expression(text)
        if isinstance(written, syntax.Vector):
            for part in written.items:
                yield from self._items(part.span.text)
            return
        value: Vector = self.site.scope.vector(written)
        for index, term in np.ndenumerate(value):
            item = f"{editing.operand(text)}{list(index)}" if index else text
            type = term.type
            if term.is_constant:
                continue
            is_label = (
                type.categorical and type.sort is not Sort.BOOL and type.count <= 10 * FEW_VALUES
            )
            yield from [Feature(item, term)] * (not is_label)
            if type.sort is Sort.INTEGER and (is_label or 2 < type.count <= FEW_VALUES):
                for each in range(int(type.low), int(type.high) + 1):
                    if type.enum != "action" or each in self.words.labels["action"]:
                        test = f"{comparand(item)} == {self.words.number(type, each)}"
                        yield Feature(test, term, each)


def comparand(text: str) -> str:
    parsed = parser.parse_expression(text)
    is_arithmetic = getattr(parsed, "operator", "and") not in ("and", "or", "not")
    return text if is_arithmetic else editing.operand(text)
