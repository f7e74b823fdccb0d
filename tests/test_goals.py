"""Real holes, and what is learned in hindsight. A steady worker moves 0.1 at each step."""

import numpy as np
import pytest
from worlds import Line, corridor, learner, replayed, told, train

from hierarq import Answers
from hierarq.compiler.bytecode import NONE

approx = pytest.approx
STEADY = '"worlds:Steady"'
GO = f"""
        option Go(to: -2.0..2.0 for obs[0]):
            until abs(obs[0] - to) < 0.05
            limit 4
            learn {STEADY}(relabel=true)
"""


def test_a_control_spans_its_holes_domain_and_finite_holes_are_alternatives():
    spec = f"""
        task Root:
            choose Go(?, ?, ?)
            learn {STEADY}(control=0.5, alternative=1)
        option Go(n: 3..4, a: 0.0..8.0, b[2]: -1.0..0.0):
            sees []
            learn {STEADY}
    """
    agent = train(spec, Line, 4, n_envs=1)
    assert (learner(agent, "Root").plan.alternatives, learner(agent, "Root").plan.controls) == (
        2,
        3,
    )
    assert told(agent, "Go").features[0].tolist() == [4, 6, -0.25, -0.25]


def test_a_call_with_a_real_hole_starts_whatever_fills_it():
    spec = f"""
        task Root:
            choose Go(?)
            learn {STEADY}(control=0)
        option Go(to: -1.0..1.0):
            when obs[0] < 0.25 and to > 0.5
            until to == 0
            learn {STEADY}
    """
    result = train(spec, Line).evaluate(1)
    assert (result.nodes["Go"].succeeded, result.nodes["Root"].failed) == (3, 1)


def test_practice_draws_real_holes_from_their_domains():
    spec = f"""
        machine Root:
            do Go([0, 0])
        option Go(to[2]: 2.0..4.0):
            until obs[0] > -1 + 0 * to[0]
            sees to
            learn {STEADY}
        train:
            practice Go(?) for 400
    """
    drawn = told(train(spec, Line, 400), "Go").features
    assert np.percentile(drawn, [0, 50, 100], axis=0).T.ravel() == approx([2, 3, 4] * 2, abs=0.15)
    assert abs(np.corrcoef(drawn.T)[0, 1]) < 0.15


def test_hindsight_goals_are_those_that_the_same_call_went_on_to_reach():
    spec = "\n        machine Root:\n            try Go(-2)" + GO
    every = told(train(spec, Line, 400, gamma=0.5), "Go")
    retold = every[every.streams == NONE]
    assert len(retold) == approx(4 * 400, abs=4 * 64)
    rows = np.hstack([retold.features * 10, retold.rewards, retold.discounts, retold.controls])
    assert np.unique(rows.round(3), axis=0).tolist() == [
        [at, to, to == at + 1, 0.5 * (to > at + 1), 1] for at in range(4) for to in range(at + 1, 5)
    ]


def test_a_managers_transition_is_retold_step_by_step():
    """A goal that lies part of the way through the child's call ends the transition there."""
    spec = f"""
        machine Root:
            try Lead(-2)
        option Lead(to: -2.0..2.0 for obs[0] - 0.1):
            until abs(obs[0] - to) < 0.05
            reward 8 if succeeded else -1
            limit 3
            choose Go(2)
            learn {STEADY}(relabel=true)
    """
    every = told(train(spec.rstrip() + GO, Line, 300, gamma=0.5), "Lead")
    rows = np.hstack([every.features * 10, every.rewards, every.discounts]).round(3)
    assert np.unique(rows, axis=0).tolist() == [[0, -20, -1.75, 0.125], [0, 2, 3, 0]]


def test_a_long_call_is_retold_before_the_tape_runs_out():
    spec = "\n        machine Root:\n            try Go(-2)" + GO.replace("limit 4", "limit 9000")
    every = told(train(spec, lambda: Line(9000), 5000, n_envs=1), "Go")
    retold = every[every.streams == NONE]
    assert len(retold) > 4 * 3900
    assert retold.next_features[:, 0].max() < 500 and (np.diff(retold.features) > 0).all()


def test_an_alternative_that_passes_the_goal_on_is_not_retold():
    spec = f"""
        machine Root:
            try Lead(-2)
        option Lead(to: -2.0..2.0 for obs[0]):
            choose Go(to)
            learn {STEADY}(relabel=true)
    """
    assert (told(train(spec.rstrip() + GO, Line, 600), "Lead").streams != NONE).all()


def test_real_arguments_that_are_no_goals_are_lent_by_other_calls():
    spec = f"""
        machine Root:
            try Run(1)
            try Run(3)
        option Run(pay: real):
            reward pay
            limit 1
            learn {STEADY}(relabel=true)
    """
    every = told(train(spec, Line, 200), "Run")
    rows = np.hstack([every.features, every.rewards])[every.streams == NONE].round(3)
    assert np.unique(rows[:, 1:], axis=0).tolist() == [[1, 1], [3, 3]]
    assert len(np.unique(rows, axis=0)) == 4


def test_a_continuous_step_teaches_every_option_and_argument():
    spec = f"""
        machine Root:
            do Run(1)
            do Rest
        option Run(way: -1..1):
            reward way
            learn {STEADY}(relabel=true, control=0.25)
        option Rest:
            reward -last_action[0]
            learn {STEADY}(relabel=true)
    """
    agent = train(spec, Line, 1, n_envs=1)
    run, rest = told(agent, "Run"), told(agent, "Rest")
    assert np.hstack([run.rewards, run.controls]).tolist() == [[-1, 0.25], [0, 0.25], [1, 0.25]]
    assert np.hstack([rest.rewards, rest.controls]).tolist() == [[-0.25, 0.25]]


MANAGED = "\n        task Root:\n            choose Go(?)" + GO
UNTRAINED = {"Root.learning_starts": 10**6, "gamma": 0.5}


def test_a_subgoal_is_stored_as_what_was_achieved():
    stored = replayed(train(MANAGED, Line, 400, settings=UNTRAINED, subgoal_testing=0), "Root")
    assert stored.controls * 2 == approx(stored.next_features, abs=0.051)


def test_a_missed_test_gives_the_subgoal_as_set_the_lowest_value():
    agent = train(MANAGED, Line, 2000, settings=UNTRAINED, subgoal_testing=0.5)
    stored = replayed(agent, "Root")
    is_penalty = stored.discounts[:, 0] == 0
    assert is_penalty.sum() / (~is_penalty).sum() == approx(0.45, abs=0.1)
    assert stored.rewards[is_penalty] == approx(-2)
    assert np.abs(stored.controls * 2 - stored.next_features)[is_penalty].min() > 0.05


@pytest.mark.parametrize(("testing", "explores"), [(0, True), (1, False)])
def test_a_worker_does_not_explore_during_a_test(testing, explores):
    spec = MANAGED.replace(f"{STEADY}(relabel=true)", "sac")
    stored = replayed(train(spec, Line, 200, subgoal_testing=testing, n_sampled_goal=0), "Go")
    assert (stored.controls.std() > 0.3) == explores


def test_the_correction_finds_the_goal_that_explains_what_the_worker_did():
    agent = train(MANAGED, Line, 400, settings=UNTRAINED, subgoals="likeliest")
    root = learner(agent, "Root")
    # The worker has since changed: it now goes at full speed only for a goal of 1.
    learner(agent, "Go").choose = lambda asked, explore: Answers(
        controls=1 - abs(asked.features[:, 1:] - 1) - explore
    )
    batch = root.replay.sample(200, 1)
    before, after = (np.abs(2 * each - 1) for each in (batch.controls, root.correction(batch)))
    assert (after <= before + 1e-6).all()
    assert np.median(after) < 0.2 < 0.6 < np.median(before)


@pytest.mark.parametrize("name", ["sac", "ppo(n_steps=32, learning_rate=0.003)"])
def test_one_network_picks_an_alternative_and_fills_its_hole(name):
    spec = f"""
        actions: left, right
        observe:
            at = obs
        option Root:
            reward (at - prev(at)) * (1 if at <= 3 else -1)
            limit 1 choices
            choose left, Hop(?)
            learn {name}
        machine Hop(far: 0.0..8.0):
            for _ in 0..floor(far):
                do right
    """
    agent = train(
        spec, corridor(12), 2000, batch_size=32, net_arch=[32], learning_starts=200, gamma=1
    )
    assert agent.evaluate(1).mean_steps == approx(3, abs=1)  # Untrained, it is 1 or 5.


@pytest.mark.parametrize("subgoals", ["achieved", "likeliest"])
def test_three_levels_learn_to_reach_a_goal(subgoals):
    spec = """
        machine Root:
            do Reach(-1.2)
        option Reach(to: -2.0..2.0 for obs[0]):
            until abs(obs[0] - to) < 0.2
            choose Lead(?)
        option Lead(to: -2.0..2.0 for obs[0]):
            until abs(obs[0] - to) < 0.2
            limit 2 choices
            choose Go(?)
        option Go(to: -2.0..2.0 for obs[0]):
            until abs(obs[0] - to) < 0.1
            limit 3
    """
    quick = {"net_arch": [32, 32], "batch_size": 32, "learning_rate": 3e-3, "train_freq": 1}
    agent = train(
        spec, lambda: Line(40), 2000, gamma=0.9, subgoals=subgoals, learning_starts=200, **quick
    )
    assert agent.evaluate(1).nodes["Reach"].succeeded == 1
