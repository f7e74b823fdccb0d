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
    homes, sent, could = _returns(experience)
    is_flag = np.array([len(each) == 2 for each in experience.bins])
    found = {}
    for move, only_returns in enumerate(sent > NEARLY_ALL * changes):
        # With a random start, only a like fate for several flags shows which way is back.
        has_home = experience.starts_alike | ((only_returns & is_flag).sum() >= SEVERAL)
        undone = np.flatnonzero(only_returns & has_home).tolist()
        if len(undone) == 1:
            has_own_job = (changes[move] > changes.sum(axis=0) / 2).any()
            has_other_way = np.delete(sent > could / 2, move, axis=0)[:, undone].any()
            undone = undone if has_own_job and has_other_way and is_flag[undone].all() else []
        if undone:
            found[move] = {each: float(homes[each]) for each in undone}
    return found


def _returns(experience: Experience) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each factor's home. Then, by move and factor: how often it went home, and could have."""
    count, homes = len(experience.moves), experience.usual_start.copy()
    sent, could = np.zeros((2, count, len(homes)))
    for factor in np.flatnonzero(experience.rates):
        if experience.bins[factor].is_wide:
            continue
        steps = np.flatnonzero(experience.changed[:, factor])
        after = experience.states[experience.origins[steps] + 1, factor]
        if not experience.starts_alike[factor]:
            # Then it is the value that the most moves lead to.
            homes[factor] = commonest(np.unique([experience.taken[steps], after], axis=1)[1])
        is_away = experience.before(int(factor)) != homes[factor]
        sent[:, factor] = np.bincount(experience.taken[steps], after == homes[factor], count)
        could[:, factor] = np.bincount(experience.taken, is_away, count)
    return homes, sent, could
