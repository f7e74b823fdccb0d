"""Nodes that are frozen, or that start from another run."""

import shutil

import numpy as np
import pytest
from worlds import Line, corridor, graph, learner, play, table, train

from hierarq import Agent, SpecError

WORLD = corridor(5, limit=20, starts=(2,))
QUICK = "learning_starts=100, net_arch=[32], batch_size=32, learning_rate=0.003, gamma=0.5"
SKILLS = """
actions: left, right
machine Root:
    loop:
        try Home
        try Walk(4)
option Home:
    until obs == 0
    learn {0}
option Walk(to: 3..4):
    until obs == to
    learn {0}
"""
USER = """
actions: left, right
task Root:
    until obs == 4
    choose left, Go(?)
option Go(to: 3..4):
    until obs == to
    learn {}(run="{}", node="Walk")
"""


@pytest.fixture(
    scope="module", params=["table(gamma=0.5)", f"dqn({QUICK})", "ppo(n_steps=16, gamma=0.5)"]
)
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    train(SKILLS.format(request.param), WORLD, 1200, out=folder)
    return folder


def learned(agent):
    if agent.learned.networks:
        return {name: x.tolist() for name, x in learner(agent, "Go").weights().items()}
    return {key: row.tolist() for key, row in table(agent, "Go").items() if row.any()}


def test_a_frozen_node_acts_as_it_did_and_never_changes(source):
    spec = USER.format("frozen", source)
    agent = train(spec, WORLD, 400)
    assert learned(agent) == learned(train(spec, WORLD, 0))
    assert play(agent, WORLD) == [1, 1]
    assert agent.metrics.nodes["Go"].succeeded > 10


def test_a_run_opens_without_the_run_that_it_borrowed_from(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "copy")
    train(USER.format("frozen", copy), WORLD, 400, out=tmp_path / "run")
    shutil.rmtree(copy)
    assert play(Agent.load(tmp_path / "run"), WORLD) == [1, 1]


def test_a_node_starts_where_another_run_left_off_and_learns_on(source):
    spec = USER.format(Agent.load(source).program.learners["Walk"].name, source)
    start = learned(train(spec, WORLD, 0))
    assert start == learned(train(USER.format("frozen", source), WORLD, 0))
    assert start != learned(train(spec, WORLD, 600, learning_starts=500))


def test_a_table_that_starts_from_a_run_can_change_its_mind(tmp_path):
    spec = "option Root:\n  reward env_reward"
    train(spec, graph([[(None, 1), (None, 0)]]), 5000, out=tmp_path)
    changed = graph([[(None, 0), (None, 1)]])
    assert play(train(spec, changed, 0, settings={"Root.run": tmp_path}), changed) == [0]
    assert play(train(spec, changed, 50, settings={"Root.run": tmp_path}), changed) == [1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "until obs == to",
            "until obs == to\n    sees obs + 0",
            r"it sees `obs \+ 0` .*there `obs`",
        ),
        ("left, right\n", "right = 1, left = 0\n", "it chooses action 1, and there action 0"),
        ("Go(to: 3..4)", "Go(to: 3..4, fast: bool)", "is passed `fast`"),
        ('"Walk"', '"Wlak"', "did you mean `Walk`"),
        ('"Walk"', '"Root"', "has no task or option `Root`"),
        ('run="', 'run="/nowhere', "is not a run"),
        ("frozen", "sac", "learns by sac, but its run did by"),
    ],
)
def test_a_mismatch_names_the_difference(source, old, new, cause):
    spec = USER.format("frozen", source).replace(old, new)
    with pytest.raises(SpecError, match=cause):
        train(spec.replace("Go(?)", "Go(?, ?)") if "fast" in new else spec, WORLD)


def test_frozen_needs_a_run():
    with pytest.raises(SpecError, match="needs a run to come from"):
        train("option Root:\n  learn frozen", WORLD)


def test_a_continuous_skill_is_frozen_from_the_settings(tmp_path):
    spec = "option Root:\n  reward obs[0]"
    first = train(spec, Line, 300, net_arch=[8], learning_starts=100, out=tmp_path)
    second = train(spec, Line, 100, settings={"Root.learn": "frozen", "Root.run": tmp_path})
    assert np.array_equal(play(first, Line), play(second, Line))


def test_a_run_of_none_starts_afresh(tmp_path):
    spec = SKILLS.format('dqn(run="nowhere")')
    train(spec, WORLD, 10, settings={"Home.run": None, "Walk.run": None}, out=tmp_path)
    assert [each.plan.name for each in Agent.load(tmp_path).learned.networks] == ["Home+Walk"]
