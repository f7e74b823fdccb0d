"""A spec as a graph of who calls whom. All of this is known without the environment."""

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
from hierarq.compiler.settings import FROZEN, Given, TrainSettings
from hierarq.compiler.unknowns import unknown
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import (
    Diagnostic,
    HierarqError,
    SpecError,
    listing,
    nearest,
    suggest,
)
from hierarq.grammar.problems import Problems, gathering
from hierarq.grammar.scopes import Role
from hierarq.grammar.sources import Span

ROOT = "Root"
NO_ROOT = "no-root"
Settings = tuple[syntax.Setting, ...]


@dataclass(frozen=True)
class Construction:
    """An environment's id or a wrapper's name, with its keyword arguments."""

    name: str
    arguments: dict[str, Any]
    span: Span
    places: dict[str, Span]  # Of the arguments that the spec writes.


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
        problems: Problems | None = None,
    ) -> None:
        """Given `problems`, it adds its errors to them, and then serves only to find more."""
        self.factory = factory  # The user's own way to make the environment.
        self.is_flat = is_flat
        self.overrides = {k: settings.plain(k, v) for k, v in (overrides or {}).items()}
        self._overrides_by_owner: dict[str, dict[str, Given]] = {}
        for key, value in self.overrides.items():
            owner, _, name = key.rpartition(".")
            self._overrides_by_owner.setdefault(owner, {})[name] = Given(value)
        with gathering(problems) as found, refusing_deep_nesting(spec):
            self.spec = spec = _with_root(spec, found)
            self.constants = Constants(spec, found)
            self.nodes = {node.name.id: node for node in spec.all(syntax.Node)}
            self.graph = _call_graph(spec, found)
            self._read_settings(found)
            self._read_environment(found)

    def _read_settings(self, problems: Problems) -> None:
        self._written = self.constants.settings(self.spec.all(syntax.Setting), problems)
        self._learning = {
            name: self.constants.settings(node.learn.settings, problems)
            | {"learn": Given(_spelling(node.learn.name), node.learn.name.span)}
            for name, node in self.nodes.items()
            if node.learn
        }
        every_setting = [*settings.names(*settings.EVERY_KIND), "learn"]
        every_setting = [each for each in every_setting if each not in ("run", "node", "frozen")]
        given = self._written | self._set_for("")
        settings.reject_unknown(given, every_setting, "`train`", problems)
        for owner in self._overrides_by_owner.keys() - {"", "env", *self.nodes}:
            raise HierarqError(f"there is no node `{owner}` to set. {suggest(owner, self.nodes)}")
        self.settings = settings.build(TrainSettings, given, problems)

    def _read_environment(self, problems: Problems) -> None:
        def construction(name: syntax.Name | syntax.String, given: Settings) -> Construction:
            values = self.constants.settings(given, problems)
            if len(values) < len(given):
                problems.spoil(["env"])
            arguments = {key: each.value for key, each in values.items()}
            places = {each.name.id: each.name.span for each in given}
            return Construction(_spelling(name), arguments, name.span, places)

        spec = self.spec
        self.wrappers = [construction(each.name, each.settings) for each in spec.all(syntax.Wrap)]
        self.env: Construction | None = None
        if env := _only(spec.all(syntax.Env), "env", problems):
            self.env = construction(env.id, env.settings)
            self.env.arguments.update({k: v.value for k, v in self._set_for("env").items()})
        written = _only(spec.all(syntax.Objective), "reward", problems)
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
        written = self._learning.get(name, {})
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
    def called(self) -> set[str]:
        """The nodes and actions that `Root` can lead to."""
        return nx.descendants(self.graph, ROOT)

    @cached_property
    def _dominators(self) -> dict[str, str]:
        return nx.immediate_dominators(self.graph, ROOT)

    def _set_for(self, owner: str) -> dict[str, Given]:
        return self._overrides_by_owner.get(owner, {})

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


def _only[Found: syntax.Element](
    declarations: list[Found], keyword: str, problems: Problems
) -> Found | None:
    for extra in declarations[1:]:
        place = declarations[0].span.seen_from(extra.span)
        problems.note(SpecError(extra.span, f"`{keyword}` is already on {place}", "keep one"))
    return declarations[0] if declarations else None


def stand_in_root(spec: syntax.Spec) -> syntax.Node:
    """One that is never run, so that the rest of a spec can be compiled."""
    start = spec.start
    return syntax.Node(start, "option", syntax.Name(start, ROOT), sees=syntax.Sees(start, ()))


def _with_root(spec: syntax.Spec, problems: Problems) -> syntax.Spec:
    names = {node.name.id: node.name for node in spec.all(syntax.Node)}
    if ROOT in names:
        return spec
    if not (problems.is_spoiled(ROOT) or (problems and not names)):
        remedy = "running starts at a machine, task or option named `Root`"
        span = spec.start
        if meant := nearest(ROOT, names):
            span = names[meant].span
        elif names:
            remedy += "; a file that is only imported is checked with its importer"
        else:
            remedy += "; write one, or have `hierarq induce` do so"
        problems.insist(Diagnostic(span, "there is no `Root`", remedy, code=NO_ROOT))
    return replace(spec, declarations=(*spec.declarations, stand_in_root(spec)))


def _call_graph(spec: syntax.Spec, problems: Problems) -> nx.DiGraph[str]:
    nodes, actions = spec.all(syntax.Node), spec.all(syntax.Action)
    reject_repeats((x.name for each in (nodes, actions) for x in each), problems)
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from((node.name.id, {"kind": node.kind}) for node in nodes)
    graph.add_nodes_from((action.name.id for action in actions), kind="action")

    for call in (call for each in spec.declarations for call in each.find(syntax.Call)):
        if call.name.id not in graph:
            problems.note(unknown(Role.CALL, call.name, graph))
    for node in nodes:
        callees = [call.name.id for call in node.find(syntax.Call)]
        if node.kind == "option" and not callees:
            callees = [action.name.id for action in actions]
        graph.add_edges_from((node.name.id, callee) for callee in callees if callee in graph)
    return graph
