"""Picks a learner for each node that chooses, and groups nodes that can share a network."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

import networkx as nx

from hierarq.compiler import settings, terms
from hierarq.compiler.bytecode import Chooser, Effect
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.settings import (
    LEARNERS,
    TABLE_METHODS,
    DQNSettings,
    Given,
    LearnerSettings,
    PPOSettings,
    TableSettings,
)
from hierarq.compiler.terms import Form, Term, constant
from hierarq.compiler.types import Type, combinations
from hierarq.grammar.diagnostics import SpecError, listing, suggest

SMALL_TABLE = 250_000  # states
MAX_INSTANCES = 256  # The most argument lists of one node that every step teaches.
MAX_FEATURES = 4_096


@dataclass(frozen=True)
class Learner:
    name: str
    settings: LearnerSettings
    chooser: Chooser
    gamma: float
    instances: list[tuple[Term, ...]]  # Every list of arguments, if there are few; else none.
    relabelled: bool


@dataclass
class Network:
    """One network, and the nodes that it serves."""

    learner: Learner
    features: list[Type]
    alternatives: int
    is_continuous: bool
    only_acts: bool
    by_head: bool  # Whether arguments pick an output head. If not, they are inputs.
    first_heads: dict[str, int] = field(default_factory=dict)
    goal_heads: list[bool] = field(default_factory=list)  # For each head: has it an `until`?

    @property
    def name(self) -> str:
        return "+".join(self.first_heads)


def pick_learners(spec: CheckedSpec) -> dict[str, Learner]:
    names = {}
    for name, node in spec.nodes.items():
        if node.choices:
            names[name] = _learner_name(node, spec.hierarchy.learner_settings(name)[0].get("learn"))
        elif learn := node.declaration.learn:
            raise SpecError(learn.span, f"`{name}` makes no choice, so it has nothing to learn")
    has_networks = set(names.values()) != {"table"}
    return {x: _learner(spec, spec.nodes[x], name, has_networks) for x, name in names.items()}


def plan_networks(spec: CheckedSpec, learners: dict[str, Learner]) -> list[Network]:
    networks: dict[object, Network] = {}
    for name, learner in learners.items():
        if learner.chooser is not Chooser.NETWORK:
            continue
        node = spec.nodes[name]
        alternatives = node.choices[0].alternatives
        offered = [x for each in alternatives for x in (each.guard, *each.outputs)]
        only_acts = all(each.effect is not Effect.CALL for each in alternatives)
        by_head = (
            isinstance(learner.settings, DQNSettings)
            and bool(learner.instances)
            and only_acts
            and not terms.reads([*node.seen, *offered], Form.LOCAL)
        )
        features = node.seen if by_head else node.features
        network = networks.setdefault(
            (learner.settings, learner.gamma, *features, None, *offered) if by_head else name,
            Network(
                learner,
                [x.type for x in features],
                len(alternatives),
                _steers(node),
                only_acts,
                by_head,
            ),
        )
        network.first_heads[name] = len(network.goal_heads)
        has_goal = node.kind == "option" and node.declaration.until is not None
        network.goal_heads += [has_goal] * (len(learner.instances) if by_head else 1)
    return list(networks.values())


def _learner(spec: CheckedSpec, node: Node, name: str, has_networks: bool) -> Learner:
    given, own = spec.hierarchy.learner_settings(node.name)
    own.pop("learn", None)
    if name == "table" and has_networks and "learning_rate" not in own:
        given.pop("learning_rate", None)  # A network's rate would all but freeze a table.
    settings.reject_unknown(own, settings.names(LEARNERS[name]), f"`{name}`")
    chosen: LearnerSettings = settings.build(LEARNERS[name], given)
    if "gamma" in own and node.kind != "option":
        remedy = "tasks and machines share the objective's: set `gamma` under `train:`"
        raise own["gamma"].error("only an option has a `gamma` of its own", remedy)

    chooser = Chooser.NETWORK
    if isinstance(chosen, TableSettings):
        methods = TABLE_METHODS[node.kind]
        # A method that is set for the whole run applies to the nodes that it suits.
        for_others = "method" not in own and any(chosen.method in x for x in TABLE_METHODS.values())
        if chosen.method not in (*methods, None) and not for_others:
            message = f"`{node.name}` cannot learn by {chosen.method!r}"
            raise given["method"].error(message, f"{node.kind}s learn by {listing(methods)}")
        chooser = Chooser[(chosen.method if chosen.method in methods else methods[0]).upper()]

    instances = []
    if combinations(each.type for each in node.arguments) <= MAX_INSTANCES:
        instances = list(product(*(_members(each.type) for each in node.arguments)))
    relabelled = (
        not isinstance(chosen, PPOSettings)
        and chosen.relabel
        and bool(instances)
        and node.kind != "machine"
        and node.name != ROOT
        and nx.has_path(spec.hierarchy.graph, ROOT, node.name)
        and any(each.effect is Effect.ACT for each in node.choices[0].alternatives)
    )
    gamma = spec.hierarchy.settings.gamma if chosen.gamma is None else chosen.gamma
    return Learner(name, chosen, chooser, gamma, instances, relabelled)


def _members(type: Type) -> Iterable[Term]:
    return (constant(value) for value in range(int(type.low), int(type.high) + 1))


def _steers(node: Node) -> bool:
    return any(x.effect is Effect.ACT_CONTINUOUSLY for s in node.choices for x in s.alternatives)


def _learner_name(node: Node, asked_for: Given | None) -> str:
    features = node.features
    span = (asked_for and asked_for.span) or node.declaration.name.span
    states = combinations(each.type for each in features)
    if asked_for:
        name = str(asked_for.value)
    elif _steers(node):
        name = "ppo"
    elif node.kind == "machine":
        name = "table" if all(each.type.is_finite for each in features) else "dqn"
    else:
        name = "table" if states <= SMALL_TABLE else "dqn"

    if name not in LEARNERS:
        remedy = suggest(name, LEARNERS, f"the learners are {listing(LEARNERS)}")
        raise SpecError(span, f"unknown learner `{name}`", remedy)
    if _steers(node) and name != "ppo":
        raise SpecError(span, f"`{name}` cannot learn continuous actions", "use `learn ppo`")
    if node.kind == "machine" and name != "table":
        remedy = "give it a `sees` of finite values, or move the choice into a task or an option"
        raise SpecError(span, f"machine `{node.name}` can learn only with a table", remedy)
    if len(features) > MAX_FEATURES:
        message = f"`{node.name}` sees {len(features):,} numbers, and the limit is {MAX_FEATURES:,}"
        raise SpecError(span, message, "name what matters under `observe:` or in `sees`")
    return name
