"""Exact returns, against value iteration and sums worked by hand."""

from importlib.resources import files

import gymnasium
import numpy as np
import pytest
from optimum import Optimum
from worlds import parse

import hierarq
from hierarq import HierarqError

EXAMPLES = files("hierarq.examples")


class Tabled(gymnasium.Env):
    """A corridor whose right end pays 10 and ends it. Every other step costs 1."""

    observation_space = gymnasium.spaces.Discrete(4)
    action_space = gymnasium.spaces.Discrete(2)
    initial_state_distrib = np.array([0.5, 0, 0.5, 0])

    def __init__(self):
        moves = {at: [max(at - 1, 0), min(at + 1, 3)] for at in range(4)}
        self.P = {
            at: [[(1.0, to, 10 if to == 3 else -1, to == 3)] for to in each]
            for at, each in moves.items()
        }

    def reset(self, *, seed=None, **_):
        super().reset(seed=seed)
        self.state = int(self.np_random.choice([0, 2]))
        return self.state, {"odd": 0}

    def step(self, action):
        [(_, self.state, reward, ends)] = self.P[self.state][action]
        return self.state, reward, ends, False, {"odd": self.state % 2}


def solve(text, env=Tabled):
    return hierarq.solve(parse("actions: left, right\n" + text), env=env, progress=False)


@pytest.mark.parametrize(("name", "rainy"), [("taxi_maxq", False), ("taxi_ham", True)])
def test_the_taxis_lose_nothing(name, rainy):
    solution = hierarq.solve(str(EXAMPLES / f"{name}.hq"), progress=False)
    optimum = Optimum("Taxi-v4", is_rainy=rainy).mean
    assert (solution.best_return, solution.optimal_return) == pytest.approx((optimum, optimum))
    assert not solution.costly_starts


def test_it_finds_where_a_hierarchy_costs():
    solution = solve("machine Root:\n  while obs > 0: do left\n  loop: choose left, right")
    assert (solution.best_return, solution.optimal_return, solution.cost) == (7, 9, 2)
    assert [(x.state, x.best_return, x.optimal_return) for x in solution.costly_starts] == [
        (2, 6, 10)
    ]
    detours = [(x.state, x.stack, x.action, x.better, x.cost) for x in solution.detours]
    assert detours == [(1, ["Root"], "left", "right", 2), (2, ["Root"], "left", "right", 2)]


@pytest.mark.parametrize(
    ("text", "best"),
    [
        # Each step right takes 4/3 draws, and the other draws do nothing.
        ("machine Root:\n  loop:\n    random:\n      3: do right\n      1: pass", 9),
        # From 0: -1, whichever way. From 2: 10 with chance 2/3, and else -1.
        ("machine Root:\n  random:\n    obs: do right\n    1: do left", (-1 + 19 / 3) / 2),
        ("task Root:\n  limit 2\n  choose left, right", (-2 + 10) / 2),
        ("task Root:\n  limit 1 choices\n  choose left, right", (-1 + 10) / 2),
        ("wrap TimeLimit(max_episode_steps=7)\ntask Root:\n  choose left", -7),
        ("task Root:\n  choose left", -30_000),
        ("reward obs\nwrap TimeLimit(max_episode_steps=3)\noption Root:\n  pass", 6),
        ("task Root:\n  choose Idle, right\nmachine Idle:\n  pass", 9),
        ('task Root:\n  choose right if info["odd"] == 0', (-1 + 10) / 2),
        ("task Root:\n  choose right if last_action != right, left if obs < 2", (-30_000 + 10) / 2),
    ],
)
def test_returns_worked_by_hand(text, best):
    assert solve(text).best_return == pytest.approx(best)


def test_the_optimum_may_use_actions_that_the_spec_leaves_out():
    hierarchy = parse("actions: left\nwrap TimeLimit(max_episode_steps=5)\noption Root:\n  pass")
    solution = hierarq.solve(hierarchy, env=Tabled, progress=False)
    assert (solution.best_return, solution.optimal_return) == (-5, 9)


class Biased(gymnasium.Wrapper):
    """The lake slips as `P` allows, but less often."""

    def __init__(self):
        super().__init__(gymnasium.make("FrozenLake-v1", success_rate=0.5))
        self.stated = gymnasium.make("FrozenLake-v1").unwrapped

    @property
    def unwrapped(self):
        return self.stated


@pytest.mark.parametrize(
    ("spec", "env", "message"),
    [
        ('env "Taxi-v4" (fickle_passenger=true)', None, "which `P` rules out"),
        ('env "Taxi-v4"\nwrap ClipReward(min_reward=-1, max_reward=1)', None, "`P` rules out"),
        ('env "CartPole-v1"', None, "has no `P`"),
        ('env "Pendulum-v1"', None, "continuous"),
        ("", Biased, "do not follow the chances"),
    ],
)
def test_a_model_that_is_missing_or_wrong_is_refused(spec, env, message):
    with pytest.raises(HierarqError, match=message):
        hierarq.solve(parse(f"{spec}\noption Root:\n  limit 99"), env=env, progress=False)


def test_a_spec_that_never_acts_has_no_return():
    with pytest.raises(HierarqError, match="without ever acting"):
        solve("task Root:\n  choose Idle\nmachine Idle:\n  pass")
