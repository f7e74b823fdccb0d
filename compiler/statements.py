"""Checks a machine's statements and flattens them into jumps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate

from hierarq.compiler import operators, terms, vectors
from hierarq.compiler.bytecode import Effect, Op, Outcome
from hierarq.compiler.calls import Calls
from hierarq.compiler.checked import Alternative, Assign, Jump, Label, Loop, Return, Site, Step
from hierarq.compiler.constants import reject_repeats
from hierarq.compiler.expressions import Scope
from hierarq.compiler.locals import Locals
from hierarq.compiler.terms import Term, constant
from hierarq.compiler.types import REAL, Sort, Type
from hierarq.compiler.unknowns import unknown
from hierarq.compiler.vectors import vector
from hierarq.grammar import scopes, syntax
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.scopes import Role
from hierarq.grammar.sources import Span

RETURNS = {"succeeded": Outcome.SUCCEEDED, "failed": Outcome.FAILED}


class Flattener:
    def __init__(self, node: syntax.Node, calls: Calls, locals: Locals) -> None:
        self.calls = calls
        self.problems = calls.problems
        self.locals = locals
        self.steps: list[Step] = []
        self.loops: list[dict[str, Label]] = []
        reject_repeats((state.name for state in node.states), self.problems)
        self.states = {state.name.id: Label(state.name) for state in node.states}
        # Statements before the states run first, and lead into the first state.
        self._body(node.body)
        for state in node.states:
            self.steps.append(self.states[state.name.id])
            self._body(state.body)
            self.steps.append(Return(Outcome.SUCCEEDED))
        self.steps.append(Return(Outcome.SUCCEEDED))

    @property
    def scope(self) -> Scope:
        return self.locals.scope

    def _body(self, body: syntax.Body) -> None:
        for statement in body:
            try:
                self._statement(statement)
            except SpecError as error:
                self.problems.note(error)
                self.locals.has_gaps = True  # The locals that it would have set are unknown.
                self.problems.spoil(name for _, name in scopes.declared(statement.descendants))

    def _condition(self, test: syntax.Expression | None) -> Term:
        """An error in it does not hide those in its block."""
        with self.problems.attempt():
            return self.scope.condition(test)
        return terms.TRUE

    def _statement(self, statement: syntax.Statement) -> None:
        span = statement.span
        match statement:
            case syntax.Do() | syntax.Choose():
                self.steps += [site := self._site(statement), site.resume]
            case syntax.Try(_, attempt, otherwise):
                site, rescue = self._site(attempt), Label()
                self.steps += [replace(site, rescue=rescue), rescue]
                self._body(otherwise)
                self.steps.append(site.resume)
            case syntax.ChooseBranch():
                self._choose_branch(statement)
            case syntax.Random():
                self._random(statement)
            case syntax.If(_, test, then, otherwise):
                self._cases([(self._condition(test), then), (terms.TRUE, otherwise)], test)
            case syntax.While(_, test, body):
                with self._loop(span, self._condition(test), test):
                    self._body(body)
            case syntax.For():
                self._for(statement)
            case syntax.Assign(_, name, value):
                self.steps.append(self.locals.assign(name, self.scope.vector(value)))
            case syntax.Goto(_, state):
                if state.id not in self.states:
                    raise unknown(Role.STATE, state, self.states)
                self.steps.append(Loop(self.states[state.id], span))
            case syntax.Return(_, outcome):
                if outcome and outcome.id not in RETURNS:
                    remedy = "write `return`, `return succeeded` or `return failed`"
                    raise SpecError(outcome.span, "a machine returns no value", remedy)
                self.steps.append(Return(RETURNS[outcome.id if outcome else "succeeded"]))
            case syntax.Jump(_, "break" | "continue" as keyword):
                if not self.loops:
                    raise SpecError(span, f"`{keyword}` is outside any loop", "write `return`")
                self.steps.append(Jump(self.loops[-1][keyword]))

    def _site(self, statement: syntax.Do | syntax.Choose) -> Site:
        if isinstance(statement, syntax.Choose):
            alternatives = self.calls.expand(statement.alternatives, self.scope)
            return Site(statement.span, alternatives, self.scope, is_choice=True, resume=Label())
        if any(statement.find(syntax.Hole)):  # Filling a hole is a choice.
            alternative = syntax.Alternative(statement.span, statement.call, (), None)
            return self._site(syntax.Choose(statement.span, (alternative,)))
        alternatives = [self.calls.written(statement.call, self.scope)]
        return Site(statement.span, alternatives, self.scope, is_choice=False, resume=Label())

    def _choose_branch(self, choice: syntax.ChooseBranch) -> None:
        reject_repeats((branch.name for branch in choice.branches), self.problems)
        labels, end = [Label() for _ in choice.branches], Label()
        alternatives = [
            Alternative(
                Effect.BRANCH, x.name.span, label, guard=self._condition(x.guard), written=x
            )
            for x, label in zip(choice.branches, labels, strict=True)
        ]
        self.steps.append(Site(choice.span, alternatives, self.scope, is_choice=True, resume=end))
        for branch, label in zip(choice.branches, labels, strict=True):
            self.steps.append(label)
            self._body(branch.body)
            self.steps.append(Jump(end))
        self.steps.append(end)

    def _cases(
        self, cases: Sequence[tuple[Term, syntax.Body]], written: syntax.Expression | None = None
    ) -> None:
        """Runs the first body whose test holds. `written` is an `if`'s own."""
        end = Label()
        for test, body in cases:
            self.steps.append(Jump(following := Label(), test, written))
            written = None
            self._body(body)
            self.steps += [Jump(end), following]
        self.steps.append(end)

    def _random(self, random: syntax.Random) -> None:
        span = random.span
        weights = [
            _assured(each.weight.span, self.scope.scalar(each.weight), ">=", "a weight is negative")
            for each in random.chances
        ]
        sums = list(accumulate(weights, lambda a, b: operators.binary(span, "+", a, b)))
        total = _assured(span, sums[-1], ">", "the weights add up to 0")
        draw = self.locals.hidden(REAL)
        point = operators.binary(span, "*", terms.term(Op.RANDOM, REAL), total)
        self.steps.append(Assign((draw,), (point,)))
        tests = [*(operators.binary(span, "<", draw, each) for each in sums[:-1]), terms.TRUE]
        self._cases(list(zip(tests, (each.body for each in random.chances), strict=True)))

    def _for(self, loop: syntax.For) -> None:
        span, values = loop.repeat.span, loop.repeat.values
        if isinstance(values, syntax.Range):
            first = self.scope.integer(values.low)
            last = self._kept(self.scope.integer(values.high))
            type = Type(Sort.INTEGER, first.type.low, last.type.high + 1, first.type.enum)
            position = self.locals.hidden(type)
            item = vector(position)
        else:
            items = vectors.stack(span, vectors.sequence(values.span, self.scope.vector(values)))
            items = vectors.elementwise(span, self._kept, items)
            first, last = constant(0), constant(len(items) - 1)
            position = self.locals.hidden(Type(Sort.INTEGER, 0, len(items)))
            item = vectors.index(values.span, items, 0, position)
        self.steps.append(Assign((position,), (first,)))
        with self._loop(loop.span, operators.binary(span, "<=", position, last)):
            self.steps.append(self.locals.assign(loop.repeat.name, item))
            following = operators.binary(span, "+", position, constant(1))
            self.steps.append(Assign((position,), (following,)))
            self._body(loop.body)

    def _kept(self, value: Term) -> Term:
        """`value` as it is now, however the world changes later."""
        if value.is_constant:
            return value
        self.steps.append(Assign((local := self.locals.hidden(value.type),), (value,)))
        return local

    @contextmanager
    def _loop(
        self, span: Span, test: Term, written: syntax.Expression | None = None
    ) -> Iterator[None]:
        top, again, end = Label(), Label(), Label()
        self.steps += [top, Jump(end, test, written)]
        self.loops.append({"continue": again, "break": end})
        yield
        self.loops.pop()
        self.steps += [again, Loop(top, span), end]


def _assured(span: Span, value: Term, comparison: str, problem: str) -> Term:
    """`value`, with a fault unless it compares so with 0."""
    remedy = "keep each weight at 0 or more, and one of them above 0"
    holds = operators.binary(span, comparison, value, constant(0))
    holds = terms.checked(holds, Type(Sort.BOOL, 1, 1), Diagnostic(span, problem, remedy))
    terms.reject_certain_faults([holds])
    return terms.conditional(holds, value, value)
