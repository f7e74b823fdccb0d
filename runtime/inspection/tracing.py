"""One episode to step through, forwards and backwards, and to search."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np

from hierarq.compiler import terms, vectors
from hierarq.compiler.calls import values_for
from hierarq.compiler.expressions import Scope, expect_arguments
from hierarq.compiler.functions import FUNCTIONS
from hierarq.compiler.program import compile_checked
from hierarq.compiler.terms import Form, Term
from hierarq.grammar import parser, syntax
from hierarq.grammar.diagnostics import HierarqError, SpecError, suggest
from hierarq.runtime import files
from hierarq.runtime.inspection import perfetto
from hierarq.runtime.inspection.explanation import (
    Explanation,
    explain_step,
    how_it_ended,
    variables_in,
)
from hierarq.runtime.inspection.player import Player
from hierarq.runtime.inspection.recording import Call, Recording, Visit
from hierarq.runtime.inspection.subject import Subject


@dataclass(frozen=True)
class Moment:
    """A state, and the action taken in it. The last moment of an episode has none."""

    step: int
    stack: list[str]
    lines: list[int]  # Where each call of the stack stands.
    variables: dict[str, str]
    action: str | None
    reward: float | None


class Trace(Sequence[Moment]):
    """What `hierarq.trace` returns: a sequence of moments."""

    def __init__(self, subject: Subject, episode: int, seed: int, max_steps: int) -> None:
        self.episode, self._seed, self._max_steps = episode, seed, max_steps
        self._spec = subject.fresh_spec()
        self._record(subject)

    def _record(self, subject: Subject) -> None:
        self.subject = subject
        with closing(Player(subject, self._seed, self._max_steps)) as player:
            self.recording: Recording = player.play(self.episode)
        self._cells_recorded = subject.program.spec.world.state.size

    @property
    def total(self) -> float:
        """The episode's return."""
        return self.recording.total

    @property
    def calls(self) -> list[Call]:
        return self.recording.calls

    def __len__(self) -> int:
        return len(self.recording.tape)

    @overload
    def __getitem__(self, step: int) -> Moment: ...

    @overload
    def __getitem__(self, step: slice) -> list[Moment]: ...

    def __getitem__(self, step: int | slice) -> Moment | list[Moment]:
        if isinstance(step, slice):
            return [self[each] for each in range(len(self))[step]]
        step, recording, sites = range(len(self))[step], self.recording, self.subject.program.sites
        stack, acts = recording.stack_at(step), step < len(recording)
        return Moment(
            step,
            [each.call.text for each in stack],
            [sites[each.site][1].span.line for each in stack],
            variables_in(self.subject, recording.tape[step]),
            self.subject.words.action(recording.actions[step]) if acts else None,
            recording.rewards[step] if acts else None,
        )

    def __repr__(self) -> str:
        return f"<Trace of episode {self.episode}: {len(self) - 1} steps, return {self.total:g}>"

    def explain(self, step: int) -> Explanation:
        return explain_step(self.subject, self.recording, self.checked(step))

    def checked(self, step: int) -> int:
        if not -len(self) <= step < len(self):
            last = len(self) - 1
            raise HierarqError(f"episode {self.episode} has steps 0 to {last}, and no step {step}")
        return step % len(self)

    def evaluate(self, expression: str, step: int) -> str:
        """An expression's value at a step. It may read the running call's parameters and locals."""
        step, written = self.checked(step), parser.parse_expression(expression)
        stack = self.recording.stack_at(step)
        value = (self._scope(stack[-1]) if stack else self._spec.world.scope).vector(written)
        self._record_new_inputs()
        cells = self.recording.cells[: step + 1]
        locals = np.tile(stack[-1].situation[2][-1], (len(cells), 1)) if stack else None
        numbers = self.subject.formulas.values(list(value.flat), cells, locals)[-1]
        return "undefined" if np.isnan(numbers).any() else self.subject.words.value(value, numbers)

    def stops(self, breakpoint: str) -> list[int]:
        """The steps at which a condition becomes true, a node starts, or an action is taken.

        A node may have arguments and a condition: `Drive(red) if row == 0`.
        """
        first = breakpoint.replace("(", " ").replace("[", " ").split()[:1]
        if not (first and first[0] in self._spec.hierarchy.graph) or self._is_test(breakpoint):
            test = self._spec.world.scope.condition(self._condition(breakpoint))
            self._record_new_inputs()
            return _onsets(self.subject.formulas.holds(test, self.recording.cells))
        written = parser.parse_alternative(breakpoint, "<breakpoint>")
        if written.repeats:
            raise SpecError(
                written.repeats[0].span, "a breakpoint takes no `for`", "write `?` for any argument"
            )
        is_node = written.call.name.id in self._spec.nodes
        return self._node_stops(written) if is_node else self._action_stops(written)

    def log(self) -> list[str]:
        """A line for each call's start and end, and for each action."""
        recording, width = self.recording, len(str(len(self)))
        events = [
            (x.end, 0, -x.depth, x.depth, how_it_ended(x)) for x in self.calls if x.end > x.start
        ]
        for order, call in enumerate(self.calls):
            text = call.text if call.end > call.start else how_it_ended(call)
            events.append((call.start, 1, order, call.depth, text))
        for step, (action, reward) in enumerate(
            zip(recording.actions, recording.rewards, strict=True)
        ):
            depth = recording.visits_by_step[step][-1].call.depth + 1
            events.append(
                (step, 2, 0, depth, f"{self.subject.words.action(action)}, reward {reward:g}")
            )
        return [
            f"{step:{width}}  {'  ' * depth}{text}" for step, _, _, depth, text in sorted(events)
        ]

    def to_perfetto(self) -> dict[str, Any]:
        return perfetto.events(self.subject, self.recording)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes a file for ui.perfetto.dev, in which a step lasts a millisecond."""
        files.check_free(Path(path), overwrite, perfetto.SIGNATURE)
        files.write(Path(path), json.dumps(self.to_perfetto()), overwrite, perfetto.SIGNATURE)

    def _is_test(self, text: str) -> bool:
        """`north == last_action` starts with an action's name, but names no action to stop at."""
        try:
            return isinstance(parser.parse_expression(text), syntax.Comparison)
        except SpecError:
            return False

    def _condition(self, text: str) -> syntax.Expression:
        written = parser.parse_expression(text, "<breakpoint>")
        name = written.function if isinstance(written, syntax.Apply) else written
        scope = self._spec.world.scope
        known = {*scope.shared, *scope.functions, *FUNCTIONS}
        if isinstance(name, syntax.Name) and name.id not in known:
            remedy = suggest(
                name.id, [*self._spec.hierarchy.graph, *known], "name a node or an action"
            )
            raise SpecError(name.span, f"unknown node, action or name `{name.id}`", remedy)
        return written

    def _scope(self, visit: Visit) -> Scope:
        node, site = self.subject.program.sites[visit.site]
        return self._spec.nodes[node.name].sites[node.sites.index(site)].scope

    def _node_stops(self, written: syntax.Alternative) -> list[int]:
        call, node = written.call, self._spec.nodes[written.call.name.id]
        scope = node.sites[-1].scope if node.sites else self._spec.world.scope
        test = terms.TRUE
        if call.arguments:
            names = [each.name for each in node.parameters]
            expect_arguments(call.span, node.name, names, len(call.arguments))
        for parameter, argument in zip(node.parameters, call.arguments, strict=False):
            if not isinstance(argument, syntax.Hole):
                given = vectors.vector(values_for(parameter, argument, self._spec.world.scope))
                own = parameter.values.reshape(-1)
                test = terms.both(test, vectors.equal(argument.span, own, given))
        test = terms.both(test, scope.condition(written.guard))
        self._record_new_inputs()
        found = set[int]()
        for each in (x for x in self.calls if x.node == node.name):
            holds = self._within(each, test, each.end if written.guard else each.start + 1)
            found |= {each.start + at for at in _onsets(holds)}
        return sorted(found)

    def _within(self, call: Call, test: Term, end: int) -> np.ndarray:
        """Whether a test holds in each step of a call, up to `end`."""
        steps = range(call.start, max(end, call.start + 1))
        first = 0 if any(x.form is Form.PREVIOUS for x in terms.parts([test])) else call.start
        locals = np.zeros((steps.stop - first, self.subject.program.bytecode.frame_size), np.int64)
        locals[:, : len(call.arguments)] = call.arguments
        for step in steps if call.visits else ():
            locals[step - first] = call.visit_at(step).situation[2][-1]
        cells = self.recording.cells[first : steps.stop]
        return self.subject.formulas.holds(test, cells, locals)[call.start - first :]

    def _action_stops(self, written: syntax.Alternative) -> list[int]:
        call, scope = written.call, self._spec.world.scope
        action = self._spec.world.actions[call.name.id]
        numbers = list(action.numbers)
        if call.arguments:
            numbers = [action.first + scope.fixed_integer(call.arguments[0])]
        test = scope.condition(written.guard)
        self._record_new_inputs()
        holds = self.subject.formulas.holds(test, self.recording.cells)
        return [at for at, x in enumerate(self.recording.actions) if x[0] in numbers and holds[at]]

    def _record_new_inputs(self) -> None:
        """An expression has read a part of `obs` or `info` that the spec does not."""
        if self._spec.world.state.size > self._cells_recorded:
            self._record(replace(self.subject, program=compile_checked(self._spec)))


def _onsets(holds: np.ndarray) -> list[int]:
    return [int(each) for each in np.flatnonzero(np.diff(holds.astype(int), prepend=0) == 1)]
