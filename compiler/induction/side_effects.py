"""Tells a move's own effects from those that only undo progress."""

import numpy as np

from hierarq.compiler.induction.experience import Experience, commonest

NEARLY_ALL = 0.9  # Leaves room for noise.
SEVERAL = 3


def find_side_effects(experience: Experience, changes: np.ndarray) -> dict[int, dict[int, float]]:
    """For each move, the factors that it only ever sends back, and to what.

    That is a side effect if the move sends back several, or if it has a job of its own and another
    move sends this one back as well. `changes` counts each move's changes to each factor.
    """
    count = len(experience.moves)
    resets: list[dict[int, float]] = [{} for _ in range(count)]
    is_sure = np.zeros(changes.shape, bool)
    for factor, bins in enumerate(experience.bins):
        if bins.is_wide or len(bins) < 2:
            continue
        steps = np.flatnonzero(experience.changed[:, factor])
        if not len(steps):
            continue
        moves, after = (
            experience.taken[steps],
            experience.states[experience.origins[steps] + 1, factor],
        )
        home = (
            experience.usual_start[factor] if experience.starts_alike[factor] else commonest(after)
        )
        sent_home = np.bincount(moves, after == home, count)
        away = np.bincount(experience.taken, experience.before(factor) != home, count)
        is_sure[:, factor] = sent_home > away / 2
        for move in np.flatnonzero(sent_home > NEARLY_ALL * changes[:, factor]):
            resets[move][factor] = float(home)

    found = {}
    for move, homes in enumerate(resets):
        are_flags = sum(len(experience.bins[each]) == 2 for each in homes) >= SEVERAL
        homes = {k: x for k, x in homes.items() if are_flags or experience.starts_alike[k]}
        if len(homes) == 1:
            [factor] = homes
            has_own_job = (changes[move] > changes.sum(axis=0) / 2).any()
            has_other_way = (
                len(experience.bins[factor]) == 2 and np.delete(is_sure[:, factor], move).any()
            )
            homes = homes if has_own_job and has_other_way else {}
        if homes:
            found[move] = homes
    return found
