"""The slowest modes of a transition graph, and where an option that climbs each would stop."""

from collections.abc import Iterator

import networkx as nx
import numpy as np
from scipy import linalg, sparse

from hierarq.compiler.induction.places import Places

GAMMA = 0.7  # of a climb. A higher one passes lesser peaks by, and leaves corners unvisited.
SUCCESSOR_GAMMA = 0.9
SWEEPS = 60


def lowest_modes(graph: nx.Graph[int], count: int) -> np.ndarray:
    """The normalised Laplacian's eigenvectors after the constant one, as [node, mode]."""
    laplacian = nx.normalized_laplacian_matrix(graph).toarray()
    _, vectors = linalg.eigh(laplacian, subset_by_index=(1, min(count, len(graph) - 1)))
    modes: np.ndarray = vectors / np.sqrt([[graph.degree[each]] for each in graph])
    return modes


def successor_modes(places: Places, nodes: list[int], count: int) -> np.ndarray:
    """The same from the successor representation of the walk that was really taken."""
    steps = sparse.coo_array((np.ones(len(places.before)), (places.before, places.after)))
    steps.resize((len(places), len(places)))
    counts = (steps + steps.T).tocsr()[nodes][:, nodes].toarray()
    roots = np.sqrt(counts.sum(axis=1, keepdims=True))
    successors = linalg.inv(np.eye(len(nodes)) - SUCCESSOR_GAMMA * counts / roots / roots.T)
    wanted = max(0, len(nodes) - 1 - count), len(nodes) - 2
    modes: np.ndarray = linalg.eigh(successors, subset_by_index=wanted)[1][:, ::-1] / roots
    return modes


def summits(places: Places, source: str, count: int) -> Iterator[list[int]]:
    """For each mode and its opposite: the places from which no climb is worth its wait."""
    graph = places.parts[0]
    nodes = list(graph)
    is_sampled = source == "successor"
    modes = successor_modes(places, nodes, count) if is_sampled else lowest_modes(graph, count)
    origins, arrivals = nx.to_scipy_sparse_array(graph).nonzero()
    for mode in modes.T:
        # An eigenvector's sign is arbitrary, and may differ between libraries.
        for heights in np.sign(mode[np.abs(mode).argmax()]) * np.array([mode, -mode]):
            values = np.zeros(len(nodes))
            for _ in range(SWEEPS):
                gains = heights[arrivals] - heights[origins] + GAMMA * values[arrivals]
                np.maximum.at(values, origins, gains)
            yield [nodes[each] for each in np.flatnonzero((values < 1e-9) & (heights > 0))]
