"""The two grid worlds and their specs. The comparison with flat learning is in benchmarks/."""

from importlib.resources import files

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from optimum import Optimum

import hierarq

MAZE, ROOMS = "hierarq.examples:FeudalMaze-v0", "hierarq.examples:FourRooms-v0"
EAST, SOUTH = 1, 2


@pytest.mark.parametrize("name", [MAZE, ROOMS])
def test_gymnasium_accepts_the_environment(name):
    check_env(gymnasium.make(name).unwrapped)


def test_the_barrier_opens_to_the_north():
    env = gymnasium.make(MAZE, size=8, render_mode="ansi")
    env.reset(seed=0)
    env.unwrapped.s = 3 * 8 + 3
    assert env.step(SOUTH)[:3] == env.step(SOUTH)[:3] == (4 * 8 + 3, -1, False)
    assert env.render().split() == [
        "........",
        "........",
        "..#..#..",
        "..#..#..",
        "..#@.#..",
        "..####..",
        "........",
        "...G....",
    ]


def test_a_move_in_a_hallway_slips_one_time_in_three():
    hallway = 3 * 13 + 6
    chances, following, _, _ = zip(*gymnasium.make(ROOMS).unwrapped.P[hallway][EAST], strict=True)
    assert chances == pytest.approx((1 / 9, 2 / 3, 1 / 9, 1 / 9))
    assert following == (hallway, hallway + 1, hallway, hallway - 1)


def test_value_iteration_counts_the_steps_round_the_walls():
    assert Optimum(MAZE, size=8).values[4 * 8 + 3].max() == -(3 + 2 + 6 + 2)
    rooms = Optimum(ROOMS, slip=0)
    assert len(rooms.starts) == 103
    assert rooms.values[1 * 13 + 1].max() == -16


@pytest.mark.parametrize(("name", "arguments"), [(MAZE, {"size": 10}), (ROOMS, {"slip": 2})])
def test_a_bad_argument_is_named(name, arguments):
    with pytest.raises(ValueError, match=f"`{next(iter(arguments))}` must be"):
        gymnasium.make(name, **arguments)


@pytest.mark.parametrize(("spec", "name"), [("feudal_maze", MAZE), ("four_rooms", ROOMS)])
def test_the_spec_comes_within_a_tenth_of_the_optimum(spec, name):
    hierarchy = hierarq.load(files("hierarq.examples") / f"{spec}.hq")
    optimum = Optimum(name)
    agent = hierarq.train(hierarchy, progress=False)
    assert optimum.shortfalls(agent).mean() < 0.1 * -optimum.mean
