"""Finds what an environment calls its actions and the parts of its observation."""

import inspect
import re
from enum import EnumMeta

from gymnasium import spaces

from hierarq.runtime.environments.making import Env

Labels = dict[int, str]


def action_labels(env: Env) -> Labels:
    """By number. Empty unless every action has one."""
    base, space = env.unwrapped, env.action_space
    if not isinstance(space, spaces.Discrete):
        return {}
    if hasattr(base, "get_action_meanings"):
        labels = dict(enumerate(base.get_action_meanings()))
    elif isinstance(members := getattr(base, "actions", None), EnumMeta):
        labels = {each.value: each.name for each in members}  # type: ignore[var-annotated]
    else:
        labels = _numbered(env, "Action")
    return labels if set(labels) == set(range(space.start, space.start + space.n)) else {}


def observation_labels(env: Env) -> Labels:
    """For a flat array. Empty unless every item has one."""
    labels, shape = _numbered(env, "Observation"), env.observation_space.shape
    return labels if shape and len(shape) == 1 and set(labels) == set(range(shape[0])) else {}


def _numbered(env: Env, subject: str) -> Labels:
    """Gymnasium's own environments have a numbered list or table under a heading like this."""
    text = inspect.getdoc(env.unwrapped) or ""
    section = re.search(rf"^#+ *{subject} Space(.*?)(?=^#+ |\Z)", text, re.DOTALL | re.MULTILINE)
    rows = re.findall(
        r"^ *[-*|] *(\d+) *[:|] *([^|\n]*[^|\s])", section[1] if section else "", re.M
    )
    return {int(number): label for number, label in reversed(rows)}
