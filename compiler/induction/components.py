"""Sorts the factors that the agent controls into components, which is VISA's first step.

A *ground* is a set of factors that moves change almost anywhere, such as a position. Its members
have too many exits to each other to be worth telling apart, so they are merged. Every other
controlled factor is a *switch*, which changes only at a few exits. A cycle in the causal graph is
cut where a switch bears on a ground, as a door does on walking.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import prod

import networkx as nx
import numpy as np

from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.rules import Rule

FREE = 1 / 3  # The share of its contexts in which a ground's factor can change.
COMPARABLE = 5  # Factors change about as often if neither does so this many times more.
MAX_JOINT = 2_500  # states of grounds that are merged only since a context names them together


class Components:
    def __init__(self, model: CausalModel) -> None:
        self.model = model
        bins, rates = model.experience.bins, model.experience.rates
        narrow = {each for each in model.controlled if not bins[each].is_wide}
        free = {each for each in narrow if len(bins[each]) > 2 and self._is_free(each)}
        for cycle in nx.strongly_connected_components(model.links):
            if busiest := max((rates[each] for each in cycle & free), default=0.0):
                busy = (each for each in cycle & narrow if COMPARABLE * rates[each] > busiest)
                free |= set(filter(self._is_free, busy))
        self.switches = sorted(narrow - free)

        joined: nx.Graph[int] = nx.Graph(model.links.subgraph(free))
        for target in (*self.switches, REWARD):
            for pair in combinations(free.intersection(model.parents(target)), 2):
                both = {x for each in pair for x in nx.node_connected_component(joined, each)}
                if prod(len(bins[each]) for each in both) <= MAX_JOINT:
                    joined.add_edge(*pair)
        self.grounds = sorted(tuple(sorted(each)) for each in nx.connected_components(joined))
        self.ground_of = {factor: ground for ground in self.grounds for factor in ground}
        self._enablers: dict[tuple[Condition, ...], list[Condition]] = {}

    def moves_of(self, ground: tuple[int, ...]) -> list[int]:
        """Those that move it, but for any that do so only by way of changing a switch."""
        experience = self.model.experience
        others = [each for each in self.switches if each not in ground]
        moved, switched = (experience.changed_any(x) for x in (ground, others))
        often, alone = (
            np.bincount(experience.taken, each, len(experience.moves))
            for each in (moved, moved & ~switched)
        )
        own = {move for factor in ground for move in self.model.moves_for(factor)}
        return [move for move in sorted(own) if alone[move] > often[move] / 4] or sorted(own)

    def enabled(self, rule: Rule) -> Rule:
        """With conditions on the switches without which its place has never been reached."""
        place = tuple(each for each in rule.conditions if each.factor in self.ground_of)
        if place not in self._enablers:
            self._enablers[place] = list(self._find_enablers(place)) if place else []
        named = {rule.target, *(each.factor for each in rule.conditions)}
        enablers = [each for each in self._enablers[place] if each.factor not in named]
        # What a switch needed in order to be set is that switch's own business.
        links, others = self.model.links, {each.factor for each in enablers}
        enablers = [
            x
            for x in enablers
            if not others & (links.succ[x.factor].keys() - links.pred[x.factor].keys())
        ]
        return replace(rule, conditions=(*enablers, *rule.conditions))

    def _find_enablers(self, place: tuple[Condition, ...]) -> Iterator[Condition]:
        experience = self.model.experience
        arrivals = np.flatnonzero(all_hold(place, experience.states))
        episode_starts = experience.starts[experience.starts.searchsorted(arrivals, "right") - 1]
        blockers = {x for each in self.ground_of[place[0].factor] for x in self.model.parents(each)}
        for switch in (each for each in self.switches if experience.starts_alike[each]):
            values, start = experience.states[:, switch], experience.usual_start[switch]
            there = set(values[arrivals].tolist())
            if switch in blockers and len(experience.bins[switch]) == 2:
                # A door that was closed again behind the agent still had to be opened.
                times_set = np.cumsum(values != start)
                there -= (
                    {start} if (times_set[arrivals] > times_set[episode_starts]).all() else set()
                )
            if there and start not in there:
                yield Condition.equal(switch, *sorted(there))

    def _is_free(self, factor: int) -> bool:
        model, experience = self.model, self.model.experience
        contexts = experience.keys([factor, *model.parents(factor)])[experience.origins]
        _, inverse, visits = np.unique(contexts, return_inverse=True, return_counts=True)
        is_own = experience.changed[:, factor] & np.isin(experience.taken, model.moves_for(factor))
        has_changed = np.bincount(inverse, is_own) > 0.02 * visits
        is_known = has_changed | (visits >= len(model.moves))
        return bool(has_changed[is_known].mean() > FREE) if is_known.any() else False
