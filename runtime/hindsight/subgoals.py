"""A manager's subgoals: replaced by what was achieved, and charged for when a test misses them."""

from dataclasses import replace

import numpy as np

from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.compiler.checked import Alternative, Hole, Node
from hierarq.compiler.program import Program
from hierarq.runtime.hindsight.tape import Tape
from hierarq.runtime.machine.state import Records
from hierarq.runtime.networks.interface import Transitions


class Subgoal:
    """An alternative with holes for its child's goals."""

    def __init__(self, number: int, child: Node, holes: list[Hole]) -> None:
        self.number, self.child = number, child
        self.arguments = [each.argument for each in holes]
        self.controls = np.array([each.control for each in holes])
        self.low, self.high = np.array([(each.low, each.high) for each in holes]).T

    def as_controls(self, values: np.ndarray) -> np.ndarray:
        controls: np.ndarray = 2 * (values - self.low) / (self.high - self.low) - 1
        return controls.clip(-1, 1)

    def as_values(self, controls: np.ndarray) -> np.ndarray:
        values: np.ndarray = self.low + (controls + 1) / 2 * (self.high - self.low)
        return values


def subgoals_of(program: Program, node: Node) -> list[Subgoal]:
    def found(number: int, alternative: Alternative) -> list[Subgoal]:
        child = program.spec.nodes[str(alternative.target)]
        holes = [each for each in alternative.holes if each.argument in child.goals]
        return [Subgoal(number, child, holes)] if holes else []

    alternatives = enumerate(node.choices[0].alternatives)
    return [each for number, x in alternatives if x.holes for each in found(number, x)]


def achieved_controls(
    tape: Tape, subgoals: list[Subgoal], real: Transitions, stretches: Records
) -> np.ndarray:
    """The controls that would have asked for the state in which each child ended."""
    controls = real.controls.copy()
    for subgoal in subgoals:
        rows = np.flatnonzero(real.alternatives == subgoal.number)
        snapshots = tape.at(stretches["lane"][rows], stretches["end"][rows])
        blank = np.zeros((len(rows), len(subgoal.child.arguments)), np.int64)
        fits, achieved = tape.achieved(subgoal.child.name, snapshots, blank)
        values = achieved.view(np.float64)[:, subgoal.arguments]
        fits &= np.isfinite(values).all(axis=1)
        controls[np.ix_(rows[fits], subgoal.controls)] = subgoal.as_controls(values[fits])
    return controls


class Penalties:
    """A missed subgoal is given the lowest value that the rewards so far allow."""

    lasting = ("lowest",)

    def __init__(self, subgoals: list[Subgoal]) -> None:
        self.can_miss = [each.number for each in subgoals if each.child.declaration.until]
        self.lowest = 0.0

    def missed(self, real: Transitions, on_test: np.ndarray) -> np.ndarray:
        for_ever = real.rewards / np.maximum(1 - real.discounts, 1e-2)
        self.lowest = min(self.lowest, float(for_ever.min()))
        gave_up = (real.child_outcomes == Outcome.FAILED) | (
            real.child_outcomes == Outcome.TIMED_OUT
        )
        return np.flatnonzero(on_test & gave_up & np.isin(real.alternatives, self.can_miss))

    def charged(self, missed: Transitions) -> Transitions:
        nobody = np.full(len(missed), NONE)
        return replace(
            missed,
            streams=nobody,
            outcomes=nobody,
            rewards=np.full_like(missed.rewards, self.lowest),
            discounts=np.zeros_like(missed.discounts),
        )
