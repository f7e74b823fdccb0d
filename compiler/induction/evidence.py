"""Words the evidence for a node, for the comment above it."""

from collections.abc import Sequence

from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.rules import Rule, totals
from hierarq.grammar.diagnostics import counted, in_words

MAX_NAMED = 6


def about_exits(model: CausalModel, target: int, rules: Sequence[Rule]) -> list[str]:
    if not rules:
        return []
    hits, tries = totals(rules)
    moves = sorted({move for each in rules for move in each.moves})
    names = [model.moves.names[each] for each in moves]
    actions = in_words(names, "or") if len(names) <= MAX_NAMED else f"one of {len(names)} actions"
    actions = actions or "arriving"
    where = counted(len(rules), "exit")
    if target == REWARD:
        low, high = (f"{end(each.value for each in rules):.3g}" for end in (min, max))
        earned = low if low == high else f"{low} to {high}"
        return [f"A step earned {earned} in {hits:,} of {tries:,} tries, at {where}."]
    return [f"At {where}, {actions} changed {model.name(target)} in {hits:,} of {tries:,} tries."]


def about_parents(model: CausalModel, target: int) -> list[str]:
    given = model.corrections.given(target)
    parents = [
        f"{model.name(parent)} ({'given' if parent in given else f'{nats:,.0f} nats'})"
        for parent, nats in model.mechanism(target).evidence.items()
    ]
    return (
        [f"That depends on {in_words(parents) or 'nothing else'}."]
        if model.moves_for(target)
        else []
    )
