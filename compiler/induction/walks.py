"""Fills in a node that crosses a ground with primitive actions."""

import numpy as np

from hierarq.compiler.induction import naming
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.factors import spell_number
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import Draft
from hierarq.compiler.learners import SMALL_TABLE
from hierarq.compiler.types import combinations
from hierarq.grammar.diagnostics import in_words

STAKE = 300  # steps' cost; what a task is paid so that it prefers its goal to an early end
SHORTEST_HORIZON = 10  # steps


def fill_walk(node: Draft, components: Components, ground: tuple[int, ...]) -> None:
    model, experience = components.model, components.model.experience
    moves = tuple(components.moves_of(ground))
    node.alternatives = [model.moves.names[each] for each in moves]
    steps = np.flatnonzero(np.isin(experience.taken, moves))
    blockers = {x for each in ground for x in model.mechanism(each, moves).evidence} - set(ground)
    moved = experience.changed_any(ground)[steps].sum()
    members, others = (in_words(naming.spell_seen(model.factors, x)) for x in (ground, blockers))
    node.evidence = [
        f"These actions changed {members} in {moved:,} of {len(steps):,} tries.",
        f"That depends on {others or 'nothing else'}.",
    ]

    is_task, is_risky = node.kind == "task", experience.ruins[steps].any()
    is_costly = is_task and (experience.rewards[steps] < experience.usual_reward).any()
    seen = {
        *ground,
        *blockers,
        *(model.mechanism(REWARD, moves).evidence if is_risky or is_costly else ()),
    }
    node.sees = naming.spell_seen(model.factors, seen)
    if upset := [
        model.name(x) for x in components.switches if _upsets(components, ground, moves, x)
    ]:
        node.clauses.append(f"fail {' or '.join(f'{each} != prev({each})' for each in upset)}")
        node.evidence.append(f"They can also change {in_words(upset)}, which is for its caller.")
    if is_task and (is_risky or upset):
        stake = spell_number(round(-STAKE * experience.usual_reward, 6))
        reward = f"{stake} if succeeded" if is_risky else f"-{stake} if failed"
        node.clauses.append(f"reward {reward} else 0")
    if not is_task and combinations(model.factors[each].type for each in seen) > SMALL_TABLE:
        # A network tells a wasted step from a saved one only if it looks no farther than it must.
        horizon = max(SHORTEST_HORIZON, *(len(experience.bins[each]) for each in ground))
        node.sees.append("last_action")  # Where states look alike, it keeps it from dithering.
        node.clauses.append(f"learn dqn(gamma={1 - 1 / horizon:.3g})")


def _upsets(
    components: Components, ground: tuple[int, ...], moves: tuple[int, ...], switch: int
) -> bool:
    """Whether the moves change the switch both ways, and the ground does not determine it."""
    rules = [each for each in components.model.rules(switch) if set(each.moves) & set(moves)]
    goes_back = {each.value for each in rules} & {x for each in rules for x in each.sources}
    if len(goes_back) < 2:
        return False
    distinct = components.model.experience.distinct
    return distinct([*ground, switch]) > 1.5 * distinct(ground)
