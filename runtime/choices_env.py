"""Shows a hierarchy's choices as a Gymnasium environment, for another library to learn."""

from itertools import accumulate
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.hierarchy import Hierarchy, is_frozen
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.choices_view import View
from hierarq.runtime.environments.connecting import wiring_of
from hierarq.runtime.environments.describing import compile_for
from hierarq.runtime.environments.exchange import Exchange
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import Status
from hierarq.runtime.networks.interface import (
    Answers,
    Questions,
    Unteachable,
)
from hierarq.runtime.networks.making import make_learners
from hierarq.runtime.runs.transfer import start_borrowers
from hierarq.runtime.training import MAX_EMPTY_EPISODES

_LANE = np.zeros(1, np.int64)


class _Outside(Unteachable):
    """Passes on the answer that `step` was given. The learning is done elsewhere."""

    answers = Answers()

    def __init__(self, *arguments: Any, **_settings: Any) -> None:
        super().__init__(*arguments)

    def choose(self, questions: Questions, explore: bool) -> Answers:  # noqa: ARG002
        return self.answers


class ChoicesEnv(gymnasium.Env[Any, Any]):
    """A step makes one choice, and runs on to the next. Its reward is the objective on the way."""

    def __init__(self, hierarchy: Hierarchy, make: EnvFactory) -> None:
        choosers = compile_for(hierarchy, make).learners
        shown = [x for x in choosers if not is_frozen(hierarchy.learner_settings(x)[1])]
        if not shown:
            raise HierarqError("this hierarchy has no choice left to learn")
        outside = {"learn": _Outside, "run": None}
        hierarchy = hierarchy.with_settings(
            {f"{x}.{k}": v for x in shown for k, v in outside.items()}
        )
        self.program = program = compile_for(hierarchy, make)
        networks = make_learners(program, lanes=1, seed=0)
        self._machine = Machine(program, [0], networks, start_borrowers(program, networks))
        self._outside = [each for each in networks if isinstance(each, _Outside)]
        plans = [each.plan for each in self._outside]
        self._view = View(self._machine, plans)
        self._first_alternative = [0, *accumulate(each.alternatives for each in plans)]
        self._first_control = [0, *accumulate(each.controls for each in plans)]
        self.observation_space, self.action_space = self._view.space, self._action_space()
        self._env, m = make(), self._machine.state
        self._exchange = Exchange(wiring_of(program), m.inputs[0], m.actions[0])
        self._asker = 0
        self._questions: Questions | None = None  # None unless an episode is under way.
        self._paid, self._steps, self._is_truncated = 0.0, 0, False
        self.render_mode, self.metadata = self._env.render_mode, self._env.metadata

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._machine.seed([int(self.np_random.integers(2**31))])
        for _ in range(MAX_EMPTY_EPISODES):
            obs, info = self._env.reset(seed=seed, options=options)
            self._exchange.report(obs, 0.0, False, False, info)
            self._machine.status[0], seed = Status.OVER, None
            self._paid, self._steps, self._is_truncated = 0.0, 0, False
            self._machine.run_on(True)
            self._run_to_choice()
            if self._questions and not self._is_truncated:
                return self._view.at_choice(self._asker, self._questions.features), self._info()
        raise HierarqError(f"{MAX_EMPTY_EPISODES:,} episodes in a row ended before any choice")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._questions is None:
            raise gymnasium.error.ResetNeeded(
                "call `reset` before `step`, and after an episode ends"
            )
        self._outside[self._asker].answers = self._answers(action, self._questions)
        self._machine.answer()
        self._machine.run_on(False)
        self._run_to_choice()
        m, view = self._machine.state, self._view
        earned = float(m.lanes["episode_return"][0])
        reward, self._paid = earned - self._paid, earned
        obs = (
            view.at_choice(self._asker, self._questions.features)
            if self._questions
            else view.at_end()
        )
        is_over = self._machine.status[0] == Status.OVER
        root_ended = m.frames["outcome"][0, 0] in (Outcome.SUCCEEDED, Outcome.FAILED)
        terminated = bool(is_over and (m.lanes["final"][0] or root_ended))
        truncated = bool((is_over or self._is_truncated) and not terminated)
        info = self._info()
        self._questions = None if terminated or truncated else self._questions
        return obs, reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """Which alternatives are available. With no choice to make, all are."""
        mask = np.full(self._first_alternative[-1], self._questions is None)
        if self._questions:
            first, last = self._first_alternative[self._asker : self._asker + 2]
            mask[first:last] = self._questions.available[0]
        return mask

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _action_space(self) -> spaces.Space[Any]:
        alternative = spaces.Discrete(self._first_alternative[-1])
        if not self._first_control[-1]:
            return alternative
        controls = spaces.Box(-1, 1, (self._first_control[-1],))
        if all(each.plan.alternatives == 1 for each in self._outside):
            return controls
        return spaces.Dict(alternative=alternative, controls=controls)

    def _answers(self, action: Any, questions: Questions) -> Answers:
        if isinstance(self.action_space, spaces.Discrete):
            action = {"alternative": action, "controls": ()}
        elif isinstance(self.action_space, spaces.Box):
            action = {"alternative": 0, "controls": action}
        number, available = int(action["alternative"]), np.flatnonzero(questions.available[0])
        own = number - self._first_alternative[self._asker]
        first, last = self._first_control[self._asker : self._asker + 2]
        controls = np.asarray(action["controls"], float)[None, first:last]
        return Answers(
            own if own in available else available[number % len(available)], controls=controls
        )

    def _run_to_choice(self) -> None:
        """The machine is not told of truncation, so that it shows the choice that would follow."""
        machine, self._questions = self._machine, None
        while (status := machine.status[0]) != Status.OVER:
            if status == Status.ACTING:
                if self._is_truncated:
                    return
                obs, reward, terminated, self._is_truncated, info = self._env.step(
                    self._exchange.action()
                )
                self._exchange.report(obs, reward, terminated, False, info)
            elif isinstance(asker := machine.networks[machine.asked(_LANE)[0]], _Outside):
                self._asker = self._outside.index(asker)
                self._questions = machine.questions(_LANE, asker)
                return
            else:
                machine.answer()
            machine.run_on(bool(status == Status.ACTING))

    def _info(self) -> dict[str, Any]:
        steps = int(self._machine.state.lanes["steps"][0])
        info = {"action_mask": self.action_masks().astype(np.int8), "steps": steps - self._steps}
        self._steps = steps
        return info | {"node": self._outside[self._asker].plan.name}
