"""Hindsight goals: a call's transitions are told again, with other arguments."""

from dataclasses import replace

import numpy as np

from hierarq.compiler.networks import Network
from hierarq.compiler.terms import Form, reads
from hierarq.runtime.hindsight.tape import Tape
from hierarq.runtime.machine.state import Cells, Records
from hierarq.runtime.networks.interface import Transitions

WORTH_RETELLING = 64  # transitions


class Goals:
    """A goal becomes what its call went on to achieve. With no goal, another call lends its
    arguments."""

    def __init__(self, plan: Network, tape: Tape, random: np.random.Generator) -> None:
        self.plan, self.tape, self.random = plan, tape, random
        self.node = node = tape.program.spec.nodes[plan.name]
        changed = node.goals or set(range(len(node.arguments)))
        # An alternative that passes those arguments on would have done something else.
        self.stays_the_same = np.array(
            [not changed & reads(x.outputs, Form.LOCAL) for x in node.choices[0].alternatives]
        )
        self.waiting: list[tuple[Transitions, Records, Cells]] = []
        self.fresh = 0

    def add(
        self, transitions: Transitions, stretches: Records, arguments: Cells, running: np.ndarray
    ) -> list[Transitions]:
        """Gives what can be retold by now. `running` numbers the calls that have not ended."""
        self.waiting.append((transitions, stretches, arguments))
        self.fresh += len(transitions)
        if (
            self.fresh < WORTH_RETELLING
            and self._ages(self.waiting[0][1]).max() < self.tape.length // 2
        ):
            return []
        batches, *columns = zip(*self.waiting, strict=True)
        transitions, (stretches, arguments) = (
            Transitions.joined(batches),
            map(np.concatenate, columns),
        )
        ages = self._ages(stretches)
        about_to_be_lost = np.isin(
            stretches["call"], stretches["call"][ages >= self.tape.length // 2]
        )
        waits = np.isin(stretches["call"], running) & ~about_to_be_lost
        self.waiting, self.fresh = [], 0
        if waits.any():
            self.waiting.append((transitions[waits], stretches[waits], arguments[waits]))

        is_ready = (
            ~waits & (ages < self.tape.length) & self.stays_the_same[stretches["alternative"]]
        )
        rows = np.flatnonzero(is_ready).repeat(self.plan.learner.retellings)
        if self.node.goals:
            fits, others = self._achieved_later(stretches, arguments, rows)
            rows, others = rows[fits], others[fits]
        else:
            others = self.random.choice(arguments, len(rows))
        return [self._retold(transitions[rows], stretches[rows], others)] if len(rows) else []

    def _ages(self, stretches: Records) -> np.ndarray:
        ages: np.ndarray = self.tape.clock[stretches["lane"]] - stretches["start"]
        return ages

    def _achieved_later(
        self, stretches: Records, arguments: Cells, rows: np.ndarray
    ) -> tuple[np.ndarray, Cells]:
        calls, call_of = np.unique(stretches["call"], return_inverse=True)
        ends = np.zeros(len(calls), np.int64)
        np.maximum.at(ends, call_of, stretches["end"])
        times = self.random.integers(stretches["end"][rows], ends[call_of[rows]], endpoint=True)
        snapshots = self.tape.at(stretches["lane"][rows], times)
        return self.tape.achieved(self.node.name, snapshots, arguments[rows])

    def _retold(self, real: Transitions, stretches: Records, arguments: Cells) -> Transitions:
        retold = self.tape.retold(self.plan, stretches, arguments)
        # A subgoal that was missed was missed whatever its setter was after.
        is_penalty = stretches["is_penalty"] != 0
        retold.rewards[is_penalty], retold.discounts[is_penalty] = real.rewards[is_penalty], 0
        retold = replace(retold, controls=real.controls, evidence=real.evidence)
        return retold[retold.applies[:, 0] > 0]
