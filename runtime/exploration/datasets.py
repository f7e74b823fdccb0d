"""Experience as a Minari dataset: what the environment itself gave, before any `observe`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from importlib.util import find_spec
from operator import getitem
from pathlib import Path
from shutil import rmtree
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hierarq.compiler.spaces import Leaf
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.making import Env
from hierarq.runtime.exploration.log import Log

STEPS_PER_WRITE = 5_000
STORABLE = (
    spaces.Box,
    spaces.Discrete,
    spaces.MultiDiscrete,
    spaces.MultiBinary,
    spaces.Text,
    spaces.Dict,
    spaces.Tuple,
)


@dataclass
class Episode:
    observations: list[Any]
    infos: list[Any]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    is_terminated: bool = False


def _minari() -> Any:
    if not (find_spec("minari") and find_spec("h5py")):
        raise HierarqError('datasets need Minari: pip install "hierarq[minari]"')
    import minari

    return minari


def read_episodes(source: Any, env: Env) -> Iterator[Episode]:
    """`source` is a dataset's folder, the id of one on this machine, or a `MinariDataset`."""
    minari = _minari()
    try:
        dataset = source if isinstance(source, minari.MinariDataset) else _open(minari, str(source))
        for name in ("observation_space", "action_space"):
            theirs, ours = _storable(getattr(dataset, name)), _storable(getattr(env, name))
            if _layout(theirs) != _layout(ours):
                what = name.replace("_", " ")
                raise HierarqError(
                    f"{source} is from another environment: its {what} is {theirs}, not {ours}"
                )
        if not dataset.total_steps:
            raise HierarqError(f"the dataset {source} has no steps")
        for each in dataset.iterate_episodes():
            times = range(len(each) + 1)
            infos = [_at(each.infos or {}, time, drop_absent=True) for time in times]
            observations = [_at(each.observations, time) for time in times]
            yield Episode(
                observations,
                infos,
                list(each.actions),
                list(each.rewards),
                bool(each.terminations[-1]),
            )
    except (OSError, ValueError, LookupError, AssertionError, ImportError) as error:
        raise HierarqError(
            f"cannot read the dataset {source}: {str(error) or type(error).__name__}"
        ) from error


def _open(minari: Any, name: str) -> Any:
    folders = [Path(name) / "data", Path(name)]
    if not Path(name).exists():
        folders.append(minari.storage.get_dataset_path(name) / "data")
    if not (folder := next((x for x in folders if (x / "metadata.json").is_file()), None)):
        raise HierarqError(
            f"{name} is neither a Minari dataset's folder nor the id of one on this machine"
        )
    # Without its spaces, Minari would run the code that the dataset names to find them.
    metadata = minari.dataset.minari_storage.MinariStorage.read_raw_metadata(folder)
    if not {"observation_space", "action_space"} <= metadata.keys():
        raise HierarqError(
            f"the dataset {name} does not give its spaces; save it again with Minari"
        )
    return minari.MinariDataset(folder)


def replay(episode: Episode, log: Log) -> None:
    moves = log.sensor.moves.nearest(np.array(episode.actions)).tolist()
    log.start(episode.observations[0], episode.infos[0])
    steps = zip(
        moves,
        episode.actions,
        episode.observations[1:],
        episode.rewards,
        episode.infos[1:],
        strict=True,
    )
    for time, (move, action, obs, reward, info) in enumerate(steps, start=1):
        log.sensor.set_action(np.ravel(action))
        log.step(move, obs, reward, episode.is_terminated and time == len(moves), info)


class Recording(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Writes each episode to a dataset. Of `info`, it keeps the leaves that it is given."""

    def __init__(self, env: Env, storage: Any, leaves: Iterable[Leaf]) -> None:
        super().__init__(env)
        self._storage, self._leaves = storage, [each for each in leaves if each.path[0] == "info"]
        self._episodes: list[Episode] = []

    def add(self, episode: Episode) -> None:
        if sum(len(each.actions) for each in self._episodes) > STEPS_PER_WRITE:
            self.flush()
        self._episodes.append(episode)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**options)
        self.add(Episode([deepcopy(obs)], [deepcopy(info)]))
        return obs, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, _, info = answer = self.env.step(action)
        episode = self._episodes[-1]
        episode.observations.append(deepcopy(obs))
        episode.infos.append(deepcopy(info) if self._leaves else {})
        episode.actions.append(action)
        episode.rewards.append(float(reward))
        episode.is_terminated = bool(terminated)
        return answer

    def flush(self) -> None:
        episodes, self._episodes = self._episodes, []
        try:
            self._storage.update_episodes([self._buffer(x) for x in episodes if x.actions])
        except OSError as error:
            raise HierarqError(f"cannot write to {self._storage.data_path}: {error}") from None

    def _buffer(self, episode: Episode) -> Any:
        is_last = np.arange(len(episode.actions)) == len(episode.actions) - 1
        infos: dict[Any, Any] = {}
        for leaf in self._leaves:
            *outer, last = leaf.path[1:]
            inner = reduce(lambda parts, key: parts.setdefault(key, {}), outer, infos)
            inner[last] = np.array([_read(info, leaf) for info in episode.infos])
        return _minari().data_collector.EpisodeBuffer(
            observations=_stacked(self._storage.observation_space, episode.observations),
            actions=np.array(episode.actions),
            rewards=np.array(episode.rewards),
            terminations=is_last & episode.is_terminated,
            truncations=is_last & (not episode.is_terminated),
            infos=infos,
        )


@contextmanager
def recording(env: Env, folder: Path, leaves: Iterable[Leaf]) -> Iterator[Recording]:
    """Whatever was gathered is kept, however the block ends."""
    minari = _minari()
    try:
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise FileExistsError
        (folder / "data").mkdir(parents=True)
    except FileExistsError:
        raise HierarqError(f"{folder} already exists; name a new folder for the dataset") from None
    except OSError as error:
        raise HierarqError(f"cannot write to {folder}: {error.strerror}") from None
    storage = minari.dataset.minari_storage.MinariStorage.new(
        folder.resolve() / "data",
        _storable(env.observation_space),
        env.action_space,
        jpeg_encoding=False,
    )
    name = re.sub(r"[^-\w]", "_", folder.resolve().name)
    name = name if re.search(r"-v\d+$", name) else f"{name}-v0"
    storage.update_metadata(
        {
            "dataset_id": name,
            "minari_version": minari.__version__,
            "algorithm_name": "hierarq induce",
        }
    )
    recorder = Recording(env, storage, leaves)
    try:
        yield recorder
    finally:
        recorder.flush()
        if not storage.total_steps:
            rmtree(folder / "data")


def _storable(space: spaces.Space[Any]) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({k: _storable(v) for k, v in space.items() if isinstance(v, STORABLE)})
    return space


def _layout(space: spaces.Space[Any]) -> object:
    """What must agree. Text is never read, and the bounds of a Box may have been stored rounded."""
    match space:
        case spaces.Dict():
            return {k: _layout(v) for k, v in space.items() if not isinstance(v, spaces.Text)}
        case spaces.Tuple():
            return list(map(_layout, space.spaces))
        case spaces.Box():
            return space.shape
    return space


def _stacked(space: spaces.Space[Any], values: list[Any]) -> Any:
    match space:
        case spaces.Dict():
            return {key: _stacked(space[key], [each[key] for each in values]) for key in space}
        case spaces.Tuple():
            return tuple(_stacked(x, [each[at] for each in values]) for at, x in enumerate(space))
        case spaces.Text():
            return values
    return np.array(values)


def _read(info: Any, leaf: Leaf) -> np.ndarray:
    """NaN marks a step at which the key was absent."""
    try:
        return np.asarray(reduce(getitem, leaf.path[1:], info))
    except KeyError:
        return np.full(leaf.shape, np.nan)


def _at(values: Any, time: int, drop_absent: bool = False) -> Any:
    if isinstance(values, tuple):
        return tuple(_at(each, time) for each in values)
    if not isinstance(values, dict):
        return values[time]
    parts = {key: _at(each, time, drop_absent) for key, each in values.items()}
    return {key: x for key, x in parts.items() if not (drop_absent and _is_absent(x))}


def _is_absent(value: Any) -> bool:
    return (
        isinstance(value, np.ndarray | np.floating)
        and value.dtype.kind == "f"
        and bool(np.isnan(value).all())
    )
