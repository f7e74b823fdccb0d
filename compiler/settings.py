"""The settings of a run and of each learner: their names, defaults and limits."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from math import inf, isfinite
from typing import Any, TypeVar

from hierarq.grammar.diagnostics import HierarqError, Span, SpecError, listing, suggest


@dataclass(frozen=True)
class Given:
    """A setting's value, and where the spec gave it. One from outside the spec has no span."""

    value: Any
    span: Span | None = None

    def error(self, message: str, remedy: str = "") -> HierarqError:
        if self.span:
            return SpecError(self.span, message, remedy)
        return HierarqError(f"{message}; {remedy}" if remedy else message)


def _setting(default: Any, expected: str, accepts: Callable[[Any], bool]) -> Any:
    return field(default=default, metadata={"expected": expected, "accepts": accepts})


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _is_count(value: Any, least: int) -> bool:
    return _is_number(value) and value == int(value) and least <= value < 2**63


def _count(default: int | None, least: int = 1) -> Any:
    return _setting(default, f"a whole number, {least} or more", lambda x: _is_count(x, least))


def _number(default: float | None, low: float = 0, high: float = inf) -> Any:
    expected = f"a number from {low} to {high}" if high < inf else f"a number, {low} or more"
    return _setting(default, expected, lambda x: _is_number(x) and low <= x <= high)


def _flag(default: bool) -> Any:
    return _setting(default, "`true` or `false`", lambda x: isinstance(x, bool))


def _layers(*default: int) -> Any:
    return _setting(
        default,
        "a list of layer widths, such as [64, 64]",
        lambda x: isinstance(x, list) and all(_is_count(width, 1) for width in x),
    )


TABLE_METHODS = {
    "machine": ("hamq", "alisp"),
    "task": ("maxq", "smdp", "intra_option"),
    "option": ("smdp", "intra_option"),
}


@dataclass(frozen=True)
class TrainSettings:
    steps: int = _count(100_000, least=0)
    seed: int = _count(0, least=0)
    gamma: float = _number(0.99, high=1)
    n_envs: int | None = _count(None)
    workers: int | None = _count(None, least=0)


@dataclass(frozen=True)
class TableSettings:
    method: str | None = _setting(None, "a string", lambda x: isinstance(x, str))
    learning_rate: float | None = _number(None, high=1)
    exploration: float | None = _number(None, high=1)
    all_states: bool = _flag(True)
    relabel: bool = _flag(True)
    gamma: float | None = _number(None, high=1)


@dataclass(frozen=True)
class DQNSettings:
    net_arch: tuple[int, ...] = _layers(128, 128)
    learning_rate: float = _number(1e-3)
    batch_size: int = _count(192)
    buffer_size: int | None = _count(None)
    learning_starts: int = _count(1_000, least=0)
    train_freq: int | None = _count(None)
    gradient_steps: int | None = _count(None)
    target_update_interval: int | None = _count(None)
    tau: float | None = _number(None, high=1)
    n_steps: int | None = _count(None)
    exploration_fraction: float = _number(0.2, high=1)
    exploration_initial_eps: float = _number(1.0, high=1)
    exploration_final_eps: float = _number(0.005, high=1)
    max_grad_norm: float = _number(10.0)
    relabel: bool = _flag(True)
    gamma: float | None = _number(None, high=1)


@dataclass(frozen=True)
class PPOSettings:
    net_arch: tuple[int, ...] = _layers(128, 128)
    learning_rate: float = _number(5e-4)
    n_steps: int = _count(128)
    batch_size: int = _count(256, least=2)
    n_epochs: int = _count(8)
    gae_lambda: float = _number(0.95, high=1)
    clip_range: float = _number(0.2)
    ent_coef: float = _number(0.0)
    vf_coef: float = _number(0.5)
    max_grad_norm: float = _number(0.5)
    log_std_init: float = _number(-0.5, low=-10, high=10)
    gamma: float | None = _number(None, high=1)


LearnerSettings = TableSettings | DQNSettings | PPOSettings
LEARNERS: dict[str, type[LearnerSettings]] = {
    "table": TableSettings,
    "dqn": DQNSettings,
    "ppo": PPOSettings,
}
Settings = TypeVar("Settings", bound=TrainSettings | LearnerSettings)


def plain(name: str, value: Any) -> Any:
    """A value as a run will store it, so that one that cannot be stored is refused at the start."""
    try:
        return json.loads(json.dumps(value, default=lambda array: array.tolist()))
    except (AttributeError, TypeError, ValueError):
        raise HierarqError(f"`{name}` must be made of numbers, text, lists and dicts") from None


def names(*kinds: type[TrainSettings | LearnerSettings]) -> list[str]:
    return list(dict.fromkeys(each.name for kind in kinds for each in fields(kind)))


def reject_unknown(given: Mapping[str, Given], known: Iterable[str], owner: str) -> None:
    known = list(known)
    for name, setting in given.items():
        if name not in known:
            remedy = suggest(name, known, f"its settings are {listing(known)}")
            raise setting.error(f"{owner} has no setting `{name}`", remedy)


def build(kind: type[Settings], given: Mapping[str, Given]) -> Settings:
    """The defaults of `kind`, with those of the given settings that it has."""
    values: dict[str, Any] = {}
    for each in fields(kind):
        if setting := given.get(each.name):
            value, expected = setting.value, each.metadata["expected"]
            if not each.metadata["accepts"](value):
                raise setting.error(f"`{each.name}` must be {expected}, not {value!r}")
            if isinstance(value, list):
                value = tuple(map(int, value))
            values[each.name] = int(value) if expected.startswith("a whole") else value
    return kind(**values)
