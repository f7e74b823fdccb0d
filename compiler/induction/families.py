"""Folds exits that differ only in their constants into one, with a key."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from hierarq.compiler.induction.conditions import Column, Condition, is_run
from hierarq.compiler.induction.rules import Rule, totals


@dataclass(frozen=True)
class Family:
    """With several rules, there is one for each value of the `key`, in order."""

    rules: tuple[Rule, ...]
    key: int | None = None  # A factor, or the rules' own target if the key is the value it gets.
    keys: tuple[float, ...] = ()

    def varying(self) -> set[Column]:
        first, *others = self.rules
        return {x.column for rule in others for x in rule.conditions if x not in first.conditions}


def fold(
    rules: Iterable[Rule],
    given: Collection[int],
    by_value: bool,
    can_follow: Callable[[list[Condition], tuple[float, ...]], bool],
) -> list[Family]:
    """A key is the value that a rule gives, if `by_value`, or one of the `given` factors.

    `can_follow` says whether one column's conditions can be written in terms of such keys.
    """
    groups: dict[object, list[Rule]] = {}
    for rule in rules:
        shape = tuple(
            x.column if x.is_point and x.column.origin is None else x for x in rule.conditions
        )
        groups.setdefault((rule.moves, shape, rule.goal), []).append(rule)
    families = []
    for group in groups.values():
        family = _folded(group, given, by_value, can_follow) if len(group) > 1 else None
        families += [family] if family else [Family((each,)) for each in group]
    return families


def _folded(
    group: list[Rule],
    given: Collection[int],
    by_value: bool,
    can_follow: Callable[[list[Condition], tuple[float, ...]], bool],
) -> Family | None:
    varying = Family(tuple(group)).varying()
    candidates = (
        [group[0].target] if by_value else sorted(x.factor for x in varying if x.factor in given)
    )
    for key in candidates:
        keyed = {
            rule.value if by_value else _on(rule, Column(key)).values[0]: rule for rule in group
        }
        keys = tuple(sorted(keyed))
        rules = tuple(keyed[each] for each in keys)
        followers = varying if by_value else varying - {Column(key)}
        if len(keys) < len(group):
            continue
        if not (followers or by_value):
            conditions = (
                Condition.equal(key, *keys) if x.column == Column(key) else x
                for x in rules[0].conditions
            )
            hits, tries = totals(rules)
            return Family(
                (replace(rules[0], conditions=tuple(conditions), hits=hits, tries=tries),)
            )
        if is_run(keys) and all(
            can_follow([_on(x, column) for x in rules], keys) for column in followers
        ):
            return Family(rules, key, keys)
    return None


def _on(rule: Rule, column: Column) -> Condition:
    return next(each for each in rule.conditions if each.column == column)
