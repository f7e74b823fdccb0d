"""Induces a spec, or audits one: gathers experience, and hands it to the compiler."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.induction import abstraction, starter
from hierarq.compiler.induction.audit import Audit
from hierarq.compiler.induction.bins import may_be_wide
from hierarq.compiler.induction.factors import factors_of
from hierarq.compiler.induction.methods import ON_GRAPH, Method
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.outline import NoHierarchy
from hierarq.compiler.induction.probes import probes_for
from hierarq.compiler.induction.writing import Written, alternative_to, write_spec
from hierarq.compiler.program import Program, compile_program
from hierarq.compiler.spaces import Spaces
from hierarq.grammar import parser, syntax
from hierarq.grammar.diagnostics import Diagnostic, HierarqError
from hierarq.runtime.checking import prepared
from hierarq.runtime.environments.describing import describe
from hierarq.runtime.environments.making import EnvFactory, recipe_for
from hierarq.runtime.exploration.explorer import Explorer
from hierarq.runtime.exploration.gathering import Request, gather
from hierarq.runtime.exploration.settling import Aim

if TYPE_CHECKING:
    import networkx as nx

AIMS = dict.fromkeys(ON_GRAPH, Aim.MAP) | {"chain": Aim.GOAL}
AFTER_A_DEMONSTRATION, ABSTRACTION_STEPS = 10_000, 20_000  # steps, unless others are asked for


@dataclass(frozen=True)
class Findings:
    """What induction learned, whether or not it made a spec."""

    model: CausalModel
    env_steps: int  # Those that it took itself.
    doubts: list[str]  # What it could not settle.

    @property
    def graph(self) -> nx.DiGraph[str]:
        return self.model.graph

    @property
    def causal_graph(self) -> dict[str, list[str]]:
        """Each variable's parents. It is never among its own."""
        return {each: list(self.graph.predecessors(each)) for each in self.graph}

    def to_json(self) -> dict[str, Any]:
        return {
            "causal_graph": self.causal_graph,
            "reward_parents": self.model.reward_parents,
            "side_effects": self.model.side_effects,
            "env_steps": self.env_steps,
            "dataset_steps": len(self.model.experience) - self.env_steps,
            "doubts": self.doubts,
        }


@dataclass(frozen=True)
class Induction(Findings):
    """A spec that was induced, with the causal model behind it."""

    text: str = field(repr=False)
    hierarchy: Hierarchy


@dataclass(frozen=True)
class Audited(Findings):
    unsafe: list[Diagnostic]  # One for each variable that a node should see, and does not.


class NothingFound(HierarqError):
    """There is too little experience for a hierarchy, or no structure in it."""

    def __init__(self, message: str, findings: Findings) -> None:
        super().__init__(message, findings)
        self.findings = findings

    def __str__(self) -> str:
        return str(self.args[0])


def induce(
    spec: syntax.Spec, factory: EnvFactory | None, method: Method, request: Request
) -> Induction:
    if method.name == "abstraction":
        return _with_abstractions(spec, factory, method, request)
    bare = Hierarchy(starter.with_stand_in(spec))
    make = recipe_for(bare, factory)
    with closing(make()) as env:
        spaces = describe(env, bare)
    spec = starter.with_variables(spec, spaces)
    program = compile_program(Hierarchy(starter.with_stand_in(spec)), spaces)
    starter.check_size(program.spec, 2 if method.is_causal else 1)
    if method.name == "chain":
        _require_wide(program)
        if request.data and request.steps is None:
            request = replace(request, steps=AFTER_A_DEMONSTRATION)
    head = starter.without_nodes(spec)
    # A slip in the settings should show now, and not after exploring.
    Hierarchy(replace(head, declarations=(*head.declarations, *bare.nodes.values())))

    explorer = gather(program, make, replace(request, aim=AIMS.get(method.name, Aim.CAUSES)))
    given = len(explorer.log) - explorer.steps
    try:
        written = write_spec(head, explorer.model, method, given, _doubts(explorer))
    except NoHierarchy as error:
        raise _nothing_found(error, method, explorer) from None
    return _induction(written, explorer, factory, spaces)


def _with_abstractions(
    spec: syntax.Spec, factory: EnvFactory | None, method: Method, request: Request
) -> Induction:
    abstraction.require_undecided(spec)
    make, program = prepared(Hierarchy(spec), factory)
    library = abstraction.library_of(program, method.candidates)
    # A plan would favour some effectors and objects, and tie variables together that are not.
    steps = ABSTRACTION_STEPS * (not request.data) if request.steps is None else request.steps
    explorer, probed = _probed(program, make, replace(request, steps=steps, is_active=False))
    try:
        written = Written(*abstraction.select(program, probed, library))
    except NoHierarchy as error:
        raise _nothing_found(error, method, explorer) from None
    return _induction(written, explorer, factory, program.spaces)


def _induction(
    written: Written, explorer: Explorer, factory: EnvFactory | None, spaces: Spaces
) -> Induction:
    hierarchy = Hierarchy(parser.parse(written.text, "<induced>"), factory)
    compile_program(hierarchy, spaces).label_graph()
    return Induction(explorer.model, explorer.steps, written.doubts, written.text, hierarchy)


def _require_wide(program: Program) -> None:
    if not may_be_wide(factors_of(program.spec)):
        raise HierarqError(
            "`chain` needs a real or wide variable to draw start regions in, and there is none; "
            "use --method betweenness for rooms, or --method visa for switches"
        )


def _nothing_found(error: NoHierarchy, method: Method, explorer: Explorer) -> NothingFound:
    experience = explorer.model.experience
    lines = [f"no hierarchy was found in {len(experience):,} steps: {error}."]
    lines += [_remedy(explorer), f"Instead, {alternative_to(method, experience)}."]
    findings = Findings(explorer.model, explorer.steps, _doubts(explorer))
    return NothingFound("\n".join(lines), findings)


def _probed(program: Program, make: EnvFactory, request: Request) -> tuple[Explorer, Audit]:
    starter.check_size(program.spec)
    probes, hierarchy = probes_for(program), program.hierarchy
    probed = Hierarchy(starter.with_stand_in(hierarchy.spec, *probes.declarations))
    explorer = gather(compile_program(probed, program.spaces), make, request, probes.count)
    return explorer, Audit(program, probes, explorer.log.experience(with_probes=True))


def audit(program: Program, make: EnvFactory, request: Request) -> Audited:
    explorer, probed = _probed(program, make, request)
    found, doubts = probed.findings(), _doubts(explorer)
    if not explorer.model.experience.pays.any():
        doubts.append("no reward was seen")
    return Audited(explorer.model, explorer.steps, doubts, found)


def _doubts(explorer: Explorer) -> list[str]:
    doubt = "exploring ended while it was still finding things, so more steps may find more"
    return [doubt] if explorer.is_cut_short else []


def _remedy(explorer: Explorer) -> str:
    if explorer.is_cut_short or not explorer.is_active:
        how = "more --steps" if explorer.is_active else "more --steps, or active exploration"
        return f"That may be too little data. Try {how}, or give a successful episode with --data."
    remedy = (
        "It had stopped finding anything new. If something decides what the agent can do, such as "
        "a key or a switch, add a variable for it under `observe:`. Otherwise train with --flat."
    )
    experience = explorer.model.experience
    if experience.pays.any() or experience.usual_reward > 0:
        return remedy
    return (
        f"{remedy} No reward was seen: a successful episode, given with --data, may show the way."
    )
