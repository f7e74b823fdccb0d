"""Lowers machines, tasks and options alike to bytecode."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarq.compiler import bytecode, checked, operators, terms
from hierarq.compiler.bytecode import NONE, Chooser, Effect, Kind, Op, Outcome
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Assign, Jump, Label, Loop, Node, Return, Site
from hierarq.compiler.emitter import NOW, STANDSTILL, Emitter
from hierarq.compiler.learners import SMALL_TABLE, Learner
from hierarq.compiler.networks import Networks, Reading
from hierarq.compiler.settings import TableSettings
from hierarq.compiler.terms import FALSE, TRUE, Term, apart_from, constant
from hierarq.compiler.types import combinations
from hierarq.grammar.diagnostics import Diagnostic

MAX_DEPTH = 256
Records = NDArray[np.void]
Row = dict[str, float]


@dataclass(frozen=True)
class Bytecode:
    """The tables that `hierarq.compiler.bytecode` describes, and the memory that they start on."""

    header: Records
    code: Records
    nodes: Records
    sites: Records
    alternatives: Records
    pupils: Records
    memory: NDArray[np.int64]
    state_cells: NDArray[np.int64]  # The cells that differ from one step to the next.
    earlier: dict[int, int]  # For each cell that `prev` reads, the one with its last value.
    node_names: list[str]
    frame_size: int
    most_outputs: int
    faults: dict[int, Diagnostic]  # By instruction.


def lower(spec: CheckedSpec, learners: dict[str, Learner], networks: Networks) -> Bytecode:
    return _Lowering(spec, learners, networks).bytecode()


def _records(dtype: np.dtype[np.void], rows: Sequence[Row]) -> Records:
    return np.array([tuple(row[name] for name in dtype.names or ()) for row in rows], dtype)


def _verdict(*cases: tuple[Term, Outcome]) -> Term:
    """The outcome of the first test that holds."""
    verdict = constant(int(Outcome.RUNNING))
    for test, outcome in reversed(cases):
        verdict = terms.conditional(test, constant(int(outcome)), verdict)
    return verdict


def _start(node: Node, unknown: set[int]) -> list[tuple[Term, Outcome]]:
    """The tests that stop a call from starting, without those that read unknown arguments."""
    when = apart_from(unknown, node.when, TRUE)
    return [
        (apart_from(unknown, node.fail, FALSE), Outcome.FAILED),
        (operators.unary(node.declaration.span, "not", when), Outcome.FAILED),
        (apart_from(unknown, node.until, FALSE), Outcome.SUCCEEDED),
    ]


class _Lowering:
    def __init__(self, spec: CheckedSpec, learners: dict[str, Learner], networks: Networks) -> None:
        self.spec, self.learners, self.networks = spec, learners, networks
        self.nodes = [*spec.nodes.values(), *(each.node for each in spec.practices)]
        self.numbers = {name: number for number, name in enumerate(spec.nodes)}
        graph = spec.hierarchy.graph
        cycles = (each for each in nx.strongly_connected_components(graph) if len(each) > 1)
        self.recursive = set(nx.nodes_with_selfloops(graph)).union(*cycles)
        self.emitter = Emitter(spec.world.state.size)
        self.sites: list[Row] = []
        self.alternatives: list[Row] = []
        self.starts: dict[tuple[str, frozenset[int]], int] = {}

    def bytecode(self) -> Bytecode:
        nodes = [self._node(number, node) for number, node in enumerate(self.nodes)]
        pupils = self._pupils()
        graph = self.spec.hierarchy.graph
        depth = MAX_DEPTH if self.recursive else nx.dag_longest_path_length(graph) + 2
        header = {"objective": self.emitter.routine(self.spec.objective), "depth": depth}
        header |= self._observation()
        emitter = self.emitter
        return Bytecode(
            _records(bytecode.HEADER, [dict(header)]),
            np.array(list(map(tuple, emitter.code)), bytecode.INSTRUCTION),
            _records(bytecode.NODE, nodes),
            _records(bytecode.SITE, self.sites),
            _records(bytecode.ALTERNATIVE, self.alternatives),
            _records(bytecode.PUPIL, pupils),
            np.array(emitter.memory, np.int64),
            np.array([*range(self.spec.world.state.size), *emitter.earlier.values()], np.int64),
            emitter.earlier,
            [node.name for node in self.nodes],
            max(1, *(node.frame_size for node in self.nodes)),
            emitter.most_outputs,
            emitter.faults,
        )

    def _observation(self) -> dict[str, int]:
        """Comes last, when it is known which cells `prev` reads."""
        emitter = self.emitter
        routines = {}
        for name, lag in (("observe", NOW), ("observe_first", STANDSTILL)):
            routines[name] = emitter.here
            for variable in self.spec.world.variables:
                emitter.begin()
                values = variable.later if lag == NOW else variable.first
                for cell, value in zip(variable.cells.flat, values.flat, strict=True):
                    emitter.add(Op.COPY, cell.value, emitter.value(value, lag))
            for cell, earlier in emitter.earlier.items() if lag == STANDSTILL else ():
                emitter.add(Op.COPY, earlier, cell)
            emitter.halt(0)
        routines["shift"] = emitter.here
        for cell, earlier in reversed(emitter.earlier.items()):
            emitter.add(Op.COPY, earlier, cell)
        emitter.halt(0)
        return routines

    def _node(self, number: int, node: Node) -> Row:
        learner = self.learners.get(node.name)
        first_site = len(self.sites)
        entry = self._body(number, node)
        fail, until = (node.fail, Outcome.FAILED), (node.until, Outcome.SUCCEEDED)
        shared_start = shared_ending = FALSE
        if learner and (learner.relabelled or learner.retellings):
            ancestors = self.spec.shared_ancestors(node.name)
            fails = [(x.apart_from_arguments(x.fail), Outcome.FAILED) for x in ancestors]
            ends = [(x.apart_from_arguments(x.until), Outcome.INTERRUPTED) for x in ancestors]
            shared_start = _verdict(*fails, *ends, *_start(node, set()))
            shared_ending = _verdict(*fails, fail, until, *ends)
        return {
            "kind": Kind[node.kind.upper()],
            "entry": entry,
            "arity": len(node.arguments),
            "start": self._start(node, set()),
            "ending": self._optional(_verdict(fail, until)),
            "shared_start": self._optional(shared_start, STANDSTILL),
            "shared_ending": self._optional(shared_ending),
            "reward": self._optional(node.reward or FALSE),
            "achieved": self._achieved(node),
            "step_limit": node.step_limit,
            "choice_limit": node.choice_limit,
            "site": NONE if node.kind == "machine" else first_site,
            "recursive": node.name in self.recursive,
            "gamma": learner.gamma if learner else self.spec.hierarchy.settings.gamma,
        }

    def _start(self, node: Node, unknown: set[int]) -> int:
        if (key := (node.name, frozenset(unknown))) not in self.starts:
            self.starts[key] = self._optional(_verdict(*_start(node, unknown)), STANDSTILL)
        return self.starts[key]

    def _achieved(self, node: Node) -> int:
        values, fits = [], TRUE
        for each in node.parameters:
            for value in (each.values if each.achieved is None else each.achieved).flat:
                values.append(value)
                fits = terms.both(fits, each.domain.contains(node.declaration.span, value))
        return self.emitter.routine(fits, values) if node.goals else NONE

    def _optional(self, result: Term, lag: int = NOW) -> int:
        """A routine, left out if it would always give 0."""
        is_zero = result.is_constant and result.value == 0
        return NONE if is_zero else self.emitter.routine(result, lag=lag)

    def _body(self, number: int, node: Node) -> int:
        emitter = self.emitter
        entry = emitter.here
        places: dict[Label | Site, int] = {}
        jumps: list[tuple[int, Label]] = []
        for step in node.body:
            emitter.begin()
            match step:
                case Label():
                    places[step] = emitter.here
                case Assign(locals, values):
                    cells = [emitter.value(each) for each in values]
                    for local, cell in zip(locals, cells, strict=True):
                        emitter.add(Op.STORE, int(local.value), cell)
                case Jump(label, None):
                    jumps.append((emitter.add(Op.JUMP), label))
                case Jump(label, Term() as test) if test is not TRUE:
                    jumps.append((emitter.add(Op.JUMP_UNLESS, left=emitter.value(test)), label))
                case Loop(label, span):
                    remedy = "make sure that each time round it reaches an action"
                    fault = Diagnostic(span, "this loop goes on without ever acting", remedy)
                    jumps.append((emitter.add(Op.LOOP, fault=fault), label))
                case Return(outcome):
                    emitter.add(Op.RETURN, outcome)
                case Site():
                    places[step] = emitter.add(Op.SITE)
        for jump, label in jumps:
            emitter.land(jump, places[label])
        for site in node.sites:
            emitter.land(places[site], len(self.sites))
            self.sites.append(self._site(number, node, site, places))
        return entry

    def _site(self, number: int, node: Node, site: Site, places: dict[Label | Site, int]) -> Row:
        learner = self.learners.get(node.name) if site.is_choice else None
        chooser = Chooser.UNIFORM if site.is_choice else Chooser.WRITTEN
        chooser = learner.chooser if learner else chooser
        table = learner and isinstance(learner.settings, TableSettings) and learner.settings
        first = len(self.alternatives)
        self.alternatives += [self._alternative(x, chooser, places) for x in site.alternatives]
        reading, slot = self.networks.choices.get(site, Reading([])), self.networks.slots.get(site)
        fixed = {name: getattr(table, name, None) for name in ("learning_rate", "exploration")}
        return {
            "node": number,
            "pc": places[site],
            "first_alternative": first,
            "alternatives": len(site.alternatives),
            "chooser": chooser,
            "network": self.networks.number_of.get(node.name, NONE),
            "features": self._features(node, site, learner),
            "context": self.emitter.routine(FALSE, node.kept_at(site)),
            "first_input": reading.first_input,
            "first_output": reading.first_output,
            "slot": slot.first_input if slot else NONE,
            "slot_features": self.emitter.routine(FALSE, slot.inputs) if slot else NONE,
            "resume": places[site.resume],
            "rescue": places[site.rescue] if site.rescue else NONE,
            "relabelled": bool(learner and learner.relabelled),
            "frozen": bool(learner and learner.settings.frozen),
            "all_states": bool(table and table.all_states and node.kind != "machine"),
            **{name: nan if value is None else value for name, value in fixed.items()},
        }

    def _features(self, node: Node, site: Site, learner: Learner | None) -> int:
        if learner is None:
            # A `do` has a value only to stand in for what a cut-off machine would have earned.
            seen = [each for each in node.seen if each.type.is_finite]
            seen = seen if combinations(x.type for x in seen) <= SMALL_TABLE else []
            held = [x for x in (*node.arguments, *site.live_before) if not x.type.is_real]
            return self.emitter.routine(FALSE, [*seen, *held])
        if reading := self.networks.choices.get(site):
            return self.emitter.routine(reading.head, reading.inputs)
        return self.emitter.routine(FALSE, [*node.features, *site.live_before])

    def _alternative(
        self, alternative: checked.Alternative, chooser: Chooser, places: dict[Label | Site, int]
    ) -> Row:
        emitter = self.emitter
        prepare = emitter.begin()
        skip = None
        if alternative.guard is not TRUE:
            skip = emitter.add(Op.JUMP_UNLESS, left=emitter.value(alternative.guard, STANDSTILL))
        emitter.output(alternative.outputs)
        remedy = "a recursive call needs a case that ends it"
        too_deep = Diagnostic(alternative.span, f"calls nest more than {MAX_DEPTH} deep", remedy)
        emitter.halt(emitter.value(alternative.admissible), len(alternative.outputs), too_deep)
        if skip is not None:
            emitter.land(skip)
            emitter.halt(emitter.value(FALSE))

        row: Row = {"effect": alternative.effect, "prepare": prepare, "target": NONE, "start": NONE}
        row |= {
            "open": bool(alternative.holes),
            "decomposed": False,
            "markov": alternative.effect is Effect.ACT,
        }
        parts = (alternative.guard, alternative.admissible, *alternative.outputs)
        row["is_fixed"] = (
            alternative.effect is Effect.ACT
            and all(each.is_constant for each in parts)
            and all(each.value for each in parts[:2])
        )
        if row["is_fixed"]:
            row["target"] = int(alternative.outputs[0].value)
        elif isinstance(alternative.target, Label):
            row["target"] = places[alternative.target]
        elif alternative.target:
            child = self.spec.nodes[alternative.target]
            has_table = child.kind == "task" and self.learners[child.name].name == "table"
            row["target"] = self.numbers[child.name]
            row["start"] = self._start(child, {each.argument for each in alternative.holes})
            row["decomposed"] = chooser is Chooser.MAXQ and has_table
            row["markov"] = child.kind != "machine" and not child.declaration.limit
        return row

    def _pupils(self) -> list[Row]:
        pupils: list[Row] = []
        outlooks: dict[object, int] = {}
        for name, learner in self.learners.items():
            network = self.networks.number_of.get(name)
            shares = network is not None and self.networks.all[network].by_head
            for arguments in learner.instances if learner.relabelled else ():
                outlook = outlooks.setdefault(
                    network if shares else (name, arguments), len(outlooks)
                )
                routine = self.emitter.routine(FALSE, arguments)
                pupils.append(
                    {"node": self.numbers[name], "arguments": routine, "outlook": outlook}
                )
        return sorted(pupils, key=lambda pupil: pupil["outlook"])
