"""The loop that acts, in rounds. Before each it looks at all that is known, and picks a plan."""

from collections.abc import Callable

import numpy as np

from hierarq.compiler.induction.bins import may_be_wide
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.corrections import Corrections
from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.geometry import Grid
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.terrain import Terrain, terrain_of
from hierarq.runtime.environments.making import Env
from hierarq.runtime.exploration.experiments import Experimenter
from hierarq.runtime.exploration.frontier import frontier
from hierarq.runtime.exploration.log import Log
from hierarq.runtime.exploration.roaming import RESTART, Plan, at_random
from hierarq.runtime.exploration.scout import Scout
from hierarq.runtime.exploration.settling import NARROW, WIDE, Aim, Settling
from hierarq.runtime.seeds import Purpose, seeds_for

REPORT_EVERY = 500  # steps
RESURVEY = 1.25  # The terrain is read again when the experience has grown by this factor.
RANDOM_GROWTH = 0.5
STEPS_PER_MOVE = 5_000  # Raises the most steps, for a world with very many moves.

# Told the steps so far and the most to come. It may say to stop.
Observer = Callable[[int, int], bool]


class Explorer:
    def __init__(
        self,
        env: Env,
        log: Log,
        seed: int,
        corrections: Corrections,
        is_active: bool,
        aim: Aim,
    ) -> None:
        self._aim = aim
        self.env, self.log, self.corrections, self.is_active = env, log, corrections, is_active
        self._env_seed, own_seed = seeds_for(Purpose.INDUCTION, seed, 2)
        self._random = np.random.default_rng(own_seed)
        self._experimenter, self._scout = Experimenter(log, self._random), Scout(log, self._random)
        self._settling, self._given = Settling(), len(log)
        self._terrain: Terrain | None = None  # Only for a world with a wide place.
        self._first_pace = WIDE if may_be_wide(log.sensor.factors) else NARROW
        # Given experience is enough if its later part adds nothing to its earlier.
        for part in (WIDE.patience, NARROW.patience) if self._given >= NARROW.fewest else ():
            self._look(log.experience().only(slice(self._given // part)))

    @property
    def steps(self) -> int:
        """Those that it has taken itself."""
        return len(self.log) - self._given

    @property
    def is_cut_short(self) -> bool:
        """Whether it was still finding things when it stopped."""
        return self._settling.is_cut_short(len(self.log))

    def run(self, budget: int | None, observer: Observer) -> None:
        """Takes `budget` steps. With none, it goes on until it has stopped finding things."""
        is_stopped = False
        while True:
            if count := len(self.log):
                self._look(self.log.experience())
            pace, wanted = self._settling.pace, self._settling.enough - count
            is_busy = self.is_active and self.steps and not (self._terrain or self._is_warming_up)
            if is_busy and self._aim is not Aim.MAP and not self._experimenter.is_satisfied:
                wanted = pace.most
            most = max(pace.most, STEPS_PER_MOVE * len(self.log.sensor.moves))
            most, wanted = (most, wanted) if budget is None else (budget, budget)
            if is_stopped or wanted <= 0 or self.steps >= most:
                return
            growth = pace.growth if self.is_active else RANDOM_GROWTH
            length = max(pace.shortest_round, min(int(growth * count), wanted))
            length = max(length, self._first_pace.warm_up - count)
            is_stopped = not self._follow(min(self.steps + length, most), most, observer)

    @property
    def _is_warming_up(self) -> bool:
        return len(self.log) < self._first_pace.warm_up

    def _look(self, experience: Experience) -> None:
        self.model = CausalModel(experience, self.corrections)
        if self._is_warming_up:
            return
        if self._terrain and len(experience) < RESURVEY * len(self._terrain.experience):
            return
        self._terrain = terrain_of(experience)
        if self._terrain:
            self._settling.note_terrain(self._terrain)
            if self._aim is Aim.GOAL:
                self._settling.note_goal(experience)
        elif self._aim is Aim.MAP:
            self._settling.note_map(experience)
        else:
            components = Components(self.model)
            self._settling.note_model(components)
            self._experimenter.prepare(components)

    def _plan(self) -> Plan:
        if self._is_warming_up or not self.is_active:
            holding = self._first_pace is WIDE if self._is_warming_up else bool(self._terrain)
            return at_random(len(self.log.sensor.moves), self._random, holding)
        if self._terrain:
            return self._scout.plan(self._terrain)
        if self._aim is Aim.MAP:
            states = Grid(range(len(self.model.factors)))
            return frontier(self.model.experience, states, (), self.log, self._random)
        return self._experimenter.plan()

    def _follow(self, until: int, most: int, observer: Observer) -> bool:
        env, log, steps = self.env, self.log, self.steps
        if not steps:
            log.start(*env.reset(seed=self._env_seed))
        plan, actions = self._plan(), log.sensor.moves.actions
        while steps < until:
            is_over = (move := next(plan)) == RESTART
            if not is_over:
                answer = env.step(log.sensor.set_action(actions[move]))
                obs, reward, terminated, truncated, info = answer
                log.step(move, obs, reward, terminated, info)
                is_over, steps = terminated or truncated, steps + 1
                if steps % REPORT_EVERY == 0 and not observer(steps, most):
                    return False
            if is_over:
                log.start(*env.reset())
        return True
