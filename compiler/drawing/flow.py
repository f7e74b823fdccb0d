"""A machine's state diagram: its states, and the statements in each."""

from hierarq.compiler.drawing.diagram import Arrow, Box, Diagram, shortened
from hierarq.grammar import syntax
from hierarq.grammar.sources import Span

Exits = list[tuple[int, str, bool]]  # Arrows that still need a head: tail, label, whether learned.


def flow_diagram(machine: syntax.Node) -> Diagram:
    return _Flow(machine).diagram


class _Flow:
    def __init__(self, machine: syntax.Node) -> None:
        self.diagram = Diagram(machine.name.id)
        self._group: int | None = None
        self._loops: list[tuple[int, Exits]] = []
        start = self.diagram.add(Box("start", (shortened(machine.name.id),)))
        self._states = {
            each.name.id: self.diagram.add(Box("state", (shortened(each.name.id),), group=at))
            for at, each in enumerate(machine.states)
        }
        exits = self._body(machine.body, [(start, "", False)])
        if not machine.states:
            self._return(exits)
        for self._group, state in enumerate(machine.states):
            entry = self._states[state.name.id]
            self._join(exits if self._group == 0 else [], entry)
            self._return(self._body(state.body, [(entry, "", False)]))

    def _body(self, body: syntax.Body, exits: Exits) -> Exits:
        for statement in body:
            exits = self._statement(statement, exits)
        return exits

    def _statement(self, statement: syntax.Statement, exits: Exits) -> Exits:
        span = statement.span
        match statement:
            case syntax.Do() | syntax.Choose():
                return [(self._call(statement, exits), "", False)]
            case syntax.Assign():
                return [(self._box("set", span.words, span, exits), "", False)]
            case syntax.Try(_, attempt, otherwise):
                box = self._call(attempt, exits, "try ")
                return [
                    (box, "", False),
                    *self._body(otherwise, [(box, "else", False)] * bool(otherwise)),
                ]
            case syntax.ChooseBranch(_, branches):
                box = self._box("choose", "choose", span, exits)
                ways = [
                    (x.body, x.name.id + (f" if {x.guard.span.words}" if x.guard else ""))
                    for x in branches
                ]
                return [x for body, label in ways for x in self._body(body, [(box, label, True)])]
            case syntax.Random(_, chances):
                box = self._box("test", "random", span, exits)
                return [
                    x
                    for each in chances
                    for x in self._body(each.body, [(box, each.weight.span.words, False)])
                ]
            case syntax.If(_, test, then, otherwise):
                box = self._box("test", f"{test.span.words}?", span, exits)
                return self._body(then, [(box, "yes", False)]) + self._body(
                    otherwise, [(box, "no", False)]
                )
            case syntax.While(_, test, body):
                box = self._box("test", f"while {test.span.words}" if test else "loop", span, exits)
                return self._loop(box, body) + [(box, "done", False)] * bool(test)
            case syntax.For(_, repeat, body):
                box = self._box("test", repeat.span.words, span, exits)
                return [*self._loop(box, body), (box, "done", False)]
            case syntax.Goto(_, state) if state.id in self._states:
                head = self._states[state.id]
                self._join(
                    exits, head, (self.diagram.boxes[head].group or 0) <= _or_first(self._group)
                )
            case syntax.Return(_, outcome):
                self._return(exits, outcome is not None and outcome.id == "failed")
            case syntax.Jump(_, "break") if self._loops:
                self._loops[-1][1].extend(exits)
            case syntax.Jump(_, "continue") if self._loops:
                self._join(exits, self._loops[-1][0], goes_back=True)
            case _:
                return exits
        return []

    def _call(self, statement: syntax.Do | syntax.Choose, exits: Exits, prefix: str = "") -> int:
        is_choice = isinstance(statement, syntax.Choose) or any(statement.find(syntax.Hole))
        span = statement.span
        return self._box("choose" if is_choice else "do", prefix + span.words, span, exits)

    def _loop(self, head: int, body: syntax.Body) -> Exits:
        self._loops.append((head, []))
        self._join(self._body(body, [(head, "", False)]), head, goes_back=True)
        return self._loops.pop()[1]

    def _return(self, exits: Exits, fails: bool = False) -> None:
        if exits:
            box = Box(
                "failure" if fails else "success",
                ("failed" if fails else "return",),
                group=self._group,
            )
            self._join(exits, self.diagram.add(box))

    def _box(self, kind: str, text: str, span: Span, exits: Exits) -> int:
        box = Box(kind, (shortened(text),), f"line-{span.line}", text, self._group)
        self._join(exits, number := self.diagram.add(box))
        return number

    def _join(self, exits: Exits, head: int, goes_back: bool = False) -> None:
        self.diagram.arrows += [
            Arrow(tail, head, shortened(label), is_learned, goes_back)
            for tail, label, is_learned in exits
        ]


def _or_first(group: int | None) -> int:
    """The statements before the states come before them all."""
    return -1 if group is None else group
