"""Plays an agent's episodes one at a time, and records them.

Episode n of a seed is the one that `eval` plays with that seed: it follows the earlier ones of its
lane in the same environment.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierarq.compiler.bytecode import NONE, RANDOM_CELL, Chooser, Outcome
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime import MAX_STEPS
from hierarq.runtime.environments.connecting import wiring_of
from hierarq.runtime.environments.exchange import Exchange
from hierarq.runtime.environments.making import Env, EnvFactory, recipe_for
from hierarq.runtime.evaluation import LANES
from hierarq.runtime.inspection.endings import Coroner
from hierarq.runtime.inspection.recording import Call, Recording, Visit
from hierarq.runtime.inspection.situations import Situation, numbers_in
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.machine.state import NOW, Status
from hierarq.runtime.networks.hardware import one_thread
from hierarq.runtime.seeds import Purpose, seeds_for

Watcher = Callable[[Env, int], None]  # Is shown the environment in each state, with its number.
Steerer = Callable[[int, Situation], int]  # Gives the alternative to force at a site, or NONE.

_PAUSED, _ACTING = int(Status.PAUSED), int(Status.ACTING)


class Recorder:
    """Follows the machine from pause to pause."""

    def __init__(self, subject: Subject, number: int = 0, steer: Steerer | None = None) -> None:
        self.subject, self.steer, self.machine = subject, steer, subject.machine
        self.recording = Recording(number)
        self._coroner = Coroner(subject.program, subject.formulas)
        self._stack: list[Call] = []
        m = self.machine.state
        self._lane, self._frames, self._locals = m.lanes[0], m.frames[0], m.locals[0]
        self._sites = m.sites[["chooser", "alternatives"]].tolist()
        self._fills_holes = bool(subject.program.spec.world.state.controls)

    def run_to_action(self) -> bool:
        """From a new state. Gives whether the episode goes on."""
        m, recording, lane = self.machine.state, self.recording, self._lane
        if recording.tape:
            recording.rewards.append(float(lane["objective"]))
        recording.tape.append(self._cells())
        while lane["status"] == _PAUSED:
            top, cut = int(lane["top"]), int(lane["cut"])
            if top == len(self._stack):
                self._begin_call(top)
            if cut > top:
                self._visit(top)
                continue
            if cut == 0 and self._frames["outcome"][0] != Outcome.INTERRUPTED:
                recording.ending = "Root"
            self._coroner.close(self._stack[cut:], self._frames[cut : top + 1], recording)
            del self._stack[cut:]
            self.machine.resume(0)
        if lane["status"] == _ACTING:
            is_discrete = self.subject.program.spaces.is_discrete
            recording.actions.append(m.actions[0].view(np.int64 if is_discrete else float).copy())
        return bool(lane["status"] == _ACTING)

    def _cells(self) -> np.ndarray:
        m = self.machine.state
        cells: np.ndarray = m.memory[0, NOW].take(m.state_cells)
        return cells

    def _begin_call(self, depth: int) -> None:
        program = self.subject.program
        node = program.spec.nodes[program.bytecode.node_names[self._frames["node"][depth]]]
        arguments = self._locals[depth, : len(node.arguments)]
        text = self.subject.words.call(node.name, numbers_in(arguments, node.arguments))
        caller, step = self._stack[-1] if depth else None, len(self.recording)
        self._stack.append(Call(node.name, text, tuple(arguments.tolist()), caller, depth, step))
        self.recording.calls.append(self._stack[-1])

    def _visit(self, top: int) -> None:
        frame, recording = self._frames[top], self.recording
        site, cells = int(frame["site"]), recording.tape[-1]
        stack = self._frames[: top + 1].copy(), self._locals[: top + 1].copy()
        chooser, alternatives = self._sites[site]
        is_choice = chooser != Chooser.WRITTEN
        forced = self.steer(site, (cells, *stack)) if self.steer and is_choice else NONE
        frame["alternative"] = NONE
        self.machine.resume(0, forced)
        taken, offered = int(frame["alternative"]), None
        if is_choice and taken != NONE:
            offered = self.machine.state.offers["available"][0, :alternatives] != 0
            cells = self._cells() if self._fills_holes else cells
        visit = Visit(len(recording), self._stack[-1], site, taken, offered, (cells, *stack))
        recording.visits.append(visit)
        visit.call.visits.append(visit)


@dataclass
class _Lane:
    env: Env
    seed: int | None
    draws: int  # The state of the machine's own random numbers.
    following: int  # The episode that it would play next.


class Player:
    def __init__(
        self,
        subject: Subject,
        seed: int = 0,
        max_steps: int = MAX_STEPS,
        make: EnvFactory | None = None,
        purposes: tuple[Purpose, Purpose] = (
            Purpose.EVALUATION_ENVIRONMENTS,
            Purpose.EVALUATION_MACHINE,
        ),
    ) -> None:
        if max_steps < 1 or seed < 0:
            raise HierarqError("`max_steps` must be 1 or more, and `seed` 0 or more")
        self.subject, self.max_steps = subject, max_steps
        self._make = make or recipe_for(subject.program.hierarchy, subject.factory)
        self._seeds = list(zip(*(seeds_for(each, seed, LANES) for each in purposes), strict=True))
        self._lanes: dict[int, _Lane] = {}
        m = subject.machine.state
        self._exchange = Exchange(wiring_of(subject.program), m.inputs[0], m.actions[0])

    def play(
        self, number: int, watch: Watcher | None = None, steer: Steerer | None = None
    ) -> Recording:
        if number < 0:
            raise HierarqError("episodes are numbered from 0")
        at = number % LANES
        if at in self._lanes and self._lanes[at].following > number:
            self._lanes.pop(at).env.close()
        if at not in self._lanes:
            self._lanes[at] = _Lane(self._make(), self._seeds[at][0], self._seeds[at][1], at)
        lane = self._lanes[at]
        with one_thread(self.subject.learned.networks):
            while lane.following < number:
                self._episode(lane, None, None)
            return self._episode(lane, watch, steer)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.env.close()

    def _episode(self, lane: _Lane, watch: Watcher | None, steer: Steerer | None) -> Recording:
        machine, exchange = self.subject.machine, self._exchange
        recorder = Recorder(self.subject, lane.following, steer)
        recording = recorder.recording
        obs, info = lane.env.reset(seed=lane.seed)
        answer: tuple[Any, ...] = obs, 0.0, False, False, info
        machine.seed([lane.draws])
        machine.status[0] = Status.OVER
        while True:
            exchange.report(*answer)
            if watch:
                watch(lane.env, len(recording))
            machine.advance()
            if not recorder.run_to_action():
                break
            obs, reward, terminated, truncated, info = lane.env.step(exchange.action())
            is_late = len(recording) >= self.max_steps
            answer = obs, reward, terminated, truncated or is_late, info
            if terminated or truncated or is_late:
                late = "truncated" if truncated else "cut off"
                recording.ending = "terminated" if terminated else late
        recording.total = float(machine.state.lanes["episode_return"][0])
        lane.seed, lane.draws = None, int(machine.state.memory[0, NOW, RANDOM_CELL])
        lane.following += LANES
        return recording
