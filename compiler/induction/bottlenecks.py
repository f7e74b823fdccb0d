"""Four ways to score the places of a transition graph as subgoals."""

from collections.abc import Callable

import networkx as nx
import numpy as np

from hierarq.compiler.induction.outline import NoHierarchy
from hierarq.compiler.induction.places import Places, pieces
from hierarq.compiler.induction.spectra import lowest_modes

SOURCES = 400  # of shortest paths. A larger graph is sampled.
AROUND = 3  # edges
CLEAR = 2.4
NARROW_CUT = 0.22  # Its edges over the root of the smaller side's. Across open floor, that is 0.7.
LAG = 7  # steps, before and after a visit
FEW_VISITS = 10


def betweenness(places: Places) -> np.ndarray:
    """How many times more shortest paths use each of a place's edges than is usual near it.

    By the node's own count, the cell in front of a door would beat the door. Clear bottlenecks
    are taken out and the rest is scored again, since a busy one hides those near it.
    """
    scores, parts = np.zeros(len(places)), list(places.parts)
    for part in parts:
        loads, sources = np.zeros(len(places)), SOURCES if len(part) > SOURCES else None
        for place, load in nx.betweenness_centrality(part, sources, seed=0).items():
            loads[place] = (load + 1 / len(part)) / part.degree[place]
        found = _prominence(part, loads)
        scores[list(part)] = found[list(part)]
        if clear := set(np.flatnonzero(found >= CLEAR).tolist()):
            parts += pieces(part.subgraph(part.nodes - clear))
    return scores


def cuts(places: Places) -> np.ndarray:
    """Splits the graph along its Fiedler vector, again and again, while the cut is narrow."""
    scores, parts = np.zeros(len(places)), list(places.parts)
    for part in parts:
        order = np.array(part)[lowest_modes(part, 1)[:, 0].argsort()].tolist()
        rows, columns = nx.to_scipy_sparse_array(part, order).nonzero()
        crossing = np.bincount(rows, np.sign(columns - rows)).cumsum()[:-1]
        volumes = np.bincount(rows).cumsum()[:-1]
        widths = crossing / np.sqrt(np.minimum(volumes, len(rows) - volumes))
        if widths[at := int(widths.argmin())] <= NARROW_CUT:
            sides = order[: at + 1], order[at + 1 :]
            for edge in nx.edge_boundary(part, *sides):
                scores[min(edge, key=places.links.degree)] = NARROW_CUT / widths[at]
            parts += [each for side in sides for each in pieces(part.subgraph(side))]
    return scores


def density(places: Places) -> np.ndarray:
    """Diverse density is high where successful episodes pass, and others do not. It rises all the
    way to the goal, so the subgoals are the places across which it leaps."""
    passes, counts = np.zeros((2, len(places))), np.zeros((2, 1))
    ends = set()
    for steps in places.episodes():
        paid = steps[places.experience.pays[steps]]
        passes[int(len(paid) > 0), np.unique(places.before[steps])] += 1
        counts[int(len(paid) > 0)] += 1
        ends |= set(places.after[paid].tolist())
    if not ends:
        raise NoHierarchy("diverse density needs successful episodes, and none earned a reward")
    in_others, in_successes = passes / (counts + 1)
    densities, leaps = in_successes * (1 - in_others) + 1 / counts[1], np.ones(len(places))
    for place in places.links.nodes - ends:
        if around := list(places.links[place].keys() - ends):
            leaps[place] = densities[around].max() / densities[around].min()
    return _prominence(places.links, leaps)


def novelty(places: Places) -> np.ndarray:
    """Relative novelty: how often a place leads from the well trodden to the new."""
    hits, visits = np.zeros((2, len(places)))
    for steps in places.episodes():
        path = places.after[steps][places.after[steps] != places.before[steps]]
        if len(path) <= 2 * LAG:
            continue
        order = path.argsort(kind="stable")
        times_seen = np.empty(len(path))
        times_seen[order] = 1 + np.arange(len(path)) - path[order].searchsorted(path[order])
        novelties = np.convolve(times_seen, np.ones(LAG), "valid") ** -0.5
        is_hit = novelties[LAG + 1 :] >= 1.4 * novelties[: -LAG - 1]
        hits += np.bincount(path[LAG:-LAG], is_hit, len(places))
        visits += np.bincount(path[LAG:-LAG], minlength=len(places))
    return _prominence(places.links, hits / (visits + FEW_VISITS))


def _prominence(graph: nx.Graph[int], values: np.ndarray) -> np.ndarray:
    """A peak's height over the median around it. Other places score 0."""
    scores = np.zeros(len(values))
    for place in np.flatnonzero(values).tolist():
        near = nx.single_source_shortest_path_length(graph, place, AROUND)
        if all((values[x], x) <= (values[place], place) for x, y in near.items() if y < AROUND):
            scores[place] = values[place] / (np.median(values[list(near)]) + values[place] / 100)
    return scores


# With the least that a subgoal must score.
SCORES: dict[str, tuple[Callable[[Places], np.ndarray], float]] = {
    "betweenness": (betweenness, CLEAR),
    "cuts": (cuts, 1.0),
    "density": (density, 1.4),
    "novelty": (novelty, 1.8),
}
