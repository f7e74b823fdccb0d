"""HIRO's off-policy correction: a stored subgoal becomes the one under which the child, as it is
now, would most nearly repeat what it did."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hierarq.compiler.bytecode import NONE
from hierarq.runtime.hindsight.subgoals import Subgoal
from hierarq.runtime.hindsight.tape import Tape
from hierarq.runtime.machine.state import Cells, Records, State
from hierarq.runtime.networks.interface import Learner, Questions, Transitions

if TYPE_CHECKING:  # It would load torch.
    from hierarq.runtime.networks.replay import Batch

WITNESSES = 4  # of the child's choices, evenly spread
GUESSES = 6  # around the achieved state; that and the stored subgoal are candidates too
SPREAD = 0.25


class Correction:
    def __init__(
        self,
        tape: Tape,
        m: State,
        subgoals: list[Subgoal],
        networks: Sequence[Learner],
        random: np.random.Generator,
    ) -> None:
        self.tape, self.m, self.random = tape, m, random
        by_node = {name: each for each in networks for name in each.plan.nodes}
        self.children = [
            (each, by_node[each.child.name])
            for each in subgoals
            if each.child.name in by_node and each.child.kind != "machine"
        ]
        controls = m.controls.shape[1]
        self.evidence = np.dtype(
            [
                ("is_given", bool),
                ("arguments", np.int64, (m.locals.shape[2],)),
                ("achieved", np.float32, (controls,)),
                ("snapshots", np.int64, (WITNESSES, len(m.state_cells))),
                ("alternatives", np.int64, (WITNESSES,)),
                ("controls", np.float32, (WITNESSES, controls)),
            ]
        )
        # For each of the manager's streams: when its child chose, and what.
        self.choices: dict[int, list[tuple[int, int, np.ndarray]]] = {}

    def answered(self, lanes: np.ndarray, streams: np.ndarray, is_manager: bool) -> None:
        """A child's stream is the one after its caller's."""
        for lane, stream in zip(lanes.tolist(), streams.tolist(), strict=True):
            if (so_far := self.choices.get(stream - 1)) is not None:
                alternative = self.m.experience["alternative"][stream]
                so_far.append((self.tape.clock[lane], alternative, self.m.controls[stream].copy()))
            if is_manager:
                self.choices[stream] = []

    def gather(
        self, real: Transitions, stretches: Records, arguments: Cells, achieved: np.ndarray
    ) -> np.ndarray:
        """`arguments` are those of each stream's last call."""
        evidence = np.zeros(len(real), self.evidence)
        evidence["achieved"][:, : achieved.shape[1]] = achieved
        for each, stream, stretch in zip(evidence, real.streams.tolist(), stretches, strict=True):
            choices = self.choices.pop(stream, [])
            if choices and stretch["end"] - stretch["start"] < self.tape.length:
                picks = np.linspace(0, len(choices) - 1, WITNESSES).round().astype(int)
                times, alternatives, controls = zip(*(choices[at] for at in picks), strict=True)
                each["is_given"], each["arguments"] = True, arguments[stream + 1]
                each["snapshots"] = self.tape.at(stretch["lane"], np.array(times))
                each["alternatives"], each["controls"] = alternatives, controls
        return evidence

    def __call__(self, batch: Batch) -> np.ndarray:
        controls = batch.controls.copy()
        for subgoal, child in self.children:
            rows = np.flatnonzero(
                (batch.alternatives == subgoal.number) & batch.evidence["is_given"]
            )
            if len(rows):
                holes = np.ix_(rows, subgoal.controls)
                controls[holes] = self._likeliest(
                    subgoal, child, controls[holes], batch.evidence[rows]
                )
        return controls

    def _likeliest(
        self, subgoal: Subgoal, child: Learner, stored: np.ndarray, evidence: np.ndarray
    ) -> np.ndarray:
        achieved = evidence["achieved"][:, None, subgoal.controls]
        guesses = self.random.normal(achieved, SPREAD, (len(stored), GUESSES, stored.shape[1]))
        candidates = np.hstack([stored[:, None], achieved, guesses.clip(-1, 1)])
        shape = (*candidates.shape[:2], WITNESSES)

        arguments = evidence["arguments"][:, None].repeat(shape[1], axis=1)
        arguments.view(np.float64)[..., subgoal.arguments] = subgoal.as_values(candidates)
        snapshots = evidence["snapshots"][:, None].repeat(shape[1], axis=1)
        questions = self._questions(
            child,
            snapshots.reshape(-1, snapshots.shape[-1]),
            arguments.reshape(-1, arguments.shape[-1]).repeat(WITNESSES, axis=0),
        )
        answers = child.choose(questions, explore=False)
        picked = np.broadcast_to(answers.alternatives, len(questions.streams)).reshape(shape)
        errors = (picked != evidence["alternatives"][:, None]).astype(float)
        if answers.controls is not None and (size := child.plan.controls):
            before = evidence["controls"][:, None, :, :size].clip(-1, 1)
            errors += np.square(answers.controls.clip(-1, 1).reshape(*shape, -1) - before).sum(
                axis=3
            )
        best: np.ndarray = candidates[np.arange(len(stored)), errors.sum(axis=2).argmin(axis=1)]
        return best

    def _questions(self, child: Learner, snapshots: Cells, arguments: Cells) -> Questions:
        program, plan, film = self.tape.program, child.plan, child.run.film
        site = program.bytecode.sites[program.site_of(plan.name)]
        _, outputs = self.tape.evaluate(site["features"], snapshots, arguments, plan.width)
        features = np.nan_to_num(outputs.view(np.float64)).astype(np.float32)
        rows = len(features)
        available = np.ones((rows, plan.alternatives), bool)
        pixels = film.stacks(features) if film and plan.image else None
        return Questions(np.full(rows, NONE), np.zeros(rows, np.int64), features, available, pixels)
