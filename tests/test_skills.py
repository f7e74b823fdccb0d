"""The Fourier learner, Option-Critic and DIAYN."""

import subprocess
import sys

import numpy as np
import pytest
from worlds import Line, Steady, corridor, counter, learner, parse, play, told, train

import hierarq
from hierarq import HierarqError
from hierarq.compiler.fourier import frequencies
from hierarq.runtime.networks.switching import on_arrival, worth_of_going_on

WALK = "option Root:\n  until obs == 5\n  learn "
WORLD = corridor(6, limit=20)


def test_the_basis_couples_fewer_numbers_where_it_would_be_too_large():
    assert sorted((frequencies(2, 2) / np.pi).tolist()) == [
        [x, y] for x in range(3) for y in range(3)
    ]
    assert np.count_nonzero(frequencies(10, 3), axis=1).max() == 3


def test_fourier_learns_the_discounted_costs():
    spec = "option Root:\n  reward env_reward\n  learn fourier(order=4, gamma=0.5)"
    network = learner(train(spec, counter(4, actions=1), 6_000), "Root")
    rows = np.zeros(4, int)
    asked = hierarq.Questions(rows, rows, np.arange(4.0)[:, None], np.ones((4, 1), bool))
    assert network.assess(asked).state_values == pytest.approx([-1.875, -1.75, -1.5, -1], abs=0.02)


def test_the_light_learners_load_no_torch():
    code = f"""import hierarq, sys
for name in ("fourier", "option_critic"):
    hierarchy = hierarq.parse('env "Taxi-v4"\\n' + {WALK!r} + name)
    hierarq.train(hierarchy, 50, progress=False).evaluate(1)
print("torch" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_learner_is_reminded_of_its_mode_within_a_call():
    class Counting(Steady):
        def choose(self, questions, explore):  # noqa: ARG002
            return hierarq.Answers(modes=questions.modes + 1)

    spec = "machine Root:\n  loop:\n    try Go\noption Go:\n  limit 3\n  reward 1"
    agent = train(spec, counter(), 7, n_envs=1, settings={"Go.learn": Counting})
    assert told(agent, "Go").modes.tolist() == [0, 1, 2, 0, 1, 2, 0]


def test_the_values_of_ending_an_option():
    values, endings, running = np.array([[1.0, 5.0]] * 2), np.full((2, 2), 0.25), np.array([0, 1])
    assert on_arrival(values, endings, running, 2).tolist() == [1.5, 4.5]
    assert worth_of_going_on(values, running, 2).tolist() == [-2, 2]


@pytest.mark.parametrize("kind", ["", ", n_steps=16, net_arch=[16], learning_rate=0.01"])
def test_option_critic_learns_and_a_cost_makes_its_options_last(kind, tmp_path):
    lengths = []
    for cost in (0, 0.5):
        spec = f"{WALK}option_critic(gamma=0.9, deliberation_cost={cost}{kind})"
        agent = train(spec, WORLD, 2_500, out=tmp_path / str(cost))
        assert play(hierarq.Agent.load(agent.run), WORLD) == [1] * 5
        figures = [each.nodes["Root"].get("option_length") for each in agent.metrics.curve[-40:]]
        lengths.append(np.mean([each for each in figures if each]))
    assert agent.program.learners["Root"].settings.tabular == (not kind)
    assert lengths[1] > 1.3 * lengths[0]


SKILLS = """
    observe:
        at = obs[0]
        time = prev(time) + 1 initially -1
    task Root:
        sees []
        choose Skill(?)
    option Skill(skill: 1..2):
        limit 10
        learn diayn(by="at", n_steps=16, net_arch=[16], learning_rate=0.01, blur=0.1)
    train:
        n_envs = 16
        practice Skill(?) for 4_000
    reward at
"""


def test_diayn_parts_its_skills_and_then_freezes_them_under_a_task():
    early, late = (train(SKILLS, Line, each) for each in (4_100, 6_000))
    np.testing.assert_equal(learner(early, "Skill").weights(), learner(late, "Skill").weights())
    rows = np.zeros(2, int)
    asked = hierarq.Questions(rows, rows, np.float32([[0, 0, 1], [0, 0, 2]]), np.ones((2, 1), bool))
    assert learner(late, "Skill").choose(asked, True).controls.prod() < -0.25
    assert late.evaluate(1).mean_return > 0
    assert hierarq.warnings(parse(SKILLS), env=Line) == []


@pytest.mark.parametrize(
    ("spec", "world", "cause"),
    [
        ("option Root:\n  reward 1\n  learn fourier", Line, "cannot learn continuous"),
        ("option Root:\n  reward 1\n  sees env_reward\n  learn fourier", WORLD, "the range of"),
        ("option Root:\n  reward 1\n  learn option_critic(tabular=true)", Line, "`tabular`"),
        ("option Root:\n  learn diayn", Line, "needs one parameter"),
        (SKILLS.replace('"at"', '"speed"'), Line, "one of `at`, `time`"),
        ("actions: a, b\nmachine Root:\n  learn option_critic\n  choose a, b", WORLD, "a machine"),
    ],
)
def test_a_node_that_does_not_suit_its_learner_is_told_why(spec, world, cause):
    with pytest.raises(HierarqError, match=cause):
        parse(spec, world)


@pytest.mark.parametrize("name", ["fourier", "option_critic", "option_critic(net_arch=[4])"])
def test_each_can_be_explained_and_frozen(name, tmp_path):
    agent = train(WALK + name, WORLD, 600, out=tmp_path)
    assert "Root" in str(hierarq.explain(agent, step=0))
    frozen = train(f"{WALK}frozen(run='{tmp_path}')", WORLD, 50)
    assert play(frozen, WORLD) == play(agent, WORLD)
