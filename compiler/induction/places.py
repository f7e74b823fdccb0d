"""The transition graph: a node for each place that was visited, and an edge for each way taken."""

from functools import cached_property

import networkx as nx
import numpy as np

from hierarq.compiler.induction.experience import Experience, row_keys
from hierarq.compiler.induction.geometry import Grid
from hierarq.compiler.induction.outline import NoHierarchy
from hierarq.compiler.induction.terrain import Terrain
from hierarq.grammar.diagnostics import some

MOST_PLACES, FEWEST_PLACES = 5_000, 6
CELLS_ACROSS = 16  # of a wide place


class Places:
    """A place is a state, or a cell of the wide place that the agent steers."""

    def __init__(self, experience: Experience, terrain: Terrain | None) -> None:
        self.experience, factors = experience, experience.factors
        varied = [at for at, x in enumerate(experience.bins) if len(x) > 1]
        own = [each for each in varied if not factors[each].is_derived]
        self.factors = terrain.place if terrain else own
        if not terrain and (wide := [factors[x].name for x in own if experience.bins[x].is_wide]):
            raise NoHierarchy(
                f"{some(wide)} can take too many values, and none is a place to steer"
            )
        values = experience.states[:, self.factors].astype(float)
        keys = row_keys(experience.codes[:, self.factors])
        if terrain:
            widths = np.maximum(terrain.strides, terrain.spans / CELLS_ACROSS)[terrain.place]
            keys = Grid(self.factors, widths, values.min(axis=0)).keys(experience.states)
        _, first, self.of_states = np.unique(keys, True, True)
        if not FEWEST_PLACES <= len(first) <= MOST_PLACES:
            limits = f"a graph needs from {FEWEST_PLACES} to {MOST_PLACES:,}"
            raise NoHierarchy(f"there are {len(first):,} states, and {limits}")
        self.points = values[first]
        if terrain:
            sums = [np.bincount(self.of_states, each) for each in values.T]
            self.points = np.transpose(sums / np.bincount(self.of_states))
        self.before = self.of_states[experience.origins]
        self.after = self.of_states[experience.origins + 1]

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def ways(self) -> nx.DiGraph[int]:
        ways: nx.DiGraph[int] = nx.DiGraph()
        ways.add_nodes_from(range(len(self)))
        pairs = np.unique([self.before, self.after], axis=1).T.tolist()
        ways.add_edges_from((x, y) for x, y in pairs if x != y)
        return ways

    @cached_property
    def links(self) -> nx.Graph[int]:
        """The ways, in both directions."""
        return nx.Graph(self.ways)

    @cached_property
    def parts(self) -> list[nx.Graph[int]]:
        """No way leads from one to another, as where each episode keeps to its own goal."""
        return pieces(self.links)

    def episodes(self) -> list[np.ndarray]:
        """The steps of each."""
        ends = np.flatnonzero(np.diff(self.experience.episodes)) + 1
        return np.split(np.arange(len(self.experience)), ends)


def pieces(graph: nx.Graph[int]) -> list[nx.Graph[int]]:
    """Its connected parts, largest first, but for crumbs."""
    parts = (sorted(x) for x in nx.connected_components(graph) if len(x) >= FEWEST_PLACES)
    return [graph.subgraph(each).copy() for each in sorted(parts, key=len, reverse=True)]
