"""Reads a world with wide variables: which say where the agent is, and which count its losses."""

from functools import cached_property

import numpy as np

from hierarq.compiler.induction.experience import Experience

SAMPLE = 20_000  # steps
MAX_PLACE = 3  # dimensions
FINEST = 48  # cells along one dimension of the place
DOOM = 16  # steps; a loss that follows so soon may well have been certain
DENSE = 0.2  # of steps
SLOW = 0.02  # A flag changes in at most this share of steps.


class Terrain:
    def __init__(self, experience: Experience) -> None:
        self.experience = experience
        self.rates = experience.rates
        origins = experience.origins
        runs_on = np.flatnonzero(origins[1:] == origins[:-1] + 1) + 1
        self._sample = runs_on[:: 1 + len(runs_on) // SAMPLE]
        three = (experience.states[origins[self._sample] + at].astype(float) for at in (-1, 0, 1))
        self._earlier, self._now, self._later = three

    @cached_property
    def _pushed(self) -> list[int]:
        """The factors whose speed answers to the last two moves.

        Speed, because a thing that moves by itself keeps time with any agent that repeats itself.
        """
        taken, count = self.experience.taken, len(self.experience.moves)
        if len(self._sample) < 20 * count:
            return []
        moves = np.hstack([np.eye(count)[taken[self._sample - lag]] for lag in (0, 1)])
        surges = self._later - 2 * self._now + self._earlier
        # Ranks keep one leap, such as a return to the start, from outweighing every step.
        surges = np.sign(surges) * np.abs(surges).argsort(axis=0, kind="stable").argsort(axis=0)
        left = surges - moves @ np.linalg.lstsq(moves, surges)[0]
        by_chance = 0.01 + 8 * count / len(self._sample)
        explained = (left.var(axis=0) < (1 - by_chance) * surges.var(axis=0)).nonzero()[0]
        return list(map(int, explained))

    @cached_property
    def strides(self) -> np.ndarray:
        """How far each factor goes in a short step."""
        distances = np.abs(self._later - self._now).T
        return np.array([np.quantile(x[x > 0], 0.25) if x.any() else 1.0 for x in distances])

    @cached_property
    def spans(self) -> np.ndarray:
        states = self.experience.states
        spans: np.ndarray = states.max(axis=0).astype(float) - states.min(axis=0)
        return spans

    @cached_property
    def speeds(self) -> dict[int, int]:
        """The wide factors that say how fast another is changing, and which."""
        wide = [at for at, each in enumerate(self.experience.bins) if each.is_wide]
        if len(self._sample) < 2 or not wide:
            return {}
        values, changes = (_standard(x[:, wide]) for x in (self._later, self._later - self._now))
        agreement = np.abs(values.T @ changes) / len(values) * (1 - np.eye(len(wide)))
        return {x: wide[y.argmax()] for x, y in zip(wide, agreement, strict=True) if y.max() > 0.9}

    @cached_property
    def steered(self) -> list[int]:
        """The factors that the moves push, and those whose speed they push."""
        return sorted({*self._pushed, *(self.speeds[x] for x in self._pushed if x in self.speeds)})

    @cached_property
    def objection(self) -> str:
        """Why no amount of exploring would show a subgoal here, if none would."""
        experience = self.experience
        is_unusual = experience.rewards != experience.usual_reward
        if is_unusual.mean() > DENSE and len(np.unique(experience.rewards)) > 20:
            return "the reward changes at nearly every step, so it marks no subgoal"
        if experience.usual_reward > 0 and not (experience.pays.any() or self.flags):
            return "every step earns the same, so the task is to last, which has no subgoal"
        return ""

    @cached_property
    def place(self) -> list[int]:
        """The wide factors that the agent steers, and that take longest to cross."""
        experience = self.experience
        wide = [x for x in self.steered if experience.bins[x].is_wide and x not in self.speeds]
        wide = [each for each in wide if not experience.factors[each].is_derived] or wide
        crossing = {each: self.spans[each] / self.strides[each] for each in wide}
        slowest = sorted(wide, key=lambda each: -crossing[each])[:MAX_PLACE]
        return sorted(each for each in slowest if 3 * crossing[each] >= crossing[slowest[0]])

    @property
    def cell_widths(self) -> np.ndarray:
        widths: np.ndarray = np.maximum(self.strides, self.spans / FINEST)[self.place]
        return widths

    @cached_property
    def lives(self) -> list[int]:
        """The factors that only count down, for no reward, and that have run out at a bad end."""
        experience, found = self.experience, []
        if experience.ruins.sum() < 2:
            return []
        for factor, bins in enumerate(experience.bins):
            falls = experience.changed[:, factor]
            if bins.is_wide or len(bins) < 3 or not 0 < self.rates[factor] < 0.1:
                continue
            before, after = experience.before(factor), experience.after(factor)
            has_run_out = after[experience.ruins] <= bins.lows[0]
            only_falls = (after[falls] < before[falls]).mean() > 0.98
            if only_falls and has_run_out.mean() > 0.9 and experience.pays[falls].mean() < 0.1:
                found.append(factor)
        return found

    @cached_property
    def omens(self) -> dict[int, float]:
        """The two-valued factors with a value that a loss often follows, and that value."""
        experience, found = self.experience, {}
        is_doomed = experience.leads_to(self.losses(experience), DOOM // 2)
        for factor, bins in enumerate(experience.bins):
            changed = experience.changed[:, factor]
            if len(bins) != 2 or 5 * experience.pays[changed].sum() >= changed.sum():
                continue
            for value in bins.lows:
                shows = experience.before(factor) == value
                if not DOOM < shows.sum() < len(shows) / 2:
                    continue
                if is_doomed[shows].mean() > max(0.4, 2 * is_doomed[~shows].mean()):
                    found[factor] = float(value)
        return found

    @cached_property
    def flags(self) -> list[int]:
        """The narrow factors that seldom change, and are not computed from others."""
        factors, bins = self.experience.factors, self.experience.bins
        narrow = (at for at, x in enumerate(factors) if not (bins[at].is_wide or x.is_derived))
        others = {*self.lives, *self.omens}
        return [each for each in narrow if self.rates[each] <= SLOW and each not in others]

    @cached_property
    def details(self) -> list[int]:
        """The other factors that bear on what a move does."""
        factors = enumerate(self.experience.factors)
        about_place = (at for at, each in factors if each.sources & set(self.place))
        known = {*self.place, *self.flags, *self.lives, *self.omens}
        return sorted({*self.steered, *about_place} - known)

    def unharmed(self, experience: Experience) -> np.ndarray:
        """The steps before any life was lost. Coming back to life elsewhere is no route."""
        has_all = [experience.before(each) >= experience.usual_start[each] for each in self.lives]
        unharmed: np.ndarray = np.all([np.ones(len(experience), bool), *has_all], axis=0)
        return unharmed

    def losses(self, experience: Experience) -> np.ndarray:
        """The steps that lose a life, or the episode."""
        lost = [experience.after(each) < experience.before(each) for each in self.lives]
        any_lost: np.ndarray = np.any([experience.ruins, *lost], axis=0)
        return any_lost


def terrain_of(experience: Experience) -> Terrain | None:
    """None unless the agent steers something wide."""
    if not any(each.is_wide for each in experience.bins):
        return None
    terrain = Terrain(experience)
    return terrain if terrain.place else None


def _standard(values: np.ndarray) -> np.ndarray:
    standard: np.ndarray = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    return standard
