"""HEXQ's analysis: levels from the fastest variable up, each with its regions and its exits."""

from collections.abc import Iterator
from dataclasses import dataclass

import networkx as nx
import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.experience import row_keys
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import NoHierarchy
from hierarq.grammar.diagnostics import some

MAX_EXITS = 48
State = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Level:
    """Its *actions* are moves at the lowest level, and above that the exits of the level below.

    An exit is a state and an action that change a slower variable, or pay. If the action does so in
    any state, the exit's state is empty. A *region* is the states that can reach the same exits.
    """

    factors: tuple[int, ...]
    steps: np.ndarray  # Those that took one of its actions,
    actions: np.ndarray  # and which.
    exits: list[tuple[State, int]]
    regions: dict[State, int]


def find_levels(components: Components) -> list[Level]:
    """Where a variable would not cut the exits down, it and the rest make the top level."""
    experience, left = components.model.experience, _relevant(components)
    steps, actions, levels = np.arange(len(experience)), experience.taken, list[Level]()
    units = list(_fastest_first(components, left))
    for unit in units:
        higher = [each for each in left if each not in unit]
        # A level must work alike whatever is slower, though a ground may see what blocks it.
        is_ruled = unit not in components.grounds and {*components.model.parents(unit[0])} & {
            *higher
        }
        if not higher or is_ruled or (levels and len(unit) > 1):
            break
        level, exit_taken = _level(components, unit, higher, steps, actions, is_lowest=not levels)
        own = sum(bool(state) for state, _ in level.exits)
        pairs = len(level.regions) * len(np.unique(actions))
        if not 0 < len(level.exits) <= MAX_EXITS or own > (pairs / 2 if levels else pairs - 1):
            break
        levels.append(level)
        left, steps, actions = higher, steps[exit_taken >= 0], exit_taken[exit_taken >= 0]
    if not levels:
        fastest = some(list(map(components.model.name, units[0]))) if units else "any variable"
        remedy = "; the method `visa` does not need that" if components.switches else ""
        raise NoHierarchy(f"HEXQ finds no few exits from {fastest} to a slower variable{remedy}")
    return [*levels, Level(tuple(left), steps, actions, [], {})]


def _relevant(components: Components) -> list[int]:
    model = components.model
    if not model.rules(REWARD):
        return model.causes(model.controlled)
    needed = (x.factor for rule in model.rules(REWARD) for x in components.enabled(rule).conditions)
    return model.causes([*model.parents(REWARD), *needed])


def _fastest_first(components: Components, relevant: list[int]) -> Iterator[tuple[int, ...]]:
    """But a switch never comes before one that it needs, however often it flips."""
    model = components.model
    units = [x for x in (*components.grounds, *zip(components.switches)) if set(x) & set(relevant)]
    units.sort(key=lambda each: -model.experience.rates[list(each)].max())
    while units:
        waiting = {factor for each in units for factor in each}
        ready = (
            x for x in units if x in components.grounds or not waiting & {*model.parents(x[0])}
        )
        units.remove(unit := next(ready, units[0]))
        yield unit


def _level(
    components: Components,
    factors: tuple[int, ...],
    higher: list[int],
    steps: np.ndarray,
    actions: np.ndarray,
    is_lowest: bool,
) -> tuple[Level, np.ndarray]:
    """Also gives the exit that each step took, or -1."""
    model, experience = components.model, components.model.experience
    is_event = np.zeros(len(experience), bool)
    for target in (*(each for each in higher if each in model.controlled), REWARD):
        for rule in model.rules(target):
            is_event[rule.worked(experience)] = True
    origins, keys = experience.origins[steps], experience.keys(factors)

    def state_at(origin: int) -> State:
        return tuple(experience.states[origin, factors].tolist())

    pair_keys = row_keys(np.column_stack([keys[origins], actions]))
    _, examples, pair_of = np.unique(pair_keys, return_index=True, return_inverse=True)
    is_exit = np.bincount(pair_of, is_event[steps]) > 0
    tried, leaving = (np.bincount(actions[examples], each) for each in (None, is_exit))
    is_anywhere = (tried == leaving) & (tried > 1) & (not is_lowest)
    found = {
        pair: (() if is_anywhere[actions[step]] else state_at(origins[step]), int(actions[step]))
        for pair, step in enumerate(examples.tolist())
        if is_exit[pair]
    }
    exits = sorted(set(found.values()))
    numbers = {each: at for at, each in enumerate(exits)}
    exit_of = np.array([numbers[found[x]] if x in found else -1 for x in range(len(examples))])

    graph: nx.DiGraph[State] = nx.DiGraph()
    graph.add_nodes_from(map(state_at, origins[examples]))
    inside = origins[~is_exit[pair_of]]
    ways = np.unique(row_keys(np.column_stack([keys[inside], keys[inside + 1]])), return_index=True)
    graph.add_edges_from((state_at(each), state_at(each + 1)) for each in inside[ways[1]])
    reaching = [nx.ancestors(graph, x) | {x} for x in dict(exits[:MAX_EXITS]) if x]
    kinds: dict[object, int] = {}
    regions = {
        x: kinds.setdefault(tuple(x in each for each in reaching), len(kinds)) for x in graph
    }
    return Level(factors, steps, actions, exits, regions), exit_of[pair_of]
