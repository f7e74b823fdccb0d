"""A user's own networks and learners, and other libraries' through `as_env`."""

from importlib.resources import files

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from test_pixels import Clock
from worlds import Line, Steady, corridor, counter, graph, learner, parse, play, train

import hierarq
from hierarq import Agent, HierarqError

WORLD = corridor(4, limit=12)
WALK = "option Root:\n  until obs == 3"


class Tiny(torch.nn.Module):
    def __init__(self, numbers, image=None):
        super().__init__()
        self.layer, self.image = torch.nn.Linear(numbers, 16), image

    def forward(self, numbers, *_pixels):
        return self.layer(numbers).tanh()


@pytest.mark.parametrize("name", ["dqn", "ppo", "sac"])
def test_a_module_of_ones_own_is_trained_and_saved(name, tmp_path):
    spec = f'{WALK}\n  learn {name}(network="test_own:Tiny", net_arch=[], gamma=0.5)'
    quick = {"n_steps": 16} if name == "ppo" else {"learning_starts": 100, "batch_size": 16}
    quick["learning_rate"] = 0.01
    before, after = (
        learner(train(spec, WORLD, n, **quick, out=tmp_path / str(n)), "Root").weights()
        for n in (0, 700)
    )
    layer = next(key for key in after if key.endswith("body.layer.weight"))
    assert not np.array_equal(before[layer], after[layer])
    assert play(Agent.load(tmp_path / "700"), WORLD) == [1] * 3


def test_a_module_is_told_the_shape_of_an_image():
    agent = train("option Root:\n  reward 1", Clock, 4, network=Tiny)
    assert learner(agent, "Root").online.body.image == (4, 70, 70)


@pytest.mark.parametrize(
    ("clause", "cause"),
    [
        ('dqn(network="os:system")', "must be a subclass of `Module`"),
        ('dqn(network="torch.nn:Linear")', r"fails when made with \(5\)"),
        ('"nowhere:Learner"', "cannot import `nowhere:Learner`"),
        ('"pathlib:Path"', "must be a subclass of `Learner`"),
        ('"worlds:Steady"(speed=1)', "unexpected keyword argument 'speed'"),
        ('"worlds:Steady"(alternative=2)', "picked what is not available"),
    ],
)
def test_a_mistake_in_ones_own_class_is_named(clause, cause):
    with pytest.raises(HierarqError, match=cause):
        train(f"{WALK}\n  learn {clause}", WORLD, 10)


def test_a_learner_of_ones_own_is_saved_with_its_settings(tmp_path):
    train(WALK, WORLD, 10, settings={"Root.learn": Steady, "Root.alternative": 1}, out=tmp_path)
    assert play(Agent.load(tmp_path), WORLD) == [1] * 3


HOLES = "task Root:\n  choose Go(?)\noption Go(to: -1.0..1.0):\n  limit 3"


@pytest.mark.filterwarnings("ignore::UserWarning")  # Of unbounded observations, and of rendering.
@pytest.mark.parametrize(
    ("spec", "world"),
    [
        (WALK, WORLD),
        (HOLES, Line),
        (HOLES.replace("Go(?)", "Go(?), Go(0)"), Line),
        ("option Root:\n  reward 1", Clock),
        ("taxi_maxq", None),
        ("taxi_ham", None),
    ],
)
def test_choices_pass_gymnasiums_checker(spec, world):
    hierarchy = parse(spec) if world else hierarq.load(files("hierarq.examples") / f"{spec}.hq")
    check_env(hierarq.as_env(hierarchy, env=world), skip_render_check=True)


MACHINE = """
    actions: a, b, c
    machine Root:
        choose Twice, b if obs > 0, c
        choose a, b
    machine Twice:
        do a
        do a
"""


def test_a_step_runs_from_one_choice_to_the_next():
    env = hierarq.as_env(parse(MACHINE), env=counter())
    assert env.reset()[1]["action_mask"].tolist() == [1, 0, 1, 0, 0]
    _, reward, terminated, truncated, info = env.step(0)
    assert (reward, terminated, truncated, info["steps"]) == (-2, False, False, 2)
    assert info["action_mask"].tolist() == [0, 0, 0, 1, 1]
    assert env.step(4)[1:4] == (-1, True, False)


@pytest.mark.parametrize("limit", [1, 2])
def test_truncation_shows_the_state_that_it_came_in(limit):
    spec = "observe:\n      time: real = obs\n" + MACHINE.replace("\n    ", "\n")
    env = hierarq.as_env(parse(spec), env=counter(limit=limit))
    env.reset()
    obs, *rest, _ = env.step(0)
    assert (obs[2], rest) == (pytest.approx(limit), [-limit, False, True])


def test_frozen_nodes_make_their_own_choices(tmp_path):
    train(WALK, WORLD, 300, out=tmp_path)
    spec = f"""
        task Root:
            choose Go
        option Go:
            until obs == 3
            learn frozen(run="{tmp_path}", node="Root")
    """
    env = hierarq.as_env(parse(spec), env=WORLD)
    env.reset()
    assert (env.action_space.n, env.step(0)[1:3]) == (1, (-3, True))


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO])
def test_stable_baselines_learns_the_choices(algorithm):
    """Only `c` and then `b` pay."""
    world = graph([[(0, 0), (0, 0), (1, 0)], [(None, 0), (None, 1), (None, 0)]], limit=5)
    env = hierarq.as_env(parse(MACHINE), env=world)
    model = algorithm("MlpPolicy", env, learning_rate=3e-3, n_steps=64, n_epochs=4, seed=0).learn(
        640
    )
    (obs, _), earned = env.reset(), 0
    for _ in range(2):
        masks = {"action_masks": env.action_masks()} if algorithm is MaskablePPO else {}
        obs, reward, *_ = env.step(model.predict(obs, deterministic=True, **masks)[0])
        earned += reward
    assert earned == 1
