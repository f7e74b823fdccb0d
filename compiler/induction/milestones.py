"""What the best episode in a world with wide variables achieved, and where."""

from dataclasses import dataclass

import numpy as np

from hierarq.compiler.induction.conditions import Column, Condition
from hierarq.compiler.induction.terrain import SLOW, Terrain

SCATTER = 1 / 6  # An event has a place if it strays by less than this share of the world.
NEEDED = 0.9  # The share of like payments that a flag must have come before.
MAX_PAYMENTS = 12


@dataclass(frozen=True)
class Milestone:
    step: int
    flag: Condition | None  # What it sets, if it is more than a payment.
    pay: float
    count: int  # How often it has been seen.
    place: list[tuple[Column, float]]  # Where it happens, if anywhere in particular.
    lasts: bool = False  # Whether it goes on paying.


def find_milestones(terrain: Terrain, steps: np.ndarray) -> list[Milestone]:
    """The episode's payments, and the changes of flags without which each has never come."""
    experience, found = terrain.experience, dict[int, Milestone]()
    has_just_paid = np.append(False, experience.pays[:-1] & (np.diff(experience.origins) == 1))
    begins_to_pay, flips = experience.pays & ~has_just_paid, experience.changed[:, terrain.flags]
    for step in steps[begins_to_pay[steps]][:MAX_PAYMENTS].tolist():
        alike = begins_to_pay & (flips == flips[step]).all(axis=1)
        for flag in terrain.flags:
            changes = steps[experience.changed[steps, flag] & (steps < step)]
            before = experience.before(flag)
            is_needed = (before[alike] == before[step]).mean() >= NEEDED
            if len(changes) and is_needed and before[step] != before[changes[0]]:
                found.setdefault(int(changes[-1]), _setting(terrain, int(changes[-1]), flag))
        if flags := [each for each in terrain.flags if experience.changed[step, each]]:
            found[step] = _setting(terrain, step, flags[0])
        else:
            lasts = experience.pays.sum() > 3 * begins_to_pay.sum()
            pay = float(experience.rewards[step])
            found[step] = Milestone(
                step, None, pay, int(alike.sum()), _place(terrain, alike), lasts
            )
    return [found[each] for each in sorted(found)]


def _setting(terrain: Terrain, step: int, flag: int) -> Milestone:
    experience = terrain.experience
    after = experience.after(flag)
    alike = experience.changed[:, flag] & (after == after[step])
    pay = float(experience.rewards[step]) if experience.pays[step] else 0.0
    place = _place(terrain, alike)
    if not place and experience.starts_alike[terrain.place].all():
        place = _place(terrain, np.arange(len(alike)) == step)  # One of several, such as doors.
    return Milestone(step, Condition.equal(flag, after[step].item()), pay, int(alike.sum()), place)


def _place(terrain: Terrain, events: np.ndarray) -> list[tuple[Column, float]]:
    """For each dimension: a value, or a gap from something that lies still."""
    experience = terrain.experience
    # Before the step, since whatever marks the place may move on when it is reached.
    states = experience.states[experience.origins[events]].astype(float)
    still = [at for at, x in enumerate(experience.bins) if x.is_wide and terrain.rates[at] < SLOW]
    place = []
    for factor in terrain.place:
        columns = [Column(factor), *(Column(factor, each) for each in still if len(states) > 3)]
        column = min(columns, key=lambda each: each.read(states).std() * len(each.factors))
        if column.read(states).std() < SCATTER * terrain.spans[factor]:
            place.append((column, float(np.median(column.read(states)))))
    return place if len(place) == len(terrain.place) else []
