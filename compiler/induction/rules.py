"""The contexts in which a move has an effect. VISA calls a context and its move an *exit*."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf

import networkx as nx
import numpy as np
from scipy.special import bdtr

from hierarq.compiler.induction.bins import Bins
from hierarq.compiler.induction.conditions import Column, Condition, all_hold
from hierarq.compiler.induction.experience import Experience, row_keys
from hierarq.compiler.induction.mechanisms import REWARD, bins_of

MAX_RULES = 64  # for one value
RELIABLE = 0.5  # The least share of tries in which an exit must work, to be relied on alone.
COVERED = 0.98  # The least share of episodes in which some exit must apply.
FEW_HITS = 3  # A node that rests on fewer is in doubt.
MARGINAL = 0.1  # of the hits of another rule
PLENTY = 50  # tries; a condition that the others have implied so often is left out
BY_CHANCE = 0.01
WEAK = 0.25  # A rule that works so much less often than the best is taken for noise.


@dataclass(frozen=True)
class Rule:
    """Under the conditions, each of the moves takes the target from one of `sources` to `value`."""

    target: int
    value: float
    sources: tuple[float, ...]
    moves: tuple[int, ...]
    conditions: tuple[Condition, ...]
    hits: int
    tries: int
    goal: int | None = None  # For a payment: the switch whose setting earns it, in place of a move.

    @property
    def chance(self) -> float:
        return self.hits / (self.tries + 1)

    def context(self, experience: Experience) -> tuple[Condition, ...]:
        """Its conditions, led by one on its sources unless any other value would do."""
        if self.target == REWARD or len(self.sources) >= len(experience.bins[self.target]) - 1:
            return self.conditions
        return Condition.equal(self.target, *self.sources), *self.conditions

    def does_job_of(self, other: Rule, controlled: Collection[int]) -> bool:
        """Whether it gives the same value, wherever the other could be brought to."""
        given = {each for each in self.conditions if each.factor not in controlled}
        is_alike = self.value == other.value and set(self.sources) >= set(other.sources)
        return is_alike and given <= set(other.conditions)

    def tried(self, experience: Experience) -> np.ndarray:
        """The steps that took one of its moves from one of its sources, in any context."""
        steps = np.flatnonzero(np.isin(experience.taken, self.moves))
        if self.target == REWARD:
            return steps
        before = experience.states[experience.origins[steps], self.target]
        from_source: np.ndarray = steps[np.isin(before, self.sources)]
        return from_source

    def worked(self, experience: Experience) -> np.ndarray:
        steps = self.tried(experience)
        origins = experience.origins[steps]
        has_effect = (
            experience.pays[steps]
            if self.target == REWARD
            else experience.states[origins + 1, self.target] == self.value
        )
        worked: np.ndarray = steps[
            has_effect & all_hold(self.conditions, experience.states[origins])
        ]
        return worked


def find_rules(
    experience: Experience,
    target: int,
    value: float,
    columns: Sequence[Column],
    steps: np.ndarray,
    hits: np.ndarray,
) -> list[Rule]:
    """Each starts as the commonest context that is left, and widens as far as the counts allow."""
    own = [] if target == REWARD else [Column(target)]
    states = experience.states[experience.origins[steps]]
    bins = [bins_of(experience, each) for each in (*columns, *own)]
    codes = [x.codes(column.read(states)) for column, x in zip((*columns, *own), bins, strict=True)]
    table = _Table(np.column_stack([*codes, experience.taken[steps]]), hits)
    rules, is_left = list[Rule](), np.ones(len(table.hits), bool)
    while (left := table.hits * is_left).any() and len(rules) < MAX_RULES:
        allowed = table.widened(int(left.argmax()), droppable=len(columns))
        covered = table.matching(allowed) & is_left  # A rule gets no credit for an earlier one's.
        is_left &= ~covered
        sources = bins[-1].lows[allowed[len(columns)]].tolist() if own else []
        conditions = [
            _condition(x, bins[at], allowed[at]) for at, x in enumerate(columns) if at in allowed
        ]
        moves = tuple(allowed[len(bins)].tolist())
        counts = (int(each[covered].sum()) for each in (table.hits, table.tries))
        rules.append(Rule(target, value, tuple(sources), moves, tuple(conditions), *counts))
    best = max((each.chance for each in rules), default=0.0)
    return [each for each in rules if each.chance >= WEAK * best]


def _condition(column: Column, bins: Bins, codes: np.ndarray) -> Condition:
    if not bins.is_wide:
        return Condition(column, tuple(bins.lows[codes].tolist()))
    edges = [-inf, *bins.lows[1:].tolist(), inf]
    return Condition(column, bounds=(edges[codes.min()], edges[codes.max() + 1]))


class _Table:
    """How often each distinct context was tried, and how often it worked."""

    def __init__(self, codes: np.ndarray, hits: np.ndarray) -> None:
        _, rows, inverse, self.tries = np.unique(
            row_keys(codes), return_index=True, return_inverse=True, return_counts=True
        )
        self.codes, self.hits = codes[rows], np.bincount(inverse, hits, len(rows))

    def matching(self, allowed: dict[int, np.ndarray], but: int | None = None) -> np.ndarray:
        matches = np.ones(len(self.codes), bool)
        for column, codes in allowed.items():
            if column != but:
                read = self.codes[:, column]
                matches &= read == codes[0] if len(codes) == 1 else np.isin(read, codes)
        return matches

    def widened(self, seed: int, droppable: int) -> dict[int, np.ndarray]:
        allowed = dict(enumerate(self.codes[seed][:, None]))
        for column in list(allowed):
            rows = self.matching(allowed, but=column)
            hits, tries = (
                np.bincount(self.codes[rows, column], x[rows]) for x in (self.hits, self.tries)
            )
            [own] = allowed[column]
            chance = (hits[own] + 0.5) / (tries[own] + 1)
            is_unlikely = bdtr(hits, tries.astype(int), chance) < BY_CHANCE
            is_against = is_unlikely & (hits < 0.6 * chance * tries)
            other_hits, other_tries = hits.sum() - hits[own], tries.sum() - tries[own]
            is_implied = not other_tries and tries[own] >= PLENTY
            works_anyway = not is_against.any() and other_hits > 0.6 * chance * other_tries
            if column < droppable and (is_implied or works_anyway):
                del allowed[column]
            else:
                allowed[column] = np.flatnonzero((hits > 0) & ~is_against)
        return allowed


def totals(rules: Collection[Rule]) -> tuple[int, int]:
    """Their hits and their tries."""
    return sum(each.hits for each in rules), sum(each.tries for each in rules)


def without_marginal(rules: list[Rule], controlled: Collection[int]) -> list[Rule]:
    """Drops each rule whose job another does far more often, far more surely, or with less."""

    def outdoes(main: Rule, rule: Rule) -> bool:
        is_better = rule.hits < MARGINAL * main.hits or (
            rule.chance < RELIABLE * main.chance and main.hits >= rule.hits
        )
        needs_less = set(main.conditions) < set(rule.conditions) and main.chance > RELIABLE
        return (is_better or needs_less) and main.does_job_of(rule, controlled)

    return [rule for rule in rules if not any(outdoes(each, rule) for each in rules)]


def cover_every_start(experience: Experience, rules: list[Rule], given: Collection[int]) -> bool:
    """Whether nearly every episode starts with some rule's conditions on these factors met."""
    starts = experience.states[experience.starts]
    applies = [
        all_hold((x for x in each.conditions if x.factor in given), starts) for each in rules
    ]
    return bool(rules and np.any(applies, axis=0).mean() >= COVERED)


def leading_to(rules: Iterable[Rule], values: Iterable[float]) -> list[Rule]:
    """Those of one factor's rules that bring it nearer to the values, each with those sources."""
    rules = list(rules)
    graph: nx.DiGraph[float] = nx.DiGraph()
    graph.add_nodes_from(values)
    goals = set(graph)
    graph.add_edges_from((each.value, source) for each in rules for source in each.sources)
    distances = nx.multi_source_dijkstra_path_length(graph, goals)
    found = []
    for rule in rules:
        nearer = [x for x in rule.sources if distances.get(x, inf) > distances.get(rule.value, inf)]
        if nearer:
            found.append(replace(rule, sources=tuple(nearer)))
    return found
