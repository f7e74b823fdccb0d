"""Every kind of space, `info`, wrappers, step budgets and workers."""

import os
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from worlds import Graph, Scripted, counter, parse, play, train

import hierarq
from hierarq import HierarqError, SpecError


def shown(expression, space, *script):
    """The value of an integer expression at each step but the last, read back from the action."""
    world = lambda: Scripted(space, [*script, script[-1]])  # noqa: E731
    spec = f"actions: say[100]\nmachine Root:\n  loop: do say[{expression}]"
    return play(train(spec, world), world)


@pytest.mark.parametrize(
    ("space", "obs", "expression", "expected"),
    [
        (spaces.Discrete(5, start=-2), -1, "obs + 10", 9),
        (spaces.MultiDiscrete([3, 4], start=[5, 0]), np.array([6, 3]), "obs[0] * obs[-1]", 18),
        (spaces.MultiBinary([2, 2]), np.int8([[0, 1], [1, 1]]), "sum(obs) + obs[0, 1]", 4),
        (spaces.Box(0, 255, (2,), np.uint8), np.uint8([3, 200]), "obs[0] - obs[1] + 200", 3),
        (spaces.Box(0, 2**62, (1,), np.int64), np.int64([2**62 - 1]), "obs[0] % 10", 3),
        (spaces.Box(-1, 1, (3,)), np.float32([0.3, 0, -0.4]), "round(norm(obs) * 10)", 5),
        (spaces.Box(0, 9, (2,)), np.float32([3, 4]), "obs[0] + obs[1] * 0.9 // 1", 6),
        (spaces.Box(-1, 1, ()), np.float32(0.5), "int(obs * 5)", 2),
        (
            spaces.Tuple([spaces.Discrete(9), spaces.MultiBinary(2)]),
            (7, [0, 1]),
            "obs[0] + obs[1][1]",
            8,
        ),
        (
            spaces.Dict(
                z=spaces.Discrete(9), text=spaces.Text(5), a=spaces.Dict(b=spaces.Discrete(9))
            ),
            {"text": "go", "a": {"b": 2}, "z": 5},
            'obs["z"] * 10 + obs["a"]["b"] + len(obs)',
            54,
        ),
    ],
)
def test_observations(space, obs, expression, expected):
    assert shown(expression, space, (obs, {})) == [expected]


def test_info_may_change_its_keys_and_their_types():
    infos = [{"v": 0}, {"v": 0.7}, {}, {"v": True}]
    script = [(0, each) for each in infos]
    assert shown('round(10 * info.get("v", 5))', spaces.Discrete(1), *script) == [0, 7, 50, 10]


def test_info_may_hold_arrays_and_keys_that_come_only_after_a_step():
    script = [(0, {"mask": np.int8([0, 1])}), (0, {"mask": np.int8([1, 0]), "late": [4, 5]})]
    expression = 'info["mask"][1] + info.get("late", [0, 0])[1]'
    assert shown(expression, spaces.Discrete(1), *script) == [1, 5]


def test_a_reused_observation_buffer_does_not_change_the_past():
    class Reusing(Graph):
        buffer = np.zeros(1, int)

        def __init__(self):
            super().__init__([[(0, 0)] * 2], limit=3)
            self.observation_space = spaces.MultiDiscrete([99])

        def reset(self, **options):
            return self.buffer, super().reset(**options)[1]

        def step(self, action):
            self.buffer += 1
            return self.buffer, *super().step(action)[1:]

    spec = "actions: a[2]\nmachine Root:\n  loop: do a[obs[0] - prev(obs[0])]"
    assert play(train(spec, Reusing), Reusing) == [0, 1, 1]


def test_action_names_count_on_from_the_spaces_start():
    world = lambda: Scripted(spaces.Discrete(1), [(0, {})] * 5, spaces.Discrete(9, start=-3))  # noqa: E731
    spec = "actions: a, b, c = 2, d\nmachine Root:\n  do a\n  do b\n  do c\n  do d"
    assert play(train(spec, world), world) == [-3, -2, 2, 3]


def test_a_leaf_uses_only_the_named_actions():
    env = Scripted(spaces.Discrete(1), [(0, {})] * 9)
    train("actions: a = 7, b = 40\noption Root:\n  reward 0", lambda: env, 50, n_envs=1)
    assert set(env.actions) == {7, 40}


def test_other_action_spaces_are_refused_by_name():
    world = lambda: Scripted(spaces.Discrete(1), [(0, {})], spaces.MultiBinary(2))  # noqa: E731
    with pytest.raises(SpecError, match="MultiBinary"):
        train("option Root:\n  pass", world)


def test_settings_and_wrappers_reach_gymnasium():
    spec = """
        const map = ["SFFG"]
        env "gymnasium.envs:FrozenLake-v1" (desc=map, is_slippery=false, render_mode=none)
        wrap TimeLimit(max_episode_steps=2)
        actions: left, down, right
        machine Root:
            loop: do right
    """
    assert train(spec).evaluate(1).mean_steps == 2
    assert train(spec.replace("=2", "=9")).evaluate(1).mean_return == 1


def test_the_objective_replaces_the_reward_in_evaluation_and_flat_learning():
    spec = "actions: a, b\nreward last_action == b\nmachine Root:\n  loop: do a"
    assert train(spec, counter(4)).evaluate(1).mean_return == 0
    assert train(spec, counter(4), 200, flat=True).evaluate(1).mean_return == 4


@pytest.mark.parametrize("steps", [0, 1, 7, 1001])
def test_the_budget_counts_every_step(steps):
    made = []

    def world():
        made.append(Scripted(spaces.Discrete(1), [(0, {})] * 4))
        return made[-1]

    agent = train("option Root:\n  reward 1", world, steps, n_envs=8)
    assert sum(len(each.actions) for each in made) == agent.metrics.steps == steps


def test_an_episode_with_no_end_is_cut_off_and_reported():
    agent = train("option Root:\n  reward 1", lambda: Graph([[(0, 1)]]))
    result = agent.evaluate(3, max_steps=50)
    assert (result.cut_off, result.mean_return) == (3, 50)


def test_a_factory_must_make_new_environments():
    env = Graph([[(0, 1)]])
    with pytest.raises(HierarqError, match="new environment at each call"):
        train("option Root:\n  reward 1", lambda: env, 10, n_envs=2)


@pytest.mark.parametrize("learner", ["table", "dqn", "ppo"])
def test_a_seed_repeats_exactly_with_any_number_of_workers(learner):
    hierarchy = parse(f'env "FrozenLake-v1"\noption Root:\n  reward env_reward\n  learn {learner}')

    def learned(seed, workers):
        agent = hierarq.train(hierarchy, 1200, seed, progress=False, workers=workers, n_envs=3)
        arrays = [agent.learned.tables, *(each.weights() for each in agent.learned.networks)]
        return b"".join(array.tobytes() for each in arrays for array in each.values())

    assert learned(1, workers=0) == learned(1, workers=2) != learned(2, workers=0)


@pytest.mark.parametrize(
    ("trouble", "cause"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: os._exit(3), "status 3")]
)
def test_a_workers_trouble_is_reported(trouble, cause):
    class Troubled(Graph):
        def step(self, _):
            print("this must not reach the replies")
            trouble()

    with pytest.raises(HierarqError, match=cause):
        train("option Root:\n  reward 1", lambda: Troubled([[(0, 1)]]), 10, workers=1)


def test_workers_need_no_main_guard_and_tables_need_no_torch(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import sys, gymnasium.envs.toy_text, hierarq\n"
        "class Mine(gymnasium.envs.toy_text.FrozenLakeEnv): pass\n"
        "gymnasium.register('Mine-v0', Mine, max_episode_steps=9)\n"
        "spec = hierarq.parse('env \"Mine-v0\"\\noption Root:\\n  reward env_reward')\n"
        "print(hierarq.train(spec, 100, workers=2, n_envs=2).metrics.steps, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "100 False\n"


def test_a_factory_that_cannot_be_sent_to_a_worker_runs_here():
    lock = threading.Lock()
    agent = train("option Root:\n  reward 1", lambda: lock and Graph([[(0, 1)]]), 10, workers=1)
    assert agent.metrics.steps == 10


def test_atari_shows_its_ram_beside_its_pixels():
    spec = """
        env "ALE/Breakout-v5"
        actions: noop, fire
        machine Root:
            until info["ram"][57] == 4 and info["lives"] == 4 and obs[0, 0, 0] == 0
            loop: do fire
    """
    assert train(spec).evaluate(1).ended_by_root == 1


def test_taxi_lets_a_passenger_off_at_a_wrong_stop():
    """The MAXQ example's pseudo-reward exists for this."""
    env = gymnasium.make("Taxi-v4").unwrapped
    [(_, following, reward, _)] = env.P[env.encode(0, 0, 4, 1)][5]
    assert (list(env.decode(following)), reward) == ([0, 0, 0, 1], -1)
