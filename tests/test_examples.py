"""The shipped specs. Their full training runs are in benchmarks/."""

from importlib.resources import files

import numpy as np
import pytest
from optimum import Optimum

import hierarq

DRY, RAINY = Optimum("Taxi-v4"), Optimum("Taxi-v4", is_rainy=True)


def trained(name, steps, **options):
    hierarchy = hierarq.load(files("hierarq.examples") / f"{name}.hq")
    return hierarq.train(hierarchy, steps, progress=False, **options)


def test_value_iteration_finds_the_known_optima():
    assert (DRY.mean, RAINY.mean) == pytest.approx((7.93, 3.95), abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_maxq_drives_optimally_from_every_start(seed):
    assert DRY.shortfalls(trained("taxi_maxq", 20_000, seed=seed)).max() == 0


@pytest.mark.parametrize("method", ["hamq", "alisp"])
def test_the_machine_comes_close_to_the_optimum_in_the_rain(method):
    assert RAINY.shortfalls(trained("taxi_ham", 100_000, method=method)).mean() < 0.1


def test_atari_trains_all_its_options_in_one_network():
    agent = trained("montezuma", 1_200, n_envs=2)
    [network] = agent.learned.networks
    assert (len(network.plan.goal_heads), network.updates) == (8, pytest.approx(100, abs=2))
    assert agent.evaluate(1).ended_by_root == 1


def test_mujoco_trains_a_table_over_a_network():
    agent = trained("antmaze", 600, n_envs=2)
    assert agent.learned.networks[0].updates == 4
    assert agent.learned.tables["visits"].sum() > 0
    assert agent.evaluate(1, max_steps=20).nodes["Walk"].steps == 20


@pytest.mark.parametrize(
    ("name", "learners"),
    [
        ("cheetah_shuttle", ["sac"]),
        ("hac_two_levels", ["sac"] * 2),
        ("hac_three_levels", ["sac"] * 3),
        ("montezuma_hdqn", ["dqn"]),
        ("montezuma_pixels", ["dqn"]),
        ("seaquest", ["dqn"]),
    ],
)
def test_every_network_of_an_example_gets_to_learn(name, learners):
    agent = trained(name, 300, n_envs=1, learning_starts=200, gradient_steps=1, train_freq=4)
    assert [each.plan.learner.name for each in agent.learned.networks] == learners
    assert all(each.updates for each in agent.learned.networks)


def test_the_ant_takes_its_walk_to_the_larger_maze(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [before] = trained("antmaze", 130, n_envs=1, out="runs/antmaze").learned.networks
    travel, walk = trained("antmaze_medium", 200, n_envs=1).learned.networks
    np.testing.assert_equal(walk.weights(), before.weights())
    assert travel.replay.count >= 2
