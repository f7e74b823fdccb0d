"""The causal graph and the exits, as comments at the end of an induced spec.

There they stay with the spec as it is edited, trained and stored, for a report to read.
"""

import re
from dataclasses import dataclass

from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.model import CausalModel

GRAPH = "# Causal graph, with the evidence in nats:"
EXITS = "# Exits:"
MOST_EXITS = 40
OFTEN = 0.1  # A variable that changes in more of the steps than this has no exits worth the name.

_BLOCK = re.compile(rf"^({GRAPH}|{EXITS})\n(#   .*\n)*", re.MULTILINE)
_EDGES = re.compile(r"^#   (.+?) <- (.+)$", re.MULTILINE)
_PARENT = re.compile(r"(?:^|, )(.+?) \((\d+|given)\)")
_EXIT = re.compile(r"^#   (.+?) -> (\S+) by (.+?)(?: if (.+))? \((\d+) of (\d+)\)$", re.MULTILINE)


@dataclass(frozen=True)
class Record:
    edges: list[tuple[str, str, str]]  # parent, child, evidence
    exits: list[tuple[str, ...]]  # variable, what it becomes, actions, context, successes, tries


def write(model: CausalModel) -> str:
    edges, exits = [], list[str]()
    for target in (*range(len(model.factors)), REWARD):
        given = model.corrections.given(target)
        parents = [
            f"{model.name(parent)} ({'given' if parent in given else f'{max(nats, 0):.0f}'})"
            for parent, nats in model.mechanism(target).evidence.items()
        ]
        edges += [f"#   {model.name(target)} <- {', '.join(parents)}"] * bool(parents)
    rates = model.experience.rates
    rare = [x for x in sorted(model.controlled, key=rates.__getitem__) if 0 < rates[x] < OFTEN]
    for target in (REWARD, *rare):
        found = model.exits(model.name(target))
        for each in found if len(exits) + len(found) <= MOST_EXITS else ():
            how = " or ".join(each.actions) or "arriving"
            where = f" if {each.context}" if each.context else ""
            tally = f"({each.successes} of {each.tries})"
            exits.append(f"#   {each.variable} -> {each.becomes} by {how}{where} {tally}")
    return "\n".join([*[GRAPH] * bool(edges), *edges, *[EXITS] * bool(exits), *exits])


def read(text: str) -> Record:
    own = "".join(each[0] for each in _BLOCK.finditer(text))
    edges = [
        (parent, child, evidence)
        for child, parents in _EDGES.findall(own)
        for parent, evidence in _PARENT.findall(parents)
    ]
    return Record(edges, _EXIT.findall(own))


def without(text: str) -> str:
    return _BLOCK.sub("", text)
