"""The loop that acts, in rounds. Before each it looks at all that is known, and picks a plan."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.induction.bins import may_be_binned
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.model import CausalModel, Corrections
from hierarq.compiler.induction.rules import RELIABLE
from hierarq.compiler.induction.terrain import Terrain
from hierarq.runtime.environments.making import Env
from hierarq.runtime.exploration.experiments import Experimenter
from hierarq.runtime.exploration.log import Log
from hierarq.runtime.exploration.roaming import RESTART, Plan, at_random
from hierarq.runtime.exploration.scout import Scout, regions_of
from hierarq.runtime.seeds import Purpose, seeds_for

REPORT_EVERY = 500  # steps


@dataclass(frozen=True)
class Pace:
    """How long to go on, in steps."""

    warm_up: int  # of random moves
    shortest_round: int
    growth: float  # A round adds this share to the experience.
    fewest: int
    most: int
    patience: int  # It stops at this many times the steps that its last finding took.


NARROW = Pace(200, 200, 0.2, 3_000, 300_000, 2)
WIDE = Pace(2_000, 400, 0.005, 20_000, 1_000_000, 3)
VAGUE_PATIENCE = 6  # times as much, while no reward has been seen or an effect is unexplained
MARGIN = 1.3  # With less than this many times the steps of its last finding, more may be near.
FEW_HITS, MANY_HITS = 8, 200  # How often to see an effect that is explained, and one that is not.
RESURVEY = 1.25


class Explorer:
    def __init__(
        self, env: Env, log: Log, seed: int, corrections: Corrections, is_active: bool
    ) -> None:
        self.env, self.log, self.corrections, self.is_active = env, log, corrections, is_active
        self._env_seed: int | None
        self._env_seed, own_seed = seeds_for(Purpose.INDUCTION, seed, 2)
        self._random = np.random.default_rng(own_seed)
        self._experimenter, self._scout = Experimenter(log, self._random), Scout(log, self._random)
        self._terrain: Terrain | None = None
        self._given, self._last_news = len(log), 0
        self._findings: set[Hashable] = set()
        self.is_settled = False
        self.is_cut_short = True  # Whether it was still finding things when it stopped.
        may_be_wide = any(may_be_binned(each.type) for each in log.sensor.factors)
        self.pace = WIDE if may_be_wide else NARROW
        self._warm_up = self.pace.warm_up
        if (
            self._given > 1
        ):  # Given experience is enough if its second half adds nothing to its first.
            self._look(log.experience().only(slice(self._given // 2)))

    @property
    def steps(self) -> int:
        return len(self.log) - self._given

    def run(self, budget: int | None, observer: Callable[[int, int], bool]) -> None:
        """Takes `budget` steps, or with none, goes on until it has stopped finding things.

        `observer` is told the steps so far and the most that there may be, and can say to stop.
        """
        is_stopped = False
        while True:
            if len(self.log):
                self._look(self.log.experience())
            most = self.pace.most if budget is None else budget
            if self.steps >= most or is_stopped or (self.is_settled and budget is None):
                return
            growth = self.pace.growth if self.is_active else 0.5
            length = max(
                self.pace.shortest_round, int(growth * len(self.log)), self._warm_up - len(self.log)
            )
            is_stopped = not self._follow(
                self._plan(), min(self.steps + length, most), most, observer
            )

    def _look(self, experience: Experience) -> None:
        self.experience, self.model = experience, CausalModel(experience, self.corrections)
        count, terrain = len(experience), self._terrain
        if terrain is None or not terrain.place or count > RESURVEY * len(terrain.experience):
            is_wide = any(each.is_wide for each in experience.bins)
            terrain = self._terrain = Terrain(experience) if is_wide else None
        self.pace = WIDE if terrain and terrain.place else NARROW
        if count < self._warm_up:
            return
        if terrain and terrain.place:
            findings = _outward_findings(terrain) if terrain.experience is experience else set()
            is_satisfied = is_clear = True
            if terrain.objection and count >= self.pace.fewest:
                self.is_settled, self.is_cut_short = True, False
                return
        else:
            components = Components(self.model)
            findings = _causal_findings(components)
            is_clear = all(_is_clear(self.model, each) for each in (*components.switches, REWARD))
            self._experimenter.prepare(components)
            is_satisfied = self._experimenter.is_satisfied or not (self.is_active and self.steps)
        if not findings <= self._findings:
            self._findings |= findings
            self._last_news = count
        enough = max(self.pace.fewest, self.pace.patience * self._last_news)
        is_clear = is_clear and bool(experience.pays.any())
        self.is_settled = is_satisfied and count >= enough * (1 if is_clear else VAGUE_PATIENCE)
        self.is_cut_short = count < max(self.pace.fewest, MARGIN * self._last_news)

    def _plan(self) -> Plan:
        is_warming_up = len(self.log) < self._warm_up
        if is_warming_up or not self.is_active:
            holding = self._warm_up == WIDE.warm_up if is_warming_up else self.pace is WIDE
            return at_random(len(self.log.sensor.moves), self._random, holding)
        if self._terrain and self.pace is WIDE:
            return self._scout.plan(self._terrain)
        return self._experimenter.plan()

    def _follow(
        self, plan: Plan, until: int, most: int, observer: Callable[[int, int], bool]
    ) -> bool:
        env, log = self.env, self.log
        if self._env_seed is not None:
            log.start(*env.reset(seed=self._env_seed))
            self._env_seed = None
        actions, steps = log.sensor.moves.actions, self.steps
        while steps < until:
            is_over = (move := next(plan)) == RESTART
            if not is_over:
                action = log.sensor.set_action(actions[move])
                obs, reward, terminated, truncated, info = env.step(action)
                log.step(move, obs, reward, terminated, info)
                is_over, steps = terminated or truncated, steps + 1
                if steps % REPORT_EVERY == 0 and not observer(steps, most):
                    return False
            if is_over:
                log.start(*env.reset())
        return True


def _causal_findings(components: Components) -> set[Hashable]:
    """What a hierarchy would be built on. The workings of a ground are left to training."""
    model, bins = components.model, components.model.experience.bins
    findings: set[Hashable] = {
        ("values", each, len(bins[each])) for each in model.controlled if not bins[each].is_wide
    }
    for target in (*components.switches, REWARD):
        for rule in model.rules(target):
            value = rule.value if target != REWARD else 0
            findings |= {("exit", target, value, rule.conditions)} if rule.hits > 1 else set()
    return findings


def _is_clear(model: CausalModel, target: int) -> bool:
    rules = model.rules(target)
    hits, tries = sum(each.hits for each in rules), sum(each.tries for each in rules)
    is_explained = hits >= RELIABLE * tries and not model.mechanism(target).hints
    return hits >= (FEW_HITS if is_explained else MANY_HITS)


def _outward_findings(terrain: Terrain) -> set[Hashable]:
    experience = terrain.experience
    regions = len(np.unique(regions_of(terrain).keys(experience.states)))
    best = experience.best_episode()
    payments = min(int(experience.pays[best].sum()), 10)
    return {
        *(("regions", each) for each in range(int(np.log(regions) / np.log(1.2)) + 1)),
        ("payments", payments),
    }
