"""Refusals past a limit, and awkward environments."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from worlds import Scripted, compiled, graph, train

import hierarq
from hierarq import HierarqError
from hierarq.runtime.environments import making

ROOT = "\noption Root:\n  reward 1"
DOUBLING = "def f0(x) = x + 1\n" + "".join(
    f"def f{n + 1}(x) = f{n}(x) + f{n}(x)\n" for n in range(40)
)
TOO_MUCH = {
    "characters": "#" * 6_000_000,
    "nested too deeply": "const a = " + "-" * 50_000 + "1" + ROOT,
    "operations": f"{DOUBLING}reward f40(obs){ROOT}",
    "numbers, and the limit": "const a = [k for k in 0..9999]\nconst b = [a for k in 0..9999]"
    + ROOT,
    "10,000 alternatives": "task Root:\n choose A(?)\ntask A(a: 0..99999):\n choose Root",
    "GB of memory": ROOT + "\n  learn dqn(buffer_size=10**11)\ntrain:\n  steps = 10**11",
    "the `net_arch`": ROOT + "\n  learn ppo(net_arch=[10**6, 10**6])",
    "from 1 to 4,096": ROOT + "\ntrain:\n  n_envs = 10**9",
}
CAPPED = """
import resource, sys, hierarq
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        hierarq.train(hierarq.load(path), progress=False)
    except hierarq.HierarqError as error:
        print(repr(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_come_under_caps_on_memory_and_time(tmp_path):
    paths = [tmp_path / f"{number}.hq" for number in range(len(TOO_MUCH))]
    for path, text in zip(paths, TOO_MUCH.values(), strict=True):
        path.write_text(f'env "Taxi-v4"\n{text}')
    refusals = subprocess.check_output(
        [sys.executable, "-c", CAPPED, *paths], text=True
    ).splitlines()
    assert [x for x, y in zip(TOO_MUCH, refusals, strict=True) if x not in y] == []


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(encoding, tmp_path):
    (tmp_path / "a.hq").write_text("# Höhe\n", encoding=encoding)
    with pytest.raises(HierarqError, match="another encoding than UTF-8"):
        hierarq.load(tmp_path / "a.hq")


class Old(gymnasium.Env):
    observation_space = action_space = spaces.Discrete(2)

    def reset(self, **_):
        return 0, {}

    def step(self, _):
        return 0, 0.0, False, {}


@pytest.mark.parametrize(
    "make",
    [
        Old,
        type("Older", (Old,), {"reset": lambda _: 0}),
        type("Bare", (Old,), {"reset": lambda _, seed=None: 0}),  # noqa: ARG005
        type("Gym", (), {"step": Old.step}),
    ],
)
def test_the_old_gym_interface_is_refused_by_name(make):
    with pytest.raises(HierarqError, match="old `gym` API"):
        train(ROOT, make, 10)


@pytest.mark.parametrize(("low", "high"), [(-np.inf, np.inf), (5, np.inf), (-np.inf, -5), (-1, 9)])
def test_actions_stay_inside_any_box_and_vary(low, high):
    made = []

    def world():
        made.append(Scripted(spaces.Discrete(1), [(0, {})] * 9, spaces.Box(low, high, (1,))))
        return made[-1]

    agent = train(ROOT, world, 40)
    assert np.std([x for each in made for x in each.actions]) > 0.2
    assert agent.program.learners["Root"].name == ("sac" if high - low < np.inf else "ppo")
    warned = compiled(f"{ROOT}\n  learn sac", world).warnings
    assert [each.code for each in warned] == ["unbounded"] * (high - low == np.inf)


def test_a_reward_that_is_not_a_number_stops_the_run():
    with pytest.raises(HierarqError, match="the reward is nan"):
        train(ROOT, graph([[(0, np.nan)]]), 10)


@pytest.mark.parametrize("second", [np.array([1, 2]), None])
def test_an_observation_that_is_no_longer_a_number_is_named(second):
    script = [(0, {}), (second, {}), (0, {})]
    with pytest.raises(HierarqError, match="`obs` should be a number"):
        train(ROOT, lambda: Scripted(spaces.Discrete(3), script), 10)


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setattr(making, "find_spec", lambda _: None)
    with pytest.raises(HierarqError, match=r'pip install "hierarq\[minigrid\]"'):
        hierarq.parse(f'env "MiniGrid-Unheard-v0"{ROOT}')


def test_gymnasium_does_as_the_runtime_takes_it_to():
    limited = gymnasium.wrappers.TimeLimit(graph([[(None, 0)]])(), 1)
    limited.reset()
    assert limited.step(0)[2:4] == (True, True)
    assert (limited._max_episode_steps, spaces.Discrete(2, start=5).start) == (1, 5)
    cheetah = gymnasium.make("HalfCheetah-v5")
    assert "x_velocity" in cheetah.reset()[1].keys() ^ cheetah.step(np.zeros(6))[4].keys()
    atari = gymnasium.make("ale_py:ALE/Pong-v5").unwrapped.ale
    assert (atari.getFloat("repeat_action_probability"), atari.getRAM().dtype) == (0.25, np.uint8)
