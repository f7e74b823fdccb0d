"""Checks a hierarchy against an environment's spaces."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import networkx as nx

from hierarq.compiler import domains, operators, terms
from hierarq.compiler.bytecode import OUTCOME_CELL, Op, Outcome
from hierarq.compiler.calls import Calls, values_for
from hierarq.compiler.checked import Label, Loop, Node, Parameter, Seen, Site, Step
from hierarq.compiler.constants import OUTCOMES, reject_repeats
from hierarq.compiler.expressions import MAX_REPEATS, Scope, Value
from hierarq.compiler.hierarchy import ROOT, Hierarchy
from hierarq.compiler.locals import Locals, Widened
from hierarq.compiler.names import check_names
from hierarq.compiler.observation import World
from hierarq.compiler.spaces import Spaces
from hierarq.compiler.statements import Flattener
from hierarq.compiler.terms import Form, Term, constant
from hierarq.compiler.types import BOOL, INTEGER, Type, combinations
from hierarq.compiler.unknowns import unknown
from hierarq.compiler.vectors import vector
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.problems import Problems, gathering
from hierarq.grammar.scopes import Role

_OUTCOME = terms.term(Form.STATE, INTEGER, value=OUTCOME_CELL)
OUTCOME_NAMES: dict[str, Value] = {
    name: vector(terms.operation(Op.EQUAL, BOOL, _OUTCOME, constant(int(Outcome[name.upper()]))))
    for name in OUTCOMES
}
NOT_IN_CLAUSES = (
    "is a local variable, which a clause cannot read",
    "test it with `if`, or make it a variable that remembers, with `initially`",
)


@dataclass(frozen=True)
class Practice:
    """A machine that stands in for `Root`, and calls one node with random arguments."""

    node: Node
    pupil: str
    steps: int


@dataclass(frozen=True)
class CheckedSpec:
    hierarchy: Hierarchy
    world: World
    objective: Term
    nodes: dict[str, Node]
    practices: list[Practice]

    @property
    def frames_stacked(self) -> int:
        """An image whose channels come first is taken to be a stack already."""
        image = self.world.state.image
        return self.hierarchy.settings.n_stack or (
            1 if image and image.leaf.has_channels_first else 4
        )

    def shared_ancestors(self, name: str) -> list[Node]:
        return [self.nodes[each] for each in self.hierarchy.ancestors_of_every_call(name)]

    @cached_property
    def places(self) -> dict[str, float]:
        """In how many ways each node can stand on the stack, up to the nearest task or option."""
        machines = [name for name, node in self.nodes.items() if node.kind == "machine"]
        groups = nx.condensation(self.hierarchy.graph.subgraph(machines).copy())
        found = {name: inf if node.kind == "machine" else 1.0 for name, node in self.nodes.items()}
        for group in nx.topological_sort(groups):
            for name in groups.nodes[group]["members"]:
                ways = (
                    combinations(each.type for each in caller.kept_at(site)) * found[caller.name]
                    for caller in map(self.nodes.__getitem__, self.hierarchy.graph.pred[name])
                    for site in caller.sites_calling.get(name, ())
                )
                found[name] = max(1, sum(ways))
        return found

    def waiting_under(self, node: Node) -> list[tuple[Node, Site]]:
        """The sites that a machine may stand on, down to the nearest task or option."""
        found: dict[Site, Node] = {}
        machines = [node.name] if node.kind == "machine" else []
        for name in machines:
            for caller in (self.nodes[each] for each in self.hierarchy.graph.predecessors(name)):
                found |= dict.fromkeys(caller.sites_calling.get(name, ()), caller)
                if caller.kind == "machine" and caller.name not in machines:
                    machines.append(caller.name)
        return [(caller, site) for site, caller in found.items()]


def check(hierarchy: Hierarchy, spaces: Spaces, problems: Problems | None = None) -> CheckedSpec:
    """Given `problems`, it adds its errors to them, and leaves out the parts that they are in."""
    with gathering(problems) as found:
        world = World(hierarchy, spaces, found)
        check_names(hierarchy.spec, hierarchy.spec.all(syntax.Function), found)
        for parameter in hierarchy.nodes[ROOT].parameters[:1]:
            found.note(SpecError(parameter.span, "`Root` takes no parameters", "use a `const`"))

        objective, reward = terms.FALSE, hierarchy.objective
        with found.attempt():
            objective = operators.finite(reward.span, world.scope.scalar(reward), "the reward")
        signatures = {}
        for name, node in hierarchy.nodes.items():
            with found.attempt(name, *(each.name.id for each in node.parameters)):
                signatures[name] = _signature(node, world, found)
        calls = Calls(world, signatures, found)
        nodes = {name: _node(node, calls) for name, node in hierarchy.nodes.items()}
        checked = CheckedSpec(hierarchy, world, objective, nodes, [])
        for each in hierarchy.spec.all(syntax.Practice):
            with found.attempt():
                checked.practices.append(_practice(each, calls, checked))
        return checked


def _signature(node: syntax.Node, world: World, problems: Problems) -> list[Parameter]:
    reject_repeats((each.name for each in node.parameters), problems)
    parameters, count = [], 0
    for each in node.parameters:
        if each.domain is None:
            remedy = f"write one, as in `{each.span.text}: 0..9` or `{each.span.text}: real`"
            raise SpecError(each.span, f"`{each.name.id}` needs a domain", remedy)
        domain = domains.resolve(each.domain, world.scope, world.enums)
        size = world.scope.fixed_integer(each.length, least=1) if each.length else 1
        if size > MAX_REPEATS:
            message = f"a parameter may have at most {MAX_REPEATS:,} items"
            raise SpecError(each.span, message, "pass less, and let the node read the rest")
        cells = [terms.term(Form.LOCAL, domain.type, value=count + at) for at in range(size)]
        parameter = Parameter(each.name.id, domain, vector(cells if each.length else cells[0]))
        if each.achieved:
            achieved = values_for(parameter, each.achieved, world.scope)
            converted = [domain.convert(each.achieved.span, value) for value in achieved]
            parameter = replace(parameter, achieved=vector(converted))
        parameters.append(parameter)
        count += size
    return parameters


def _node(node: syntax.Node, calls: Calls) -> Node:
    parameters = calls.signatures.get(node.name.id, [])
    scope = calls.world.scope.with_own({each.name: each.values for each in parameters})
    assigned = [each.name.id for each in node.find(syntax.Assign)]
    why = dict.fromkeys(assigned, NOT_IN_CLAUSES)
    scope = replace(scope, explanations=ChainMap(why, scope.explanations))  # type: ignore[arg-type]
    body, frame_size = _body(node, calls, parameters)

    def attempt[Result](work: Callable[[], Result], otherwise: Result) -> Result:
        with calls.problems.attempt():
            return work()
        return otherwise

    limit = attempt(lambda: scope.fixed_integer(node.limit.count, least=1) if node.limit else 0, 0)
    of_choices = node.limit is not None and node.limit.of_choices
    chooses = any(isinstance(step, Site) and step.is_choice for step in body)
    return Node(
        node,
        parameters,
        when=attempt(lambda: scope.condition(node.when), terms.TRUE),
        until=attempt(lambda: scope.condition(node.until, absent=terms.FALSE), terms.FALSE),
        fail=attempt(lambda: scope.condition(node.fail, absent=terms.FALSE), terms.FALSE),
        reward=attempt(lambda: _reward(node, scope), None),
        step_limit=0 if of_choices else limit,
        choice_limit=limit if of_choices else 0,
        sees=_sees(node, scope, calls, chooses),
        body=body,
        frame_size=frame_size,
    )


def _body(node: syntax.Node, calls: Calls, parameters: list[Parameter]) -> tuple[list[Step], int]:
    types: dict[str, Type] = {}
    while True:
        locals, calls = Locals(calls.world.scope, parameters, types), calls.for_new_body()
        steps: list[Step] = []
        try:
            with calls.problems.attempt():
                is_machine = node.kind == "machine"
                steps = (
                    Flattener(node, calls, locals).steps
                    if is_machine
                    else _repeat(node, calls, locals)
                )
        except Widened:
            continue
        locals.mark_live(steps, calls.problems)
        return steps, len(locals.cells)


def _repeat(node: syntax.Node, calls: Calls, locals: Locals) -> list[Step]:
    """The body of a task or an option: its one choice, again and again."""
    span = node.name.span
    statements = [each for each in node.body if each.span.text != "pass"]
    match [*statements, *node.states]:
        case [syntax.Choose(span, written)]:
            alternatives = calls.expand(written, locals.scope)
        case [] if node.kind == "option":
            alternatives = calls.primitives(span)
        case []:
            remedy = "list its actions and subtasks: `choose a, B`"
            raise SpecError(span, f"task `{node.name.id}` has nothing to choose", remedy)
        case [syntax.Choose(), extra, *_] | [extra, *_]:
            message = (
                f"the body of {'a task' if node.kind == 'task' else 'an option'} is one `choose`"
            )
            raise SpecError(extra.span, message, f"for more, make `{node.name.id}` a `machine`")
    top, again = Label(), Label()
    site = Site(span, alternatives, locals.scope, is_choice=True, resume=again, rescue=again)
    return [top, site, again, Loop(top, span)]


def _reward(node: syntax.Node, scope: Scope) -> Term | None:
    if node.reward is None:
        success = syntax.Name(node.name.span, "succeeded")
        return _reward(replace(node, reward=success), scope) if node.kind == "option" else None
    if node.kind == "machine":
        remedy = "make it a `task` or an `option`, or move the reward to the top level"
        raise SpecError(node.reward.span, "a machine has no `reward` of its own", remedy)
    reward = scope.with_shared(OUTCOME_NAMES).scalar(node.reward)
    return operators.finite(node.reward.span, reward, "the reward")


def _sees(node: syntax.Node, scope: Scope, calls: Calls, chooses: bool) -> list[Seen]:
    world = calls.world
    if node.sees:
        shown = node.sees.values
    elif world.variable_names or not chooses:
        shown, scope = tuple(world.variable_names), world.scope
    else:
        shown = (syntax.Name(node.name.span, "obs"),)
    seen = []
    for each in shown:
        text = each.id if isinstance(each, syntax.Name) else each.span.text
        with calls.problems.attempt():
            if not (image := scope.image(each)):
                seen.append(Seen(text, each.span, tuple(scope.vector(each).flat)))
            elif chooses:
                seen.append(Seen(text, each.span, tuple(image.watched(each.span)), has_image=True))
    return seen


def _practice(practice: syntax.Practice, calls: Calls, checked: CheckedSpec) -> Practice:
    span, pupil = practice.call.span, practice.call.name.id
    if pupil not in checked.hierarchy.graph:
        raise unknown(Role.CALL, practice.call.name, checked.nodes)
    if pupil not in checked.nodes or checked.nodes[pupil].kind == "machine":
        remedy = "what a machine learns depends on its callers"
        raise SpecError(span, "only a task or an option can practise by itself", remedy)
    choose = syntax.Choose(span, (syntax.Alternative(span, practice.call, (), None),))
    name = syntax.Name(span, f"practice {span.text} on line {span.line}")
    loop = syntax.While(span, None, (choose,))
    machine = syntax.Node(span, "machine", name, sees=syntax.Sees(span, ()), body=(loop,))
    node = _node(machine, replace(calls, by_lot=True))
    for ancestor in checked.shared_ancestors(pupil):
        node = replace(
            node, fail=terms.either(node.fail, ancestor.apart_from_arguments(ancestor.fail))
        )
    return Practice(node, pupil, calls.world.scope.fixed_integer(practice.steps, least=0))
