"""Says how two nodes differ in what they see and do, so that one cannot stand in for the other."""

from collections.abc import Iterator
from itertools import zip_longest

from hierarq.compiler.bytecode import Effect
from hierarq.compiler.checked import Alternative, Node
from hierarq.compiler.program import Program
from hierarq.compiler.settings import NetworkSettings
from hierarq.compiler.terms import Term


def differences(program: Program, name: str, other: Program, other_name: str) -> Iterator[str]:
    ours, theirs = _signature(program, name), _signature(other, other_name)
    for verb, items in ours.items():
        for here, there in zip_longest(items, theirs[verb], fillvalue="nothing more"):
            if "".join(here.split()) != "".join(there.split()):
                yield f"here it {verb} {here}, and there {there}"


def _signature(program: Program, name: str) -> dict[str, list[str]]:
    node, learner = program.spec.nodes[name], program.learners[name]
    plan = next((each for each in program.networks if name in each.nodes), None)
    # A network's inputs are encoded by their ranges, while a table takes any value.
    seen = [f"`{x.text}` ({_kinds(x.values, plan is not None)})" for x in node.sees]
    passed = [
        f"`{each.name}` ({_kinds(values, plan is not None)})"
        for each in node.parameters
        if (values := tuple(x for x in each.values.flat if x in node.seen_arguments))
    ]
    layout = [f"a {learner.chooser.name.lower()} table"]
    if plan:
        layout = [f"pixels of shape {plan.image}" if plan.image else "no pixels"]
        layout.append("a head for each call" if plan.by_head else "one head")
    if isinstance(given := learner.settings, NetworkSettings):
        layout += [f"`{x}={getattr(given, x)}`" for x in ("net_arch", "network", "cnn")]
    offered = [_offer(program, node, each) for each in node.choices[0].alternatives]
    return {"sees": seen, "is passed": passed, "chooses": offered, "has": layout}


def _kinds(values: tuple[Term, ...], with_ranges: bool) -> str:
    def kind(value: Term) -> str:
        type = value.type
        if type.is_real or not (with_ranges and type.is_finite):
            return "real" if type.is_real else "integer"
        return (
            f"{'label ' * (type.categorical and type.count > 2)}{int(type.low)}..{int(type.high)}"
        )

    kinds = [kind(each) for each in values]
    return f"{len(kinds)} of {kinds[0]}" if len(kinds) > len({*kinds}) == 1 else ", ".join(kinds)


def _offer(program: Program, node: Node, alternative: Alternative) -> str:
    if alternative.effect is Effect.ACT_CONTINUOUSLY:
        return (
            f"actions from {list(program.spaces.action_low)} to {list(program.spaces.action_high)}"
        )
    values = [str(each.value) if each.is_constant else "_" for each in alternative.outputs]
    for hole in alternative.holes:
        values[hole.argument] = f"{hole.low}..{hole.high}"
    if alternative.effect is Effect.ACT:
        return f"action {values[0]}"
    is_valued = node.kind == "task" and program.spec.nodes[str(alternative.target)].kind == "task"
    by_table = is_valued and program.learners[str(alternative.target)].name == "table"
    return f"`{alternative.target}({', '.join(values)})`{' with a table' * by_table}"
