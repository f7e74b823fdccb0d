"""Pinball, the Playroom and the random rooms keep their rules."""

import gymnasium
import networkx as nx
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from matplotlib.path import Path

from hierarq.examples import pinball, playroom


@pytest.mark.parametrize("name", ["Pinball", "Playroom", "RandomRooms"])
def test_gymnasium_accepts_it_and_its_pictures(name):
    check_env(gymnasium.make(f"hierarq.examples:{name}-v0").unwrapped)


def test_the_ball_stays_outside_the_polygons():
    table, places, rewards = pinball.Pinball(), [], set()
    table.reset(seed=0)
    for action in np.repeat(np.random.default_rng(0).integers(5, size=6_000), 5):
        obs, reward, *_ = table.step(action)
        places.append(obs[:2])
        rewards.add((action == 4, reward))
    assert not any(Path(each).contains_points(places).any() for each in pinball.POLYGONS)
    assert np.ptp(places, axis=0) == pytest.approx([0.96, 0.96], abs=0.02)
    assert {x for x in rewards if x[1] != 10_000} == {(True, -1), (False, -5)}


def test_a_bounce_is_elastic_and_the_hole_pays():
    table = pinball.Pinball()
    table.state = (0.025, 0.15, -0.8, 0.3)
    assert table.step(4)[0][2:] == pytest.approx([0.8 * 0.995, 0.3 * 0.995])
    table.state = (pinball.HOLE[0] - 0.05, pinball.HOLE[1], 1, 0)
    assert table.step(4)[1:3] == (10_000, True)


def use(room, thing, marker="bell"):
    for effector, at in (("eye", thing), ("hand", thing), ("marker", marker)):
        room.places[effector] = room.places[at].copy()
    obs, reward, terminated, *_ = room.step(playroom.USE)
    return obs["light"], obs["music"], reward, terminated


def test_the_bell_pays_only_with_light_music_and_the_marker():
    room = playroom.Playroom()
    first, _ = room.reset(seed=0)
    assert room.step(4)[0]["hand"] - first["hand"] == pytest.approx([0.05, 0], abs=1e-6)
    assert use(room, "green") == (0, 0, -1, False)
    assert use(room, "switch") == use(room, "ball") == (1, 0, -1, False)
    assert use(room, "green") == use(room, "ball", marker="red") == (1, 1, -1, False)
    assert use(room, "ball") == (1, 1, 100_000, True)
    assert use(room, "red") == (1, 0, -1, False)
    assert (room.reset()[0]["bell"] != first["bell"]).all()


@pytest.mark.parametrize("layout", range(3))
def test_every_room_leads_to_the_goal(layout):
    grid = gymnasium.make("hierarq.examples:RandomRooms-v0", layout=layout).unwrapped
    moves = nx.DiGraph((x, y[1]) for x in grid.P for each in grid.P[x].values() for y in each)
    [goal] = np.flatnonzero(grid.desc == "G")
    assert nx.ancestors(moves, goal) == set(np.flatnonzero(grid.initial_state_distrib))
