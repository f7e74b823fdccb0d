"""Builds the environment that a spec names."""

import importlib
import inspect
import io
import re
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from hierarq.compiler.hierarchy import Construction, Hierarchy
from hierarq.grammar.diagnostics import HierarqError, SpecError, listing, nearest, suggest
from hierarq.runtime.environments.failures import OLD_GYM
from hierarq.runtime.own_code import import_module

Env = gymnasium.Env[Any, Any]
EnvFactory = Callable[[], Env]

# Packages that register environments when they are imported.
PLUGINS = ("ale_py", "gymnasium_robotics", "minigrid")
# For each extra: what the names that need it look like, and the modules that it brings.
EXTRAS = {
    "atari": (r"ALE/|Atari|NoFrameskip|(?i:opencv)", ("ale_py", "cv2")),
    "minigrid": (r"MiniGrid|BabyAI", ("minigrid",)),
    "mujoco": (r"(?i:mujoco)|Maze_|^(Fetch|Hand|Adroit|Franka)", ("mujoco", "gymnasium_robotics")),
}


@dataclass(frozen=True)
class Recipe:
    """Makes an environment, in this process or in a worker."""

    base: EnvFactory
    wrappers: list[Construction]

    def __call__(self) -> Env:
        env = self.base()
        if not isinstance(env, gymnasium.Env):
            remedy = f". {OLD_GYM}" if hasattr(env, "step") else ""
            raise HierarqError(f"`env` must make a `gymnasium.Env`, but it made {env!r}{remedy}")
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
            raise _refusal(self.declaration, "make", error, self._creator()) from error

    def _creator(self) -> Any:
        with suppress(Exception):
            entry = self.registration.entry_point
            return load_env_creator(entry) if isinstance(entry, str) else entry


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
    classes = []
    if module:
        classes = _subclasses(import_module(module, declaration.span), gymnasium.Env)
        if name in classes and not _versions(name):
            own = EnvSpec(f"{name}-v0", entry_point=declaration.name)
            own.id = declaration.name
            return own
    for plugin in PLUGINS:
        if name not in gymnasium.registry and find_spec(plugin):
            _import_quietly(plugin)
    if not (versions := _versions(name)):
        remedy = "`gymnasium.pprint_registry()` lists the ids"
        if module:
            remedy = f"`{module}` must register it, or have it as a subclass of `gymnasium.Env`"
        ids = {_bare(x).rpartition("/")[2]: x.id for x in gymnasium.registry.values()}
        ids |= {each: each for each in classes}
        bare = re.sub(r"-v\d+$", "", name).rpartition("/")[2]
        meant = ids.get(bare) or ids.get(nearest(bare, ids) or "")
        remedy = f"did you mean `{meant}`?" if meant else remedy
        remedy = _missing_extra(name) or remedy
        raise SpecError(declaration.span, f"unknown environment `{name}`", remedy)
    return max(versions, key=lambda each: each.version or 0)


def _subclasses(module: ModuleType, base: type) -> list[str]:
    """A spec may name only these, so that it cannot have just anything called."""
    return [k for k, v in vars(module).items() if isinstance(v, type) and issubclass(v, base)]


def registered_ids() -> list[str]:
    for plugin in filter(find_spec, PLUGINS):
        _import_quietly(plugin)
    return list(gymnasium.registry)


def wrapper_names() -> list[str]:
    return [name for name in gymnasium.wrappers.__all__ if name[0].isupper()]


def _versions(name: str) -> list[EnvSpec]:
    return [each for each in gymnasium.registry.values() if name in (each.id, _bare(each))]


def _refusal(declaration: Construction, verb: str, error: Exception, creator: Any) -> SpecError:
    cause = str(error).partition(" was raised from the environment creator")[0]
    known = []
    for each in getattr(creator, "__mro__", [creator]):
        with suppress(TypeError, ValueError):
            parameters = inspect.signature(each).parameters.values()
            known += [x.name for x in parameters if x.kind not in (x.VAR_KEYWORD, x.VAR_POSITIONAL)]
    known += ["max_episode_steps"] * (verb == "make")
    known = [each for each in dict.fromkeys(known) if each != "env" and each[0] != "_"]
    remedy = f"its settings are {listing(known)}" if known else "it takes no settings"
    if (unknown := re.search(r"unexpected keyword argument '(\w+)'", cause)) and (
        (key := unknown[1]) in declaration.arguments
    ):
        span = declaration.places.get(key, declaration.span)
        return SpecError(
            span, f"`{declaration.name}` has no setting `{key}`", suggest(key, known, remedy)
        )
    if isinstance(error, ImportError | gymnasium.error.DependencyNotInstalled):
        remedy = _missing_extra(f"{declaration.name} {error}") or "install what it needs"
    message = f"cannot {verb} `{declaration.name}`: {cause or type(error).__name__}"
    return SpecError(declaration.span, message, remedy)


def _missing_extra(text: str) -> str:
    for extra, (signs, modules) in EXTRAS.items():
        if re.search(signs, text) and not all(map(find_spec, modules)):
            return f'run `pip install "hierarq[{extra}]"`'
    return ""


def _import_quietly(plugin: str) -> None:
    """Each would otherwise print its greeting once for every worker."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        module = importlib.import_module(plugin)
    if plugin == "ale_py":
        module.ALEInterface.setLoggerMode(module.LoggerMode.Error)


def _bare(registration: EnvSpec) -> str:
    return registration.id.removesuffix(f"-v{registration.version}")


def _wrap(env: Env, wrapper: Construction) -> Env:
    module, _, name = wrapper.name.rpartition(":")
    home = import_module(module, wrapper.span) if module else gymnasium.wrappers
    if name not in (known := _subclasses(home, gymnasium.Wrapper) if module else wrapper_names()):
        remedy = 'name one of `gymnasium.wrappers`, or any other as `wrap "module:Class"`'
        raise SpecError(wrapper.span, f"unknown wrapper `{name}`", suggest(name, known, remedy))
    # Wrappers want shapes as tuples, which the language does not have.
    arguments = {k: tuple(v) if isinstance(v, list) else v for k, v in wrapper.arguments.items()}
    try:
        wrapped: Env = getattr(home, name)(env, **arguments)
    except Exception as error:
        raise _refusal(wrapper, "apply", error, getattr(home, name)) from error
    return wrapped
