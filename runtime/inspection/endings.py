"""Says what ended each call, and in which call a failure began."""

import numpy as np

from hierarq.compiler.bytecode import Op, Outcome
from hierarq.compiler.checked import Node
from hierarq.compiler.emitter import NOW, STANDSTILL
from hierarq.compiler.program import Program
from hierarq.grammar import syntax
from hierarq.grammar.sources import Span
from hierarq.runtime.inspection.formulas import Formulas
from hierarq.runtime.inspection.recording import Call, Cause, Recording
from hierarq.runtime.machine.state import Cells, Records

LATE = ("truncated", "cut off")
ENDINGS = {
    "terminated": "the environment ended the episode",
    "truncated": "the episode ran out of time",
    "cut off": "the episode was cut off",
}


def clause(node: Node, keyword: str) -> Cause:
    span = getattr(node.declaration, keyword).span
    return Cause(f"`{span.words}`" if keyword == "limit" else f"`{keyword} {span.words}`", span)


def has_an_end(node: Node) -> bool:
    """Without one, running until it is stopped is just what it is meant to do."""
    if node.kind != "machine" or node.declaration.until:
        return node.declaration.until is not None
    written = node.declaration
    loops = any(each.test is None for each in written.find(syntax.While))
    leaves = any(written.find(syntax.Return)) or "break" in {
        each.keyword for each in written.find(syntax.Jump)
    }
    return leaves or not loops


class Coroner:
    def __init__(self, program: Program, formulas: Formulas) -> None:
        self.program, self.formulas = program, formulas
        self._has_an_end = {name: has_an_end(node) for name, node in program.spec.nodes.items()}

    def close(self, calls: list[Call], frames: Records, recording: Recording) -> None:
        """`calls` have ended together, and each called the next."""
        for call, frame in zip(calls, frames, strict=True):
            call.end, call.outcome = len(recording), Outcome(frame["outcome"])
        above: Cause | None = None
        for at, call in enumerate(calls):
            own = self._own_cause(call, recording.tape[-1])
            if call.outcome == Outcome.FAILED and above:
                call.cause = above
            elif own:
                call.cause = own
                if call.outcome == Outcome.FAILED:
                    above = Cause(f"{own.text} of {call.node}", own.span)
            elif call.outcome == Outcome.INTERRUPTED:
                call.cause = Cause(ENDINGS.get(recording.ending, "a call above it ended"))
            elif call.outcome == Outcome.FAILED and calls[at + 1 :]:
                words = calls[at + 1].outcome.name.lower().replace("_", " ")
                call.cause = Cause(f"{calls[at + 1].node} {words}", self._site_span(call))
            else:
                call.cause = self._statement(call, frames[at])
        self._blame(calls, recording)

    def _own_cause(self, call: Call, cells: Cells) -> Cause | None:
        node = self.program.spec.nodes[call.node]
        if call.outcome == Outcome.TIMED_OUT:
            return clause(node, "limit")
        keyword = {Outcome.SUCCEEDED: "until", Outcome.FAILED: "fail"}.get(call.outcome)
        if keyword is None or getattr(node.declaration, keyword) is None:
            return None
        if keyword == "until" and node.kind != "machine":
            return clause(node, keyword)
        arguments = np.array([call.arguments], np.int64)
        lag = NOW if call.end > call.start else STANDSTILL
        holds = self.formulas.holds(getattr(node, keyword), cells[None], arguments, lag)
        return clause(node, keyword) if holds[0] else None

    def _statement(self, call: Call, frame: Records) -> Cause:
        node = self.program.spec.nodes[call.node]
        if call.outcome == Outcome.SUCCEEDED:
            return Cause("it returned")
        last = call.visits[-1] if call.visits else None
        instruction = self.program.bytecode.code[frame["pc"]]
        if instruction["op"] == Op.RETURN and instruction["target"] == Outcome.FAILED:
            return Cause("`return failed`")
        if last is None:
            return Cause(f"{clause(node, 'when').text} did not hold", clause(node, "when").span)
        site = self.program.sites[last.site][1]
        what = "nothing was available" if site.is_choice else f"`{site.span.words}` could not start"
        return Cause(what, site.span)

    def _site_span(self, call: Call) -> Span:
        return self.program.sites[call.visits[-1].site][1].span

    def _blame(self, calls: list[Call], recording: Recording) -> None:
        """The deepest failure. If time ran out, the deepest call that had used most of it."""
        failed = [
            each
            for each in calls
            if each.outcome == Outcome.FAILED
            or (each.outcome == Outcome.TIMED_OUT and self._has_an_end[each.node])
        ]
        if not failed and recording.ending in LATE:
            failed = [
                each
                for each in calls
                if each.outcome == Outcome.INTERRUPTED
                and self._has_an_end[each.node]
                and each.start < len(recording) / 2
            ]
        if failed:
            failed[-1].is_blamed = True
