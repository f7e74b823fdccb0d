"""HI-MAT: keeps the exits that one successful trajectory turned on, and others of their kind."""

import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import all_hold
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.outline import Outline
from hierarq.compiler.induction.root import write_root
from hierarq.compiler.induction.rules import Rule
from hierarq.compiler.induction.tasks import TaskWriter
from hierarq.grammar.diagnostics import in_words

MAX_LISTED = 8


def write(components: Components, outline: Outline, trajectory: np.ndarray) -> None:
    model = components.model
    used = annotate(components, trajectory)
    kinds = {_kind(rule) for rule in used.values()}

    def rules_for(target: int) -> list[Rule]:
        """Another episode may need an exit whose job none of these does."""
        known = model.rules(target)
        kept = [each for each in known if _kind(each) in kinds]
        return [
            x
            for x in known
            if x in kept or not any(y.does_job_of(x, model.controlled) for y in kept)
        ]

    def remark(target: int) -> list[str]:
        steps = [str(step - trajectory[0] + 1) for each, step in sorted(used) if each == target]
        listed = f"step{'s' * (len(steps) > 1)} {in_words(steps[:MAX_LISTED])}"
        return [f"The trajectory needed that at {listed} of {len(trajectory)}."] if steps else []

    touched = model.experience.changed[trajectory].any(axis=0)
    write_root(TaskWriter(components, outline, rules_for, remark), lambda x: bool(touched[x]))


def annotate(components: Components, trajectory: np.ndarray) -> dict[tuple[int, int], Rule]:
    """The causal annotation: back from each payment, the step and the exit that met each need."""
    model = components.model
    experience, used = model.experience, {}
    waiting = [
        (target, step)
        for step in trajectory[experience.pays[trajectory]].tolist()
        for target in (REWARD, *(x for x in components.switches if experience.changed[step, x]))
    ]
    while waiting:
        target, step = link = waiting.pop()
        before, after = experience.states[experience.origins[step] + np.arange(2)]
        fitting = (
            rule
            for rule in model.rules(target)
            if experience.taken[step] in rule.moves
            and (target == REWARD or rule.value == after[target])
            and all_hold(rule.context(experience), before)
        )
        if link in used or (rule := next(fitting, None)) is None:
            continue
        used[link] = rule
        for condition in components.enabled(rule).context(experience):
            earlier = trajectory[
                (trajectory < step) & experience.changed[trajectory, condition.factor]
            ]
            if condition.factor in components.switches and len(earlier):
                waiting.append((condition.factor, int(earlier[-1])))
    return used


def _kind(rule: Rule) -> object:
    return rule.target, rule.moves, tuple(each.column for each in rule.conditions)
