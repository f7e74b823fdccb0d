"""A spec as a graph of who calls whom. All of this is known without the environment."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import networkx as nx

from hierarq.compiler import settings
from hierarq.compiler.constants import Constants, reject_repeats
from hierarq.compiler.drawing.calls import call_diagram
from hierarq.compiler.drawing.flow import flow_diagram
from hierarq.compiler.drawing.notations import NOTATIONS
from hierarq.compiler.settings import FROZEN, LEARNERS, Given, TrainSettings
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import HierarqError, Span, SpecError, listing, suggest

ROOT = "Root"


@dataclass(frozen=True)
class Construction:
    """An environment's id or a wrapper's name, with its keyword arguments."""

    name: str
    arguments: dict[str, Any]
    span: Span


class Hierarchy:
    """A parsed spec.

    `graph` is a `networkx.DiGraph` with an edge from each node to each node or named action that
    it calls. Its nodes have a `kind`: "machine", "task", "option" or "action".
    """

    def __init__(
        self,
        spec: syntax.Spec,
        factory: Callable[[], Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
        is_flat: bool = False,
    ) -> None:
        self.factory = factory  # The user's own way to make the environment.
        self.spec = spec
        self.is_flat = is_flat
        self.overrides = {k: settings.plain(k, v) for k, v in (overrides or {}).items()}
        self._overrides_by_owner: dict[str, dict[str, Given]] = {}
        for key, value in self.overrides.items():
            owner, _, name = key.rpartition(".")
            self._overrides_by_owner.setdefault(owner, {})[name] = Given(value)
        with refusing_deep_nesting(spec):
            self.constants = Constants(spec)
        self.nodes = {node.name.id: node for node in spec.all(syntax.Node)}
        self.graph = _call_graph(spec)

        self._written = self.constants.settings(spec.all(syntax.Setting))
        every_setting = [*settings.names(TrainSettings, *LEARNERS.values()), "learn"]
        every_setting = [each for each in every_setting if each not in ("run", "node", "frozen")]
        settings.reject_unknown(self._written | self._set_for(""), every_setting, "`train`")
        for owner in self._overrides_by_owner.keys() - {"", "env", *self.nodes}:
            raise HierarqError(f"there is no node `{owner}` to set. {suggest(owner, self.nodes)}")
        self.settings = settings.build(TrainSettings, self._written | self._set_for(""))

        self.wrappers = [self._construction(w.name.id, w.name, w) for w in spec.all(syntax.Wrap)]
        self.env: Construction | None = None
        if env := only(spec.all(syntax.Env), "env"):
            self.env = self._construction(env.id.value, env.id, env)
            self.env.arguments.update({k: v.value for k, v in self._set_for("env").items()})
        written = only(spec.all(syntax.Objective), "reward")
        by_default = syntax.Name(self.nodes[ROOT].name.span, "env_reward")
        self.objective = written.value if written else by_default

    def with_settings(self, overrides: Mapping[str, Any]) -> Hierarchy:
        """A copy with settings replaced. Keys are `name`, `Node.name` or `env.name`."""
        return Hierarchy(self.spec, self.factory, self.overrides | dict(overrides), self.is_flat)

    def flat(self) -> Hierarchy:
        """The same problem with no hierarchy: one option that learns the objective."""
        span = self.nodes[ROOT].name.span
        root = syntax.Node(span, "option", syntax.Name(span, ROOT), reward=self.objective)
        kept = (
            each
            for each in self.spec.declarations
            if not isinstance(each, syntax.Node | syntax.Practice)
        )
        return Hierarchy(
            replace(self.spec, declarations=(*kept, root)),
            self.factory,
            self.overrides,
            is_flat=True,
        )

    def learner_settings(self, name: str) -> tuple[dict[str, Given], dict[str, Given]]:
        """All the settings that reach a node's learner, and those that are meant for it alone."""
        learn = self.nodes[name].learn
        written = self.constants.settings(learn.settings if learn else ())
        if learn:
            written["learn"] = Given(_spelling(learn.name), learn.name.span)
        # `gamma` under `train` belongs to the run, so it does not displace an option's own.
        general, overriding = (
            {key: value for key, value in given.items() if key != "gamma"}
            for given in (self._written, self._set_for(""))
        )
        given, own = general | written | overriding, written | self._set_for(name)
        given |= self._set_for(name)
        if "run" in own and own["run"].value is None:  # Starts afresh, whatever the spec says.
            given, own = (
                {k: v for k, v in x.items() if k not in ("run", "node")} for x in (given, own)
            )
        return given, own

    @property
    def borrowers(self) -> list[str]:
        """The nodes that come from another run."""
        own = {name: self.learner_settings(name)[1] for name in self.nodes}
        return [x for x, given in own.items() if given.keys() & {"run", "node"} or is_frozen(given)]

    def ancestors_of_every_call(self, name: str) -> list[str]:
        """The nodes that every path from `Root` to this one passes, nearest first."""
        ancestors = []
        while name != ROOT and name in self._dominators:
            name = self._dominators[name]
            ancestors.append(name)
        return ancestors

    @cached_property
    def _dominators(self) -> dict[str, str]:
        return nx.immediate_dominators(self.graph, ROOT)

    def _set_for(self, owner: str) -> dict[str, Given]:
        return self._overrides_by_owner.get(owner, {})

    def _construction(
        self, name: str, place: syntax.Element, declaration: syntax.Env | syntax.Wrap
    ) -> Construction:
        given = self.constants.settings(declaration.settings)
        return Construction(name, {key: each.value for key, each in given.items()}, place.span)

    def draw(self, notation: str = "svg", machine: str | None = None) -> str:
        """The graph of calls, or one machine's state diagram, as "svg", "dot" or "mermaid"."""
        if notation not in NOTATIONS:
            raise HierarqError(f"the notations are {listing(NOTATIONS)}, and not {notation!r}")
        machines = [name for name, node in self.nodes.items() if node.kind == "machine"]
        if machine is not None and machine not in machines:
            known = f"Its machines are {listing(machines)}" if machines else "It has none"
            raise HierarqError(f"this spec has no machine `{machine}`. {known}")
        return NOTATIONS[notation](
            flow_diagram(self.nodes[machine]) if machine else call_diagram(self)
        )

    def _repr_svg_(self) -> str:
        return self.draw()

    def __repr__(self) -> str:
        return f"<Hierarchy {self.spec.source.name}: {', '.join(self.nodes)}>"


@contextmanager
def refusing_deep_nesting(spec: syntax.Spec) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        remedy = "split long expressions into variables, and deep blocks into machines"
        raise SpecError(spec.start, "this spec is nested too deeply", remedy) from None


def is_frozen(own: Mapping[str, Given]) -> bool:
    values = {key: each.value for key, each in own.items()}
    return values.get("learn") == FROZEN or values.get("frozen") is True


def _spelling(name: syntax.Name | syntax.String) -> str:
    return name.id if isinstance(name, syntax.Name) else name.value


def only(declarations: list[syntax.Found], keyword: str) -> syntax.Found | None:
    if len(declarations) > 1:
        message = f"there is already a `{keyword}` on line {declarations[0].span.line}"
        raise SpecError(declarations[1].span, message, "keep one")
    return declarations[0] if declarations else None


def _call_graph(spec: syntax.Spec) -> nx.DiGraph[str]:
    nodes, actions = spec.all(syntax.Node), spec.all(syntax.Action)
    reject_repeats(x.name for each in (nodes, actions) for x in each)
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from((node.name.id, {"kind": node.kind}) for node in nodes)
    if ROOT not in graph:
        remedy = "running starts at a machine, task or option named `Root`"
        remedy += "" if nodes else "; write one, or have `hierarq induce` do so"
        raise SpecError(nodes[0].name.span if nodes else spec.start, "there is no `Root`", remedy)
    graph.add_nodes_from((action.name.id for action in actions), kind="action")

    for call in (call for each in spec.declarations for call in each.find(syntax.Call)):
        if call.name.id not in graph:
            remedy = suggest(call.name.id, graph, "declare it, or name it under `actions:`")
            raise SpecError(call.name.span, f"unknown node or action `{call.name.id}`", remedy)
    for node in nodes:
        callees = [call.name.id for call in node.find(syntax.Call)]
        if node.kind == "option" and not callees:
            callees = [action.name.id for action in actions]
        graph.add_edges_from((node.name.id, callee) for callee in callees)
    return graph
