"""Picks a learner for each node that chooses."""

from dataclasses import dataclass
from itertools import product
from math import isinf
from typing import Any

from hierarq.compiler import classes, settings
from hierarq.compiler.bytecode import Chooser, Effect
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Node
from hierarq.compiler.settings import (
    FROZEN,
    LEARNERS,
    PIXEL_DEFAULTS,
    TABLE_METHODS,
    Given,
    LearnerSettings,
    OptionTableSettings,
    OwnSettings,
    PPOSettings,
    SACSettings,
    TableSettings,
)
from hierarq.compiler.suitability import require_able, require_suited
from hierarq.compiler.terms import Form, Term, members, reads
from hierarq.compiler.types import combinations
from hierarq.grammar.diagnostics import SpecError, listing, suggest
from hierarq.grammar.problems import Problems, gathering

SMALL_TABLE = 250_000  # states
MAX_INSTANCES = 256  # The most argument lists of one node that every step teaches.
LONG_RUN = 500_000  # steps; past this PPO has enough of them, and takes each much sooner than SAC
GOALS_PER_TRANSITION = 4


@dataclass(frozen=True)
class Learner:
    name: str
    settings: LearnerSettings
    keywords: dict[str, Any]  # For a learner of the user's own.
    chooser: Chooser
    gamma: float
    instances: list[tuple[Term, ...]]  # Every list of arguments, if there are few; else none.
    relabelled: bool  # Whether every step teaches every instance.
    retellings: int  # With how many other lists of arguments it learns each of its transitions.

    @property
    def description(self) -> str:
        if self.settings.run:
            return f"{self.name} ({'frozen' if self.settings.frozen else 'from a run'})"
        if isinstance(self.settings, OptionTableSettings):
            return f"{self.name} (table)"
        return f"table ({self.chooser.name.lower()})" if self.name == "table" else self.name


def pick_learners(spec: CheckedSpec, problems: Problems | None = None) -> dict[str, Learner]:
    """Given `problems`, it leaves out the nodes with errors, and those that need a run opened."""
    names, learners = {}, {}
    skipped = [] if problems is None else spec.hierarchy.borrowers
    with gathering(problems) as found:
        is_sound = not found
        for name, node in spec.nodes.items():
            with found.attempt():
                if node.choices and name not in skipped:
                    names[name] = _learner_name(spec, node)
                elif (learn := node.declaration.learn) and is_sound and not node.choices:
                    message = f"`{name}` makes no choice, so it has nothing to learn"
                    raise SpecError(learn.span, message, "give it a `choose`, or remove `learn`")
        has_networks = set(names.values()) != {"table"}
        for name, kind in names.items():
            with found.attempt():
                learners[name] = _learner(spec, spec.nodes[name], kind, has_networks, found)
    return learners


def _learner(
    spec: CheckedSpec, node: Node, name: str, has_networks: bool, problems: Problems
) -> Learner:
    given, own = spec.hierarchy.learner_settings(node.name)
    own.pop("learn", None)
    if name == "table" and has_networks and "learning_rate" not in own:
        given.pop("learning_rate", None)  # A network's rate would all but freeze a table.
    if node.sees_image:
        given = {k: Given(v) for k, v in PIXEL_DEFAULTS.get(name, {}).items()} | given
    kind = LEARNERS.get(name, OwnSettings)
    if name == "option_critic" and _is_tabular(node, given):
        kind, given = OptionTableSettings, given | {"tabular": Given(True)}
    if name in LEARNERS:
        settings.reject_unknown(own, settings.names(kind), f"`{name}`", problems)
    keywords = {key: each.value for key, each in own.items() if key not in settings.names(kind)}
    chosen: LearnerSettings = settings.build(kind, given, problems)
    if "gamma" in own and node.kind != "option":
        remedy = "tasks and machines share the objective's: set `gamma` under `train:`"
        raise own["gamma"].error("only an option has a `gamma` of its own", remedy)

    require_suited(node, chosen, given)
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
    relabels = getattr(chosen, "relabel", False) and not chosen.frozen and node.kind != "machine"
    effects = {each.effect for each in node.choices[0].alternatives}
    acts = bool(effects - {Effect.CALL})
    is_called = node.name in spec.hierarchy.called
    relabelled = relabels and bool(instances) and acts and is_called
    retells = relabels and node.arguments and not (instances and acts) and name != "table"
    retellings = _retellings(node, chosen) if retells else 0
    gamma = spec.hierarchy.settings.gamma if chosen.gamma is None else chosen.gamma
    return Learner(name, chosen, keywords, chooser, gamma, instances, relabelled, retellings)


def _is_tabular(node: Node, given: dict[str, Given]) -> bool:
    can_be = not (node.steers or node.holes or node.sees_image)
    if asked_for := given.get("tabular"):
        if asked_for.value is True and not can_be:
            remedy = "a table can neither pick real numbers nor see an image"
            raise asked_for.error(f"`{node.name}` cannot be `tabular`", remedy)
        return asked_for.value is True
    for_networks = {*settings.names(PPOSettings)} - {*settings.names(OptionTableSettings)}
    return can_be and _sees_few_states(node) and not for_networks & given.keys()


def _sees_few_states(node: Node) -> bool:
    return combinations(each.type for each in node.features) <= SMALL_TABLE


def _retellings(node: Node, chosen: LearnerSettings) -> int:
    """Without goals, the arguments come from other calls, which its `when` might not allow."""
    if not node.goals and reads([node.when], Form.LOCAL):
        return 0
    asked_for: int | None = getattr(chosen, "n_sampled_goal", None)
    return (GOALS_PER_TRANSITION if node.goals else 1) if asked_for is None else asked_for


def _learner_name(spec: CheckedSpec, node: Node) -> str:
    given = spec.hierarchy.learner_settings(node.name)[0]
    asked_for = given.get("learn")
    span = (asked_for and asked_for.span) or node.declaration.name.span
    name = str(asked_for.value) if asked_for else _default_name(spec, node, given)
    if name not in LEARNERS and not classes.is_name(name):
        known = [*LEARNERS, FROZEN]
        remedy = suggest(name, known, f"the learners are {listing(known)}")
        raise SpecError(span, f"unknown learner `{name}`", remedy)
    require_able(node, name, span)
    return name


def _default_name(spec: CheckedSpec, node: Node, given: dict[str, Given]) -> str:
    if node.steers or node.holes:
        # SAC has these two as well, but a value that is meant for PPO would ruin it.
        for_ppo = {*settings.names(PPOSettings)} - {*settings.names(SACSettings)}
        for_ppo |= {"n_steps", "ent_coef"}
        for_sac = {*settings.names(SACSettings)} - {*settings.names(PPOSettings)}
        is_costly = node.sees_image or spec.hierarchy.settings.steps > LONG_RUN
        is_costly |= not spec.world.spaces.has_bounded_actions  # SAC would stay within -1..1.
        suits_ppo = node.steers and is_costly and not for_sac & given.keys()
        return "ppo" if suits_ppo or for_ppo & given.keys() else "sac"
    held = [x for site in node.choices for x in site.live_before]
    for caller, site in spec.waiting_under(node) if isinf(spec.places[node.name]) else ():
        held += caller.kept_at(site)
    is_finite = not (node.sees_image or any(each.type.is_real for each in held))
    return "table" if _sees_few_states(node) and is_finite else "dqn"
