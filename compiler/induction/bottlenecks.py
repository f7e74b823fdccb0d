"""Four ways to score the places of a transition graph as subgoals."""

from collections.abc import Callable

import networkx as nx
import numpy as np

from hierarq.compiler.induction.outline import NoHierarchy
from hierarq.compiler.induction.places import FEWEST_PLACES, Places
from hierarq.compiler.induction.spectra import lowest_modes

SOURCES = 400  # of shortest paths. A larger graph is sampled.
AROUND = 3  # edges
NARROW_CUT = 0.06  # The largest share of a side's edges that may cross a cut.
LAG = 7  # steps, before and after a visit
FEW_VISITS = 10


def betweenness(places: Places) -> np.ndarray:
    """How many times more shortest paths use each of a place's edges than is usual near it.

    By the node's own count, the cell in front of a door would beat the door.
    """
    loads = np.zeros(len(places))
    for part in places.parts:
        sources = SOURCES if len(part) > SOURCES else None
        for place, load in nx.betweenness_centrality(part, sources, seed=0).items():
            loads[place] = (load + 1 / len(part)) / part.degree[place]
    return _prominence(places, loads)


def cuts(places: Places) -> np.ndarray:
    """Splits the graph along its Fiedler vector, again and again, while the cut is narrow."""
    scores, waiting = np.zeros(len(places)), list(places.parts)
    for part in waiting:
        order = np.array(part)[lowest_modes(part, 1)[1][:, 0].argsort()].tolist()
        upper = nx.to_scipy_sparse_array(part, order)
        degrees, (rows, columns) = upper.sum(axis=1), upper.nonzero()
        crossing = np.bincount(rows, np.sign(columns - rows)).cumsum()[:-1]
        shares = (
            crossing / np.minimum(degrees.cumsum(), degrees[::-1].cumsum()[::-1] - degrees)[:-1]
        )
        if shares[at := int(shares.argmin())] > NARROW_CUT:
            continue
        sides = set(order[: at + 1]), set(order[at + 1 :])
        for edge in nx.edge_boundary(part, *sides):
            scores[min(edge, key=places.links.degree)] = NARROW_CUT / shares[at]
        pieces = (x for side in sides for x in nx.connected_components(part.subgraph(side)))
        waiting += [part.subgraph(sorted(x)).copy() for x in pieces if len(x) >= FEWEST_PLACES]
    return scores


def density(places: Places) -> np.ndarray:
    """Diverse density: places that successful episodes pass, and others do not."""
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
    # A place with many neighbours is passed often, whether or not it matters.
    degrees = np.array([max(1, places.links.degree[each]) for each in range(len(places))])
    scores = _prominence(places, in_successes * (1 - in_others) / degrees)
    scores[list(nx.multi_source_dijkstra_path_length(places.links, ends, AROUND - 1))] = 0
    return scores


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
    return _prominence(places, hits / (visits + FEW_VISITS))


def _prominence(places: Places, values: np.ndarray) -> np.ndarray:
    """A peak's height over the median around it. Other places score 0."""
    scores = np.zeros(len(places))
    for place in np.flatnonzero(values).tolist():
        near = nx.single_source_shortest_path_length(places.links, place, AROUND)
        if all((values[x], x) <= (values[place], place) for x, y in near.items() if y < AROUND):
            scores[place] = values[place] / (np.median(values[list(near)]) + values[place] / 100)
    return scores


# With the least that a subgoal must score.
SCORES: dict[str, tuple[Callable[[Places], np.ndarray], float]] = {
    "betweenness": (betweenness, 3.0),
    "cuts": (cuts, 1.0),
    "density": (density, 1.2),
    "novelty": (novelty, 2.0),
}
