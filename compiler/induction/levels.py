"""HEXQ's analysis: levels from the fastest variable up, each with its regions and its exits."""

from dataclasses import dataclass

import networkx as nx
import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import NoHierarchy
from hierarq.grammar.diagnostics import in_words

MAX_EXITS = 48
State = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Level:
    """Its *actions* are moves at the lowest level, and above that the exits of the level below."""

    factors: tuple[int, ...]
    steps: np.ndarray  # Those that took one of its actions,
    actions: np.ndarray  # and which.
    exits: list[
        tuple[State, int]
    ]  # Where an action changes a slower variable or pays. None at the top.
    regions: dict[
        State, int
    ]  # States are in one region if they reach the same exits without another.


def find_levels(components: Components) -> list[Level]:
    model = components.model
    experience, rates = model.experience, model.experience.rates
    relevant = set(model.causes(model.parents(REWARD) if model.rules(REWARD) else model.controlled))
    relevant |= {
        x.factor
        for each in (*components.switches, REWARD)
        for rule in model.rules(each)
        for x in components.enabled(rule).conditions
        if each in relevant or each == REWARD
    }
    relevant = set(model.causes(relevant))
    units = [
        x for x in (*components.grounds, *zip(components.switches)) if relevant.intersection(x)
    ]
    units.sort(key=lambda each: -rates[list(each)].max())
    left = sorted(relevant)
    steps, actions, levels = np.arange(len(experience)), experience.taken, list[Level]()
    for unit in units:
        higher = [each for each in left if each not in unit]
        if not higher or (levels and len(unit) > 1):
            break
        level, exit_taken = _level(components, unit, higher, steps, actions)
        pairs = len(level.regions) * len(np.unique(actions))
        if not 0 < len(level.exits) <= min(MAX_EXITS, pairs / 2 if levels else pairs - 1):
            break
        levels.append(level)
        left, steps, actions = higher, steps[exit_taken >= 0], exit_taken[exit_taken >= 0]
    if not levels:
        fastest = in_words([model.name(each) for each in units[0]]) if units else "any variable"
        has_more = len(units) > 1
        raise NoHierarchy(
            f"HEXQ finds no few exits at which {fastest} would hand over to a slower variable"
            + "; `visa` needs no such order" * has_more
        )
    return [*levels, Level(tuple(left), steps, actions, [], {})]


def _level(
    components: Components,
    factors: tuple[int, ...],
    higher: list[int],
    steps: np.ndarray,
    actions: np.ndarray,
) -> tuple[Level, np.ndarray]:
    """Also gives the exit that each step took, or -1."""
    model = components.model
    experience = model.experience
    is_event = np.zeros(len(experience), bool)
    for target in (*(each for each in higher if each in model.controlled), REWARD):
        for rule in model.rules(target):
            is_event[rule.worked(experience)] = True
    before, after = (experience.states[experience.origins[steps] + x][:, factors] for x in (0, 1))
    pairs, inverse = np.unique(np.column_stack([before, actions]), axis=0, return_inverse=True)
    is_exit = np.bincount(inverse, is_event[steps]) > 0
    exits = [(tuple(state), int(action)) for *state, action in pairs[is_exit].tolist()]

    graph: nx.DiGraph[State] = nx.DiGraph()
    graph.add_nodes_from(map(tuple, pairs[:, :-1].tolist()))
    within = np.unique(np.stack([before, after], axis=1)[~is_exit[inverse]], axis=0)
    graph.add_edges_from((tuple(start), tuple(end)) for start, end in within.tolist())
    reaching = {x: nx.ancestors(graph, x) | {x} for x in dict(exits[:MAX_EXITS])}
    numbers: dict[object, int] = {}
    regions = {
        state: numbers.setdefault(tuple(state in each for each in reaching.values()), len(numbers))
        for state in graph
    }
    exit_taken = np.where(is_exit, is_exit.cumsum() - 1, -1)[inverse]
    return Level(factors, steps, actions, exits, regions), exit_taken
