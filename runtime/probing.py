"""Plays a spec with every choice made at random, and reports what really happens."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hierarq.compiler import classes, terms
from hierarq.compiler.analyses.conditions import Condition, conditions_of
from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.checked import Node
from hierarq.compiler.hierarchy import ROOT, is_frozen
from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program
from hierarq.compiler.spaces import path_text
from hierarq.compiler.terms import Form, Term
from hierarq.compiler.vectors import Vector
from hierarq.grammar.diagnostics import Diagnostic, counted, warning
from hierarq.runtime.environments.describing import compile_for
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.inspection.player import Player
from hierarq.runtime.inspection.recording import Call, Recording
from hierarq.runtime.inspection.situations import read
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.networks.interface import (
    Answers,
    Questions,
    Run,
    Unteachable,
)
from hierarq.runtime.runs.transfer import start_borrowers
from hierarq.runtime.training import Training

FEWEST_EPISODES = 5
MOST_ARGUMENTS = 64  # lists of them that one condition is tried with
MOST_EMPTY_EPISODES = 100


class Dice(Unteachable):
    """Picks at random, and learns nothing. It ignores the settings of the learner it replaces."""

    def __init__(self, plan: Network, run: Run, seed: int, **_: Any) -> None:
        super().__init__(plan, run, seed)

    def choose(self, questions: Questions, explore: bool) -> Answers:  # noqa: ARG002
        lots = (1 + self.random.random(questions.available.shape)) * questions.available
        controls = self.random.uniform(-1, 1, (len(lots), self.plan.controls))
        return Answers(lots.argmax(axis=1), controls=controls)


@dataclass(frozen=True)
class Extent:
    """The values that a variable took, in the spec's own words."""

    low: str
    high: str
    domain: str
    remark: str


@dataclass(frozen=True)
class Probe:
    """What `hierarq.probe` saw. `calls` counts each node's calls by how they ended."""

    steps: int
    episodes: int
    variables: dict[str, Extent]
    calls: dict[str, dict[str, int]]
    findings: list[Diagnostic]

    def to_json(self) -> dict[str, Any]:
        """Without the findings, which `check --json` lists among its diagnostics."""
        return {k: v for k, v in asdict(replace(self, findings=[])).items() if k != "findings"}


def probe(
    program: Program, make: EnvFactory, steps: int, seed: int, observer: Callable[[int], None]
) -> Probe:
    subject = _at_random(program, make, seed)
    played: list[Recording] = []
    taken = 0
    with closing(Player(subject, seed, make=make)) as player:
        while taken < steps and (taken or len(played) < MOST_EMPTY_EPISODES):
            player.max_steps = min(steps - taken, max(1, steps // FEWEST_EPISODES))
            played.append(player.play(len(played)))
            observer(taken := taken + len(played[-1]))
    cells = np.concatenate([each.cells for each in played])
    calls: dict[str, list[Call]] = defaultdict(list)
    for call in (call for each in played for call in each.calls):
        calls[call.node].append(call)
    nodes = subject.program.spec.nodes
    findings = [x for node in nodes.values() for x in _findings(subject, node, calls, cells, taken)]
    for leaf, each in subject.program.spec.world.state.inputs.items():
        if each.present and not read(cells, [each.present]).any():
            message = (
                f"`{path_text(leaf.path)}` was never there, in {counted(taken, 'random step')}"
            )
            findings.append(warning("missing-key", each.span, message, "check its spelling"))
    return Probe(
        taken,
        len(played),
        {name: _extent(subject, x, cells) for name, x in subject.words.readouts.items() if x.size},
        {name: _outcomes(calls[name]) for name in nodes},
        findings,
    )


def _at_random(program: Program, make: EnvFactory, seed: int) -> Subject:
    """Frozen nodes act as they have learned to."""
    hierarchy, overrides = program.hierarchy, {"steps": 0, "seed": seed, "workers": 0, "n_envs": 1}
    for name in program.learners:
        if not is_frozen(hierarchy.learner_settings(name)[1]):
            overrides |= {f"{name}.learn": classes.name_of(Dice), f"{name}.run": None}  # type: ignore[dict-item]
    program = compile_for(hierarchy.with_settings(overrides), make)
    return Subject(program, Training(program, make, start_borrowers).run(), None)


def _outcomes(calls: list[Call]) -> dict[str, int]:
    counts = Counter(each.outcome for each in calls)
    return {each.name.lower(): counts[each] for each in Outcome if each is not Outcome.RUNNING}


def _extent(subject: Subject, variable: Vector, cells: np.ndarray) -> Extent:
    values, words, type = read(cells, list(variable.flat)), subject.words, variable.flat[0].type
    low, high = values.min(), values.max()
    domain = "{:g}..{:g}".format(*type.scale) if type.scale else ""
    if all(each.type == type for each in variable.flat) and type.is_finite:
        domain = "..".join(words.number(type, end) for end in (type.low, type.high))
    remark = "never changed" if (values == values[0]).all() else ""
    if type.scale:
        margin = (type.scale[1] - type.scale[0]) / 2
        if low < type.scale[0] - margin or high > type.scale[1] + margin:
            remark = "far outside its scale"
    return Extent(words.number(type, low), words.number(type, high), domain, remark)


def _findings(
    subject: Subject, node: Node, calls: dict[str, list[Call]], cells: np.ndarray, steps: int
) -> Iterator[Diagnostic]:
    own, during = calls[node.name], f"in {counted(steps, 'random step')}"
    silent = [x for x in conditions_of(node) if _never_held(subject, x, own, cells)]
    if not own:
        callers = subject.program.hierarchy.graph.predecessors(node.name)
        if node.name == ROOT or any(calls[each] for each in callers):
            remedy = "check its `when`, and that what comes before its call can succeed"
            yield warning(
                "never-started",
                node.declaration.name.span,
                f"`{node.name}` never started {during}",
                remedy,
            )
    elif (until := node.declaration.until) and not any(x.outcome == Outcome.SUCCEEDED for x in own):
        silent = [each for each in silent if each.kind != "until"]
        message = (
            f"`{node.name}` never succeeded, in {counted(len(own), 'call')} with random choices"
        )
        remedy = "check this condition; if it is just hard, give a `reward` for getting nearer"
        yield warning("never-succeeded", until.span, message, remedy)
    for each in silent:
        remedy = "check it against the ranges that were seen, unless it takes skill to get there"
        yield warning("never-held", each.written.span, f"this never held {during}", remedy)


def _never_held(
    subject: Subject, condition: Condition, calls: list[Call], cells: np.ndarray
) -> bool:
    """In any state that was met, with any arguments that the node was given."""
    node = condition.node
    test: Term = terms.FALSE
    for each in condition.tests[:MOST_ARGUMENTS]:
        test = terms.either(each, test)
    locals = terms.reads([test], Form.LOCAL)
    is_partial = len(condition.tests) > MOST_ARGUMENTS
    if test.is_constant or is_partial or any(each >= len(node.arguments) for each in locals):
        return False
    given = list(dict.fromkeys(each.arguments for each in calls)) if locals else [()]
    if not given or len(given) > MOST_ARGUMENTS:
        return False
    rows = (np.tile(np.array(each, np.int64), (len(cells), 1)) for each in given)
    return not any(subject.formulas.holds(test, cells, each).any() for each in rows)
