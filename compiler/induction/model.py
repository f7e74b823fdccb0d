"""The causal model: what each move does to each factor, and on which others that depends."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import comb, log
from typing import Any

import networkx as nx
import numpy as np

from hierarq.compiler.induction.conditions import Column, spell_all
from hierarq.compiler.induction.corrections import Corrections, targets_named
from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.mechanisms import REWARD, Mechanism, find_mechanism, outcomes_of
from hierarq.compiler.induction.rules import Rule, find_rules, without_marginal
from hierarq.compiler.induction.side_effects import find_side_effects
from hierarq.grammar.diagnostics import HierarqError, suggest

SELECTIVE = 2.0  # nats


@dataclass(frozen=True)
class Exit:
    """A rule, in the spec's own words."""

    variable: str
    becomes: str
    actions: tuple[str, ...]
    context: str
    successes: int
    tries: int


class CausalModel:
    """Learned from experience, a part at a time as it is asked for."""

    def __init__(self, experience: Experience, corrections: Corrections | None = None) -> None:
        self.experience, self.corrections = experience, corrections or Corrections()
        self.factors, self.moves = experience.factors, experience.moves
        self._mechanisms: dict[tuple[int, tuple[int, ...]], Mechanism] = {}
        self._rules: dict[int, list[Rule]] = {}

    # For users

    @cached_property
    def graph(self) -> nx.DiGraph[str]:
        """An edge for each variable on which another's change depends, with `evidence` in nats."""
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(map(self.name, self.links))
        graph.add_edges_from((self.name(x), self.name(y), z) for x, y, z in self.links.edges.data())
        return graph

    @property
    def reward_parents(self) -> list[str]:
        return [self.name(each) for each in self.parents(REWARD)]

    @property
    def side_effects(self) -> dict[str, list[str]]:
        """For each action, the variables whose progress it undoes. They are not in `graph`."""
        return {self.moves.names[move]: list(map(self.name, x)) for move, x in self.undone.items()}

    def exits(self, variable: str) -> list[Exit]:
        """The contexts in which actions change a variable, or earn "reward"."""
        targets = targets_named(self.factors, variable)
        return [self._in_words(rule) for each in targets for rule in self.rules(each)]

    def network(self, action: str) -> Any:
        """One action's `pgmpy.models.DynamicBayesianNetwork`, with its probabilities fitted."""
        from hierarq.compiler.induction.bayesian import network_for  # pgmpy takes seconds to load.

        if action not in self.moves.names:
            raise HierarqError(
                f"there is no action `{action}`. {suggest(action, self.moves.names)}".strip()
            )
        return network_for(self, self.moves.names.index(action))

    # For induction

    def name(self, target: int) -> str:
        return "reward" if target == REWARD else self.factors[target].name

    def _in_words(self, rule: Rule) -> Exit:
        spell = "{:g}".format if rule.target == REWARD else self.factors[rule.target].spell
        actions = tuple(self.moves.names[each] for each in rule.moves)
        context = spell_all(rule.context(self.experience), self.factors)
        return Exit(
            self.name(rule.target), spell(rule.value), actions, context, rule.hits, rule.tries
        )

    @cached_property
    def changes(self) -> np.ndarray:
        """[move, factor]: how often the one has changed the other."""
        taken, count = self.experience.taken, len(self.moves)
        changed = self.experience.changed.T
        return np.array([np.bincount(taken[each], minlength=count) for each in changed]).T

    @cached_property
    def undone(self) -> dict[int, dict[int, float]]:
        return find_side_effects(self.experience, self.changes)

    @cached_property
    def homes(self) -> np.ndarray:
        """Each factor's value before any progress: where it is sent back to, or where it starts."""
        homes = self.experience.usual_start.copy()
        for undone in self.undone.values():
            homes[list(undone)] = list(undone.values())
        return homes

    def moves_for(self, target: int) -> tuple[int, ...]:
        """The moves that have an effect on it, other than a side effect."""
        if target == REWARD:
            return self._rewarding_moves
        moves = np.flatnonzero(self.changes[:, target]).tolist()
        return tuple(each for each in moves if target not in self.undone.get(each, ()))

    def mechanism(self, target: int, moves: tuple[int, ...] | None = None) -> Mechanism:
        moves = self.moves_for(target) if moves is None else moves
        if (target, moves) not in self._mechanisms:
            forbidden = self.corrections.forbidden(target)
            found = find_mechanism(self.experience, target, self._steps(moves), forbidden)
            self._mechanisms[target, moves] = self.corrections.complete(target, found)
        return self._mechanisms[target, moves]

    def parents(self, target: int) -> list[int]:
        return list(self.mechanism(target).evidence)

    @cached_property
    def links(self) -> nx.DiGraph[int]:
        """`graph`, by number."""
        links: nx.DiGraph[int] = nx.DiGraph()
        links.add_nodes_from(range(len(self.factors)))
        for child in range(len(self.factors)):
            for parent, evidence in self.mechanism(child).evidence.items():
                links.add_edge(parent, child, evidence=float(evidence))
        return links

    def causes(self, factors: Iterable[int]) -> list[int]:
        """The factors and all their ancestors."""
        return sorted({x for each in factors for x in (each, *nx.ancestors(self.links, each))})

    @cached_property
    def controlled(self) -> set[int]:
        """The factors that the agent's moves bear on, directly or through others."""
        found, taken = set(), np.bincount(self.experience.taken, minlength=len(self.moves))
        for factor in self.links:
            if not (moves := list(self.moves_for(factor))):
                continue
            # The nats against a drift that fell on just these moves by chance.
            surprise = -self.changes[moves, factor].sum() * log(taken[moves].sum() / taken.sum())
            is_selective = surprise > log(comb(len(self.moves), len(moves))) + SELECTIVE
            if is_selective or self.mechanism(factor).heeds_move:
                found |= {factor, *nx.descendants(self.links, factor)}
        return found

    @property
    def uncontrolled(self) -> set[int]:
        return set(self.links) - self.controlled

    def rules(self, target: int) -> list[Rule]:
        """None for a wide factor. The reward's are for the steps that pay."""
        if target not in self._rules:
            self._rules[target] = without_marginal(list(self._find_rules(target)), self.controlled)
        return self._rules[target]

    def _find_rules(self, target: int) -> Iterable[Rule]:
        experience, steps = self.experience, self._steps(self.moves_for(target))
        columns = self._plain(self.mechanism(target).columns, target)
        if target == REWARD:
            pays, rewards = experience.pays[steps], experience.rewards[steps]
            classes = outcomes_of(experience, target, steps) // 2 if len(steps) else steps
            for each in np.unique(classes[pays]):
                hits = pays & (classes == each)
                yield from find_rules(
                    experience, target, float(rewards[hits].mean()), columns, steps, hits
                )
        elif not experience.bins[target].is_wide:
            before, after = (
                experience.states[experience.origins[steps] + x, target] for x in (0, 1)
            )
            for value in np.unique(after[before != after]).tolist():
                hits = after == value
                if any(each.get(target) == value for each in self.undone.values()):
                    hits &= ~self._upsets(steps)  # Undoing everything is no way to undo one thing.
                could = before != value
                yield from find_rules(experience, target, value, columns, steps[could], hits[could])

    def _plain(self, columns: Iterable[Column], target: int) -> list[Column]:
        """A gap to a flag or to the target itself reads better as two conditions."""
        bins, found = self.experience.bins, list[Column]()
        for column in columns:
            is_split = len(bins[column.factor]) == 2 or target in column.factors
            found += map(Column, column.factors) if is_split else [column]
        found = [each for each in dict.fromkeys(found) if each != Column(target)]
        return sorted(found, key=lambda each: each.factor)

    def _upsets(self, steps: np.ndarray) -> np.ndarray:
        upsets: np.ndarray = (
            self.experience.changed[steps] & self._is_undone[self.experience.taken[steps]]
        ).any(axis=1)
        return upsets

    @cached_property
    def _is_undone(self) -> np.ndarray:
        is_undone = np.zeros(self.changes.shape, bool)
        for move, factors in self.undone.items():
            is_undone[move, list(factors)] = True
        return is_undone

    @cached_property
    def _rewarding_moves(self) -> tuple[int, ...]:
        experience = self.experience
        is_unusual = (experience.rewards != experience.usual_reward) | experience.terminated
        return tuple(np.unique(experience.taken[is_unusual]).tolist())

    def _steps(self, moves: tuple[int, ...]) -> np.ndarray:
        is_wanted = np.zeros(len(self.moves), bool)
        is_wanted[list(moves)] = True
        return np.flatnonzero(is_wanted[self.experience.taken])
