"""Writes a commented first spec for an environment."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite, prod

from hierarq.compiler.constants import FROM_ENVIRONMENT, OUTCOMES
from hierarq.compiler.hierarchy import ROOT
from hierarq.compiler.induction.outline import Outline, comment
from hierarq.compiler.spaces import MAX_FEATURES, Leaf, Spaces, path_text
from hierarq.compiler.types import Sort
from hierarq.grammar import parser
from hierarq.grammar.formatting import formatted

MOST_APART = 32  # Items of a shorter array get a variable each.
MOST_WORDS = 4
FILLER = {"a", "an", "the", "of", "to", "on", "along", "between", "s", "move", "apply", "do"}


@dataclass(frozen=True)
class Facts:
    """What an environment says about itself, beyond its spaces."""

    id: str
    arguments: str
    actions: Mapping[int, str]
    items: Mapping[int, str]  # Labels for the numbers of an observation that is one array.
    scales: list[tuple[float, float]]  # Bounds for the same.
    steps: int


def starter(facts: Facts, spaces: Spaces) -> str:
    names = Outline(parser.parse(""))
    for taken in (*FROM_ENVIRONMENT, *OUTCOMES, "none", "Play", "Reach"):
        names.fresh(taken)
    leaves = [x for x in spaces.leaves if x.path[0] == "obs" and all(x.shape)]
    leaves = [x for x in leaves if x.is_image or prod(x.shape) <= MAX_FEATURES]
    actions = _actions(facts, spaces, names)
    variables = [line for leaf in leaves for line in _variables(leaf, facts, names)]
    keys = [path_text(x.path) for x in spaces.leaves if x.path[0] == "info"][:8]
    also = f" They may also read {', '.join(keys)}." if keys else ""
    parts = [
        comment(f"A first spec for {' '.join(facts.id.split())}. It trains as it is."),
        f"env {json.dumps(facts.id, ensure_ascii=False)} {facts.arguments}\n",
        comment(
            f"Variables are computed at every step. Name what matters, and drop the rest.{also}"
        ),
        *(["observe:", *(f"    {each}" for each in variables), ""] if variables else [""]),
        *actions,
        BODY.format(root=ROOT, goal=_example_goal(variables, leaves), steps=facts.steps),
    ]
    return formatted("\n".join(parts))


BODY = """
# Running starts at {root}. A machine is a program, so write here the order that you know.
machine {root}:
    # do Reach
    do Play

# An option learns for a reward of its own, here the environment's.
option Play:
    reward env_reward

# A subgoal is an option with an end. Write one like this, and call it from {root}.
# option Reach:
#     until {goal}
#     limit 200

train:
    steps = {steps:_}
"""


def _actions(facts: Facts, spaces: Spaces, names: Outline) -> list[str]:
    if not spaces.is_discrete:
        count = len(spaces.action_low)
        real = "one real number" if count == 1 else f"{count} real numbers"
        return [comment(f"An action is {real}, which an option with no `choose` learns to pick.")]
    if not facts.actions:
        count = int(spaces.action_high[0] - spaces.action_low[0]) + 1
        hint = "The environment does not name its actions. To do so, write `actions: left, right`."
        return [comment(hint), f"actions: {names.fresh('act')}[{count}]"]
    labels = [facts.actions[number] for number in sorted(facts.actions)]
    hint = "Leaving out actions that are of no use speeds learning. `name = 5` skips to a number."
    return [comment(hint), f"actions: {', '.join(_names(labels, 'act', names))}"]


def _variables(leaf: Leaf, facts: Facts, names: Outline) -> list[str]:
    source, size = path_text(leaf.path), prod(leaf.shape)
    stem = _identifier("_".join(map(str, leaf.path[1:])), "x")
    if leaf.is_image:
        return [f"{names.fresh(stem if leaf.path[1:] else 'screen')} = {source}"]
    if len(leaf.shape) != 1 or size > MOST_APART:
        stem = stem if leaf.path[1:] else "ram" if "ram" in facts.arguments else "situation"
        is_uniform = len(leaf.low) == len(leaf.high) <= 1 and not leaf.categorical
        domain = _domain(leaf, 0) if is_uniform else ""
        shape = f"  # {' by '.join(map(str, leaf.shape))} numbers" if leaf.shape else ""
        return [f"{names.fresh(stem)}{domain} = {source}{shape}"]
    is_whole = not leaf.path[1:]
    labels = [facts.items[at] for at in range(size)] if is_whole and facts.items else []
    if size == 1 and not is_whole:
        return [f"{names.fresh(stem)}{_domain(leaf, 0)} = {source}[0]"]
    if not labels and not is_whole and not leaf.low:
        return [f"{names.fresh(stem)} = {source}  # {size} numbers"]
    own = _names(labels, stem, names) or [names.fresh(f"{stem}{at}") for at in range(size)]
    lines = []
    for at, name in enumerate(own):
        low, high = facts.scales[at] if is_whole and facts.scales else (0, 0)
        is_scale = isfinite(high - low) and 0 < high - low < 1e6
        domain = _domain(leaf, at) or f": {float(f'{low:.3g}')}..{float(f'{high:.3g}')}" * is_scale
        is_said = not labels or len(_words(labels[at])) <= MOST_WORDS
        lines.append(f"{name}{domain} = {source}[{at}]" + ("" if is_said else f"  # {labels[at]}"))
    return lines


def _domain(leaf: Leaf, at: int) -> str:
    if leaf.sort is Sort.BOOL:
        return ": bool"
    if not leaf.low:
        return ""
    low, high = (ends[at % len(ends)] for ends in (leaf.low, leaf.high))
    return f": {low}..{high}" if high - low < 2**31 else ""


def _names(labels: list[str], stem: str, names: Outline) -> list[str]:
    """Each has the first few words of its label, and more if that is what tells it apart."""
    words = [_words(each) for each in labels]
    short = ["_".join(each[:MOST_WORDS]) for each in words]
    picked = [x if short.count(x) == 1 else "_".join(y) for x, y in zip(short, words, strict=True)]
    return [names.fresh(_identifier(each, stem)) for each in picked]


def _words(label: str) -> list[str]:
    label = re.sub(r"(?<=\s)-(?=\d)", "minus ", re.sub(r"\s\(.*", "", label.lower()))
    return [
        each for each in re.findall(r"[^\W_]+", label.replace("n't", " not")) if each not in FILLER
    ]


def _identifier(text: str, stem: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", text.lower()))
    return name if name[:1].isalpha() else f"{stem}_{name}".rstrip("_")


def _example_goal(variables: list[str], leaves: list[Leaf]) -> str:
    if not variables or leaves[0].is_image:
        return "env_reward > 0"
    name = re.split("[: ]", variables[0])[0]
    index = [0] * len(leaves[0].shape) if variables[0].endswith(" numbers") else ""
    return f"{name}{index or ''} > 0"
