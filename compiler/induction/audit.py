"""Holds each node's `sees` against what experience shows that its outcomes depend on."""

from collections.abc import Iterable, Iterator

import networkx as nx
import numpy as np

from hierarq.compiler.bytecode import ENV_REWARD_CELL, Effect
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction.experience import Experience, row_keys
from hierarq.compiler.induction.factors import cells_of
from hierarq.compiler.induction.mechanisms import REWARD, find_mechanism
from hierarq.compiler.induction.probes import Probes
from hierarq.compiler.program import Program
from hierarq.compiler.terms import Form, Term, reads
from hierarq.grammar.diagnostics import Diagnostic


class Audit:
    """The experience has the spec's own factors, and then the probes."""

    def __init__(self, program: Program, probes: Probes, experience: Experience) -> None:
        self.spec, self.probes, self.experience = program.spec, probes, experience
        self._numbers = {cell: at for at, cell in enumerate(cells_of(program.spec))}
        self.probed = range(len(self._numbers), len(experience.factors))
        inputs = program.spec.world.state.inputs.values()
        self._raw = {
            int(cell.value)
            for each in inputs
            if each.leaf.path[0] == "obs"
            for cell in each.values.flat
        }

    def findings(self) -> list[Diagnostic]:
        found = []
        for node in self.spec.nodes.values():
            sees_all = node.sees_image or self._raw & reads(node.seen, Form.STATE)
            if node.choices and not sees_all:
                found += [self._finding(node, *each) for each in dict(self._left_out(node)).items()]
        return found or list(self._unread())

    def _left_out(self, node: Node) -> Iterator[tuple[int, str]]:
        """Only a node's own actions count: its children answer for theirs."""
        experience, seen = self.experience, self._read(node.seen)
        acts = np.isin(experience.taken, self._moves([node]))
        for call in self.probes.calls[node.name] or [{}]:
            steps = np.flatnonzero(acts & self.could_run(node, call))
            if not len(steps):
                continue
            own_reward = [node.reward] if node.reward else []
            clauses = own_reward if call else [*own_reward, node.until, node.fail]
            waiting = {
                self.probed[x]: f"its `{clause}`" for clause, x in call.items() if clause != "when"
            }
            if node.kind != "option" or ENV_REWARD_CELL in reads(own_reward, Form.STATE):
                waiting[REWARD] = "the reward"
            needed = dict.fromkeys(self._read(clauses, deeply=False), "its clauses read it")
            waiting |= {each: f"`{experience.factors[each].name}`" for each in needed}
            targets = list(waiting)
            for target in targets:
                others = [each for each in self.probed if each != target]
                mechanism = find_mechanism(experience, target, steps, others)
                for parent, nats in mechanism.evidence.items():
                    why = f"{waiting[target]} depends on it, by {nats:,.0f} nats"
                    needed[parent] = why if parent not in waiting else needed.get(parent, why)
                    if parent not in waiting:
                        waiting[parent] = f"`{experience.factors[parent].name}`"
                        targets.append(parent)
            yield from (each for each in needed.items() if not self._is_told(each[0], seen, steps))

    def could_run(self, node: Node, call: dict[str, int]) -> np.ndarray:
        """The steps before which it could have started, and since when it has not ended."""
        experience = self.experience
        above = [
            self.probes.calls[x.name][0]
            for x in self.spec.shared_ancestors(node.name)
            if not x.parameters
        ]
        has_ended = np.zeros(len(experience), bool)
        for each in (call, *above):
            for clause in each.keys() - {"when"}:
                has_ended |= experience.before(self.probed[each[clause]]) != 0
        if "when" not in call:
            return ~has_ended
        below = [
            self.spec.nodes[x]
            for x in nx.descendants(self.spec.hierarchy.graph, node.name)
            if x in self.spec.nodes
        ]
        was_not_its_step = np.roll(~np.isin(experience.taken, self._moves([node, *below])), 1)
        is_cut = has_ended | was_not_its_step | (np.diff(experience.origins, prepend=-2) > 1)
        may_start = ~has_ended & (experience.before(self.probed[call["when"]]) != 0)
        last_start, last_cut = (
            np.maximum.accumulate(np.where(x, np.arange(len(x)), -1)) for x in (may_start, is_cut)
        )
        runs: np.ndarray = last_start >= last_cut
        return runs

    def _moves(self, nodes: Iterable[Node]) -> list[int]:
        actions = self.experience.moves.actions[:, 0]
        taken = np.zeros(len(actions), bool)
        for each in (x for node in nodes for site in node.sites for x in site.alternatives):
            if each.effect is Effect.ACT:
                taken |= (each.outputs[0].type.low <= actions) & (
                    actions <= each.outputs[0].type.high
                )
            taken |= each.effect is Effect.ACT_CONTINUOUSLY
        return list(np.flatnonzero(taken))

    def _read(self, terms: Iterable[Term], deeply: bool = True) -> set[int]:
        """With `deeply`, also the factors that those are computed from."""
        found = [self._numbers[x] for x in reads(terms, Form.STATE) if x in self._numbers]
        for factor in found if deeply else ():
            found += self.experience.factors[factor].sources - set(found)
        return set(found)

    def _is_told(self, factor: int, seen: set[int], steps: np.ndarray) -> bool:
        """Whether what is seen fixes the factor's value, as it does if that never varies."""
        codes = self.experience.codes[self.experience.origins[steps]]
        without, with_it = (
            len(np.unique(row_keys(codes[:, sorted(x)]))) for x in (seen, seen | {factor})
        )
        return with_it == without

    def _unread(self) -> Iterator[Diagnostic]:
        """What the reward depends on, some node must at least look at."""
        read: list[Term] = []
        for node in self.spec.nodes.values():
            if not node.choices or node.sees_image or self._raw & reads(node.seen, Form.STATE):
                return  # What it reads is not all on show here.
            offered = (
                x
                for site in node.sites
                for each in site.alternatives
                for x in (each.guard, *each.outputs)
            )
            read += [*node.seen, node.when, node.until, node.fail, *offered]
        steps, seen = np.arange(len(self.experience)), self._read(read)
        for parent in find_mechanism(self.experience, REWARD, steps, self.probed).evidence:
            if not self._is_told(parent, seen, steps):
                yield self._finding(
                    self.spec.nodes[ROOT], parent, "the reward depends on it, and no node reads it"
                )

    def _finding(self, node: Node, factor: int, why: str) -> Diagnostic:
        name, written = self.experience.factors[factor].name, node.declaration
        message = f"`{node.name}` does not see `{name}`, but {why}"
        remedy = f"add `{name}` to `sees`. If it is the same at every call, say so with `when`"
        return Diagnostic((written.sees or written.name).span, message, remedy)
