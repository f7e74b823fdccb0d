"""The settings of a run and of each learner: their names, defaults and limits."""

import json
from collections.abc import Mapping
from dataclasses import Field, dataclass, fields
from os import PathLike, fspath
from typing import Any

from hierarq.compiler import classes
from hierarq.compiler import setting_fields as takes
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
    steps: int = takes.count(100_000, least=0)
    seed: int = takes.count(0, least=0)
    gamma: float = takes.number(0.99, high=1)
    n_envs: int | None = takes.count(None, most=4_096)
    workers: int | None = takes.count(None, least=0, most=4_096)
    n_stack: int | None = takes.count(None, most=64)
    threads: int | None = takes.count(None, most=256)
    device: str = takes.setting("auto", f"one of {listing(DEVICES)}", lambda x: x in DEVICES)
    use_model: bool = takes.flag(True)
    timeout: float = takes.number(120.0, low=1)
    checkpoint_seconds: float = takes.number(50.0)


@dataclass(frozen=True)
class LearnerSettings:
    gamma: float | None = takes.number(None, high=1)
    run: str | None = takes.text()
    node: str | None = takes.text()
    frozen: bool = takes.flag(False)


@dataclass(frozen=True)
class TableSettings(LearnerSettings):
    method: str | None = takes.text()
    learning_rate: float | None = takes.number(None, high=1)
    exploration: float | None = takes.number(None, high=1)
    all_states: bool = takes.flag(True)
    relabel: bool = takes.flag(True)


@dataclass(frozen=True)
class NetworkSettings(LearnerSettings):
    net_arch: tuple[int, ...] = takes.shaping(takes.layers(128, 128))
    network: str | None = takes.shaping(takes.text())
    cnn: tuple[tuple[int, int, int], ...] = takes.shaping(
        takes.convolutions((16, 8, 4), (32, 4, 2))
    )
    features_dim: int = takes.shaping(takes.count(128))
    layer_norm: bool = takes.shaping(takes.flag(True))


@dataclass(frozen=True)
class ReplaySettings(NetworkSettings):
    learning_rate: float = takes.number(1e-3)
    anneal: bool = takes.flag(True)
    batch_size: int = takes.count(192)
    buffer_size: int | None = takes.count(None)
    learning_starts: int = takes.count(1_000, least=0)
    train_freq: int | None = takes.count(None)
    gradient_steps: int | None = takes.count(None)
    tau: float | None = takes.number(None, high=1)
    n_steps: int | None = takes.count(None)
    exploration_fraction: float = takes.number(0.2, high=1)
    max_grad_norm: float = takes.number(10.0)
    relabel: bool = takes.flag(True)
    n_sampled_goal: int | None = takes.count(None, least=0)


@dataclass(frozen=True)
class DQNSettings(ReplaySettings):
    caution: float = takes.number(0.003)
    double: bool = takes.flag(True)
    target_update_interval: int | None = takes.count(None)
    exploration_initial_eps: float = takes.number(1.0, high=1)
    exploration_final_eps: float = takes.number(0.005, high=1)


@dataclass(frozen=True)
class SACSettings(ReplaySettings):
    batch_size: int = takes.count(128)
    learning_starts: int = takes.count(200, least=0)
    ent_coef: float | str = takes.setting(
        "auto",
        '"auto" or a number, 0 or more',
        lambda x: x == "auto" or (takes.is_number(x) and x >= 0),
    )
    target_entropy: float | str = takes.setting(
        "auto", '"auto" or a number', lambda x: x == "auto" or takes.is_number(x)
    )
    policy_delay: int = takes.count(2)
    subgoals: str = takes.setting(
        "achieved", f"one of {listing(SUBGOALS)}", lambda x: x in SUBGOALS
    )
    subgoal_testing: float = takes.number(0.3, high=1)


@dataclass(frozen=True)
class PPOSettings(NetworkSettings):
    learning_rate: float = takes.number(5e-4)
    anneal: bool = takes.flag(True)
    n_steps: int = takes.count(128)
    batch_size: int = takes.count(256, least=2)
    n_epochs: int = takes.count(8)
    gae_lambda: float = takes.number(0.95, high=1)
    clip_range: float = takes.number(0.2)
    ent_coef: float = takes.number(0.0)
    vf_coef: float = takes.number(0.5)
    max_grad_norm: float = takes.number(0.5)
    log_std_init: float = takes.number(-0.5, low=-10, high=10)


@dataclass(frozen=True)
class FourierSettings(LearnerSettings):
    order: int = takes.shaping(takes.count(3, most=32))
    learning_rate: float = takes.number(0.1)
    trace_decay: float = takes.number(0.9, high=1)
    exploration: float = takes.number(0.05, high=1)


@dataclass(frozen=True)
class OptionSettings(LearnerSettings):
    options: int = takes.shaping(takes.count(4, most=256))
    deliberation_cost: float = takes.number(0.02)
    exploration: float = takes.number(0.05, high=1)
    tabular: bool = takes.shaping(takes.flag(False))


@dataclass(frozen=True)
class OptionTableSettings(OptionSettings):
    learning_rate: float = takes.number(0.25, high=1)
    policy_decay: float = takes.number(0.002, high=1)


@dataclass(frozen=True)
class OptionCriticSettings(OptionSettings, PPOSettings):
    pass


@dataclass(frozen=True)
class DIAYNSettings(PPOSettings):
    by: str | None = takes.shaping(takes.text())
    blur: float = takes.number(0.0)


@dataclass(frozen=True)
class OwnSettings(LearnerSettings):
    """For a learner of the user's own, which is given any other setting as a keyword."""

    relabel: bool = takes.flag(False)
    n_sampled_goal: int | None = takes.count(None, least=0)


# What other libraries call them.
SYNONYMS = {
    **dict.fromkeys(("lr", "alpha"), "learning_rate"),
    **dict.fromkeys(("total_timesteps", "timesteps", "episodes"), "steps"),
    **dict.fromkeys(("epsilon", "eps"), "exploration"),
    **dict.fromkeys(("hidden_sizes", "layers"), "net_arch"),
    "discount": "gamma",
}
FROZEN = "frozen"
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


def shaping(chosen: LearnerSettings) -> list[str]:
    return [each.name for each in fields(chosen) if each.metadata.get("shapes")]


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
