"""Gives one move's part of the causal model as a pgmpy network."""

from math import prod

import numpy as np
import pandas as pd
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, DynamicBayesianNetwork
from pgmpy.parameter_estimator import DiscreteBayesianEstimator

from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.trees import LEAF_PRIOR
from hierarq.grammar.diagnostics import HierarqError

MAX_ENTRIES = 5_000_000  # of one table

Node = tuple[str, int]  # A variable, before the step or after it.


def network_for(model: CausalModel, move: int) -> DynamicBayesianNetwork:
    """It has the move's side effects too. A state is a variable's value, or its bin's least."""
    experience, names = model.experience, [each.name for each in model.factors]
    origins = experience.origins[experience.taken == move]
    if not len(origins):
        raise HierarqError(
            f"`{model.moves.names[move]}` was never taken, so nothing is known of it"
        )
    edges: list[tuple[Node, Node]] = []
    for child, name in enumerate(names):
        parents = (
            [child, *model.mechanism(child, (move,)).evidence]
            if model.changes[move, child]
            else [child]
        )
        if prod(len(experience.bins[each]) for each in (child, *parents)) > MAX_ENTRIES:
            raise HierarqError(
                f"`{name}` has too many parents for a table; see `graph` and `exits`"
            )
        edges += [((names[each], 0), (name, 1)) for each in parents]

    # pgmpy's estimators take static networks, whose variables are named by strings.
    nodes = {f"{time} {name}": (name, time) for name in names for time in (0, 1)}
    labels = {node: label for label, node in nodes.items()}
    states, columns = {}, {}
    for label, (name, time) in nodes.items():
        factor = names.index(name)
        lows = experience.bins[factor].lows
        states[label] = (lows if model.factors[factor].type.is_real else lows.astype(int)).tolist()
        codes = experience.codes[origins + time, factor].astype(np.int64)
        columns[label] = pd.Categorical.from_codes(codes, states[label])
    static = DiscreteBayesianNetwork([(labels[parent], labels[child]) for parent, child in edges])
    estimator = DiscreteBayesianEstimator(
        state_names=states, prior_type="BDeu", equivalent_sample_size=LEAF_PRIOR
    )
    static.fit(pd.DataFrame(columns), estimator)

    network = DynamicBayesianNetwork()
    network.add_edges_from(edges)
    for cpd in static.get_cpds():
        child_node, *evidence = (nodes[each] for each in cpd.variables)
        state_names = {nodes[each]: cpd.state_names[each] for each in cpd.variables}
        sizes = cpd.cardinality.tolist()
        network.add_cpds(
            TabularCPD(child_node, sizes[0], cpd.get_values(), evidence, sizes[1:], state_names)
        )
    return network
