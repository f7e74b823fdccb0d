"""The prompt of `hierarq trace --step`."""

import sys
from cmd import Cmd
from collections.abc import Iterable

from hierarq.compiler.vocabulary import pairs
from hierarq.grammar.diagnostics import HierarqError, some
from hierarq.runtime.inspection.explanation import how_it_ended
from hierarq.runtime.inspection.tracing import Trace

SHORT = {
    "s": "step",
    "n": "next",
    "c": "continue",
    "b": "break",
    "p": "print",
    "w": "why",
    "l": "list",
    "q": "quit",
}


class Debugger(Cmd):
    prompt = "(hierarq) "

    def __init__(self, trace: Trace, breakpoints: Iterable[str]) -> None:
        super().__init__()
        self.trace, self.step = trace, 0
        self.stops = {each: trace.stops(each) for each in breakpoints}

    def show_every_stop(self) -> None:
        for step in self._stop_steps():
            self._go(step)
        for breakpoint in (each for each, steps in self.stops.items() if not steps):
            print(f"`{breakpoint}` never stopped this episode of {len(self.trace) - 1:,} steps.")

    def preloop(self) -> None:
        print(f"Episode {self.trace.episode} has {len(self.trace) - 1:,} steps. Try `help`.")
        self._go(min(self._stop_steps(), default=0))

    def onecmd(self, line: str) -> bool:
        word, space, rest = line.strip().partition(" ")
        try:
            return super().onecmd(
                ("quit" if word == "EOF" else SHORT.get(word, word)) + space + rest
            )
        except HierarqError as error:
            print(error, file=sys.stderr)
            return False

    def default(self, line: str) -> None:
        raise HierarqError(f"there is no command `{line.split()[0]}`; `help` lists them")

    def do_step(self, count: str) -> None:
        """step [N] (s): go on by N steps. An empty line repeats a command."""
        self._go(self.step + _number(count, 1))

    def do_back(self, count: str) -> None:
        """back [N]: go back by N steps."""
        self._go(self.step - _number(count, 1))

    def do_goto(self, step: str) -> None:
        """goto N: go to a step. The last is -1."""
        self._go(self.trace.checked(_number(step, 0)))

    def do_next(self, _: str) -> None:
        """next (n): go on until the running call ends."""
        stack = self.trace.recording.stack_at(self.step)
        self._go(stack[-1].call.end if stack else self.step)

    def do_continue(self, _: str) -> None:
        """continue (c): go on to the next stop, or the end."""
        self._go(next((each for each in self._stop_steps() if each > self.step), len(self.trace)))

    def do_break(self, breakpoint: str) -> None:
        """break [WHEN] (b): stop at a node, an action or a condition. Alone, it lists the stops."""
        if breakpoint:
            self.stops[breakpoint] = self.trace.stops(breakpoint)
        for text, steps in self.stops.items():
            print(f"`{text}` stops at {some(list(map(str, steps)), 20) or 'no step'}")

    def do_clear(self, _: str) -> None:
        """clear: remove all breakpoints."""
        self.stops.clear()

    def do_print(self, expression: str) -> None:
        """print EXPRESSION (p): its value here, in the running call."""
        print(self.trace.evaluate(expression, self.step))

    def do_why(self, _: str) -> None:
        """why (w): the decisions behind this step."""
        print(self.trace.explain(self.step))

    def do_list(self, _: str) -> None:
        """list (l): the line at which each call stands."""
        moment, source = self.trace[self.step], self.trace.subject.program.hierarchy.spec.source
        for call, line in zip(moment.stack, moment.lines, strict=True):
            print(f"{call}, line {line}: {source.text.split(chr(10))[line - 1].strip()}")

    def do_quit(self, _: str) -> bool:
        """quit (q)"""
        return True

    def _stop_steps(self) -> list[int]:
        return sorted({step for each in self.stops.values() for step in each})

    def _go(self, step: int) -> None:
        self.step = step = min(max(step, 0), len(self.trace) - 1)
        moment, hits = (
            self.trace[step],
            [f"`{x}`" for x, steps in self.stops.items() if step in steps],
        )
        where = (
            " > ".join([*moment.stack, moment.action])
            if moment.action
            else f"the end, with return {self.trace.total:g}"
        )
        print(f"step {step}{' at ' + ', '.join(hits) if hits else ''}: {where}")
        for line in (
            pairs(moment.variables),
            *(how_it_ended(x) for x in self.trace.calls[::-1] if x.end == step),
        ):
            print(f"  {line}")


def _number(text: str, default: int) -> int:
    try:
        return int(text or default)
    except ValueError:
        raise HierarqError(f"{text!r} is not a whole number") from None
