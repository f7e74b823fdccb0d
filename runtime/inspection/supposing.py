"""Explains what an agent would do in a state that is given, if it started there."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hierarq.compiler import terms
from hierarq.compiler.calls import Calls, values_for
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Parameter
from hierarq.compiler.domains import Domain
from hierarq.compiler.emitter import STANDSTILL
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.terms import Form, Term
from hierarq.compiler.types import Type
from hierarq.grammar import parser, syntax
from hierarq.grammar.diagnostics import HierarqError, SpecError, listing, suggest
from hierarq.grammar.problems import Problems
from hierarq.runtime.environments.connecting import wiring_of
from hierarq.runtime.environments.exchange import Exchange
from hierarq.runtime.inspection.endings import clause
from hierarq.runtime.inspection.explanation import Explanation, explain_step, variables_in
from hierarq.runtime.inspection.player import Recorder
from hierarq.runtime.inspection.situations import Situations
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.machine.state import FRAME, NOW, Cells, Status

Given = str | Mapping[str, Any]


def cells_of_observation(subject: Subject, obs: Any, info: Mapping[str, Any]) -> Cells:
    """As at an episode's start."""
    machine = subject.machine
    m = machine.state
    Exchange(wiring_of(subject.program), m.inputs[0], m.actions[0]).report(obs, 0, 0, 0, info)
    machine.status[0] = Status.OVER
    machine.advance()
    cells: Cells = m.memory[0, NOW, m.state_cells]
    return cells


def suppose(subject: Subject, cells: Cells, given: Given, node: str | None) -> Explanation:
    """`cells` supply all that is neither given nor computed from what is."""
    spec = subject.fresh_spec()
    cells = _changed(subject, spec, cells, given)
    name, arguments = _call(subject, spec, cells, node or ROOT)
    if refusal := _refusal(subject, name, cells, arguments):
        return Explanation(None, 0, variables_in(subject, cells), [refusal], [], None)
    size, machine = subject.program.bytecode.frame_size, subject.machine
    nothing = Situations(
        cells[None], np.zeros((1, 0), FRAME), np.zeros((1, 0, size), np.int64), np.array([-1])
    )
    nothing.calling(subject.program, name, arguments).put_into(machine.state)
    machine.status[0] = Status.RUNNING
    machine.advance(environments_answered=False)
    recorder = Recorder(subject)
    recorder.run_to_action()
    return replace(explain_step(subject, recorder.recording, 0), episode=None)


def _changed(subject: Subject, spec: CheckedSpec, cells: Cells, given: Given) -> Cells:
    if not isinstance(given, str):
        given = ", ".join(f"{name} = {_written(value)}" for name, value in given.items())
    cells, scope, fixed = cells.copy(), spec.world.scope, set[int]()
    for target, value in parser.parse_givens(given) if given.strip() else ():
        places = scope.vector(target)
        if spec.world.state.size > subject.program.spec.world.state.size:
            raise SpecError(
                target.span, "the spec never reads this, so it would change nothing", "leave it out"
            )
        if not places.size or any(each.form is not Form.STATE for each in places.flat):
            remedy = "give a variable, a part of `obs`, or `last_action`"
            raise SpecError(target.span, "this is not part of the state", remedy)
        whole = Parameter(target.span.words, Domain(places.item(0).type, ""), places)
        for place, each in zip(places.flat, values_for(whole, value, scope), strict=True):
            fitted = _domain(subject, place.type).enforce(value.span, each, "this", "")
            cells[place.value] = _bits(subject, [fitted], cells, value)[0]
            fixed.add(place.value)

    changed = set(fixed)
    for variable in subject.program.spec.world.variables:
        for place, value in zip(variable.cells.flat, variable.first.flat, strict=True):
            if place.value not in fixed and changed & terms.reads([value], Form.STATE):
                cells[place.value] = _bits(subject, [value], cells, variable)[0]
                changed.add(place.value)
    bytecode = subject.program.bytecode
    columns = {cell: at for at, cell in enumerate(bytecode.state_cells.tolist())}
    for cell, earlier in bytecode.earlier.items():
        if cell in changed:
            cells[columns[earlier]] = cells[columns[cell]]
            changed.add(earlier)
    return cells


def _domain(subject: Subject, type: Type) -> Domain:
    ends = (type.low, type.high) if type.is_finite else ()
    return Domain(type, "..".join(subject.words.number(type, each) for each in ends))


def _written(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _bits(subject: Subject, values: list[Term], cells: Cells, source: Any) -> Cells:
    bits, defined = subject.formulas.bits(values, cells[None], lag=STANDSTILL)
    if not defined[0]:
        raise SpecError(
            source.span,
            "this is undefined, or outside its domain, in the given state",
            "change the state",
        )
    first: Cells = bits[0]
    return first


def _call(subject: Subject, spec: CheckedSpec, cells: Cells, text: str) -> tuple[str, Cells]:
    call = parser.parse_alternative(text, "<node>").call
    name, nodes = call.name.id, subject.program.spec.nodes
    if name not in nodes:
        raise SpecError(
            call.name.span,
            f"there is no node `{name}`",
            suggest(name, nodes, f"the nodes are {listing(nodes)}"),
        )
    if name != ROOT and nodes[name].kind == "machine" and _depends_on_callers(spec, name):
        raise HierarqError(
            f"what `{name}` has learned depends on its callers; explain one of them, or a step"
        )
    calls = Calls(spec.world, {name: nodes[name].parameters}, Problems())
    if any(call.find(syntax.Hole)):
        raise SpecError(call.span, "this call has a hole", "give every argument a value")
    return name, _bits(subject, list(calls.written(call, spec.world.scope).outputs), cells, call)[
        None
    ]


def _depends_on_callers(spec: CheckedSpec, name: str) -> bool:
    choosing = (each for each in spec.nodes.values() if each.kind == "machine" and each.choices)
    return any(
        name in (each.name, *(caller.name for caller, _ in spec.waiting_under(each)))
        for each in choosing
    )


def _refusal(subject: Subject, name: str, cells: Cells, arguments: Cells) -> str | None:
    node = subject.program.spec.nodes[name]
    for keyword, hinders, words in (
        ("fail", True, "cannot start"),
        ("when", False, "cannot start"),
        ("until", True, "has nothing to do"),
    ):
        test = getattr(node, keyword)
        if subject.formulas.holds(test, cells[None], arguments, STANDSTILL)[0] == hinders:
            return (
                f"{name} {words}: {clause(node, keyword).text} {'holds' if hinders else 'is false'}"
            )
    return None
