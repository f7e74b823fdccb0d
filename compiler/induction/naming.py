"""Names for induced nodes, from the names of the variables that they change."""

import re
from collections.abc import Iterable, Sequence

from hierarq.compiler.induction.factors import Factor

# For a flag: a pattern of its name, and the verbs for setting it and for clearing it.
VERBS = (
    (r"(?:has|have|holds|holding|carrying|got)_(.+)", "Get", "Use"),
    (r"(.+?)_(?:is_)?open(?:ed)?", "Open", "Close"),
    (r"(.+?)_(?:is_)?unlocked", "Unlock", "Lock"),
    (r"(.+?)_(?:is_)?locked", "Lock", "Unlock"),
    (r"(.+?)_(?:is_)?on", "TurnOn", "TurnOff"),
    (r"((?:light|lamp|switch).*)", "TurnOn", "TurnOff"),
    (r"(?:at|in|on|near)_(.+)", "GoTo", "Leave"),
    (r"(?:is_)?(.+ed)", "Make", "Undo"),
    (r"(?:is_)?(.+)", "Set", "Clear"),
)


def camel(name: str) -> str:
    return "".join(each[:1].upper() + each[1:] for each in re.split(r"[\W_]+", name))


def snake(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def subject(name: str) -> str:
    """The thing that a variable is about: `key` for `has_key`."""
    return snake(_parse(name)[0])


def for_flag(name: str, value: float) -> str:
    thing, sets, clears = _parse(name)
    return (sets if value else clears) + camel(thing)


def for_value(factor: Factor, values: Sequence[float]) -> str:
    if factor.type.count == 2 and factor.type.low == 0 and not factor.labels:
        return for_flag(factor.name, values[0])
    if len(values) == 1:
        return camel(f"set {factor.name} {factor.spell(values[0])}")
    verb = "raise" if values[0] > factor.type.low else "lower"
    return camel(f"{verb if factor.is_ordered else 'set'} {factor.name}")


def _parse(name: str) -> tuple[str, str, str]:
    matches = ((re.fullmatch(pattern, name), sets, clears) for pattern, sets, clears in VERBS)
    return next((found[1], sets, clears) for found, sets, clears in matches if found)


def spell_seen(factors: Sequence[Factor], seen: Iterable[int]) -> list[str]:
    """In the order of `observe`, with a vector by its name if all of it is seen."""
    seen = set(seen)
    in_part = {each.variable for at, each in enumerate(factors) if at not in seen}
    chosen = (factors[at] for at in sorted(seen))
    return list(dict.fromkeys(x.name if x.variable in in_part else x.variable for x in chosen))
