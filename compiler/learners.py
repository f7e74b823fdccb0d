"""Picks a learner for each node that chooses."""

from dataclasses import dataclass
from itertools import product

from hierarq.compiler import settings
from hierarq.compiler.bytecode import Chooser, Effect
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Node
from hierarq.compiler.settings import (
    LEARNERS,
    TABLE_METHODS,
    LearnerSettings,
    PPOSettings,
    TableSettings,
)
from hierarq.compiler.terms import Term, members
from hierarq.compiler.types import combinations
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


def pick_learners(spec: CheckedSpec) -> dict[str, Learner]:
    names = {}
    for name, node in spec.nodes.items():
        if node.choices:
            names[name] = _learner_name(spec, node)
        elif learn := node.declaration.learn:
            raise SpecError(learn.span, f"`{name}` makes no choice, so it has nothing to learn")
    has_networks = set(names.values()) != {"table"}
    return {x: _learner(spec, spec.nodes[x], name, has_networks) for x, name in names.items()}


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
        instances = list(product(*(members(each.type) for each in node.arguments)))
    relabelled = (
        not isinstance(chosen, PPOSettings)
        and chosen.relabel
        and bool(instances)
        and node.kind != "machine"
        and bool(spec.hierarchy.ancestors_of_every_call(node.name))  # `Root` calls it.
        and any(each.effect is Effect.ACT for each in node.choices[0].alternatives)
    )
    gamma = spec.hierarchy.settings.gamma if chosen.gamma is None else chosen.gamma
    return Learner(name, chosen, chooser, gamma, instances, relabelled)


def _learner_name(spec: CheckedSpec, node: Node) -> str:
    asked_for = spec.hierarchy.learner_settings(node.name)[0].get("learn")
    features = node.features
    span = (asked_for and asked_for.span) or node.declaration.name.span
    states = combinations(each.type for each in features)
    if asked_for:
        name = str(asked_for.value)
    elif node.steers:
        name = "ppo"
    else:
        held = [x for site in node.choices for x in site.live_before]
        for caller, site in spec.waiting_under(node):
            held += caller.kept_at(site)
        is_small = states <= SMALL_TABLE and not any(each.type.is_real for each in held)
        name = "table" if is_small else "dqn"

    if name not in LEARNERS:
        remedy = suggest(name, LEARNERS, f"the learners are {listing(LEARNERS)}")
        raise SpecError(span, f"unknown learner `{name}`", remedy)
    if node.steers and name != "ppo":
        raise SpecError(span, f"`{name}` cannot learn continuous actions", "use `learn ppo`")
    if len(features) > MAX_FEATURES:
        message = f"`{node.name}` sees {len(features):,} numbers, and the limit is {MAX_FEATURES:,}"
        raise SpecError(span, message, "name what matters under `observe:` or in `sees`")
    return name
