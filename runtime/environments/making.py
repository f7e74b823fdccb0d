"""Builds the environment that a spec names."""

import importlib
import io
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from hierarq.compiler.hierarchy import Construction, Hierarchy
from hierarq.grammar.diagnostics import HierarqError, SpecError, suggest

Env = gymnasium.Env[Any, Any]
EnvFactory = Callable[[], Env]

# Packages that register environments when they are imported.
PLUGINS = ("ale_py", "gymnasium_robotics", "minigrid")


@dataclass(frozen=True)
class Recipe:
    """Makes an environment, in this process or in a worker."""

    base: EnvFactory
    wrappers: list[Construction]

    def __call__(self) -> Env:
        env = self.base()
        if not isinstance(env, gymnasium.Env):
            raise HierarqError(f"`env` must make a `gymnasium.Env`, but it made {env!r}")
        if hasattr(env.unwrapped, "ale"):
            env = _RamInInfo(env)
        for wrapper in self.wrappers:
            env = _wrap(env, wrapper)
        return env


@dataclass(frozen=True)
class _Registered:
    registration: EnvSpec
    declaration: Construction

    def __call__(self) -> Env:
        arguments = {"disable_env_checker": True, **self.declaration.arguments}
        if (package := str(self.registration.entry_point).partition(".")[0]) in PLUGINS:
            _import_quietly(package)
        try:
            return gymnasium.make(self.registration, **arguments)
        except Exception as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            message = f"cannot make `{self.declaration.name}`: {cause or type(error).__name__}"
            raise SpecError(self.declaration.span, message) from error


class _RamInInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Lets conditions read an Atari's RAM, whatever the observation is."""

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**options)
        return obs, self._with_ram(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated, self._with_ram(info)

    def _with_ram(self, info: dict[str, Any]) -> dict[str, Any]:
        return info | {"ram": self.unwrapped.ale.getRAM()}  # type: ignore[attr-defined]


def recipe_for(hierarchy: Hierarchy, factory: EnvFactory | None = None) -> Recipe:
    if factory is not None:
        if not callable(factory):
            raise HierarqError("`env` must be a function that makes a new environment at each call")
        return Recipe(factory, hierarchy.wrappers)
    if hierarchy.env is None:
        remedy = 'add a line such as `env "CartPole-v1"`, or pass `env=` from Python'
        raise SpecError(hierarchy.spec.start, "this spec names no environment", remedy)
    return Recipe(_Registered(_look_up(hierarchy.env), hierarchy.env), hierarchy.wrappers)


def _look_up(declaration: Construction) -> EnvSpec:
    """The registration itself, so that workers need not repeat what registered it."""
    module, _, name = declaration.name.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (ImportError, ValueError, TypeError) as error:
            message = f"cannot import `{module}`: {error}"
            raise SpecError(declaration.span, message, "install it, or set PYTHONPATH") from None
    for plugin in PLUGINS:
        if name not in gymnasium.registry and find_spec(plugin):
            _import_quietly(plugin)
    versions = [each for each in gymnasium.registry.values() if name in (each.id, _bare(each))]
    if not versions:
        remedy = "Atari, the mazes and MiniGrid need the extras `atari`, `mujoco` and `minigrid`"
        remedy = suggest(name, gymnasium.registry, remedy)
        raise SpecError(declaration.span, f"unknown environment `{name}`", remedy)
    return max(versions, key=lambda each: each.version or 0)


def _import_quietly(plugin: str) -> None:
    """Each would otherwise print its greeting once for every worker."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        module = importlib.import_module(plugin)
    if plugin == "ale_py":
        module.ALEInterface.setLoggerMode(module.LoggerMode.Error)


def _bare(registration: EnvSpec) -> str:
    return registration.id.removesuffix(f"-v{registration.version}")


def _wrap(env: Env, wrapper: Construction) -> Env:
    known = [name for name in gymnasium.wrappers.__all__ if name[0].isupper()]
    if wrapper.name not in known:
        remedy = suggest(wrapper.name, known, "the wrappers are those of `gymnasium.wrappers`")
        raise SpecError(wrapper.span, f"unknown wrapper `{wrapper.name}`", remedy)
    # Wrappers want shapes as tuples, which the language does not have.
    arguments = {k: tuple(v) if isinstance(v, list) else v for k, v in wrapper.arguments.items()}
    try:
        wrapped: Env = getattr(gymnasium.wrappers, wrapper.name)(env, **arguments)
    except Exception as error:
        raise SpecError(wrapper.span, f"cannot apply `{wrapper.name}`: {error!r}") from error
    return wrapped
