"""The settings of a run and of each learner: their names, defaults and limits."""

import json
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from math import inf, isfinite
from os import PathLike, fspath
from typing import Any

from hierarq.compiler import classes
from hierarq.grammar.diagnostics import HierarqError, SpecError, listing, suggest
from hierarq.grammar.problems import Problems, gathering
from hierarq.grammar.sources import Span


@dataclass(frozen=True)
class Given:
    """A setting's value, and where the spec gave it. One from outside the spec has no span."""

    value: Any
    span: Span | None = None

    def error(self, message: str, remedy: str) -> HierarqError:
        if self.span:
            return SpecError(self.span, message, remedy)
        return HierarqError(f"{message}; {remedy}")


def _setting(default: Any, expected: str, accepts: Callable[[Any], bool]) -> Any:
    return field(default=default, metadata={"expected": expected, "accepts": accepts})


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _is_count(value: Any, least: int) -> bool:
    return _is_number(value) and value == int(value) and least <= value < 2**63


def _count(default: int | None, least: int = 1, most: float = inf) -> Any:
    bounds = f" from {least} to {most:,}" if most < inf else f", {least} or more"
    return _setting(default, f"a whole number{bounds}", lambda x: _is_count(x, least) and x <= most)


def _number(default: float | None, low: float = 0, high: float = inf) -> Any:
    expected = f"a number from {low} to {high}" if high < inf else f"a number, {low} or more"
    return _setting(default, expected, lambda x: _is_number(x) and low <= x <= high)


def _flag(default: bool) -> Any:
    return _setting(default, "`true` or `false`", lambda x: isinstance(x, bool))


def _text() -> Any:
    return _setting(None, "a string", lambda x: isinstance(x, str))


def _is_convolution(layer: Any) -> bool:
    return isinstance(layer, list) and len(layer) == 3 and all(_is_count(x, 1) for x in layer)


def _layers(*default: int) -> Any:
    return _setting(
        default,
        "a list of layer widths, such as [64, 64]",
        lambda x: isinstance(x, list) and all(_is_count(width, 1) for width in x),
    )


NO_BEARING = ("workers", "threads", "device", "timeout", "checkpoint_seconds")  # on what is learned
DEVICES = ("auto", "cpu", "cuda")
SUBGOALS = ("achieved", "likeliest", "as_set")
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
    n_envs: int | None = _count(None, most=4_096)
    workers: int | None = _count(None, least=0, most=4_096)
    n_stack: int | None = _count(None, most=64)
    threads: int | None = _count(None, most=256)
    device: str = _setting("auto", f"one of {listing(DEVICES)}", lambda x: x in DEVICES)
    use_model: bool = _flag(True)
    timeout: float = _number(120.0, low=1)
    checkpoint_seconds: float = _number(50.0)


@dataclass(frozen=True)
class LearnerSettings:
    gamma: float | None = _number(None, high=1)
    run: str | None = _text()
    node: str | None = _text()
    frozen: bool = _flag(False)


@dataclass(frozen=True)
class TableSettings(LearnerSettings):
    method: str | None = _text()
    learning_rate: float | None = _number(None, high=1)
    exploration: float | None = _number(None, high=1)
    all_states: bool = _flag(True)
    relabel: bool = _flag(True)


@dataclass(frozen=True)
class NetworkSettings(LearnerSettings):
    """Those that decide what the weights mean."""

    net_arch: tuple[int, ...] = _layers(128, 128)
    network: str | None = _text()
    cnn: tuple[tuple[int, int, int], ...] = _setting(
        ((16, 8, 4), (32, 4, 2)),
        "a list of [channels, kernel, stride], such as [[16, 8, 4]]",
        lambda x: isinstance(x, list) and all(map(_is_convolution, x)),
    )
    features_dim: int = _count(128)
    layer_norm: bool = _flag(True)


@dataclass(frozen=True)
class ReplaySettings(NetworkSettings):
    learning_rate: float = _number(1e-3)
    anneal: bool = _flag(True)
    batch_size: int = _count(192)
    buffer_size: int | None = _count(None)
    learning_starts: int = _count(1_000, least=0)
    train_freq: int | None = _count(None)
    gradient_steps: int | None = _count(None)
    tau: float | None = _number(None, high=1)
    n_steps: int | None = _count(None)
    exploration_fraction: float = _number(0.2, high=1)
    max_grad_norm: float = _number(10.0)
    relabel: bool = _flag(True)
    n_sampled_goal: int | None = _count(None, least=0)


@dataclass(frozen=True)
class DQNSettings(ReplaySettings):
    caution: float = _number(0.003)
    double: bool = _flag(True)
    target_update_interval: int | None = _count(None)
    exploration_initial_eps: float = _number(1.0, high=1)
    exploration_final_eps: float = _number(0.005, high=1)


@dataclass(frozen=True)
class SACSettings(ReplaySettings):
    batch_size: int = _count(128)
    learning_starts: int = _count(200, least=0)
    ent_coef: float | str = _setting(
        "auto", '"auto" or a number, 0 or more', lambda x: x == "auto" or (_is_number(x) and x >= 0)
    )
    target_entropy: float | str = _setting(
        "auto", '"auto" or a number', lambda x: x == "auto" or _is_number(x)
    )
    policy_delay: int = _count(2)
    subgoals: str = _setting("achieved", f"one of {listing(SUBGOALS)}", lambda x: x in SUBGOALS)
    subgoal_testing: float = _number(0.3, high=1)


@dataclass(frozen=True)
class PPOSettings(NetworkSettings):
    learning_rate: float = _number(5e-4)
    anneal: bool = _flag(True)
    n_steps: int = _count(128)
    batch_size: int = _count(256, least=2)
    n_epochs: int = _count(8)
    gae_lambda: float = _number(0.95, high=1)
    clip_range: float = _number(0.2)
    ent_coef: float = _number(0.0)
    vf_coef: float = _number(0.5)
    max_grad_norm: float = _number(0.5)
    log_std_init: float = _number(-0.5, low=-10, high=10)


@dataclass(frozen=True)
class FourierSettings(LearnerSettings):
    order: int = _count(3, most=32)
    learning_rate: float = _number(0.1)
    trace_decay: float = _number(0.9, high=1)
    exploration: float = _number(0.05, high=1)


@dataclass(frozen=True)
class OptionSettings(LearnerSettings):
    options: int = _count(4, most=256)
    deliberation_cost: float = _number(0.02)
    exploration: float = _number(0.05, high=1)
    tabular: bool = _flag(False)


@dataclass(frozen=True)
class OptionTableSettings(OptionSettings):
    learning_rate: float = _number(0.25, high=1)
    policy_decay: float = _number(0.002, high=1)


@dataclass(frozen=True)
class OptionCriticSettings(OptionSettings, PPOSettings):
    pass


@dataclass(frozen=True)
class DIAYNSettings(PPOSettings):
    by: str | None = _text()
    blur: float = _number(0.0)


@dataclass(frozen=True)
class OwnSettings(LearnerSettings):
    """For a learner of the user's own, which is given any other setting as a keyword."""

    relabel: bool = _flag(False)
    n_sampled_goal: int | None = _count(None, least=0)


# What other libraries call them.
SYNONYMS = {
    **dict.fromkeys(("lr", "alpha"), "learning_rate"),
    **dict.fromkeys(("total_timesteps", "timesteps", "episodes"), "steps"),
    **dict.fromkeys(("epsilon", "eps"), "exploration"),
    **dict.fromkeys(("hidden_sizes", "layers"), "net_arch"),
    "discount": "gamma",
}
FROZEN = "frozen"
SHAPING = (*NetworkSettings.__annotations__, "order", "options", "tabular", "by")  # the weights
LEARNERS: dict[str, type[LearnerSettings]] = {
    "table": TableSettings,
    "dqn": DQNSettings,
    "ppo": PPOSettings,
    "sac": SACSettings,
    "fourier": FourierSettings,
    "option_critic": OptionCriticSettings,
    "diayn": DIAYNSettings,
}
EVERY_KIND: tuple[type[Any], ...] = (TrainSettings, *LEARNERS.values(), OptionTableSettings)
PIXEL_DEFAULTS: dict[str, dict[str, float]] = {
    "dqn": {"batch_size": 32, "learning_rate": 3e-4},
    "sac": {"batch_size": 32, "learning_rate": 3e-4},
    **{x: {"n_epochs": 4, "learning_rate": 3e-4} for x in ("ppo", "option_critic", "diayn")},
}


def plain(name: str, value: Any) -> Any:
    """A value as a run will store it, so that one that cannot be stored is refused at the start."""
    if isinstance(value, type) and name.rpartition(".")[2] in ("learn", "network"):
        return classes.name_of(value)
    if isinstance(value, PathLike):
        return fspath(value)
    try:
        return json.loads(json.dumps(value, default=lambda array: array.tolist()))
    except AttributeError, TypeError, ValueError:
        raise HierarqError(f"`{name}` must be made of numbers, text, lists and dicts") from None


def names(*kinds: type[TrainSettings | LearnerSettings]) -> list[str]:
    return list(dict.fromkeys(name for kind in kinds for name in kind.__dataclass_fields__))


def reject_unknown(
    given: Mapping[str, Given], known: list[str], owner: str, problems: Problems
) -> None:
    for name, setting in given.items():
        if name not in known:
            with problems.attempt():
                remedy = suggest(name, known, f"its settings are {listing(known)}")
                remedy = (
                    f"did you mean `{SYNONYMS[name]}`?" if SYNONYMS.get(name) in known else remedy
                )
                raise setting.error(f"{owner} has no setting `{name}`", remedy)


def build[Settings: TrainSettings | LearnerSettings](
    kind: type[Settings], given: Mapping[str, Given], problems: Problems | None = None
) -> Settings:
    """The defaults of `kind`, with those of the given settings that it has."""
    values: dict[str, Any] = {}
    with gathering(problems) as found:
        for each in (each for each in fields(kind) if each.name in given):
            with found.attempt():
                values[each.name] = _accepted(each, given[each.name])
    return kind(**values)


def _accepted(setting: Field[Any], given: Given) -> Any:
    value, expected = given.value, setting.metadata["expected"]
    if not setting.metadata["accepts"](value):
        default = "" if setting.default is None else f", for {json.dumps(setting.default)}"
        message = f"`{setting.name}` must be {expected}, not {value!r}"
        raise given.error(message, f"change it, or leave it out{default}")
    return _whole(value) if expected.startswith(("a whole", "a list")) else value


def _whole(value: Any) -> Any:
    return tuple(map(_whole, value)) if isinstance(value, list) else int(value)
