"""Distils a run's nodes, and measures the spec that results."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from hierarq.compiler.checked import Node
from hierarq.compiler.induction.factors import UNNAMED
from hierarq.compiler.induction.outline import Outline, comment
from hierarq.grammar.diagnostics import HierarqError, counted
from hierarq.runtime.agent import Agent
from hierarq.runtime.distilling.machines import MachineWriter
from hierarq.runtime.distilling.phrases import Phrases
from hierarq.runtime.distilling.pupils import Pupil, Round, School
from hierarq.runtime.distilling.trees import Tree, candidates
from hierarq.runtime.evaluation import Evaluation
from hierarq.runtime.inspection.player import Player
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.seeds import Purpose

ROUNDS = 8  # The teacher plays the first.
PURPOSES = Purpose.DISTILLATION_ENVIRONMENTS, Purpose.DISTILLATION_MACHINE


@dataclass(frozen=True)
class Distilled:
    """One node's machine."""

    text: str = field(repr=False)
    lines: int
    leaves: int
    agreement: float | None  # The share of its choices that the learner holds best.
    choices: int  # Over which that was measured, in episodes that it had not been fitted to.


@dataclass(frozen=True)
class Distillation:
    """`agent` runs `text`, and `after` is its score on the same episodes as `before`."""

    text: str = field(repr=False)
    agent: Agent = field(repr=False)
    nodes: dict[str, Distilled]
    before: Evaluation = field(repr=False)
    after: Evaluation = field(repr=False)
    env_steps: int

    def to_json(self) -> dict[str, Any]:
        return {
            "nodes": {name: asdict(each) for name, each in self.nodes.items()},
            "mean_return_before": self.before.mean_return,
            "mean_return": self.after.mean_return,
            "before": asdict(self.before),
            "after": asdict(self.after),
            "env_steps": self.env_steps,
        }


class Distiller:
    def __init__(self, subject: Subject, names: list[str], max_lines: int, seed: int) -> None:
        self.subject, self.max_lines, self.seed = subject, max_lines, seed
        program = subject.program
        self.nodes = [program.spec.nodes[each] for each in names]
        self._names = Outline(program.hierarchy.spec)
        actions, self.declaration = subject.words.actions, ""
        if program.spaces.is_discrete and not actions:
            row, numbers = self._names.fresh(UNNAMED), program.spec.world.action_numbers
            actions = {number: f"{row}[{at}]" for at, number in enumerate(numbers)}
            self.declaration = f"actions: {row}[{len(numbers)}]"
        self.pupils = {
            number: Pupil(subject, number, Phrases(program.spec, node, site, actions))
            for number, (node, site) in enumerate(program.sites)
            if node in self.nodes and site.is_choice
        }
        self.steps = 0

    def run(self, steps: int, observer: Callable[[int], None]) -> dict[str, Distilled]:
        with closing(Player(self.subject, self.seed, purposes=PURPOSES)) as player:
            school, rounds = School(self.pupils, player, observer), list[Round]()
            school.play({}, steps // ROUNDS)
            for _ in range(ROUNDS - 1):
                trees = {site: x for node in self.nodes for site, x in self._fit(node).items()}
                rounds.append(school.play(trees, steps // ROUNDS))
                if all(each.all() for each in rounds[-1].agreements.values()):
                    rounds = rounds[-1:]
                    break
        self.steps = school.steps
        best = max(rounds, key=lambda each: (each.mean_return, each.successes))
        return {node.name: self._distilled(node, best) for node in self.nodes}

    def _fit(self, node: Node) -> dict[int, Tree]:
        """The best trees that fit in the lines allowed."""
        offered = {}
        for site, pupil in self._own(node).items():
            lessons = pupil.lessons()
            offered[site] = (
                candidates(lessons, self.max_lines, self.seed) if lessons else [pupil.untaught]
            )
        while (
            len(lines := self._lines(node, trees := {k: x[0] for k, x in offered.items()}))
            > self.max_lines
        ):
            if not (smaller := [each for each in offered.values() if each[1:]]):
                raise HierarqError(
                    f"`{node.name}` needs {len(lines)} lines at least; raise --max-lines"
                )
            max(smaller, key=lambda each: each[0].leaves).pop(0)
        return trees

    def _own(self, node: Node) -> dict[int, Pupil]:
        return {site: each for site, each in self.pupils.items() if each.phrases.node is node}

    def _lines(self, node: Node, trees: dict[int, Tree]) -> list[str]:
        own = {x.phrases.site.span: (x.phrases, trees[site]) for site, x in self._own(node).items()}
        return MachineWriter(node, own, self._names.local).lines()

    def _distilled(self, node: Node, best: Round) -> Distilled:
        sites, lines = list(self._own(node)), self._lines(node, best.trees)
        agrees = np.concatenate([best.agreements.get(site, np.zeros(0)) for site in sites])
        agreement = float(agrees.mean()) if len(agrees) else None
        note = f"Distilled from a {self.subject.program.learners[node.name].name}"
        if agreement is None:
            note += ", but never reached, so it takes what is available first."
        else:
            note += f", which agrees with {agreement:.1%} of its {counted(len(agrees), 'choice')}."
        leaves = sum(best.trees[site].leaves for site in sites)
        return Distilled(
            "\n".join([comment(note), *lines]), len(lines), leaves, agreement, len(agrees)
        )
