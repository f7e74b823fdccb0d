"""Table learners against values that are worked by hand."""

import numpy as np
import pytest
from worlds import corridor, counter, graph, play, table, train, values

approx = pytest.approx

# Leaving by the near door costs 1 and by the far one 3, but the far one leads on to 10.
DOORS = graph([[(1, -1), (2, -3)], [(None, 0)] * 2, [(None, 10)] * 2])
LEAVE = """
    actions: near, far
    machine Root:
        do Leave
        do near
    {kind} Leave:
        until obs != 0
        choose near, far
        {more}
"""


def test_a_task_is_recursively_optimal_and_a_machine_hierarchically():
    task = train(LEAVE.format(kind="task", more=""), DOORS, 200, gamma=0.5)
    machine = train(LEAVE.format(kind="machine", more=""), DOORS, 200, gamma=0.5)
    assert values(task, "Leave", 0) == approx([-1, -3])
    assert [row.sum(axis=1).tolist() for row in table(machine, "Leave").values()] == [[-1, 2]]
    assert (task.evaluate(1).mean_return, machine.evaluate(1).mean_return) == (-1, 7)


def test_an_option_learns_for_its_own_reward_alone():
    agent = train(LEAVE.format(kind="option", more="reward obs"), DOORS, 200)
    assert values(agent, "Leave", 0) == approx([1, 2])


def test_a_pseudo_reward_steers_a_task_but_not_its_parent():
    spec = """
        actions: near, far
        task Root:
            choose Leave, near if obs != 0
        task Leave:
            until obs != 0
            reward 100 if obs == 2 else 0
            choose near, far
    """
    agent = train(spec, DOORS, 2000, gamma=1, exploration=0)
    assert table(agent, "Leave")[0,].tolist() == [[-1, 0, 0], [-3, 0, 100]]
    assert table(agent, "Root")[0,][0] == approx([0, 10, 0], abs=1e-3)


@pytest.mark.parametrize(("detour", "best"), [(-6, 7), (-1, 9)])
@pytest.mark.parametrize("kind", ["task", "option", "machine"])
def test_root_really_chooses(kind, detour, best):
    """Three steps at a cost of 1 each, or one step at the detour's cost, lead to a prize of 10."""
    world = graph([[(1, -1), (3, detour)], [(2, -1)] * 2, [(3, -1)] * 2, [(None, 10)] * 2])
    body = "loop: do {}" if kind == "machine" else "choose {}"
    spec = f"""
        actions: walk, ride
        task Root:
            choose Walk, Ride, walk if obs == 3
        {kind} Walk:
            until obs == 3
            {body.format("walk")}
        {kind} Ride:
            until obs == 3
            {body.format("ride")}
    """
    assert train(spec, world, 300, gamma=1).evaluate(1).mean_return == best


@pytest.mark.parametrize("learning_rate", [{}, {"learning_rate": 0.5}])
def test_discounting_is_per_primitive_step(learning_rate):
    spec = "actions: a\ntask Root:\n  choose Three\nmachine Three:\n  for n in 1..3: do a"
    agent = train(spec, counter(6, reward=8), 600, gamma=0.5, **learning_rate)
    assert values(agent, "Root", 3) == approx([14])
    assert values(agent, "Root", 0) == approx([14 + 14 / 8])


BODIES = {"task": "choose a", "option": "reward 1\n  choose a", "machine": "loop: choose a"}


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.parametrize(
    ("clause", "world", "value"),
    [
        ("", graph([[(None, 1)]]), 1),
        ("", graph([[(None, 1)]], limit=1), 1),
        ("", graph([[(0, 1)]], limit=1), 2),
        ("limit 1", graph([[(0, 1)]]), 2),
        ("limit 1 choices", graph([[(0, 1)]]), 2),
        ("until env_reward == 1", graph([[(0, 1)]]), 1),
        ("fail env_reward == 1", graph([[(0, 1)]]), 1),
    ],
    ids=["terminated", "both", "truncated", "limit", "choices", "until", "fail"],
)
def test_only_cut_offs_leave_future_value(kind, clause, world, value):
    agent = train(f"actions: a\n{kind} Root:\n  {clause}\n  {BODIES[kind]}", world, 100, gamma=0.5)
    assert values(agent, "Root", 0) == approx([value])


@pytest.mark.parametrize("relabel", [True, False])
@pytest.mark.parametrize(
    ("root", "middle", "value"),
    [
        ("", "until env_reward == 1", 2),
        ("", "limit 1", 2),
        ("", "fail env_reward == 1", 1),
        ("until env_reward == 1", "", 1),
        ("limit 1", "", 2),
    ],
)
def test_an_interrupted_node_bootstraps_unless_root_is_done(root, middle, value, relabel):
    spec = (
        f"actions: a\nmachine Root:\n  {root}\n  do Middle\nmachine Middle:\n  {middle}\n  do Leaf"
    )
    spec += "\ntask Leaf:\n  choose a"
    agent = train(spec, graph([[(0, 1)]]), 100, gamma=0.5, relabel=relabel)
    assert values(agent, "Leaf", 0) == approx([value])


def test_roots_return_leaves_no_future_value():
    agent = train("actions: a\nmachine Root:\n  choose a", graph([[(0, 1)]]), 50, gamma=0.5)
    assert values(agent, "Root", 0) == approx([1])


def test_a_cut_off_child_is_not_credited_with_what_it_never_earned():
    """The child is worth 1 + 1/2 + 1/4 + ... = 2, but its parent stops it after two steps."""
    spec = "actions: a\nmachine Root:\n  do Middle\n"
    spec += "task Middle:\n  until obs == 2\n  choose Child\ntask Child:\n  sees []\n  choose a"
    agent = train(spec, counter(reward=1), 2000, gamma=0.5)
    assert values(agent, "Child") == approx([2])
    assert table(agent, "Middle")[0,][0] == approx([0, -2 / 4, 0], abs=1e-4)


def test_a_machine_bootstraps_through_truncation_with_no_choice_ahead():
    spec = """
        actions: rest, leave
        machine Root:
            choose:
                stay:
                    loop: do rest
                go:
                    do leave
    """
    agent = train(spec, graph([[(0, 1), (None, 5)]], limit=3), 600, gamma=0.9)
    assert values(agent, "Root", 0) == approx([10, 5], abs=0.01)


def test_a_machine_learns_up_to_the_end_of_the_task_above_it():
    spec = """
        actions: a
        machine Root:
            do Two
            loop: do a
        task Two:
            until obs == 2
            reward 100 * succeeded
            choose One
        machine One:
            choose a
    """
    agent = train(spec, counter(5, reward=1), 500, gamma=1)
    assert {key[-1]: row.sum() for key, row in table(agent, "One").items()} == approx(
        {0: 102, 1: 101}
    )


def test_a_machine_sees_its_caller_and_its_loop_position():
    """The right actions are 1, 0, 0, 1, and the world shows nothing."""
    right = [1, 0, 0, 1]
    moves = [[(at + 1, action == right[at]) for action in range(2)] for at in range(4)]
    world = graph([*moves, [(None, 0)] * 2])
    spec = "actions: a, b\nmachine Root:\n  do Twice\n  do Twice\n"
    spec += "machine Twice:\n  sees []\n  for n in 1..2: choose a, b"
    assert play(train(spec, world, 200), world) == right


def test_a_local_that_is_never_read_again_does_not_split_a_table():
    spec = "actions: a\nmachine Root:\n  sees []\n  loop:\n    n = obs\n    if n < 9: choose a"
    assert len(table(train(spec, counter(5), 100), "Root")) == 1


def test_alisp_splits_a_value_into_three_parts():
    spec = """
        observe:
            t = obs
        actions: a
        machine Root:
            do Inner
            do a
        machine Inner:
            learn table(method="alisp")
            choose Pair
            do a
            choose a
        machine Pair:
            do a
            do a
    """
    world = graph([[(1, 1)], [(2, 2)], [(3, 10)], [(4, 20)], [(None, 300)]])
    agent = train(spec, world, 100, gamma=1)
    assert [row.tolist() for row in table(agent, "Inner", 0).values()] == [[[3, 30, 300]]]
    assert [row.tolist() for row in table(agent, "Inner", 1).values()] == [[[20, 0, 300]]]


@pytest.mark.parametrize(
    ("all_states", "rows"), [(True, {0: 1.75, 1: 1.5, 2: 1}), (False, {0: 1.75})]
)
def test_all_states_updating_teaches_the_states_on_the_way(all_states, rows):
    spec = "actions: a\ntask Root:\n  choose Go\noption Go:\n  reward 0"
    agent = train(spec, counter(3, reward=1), 3, gamma=0.5, all_states=all_states)
    assert {seen: row.sum() for (seen,), row in table(agent, "Root").items()} == rows


def test_all_states_updating_does_not_flatter_a_long_call():
    world = graph([[(1, -1), (None, -3)], *([(at, -1)] * 2 for at in (2, 3, None))])
    spec = "actions: a, b\ntask Root:\n  sees []\n  choose Long, b\n"
    spec += "option Long:\n  reward 0\n  choose a"
    assert values(train(spec, world, 200, gamma=1), "Root") == approx([-4, -3])


WALKS = """
    actions: left, right
    machine Root:
        do Walk(4)
        do Walk(0)
    option Walk(to: 0..4):
        until obs == to
"""


def test_every_step_teaches_arguments_that_are_never_used():
    agent = train(WALKS, corridor(5), 600, gamma=0.5)
    assert values(agent, "Walk", 0, 2) == approx([0.25, 0.5])
    assert values(agent, "Walk", 3, 2) == approx([1, 0.25])
    assert (2, 2) not in table(agent, "Walk")
    assert (0, 2) not in table(train(WALKS, corridor(5), 600, relabel=False), "Walk")


def test_relabelling_respects_an_ancestors_fail():
    """Jumping over the pit at 1 takes longer than walking through it."""
    world = graph([[(1, 0), (3, 0)], [(2, 0)] * 2, [(None, 0)] * 2, [(4, 0)] * 2, [(2, 0)] * 2])
    spec = """
        actions: walk, jump
        machine Root:
            do Errand(9)
        machine Errand(far: 0..9):
            fail obs == far or obs == 1
            loop: choose walk, jump, Reach if obs == 2
        option Reach:
            until obs == 2
            reward succeeded - failed
    """
    agent = train(spec, world, 300, gamma=0.5, exploration=1)
    assert values(agent, "Reach", 0) == approx([-1, 0.25])


def test_relabelling_skips_states_where_the_node_could_not_be_running():
    spec = """
        actions: a
        machine Root:
            loop: choose a, Late if obs == 9
        option Late:
            when obs == 2
            until obs == 4
    """
    assert set(table(train(spec, counter(7), 70), "Late")) == {(2,), (3,)}


def test_intra_option_learning_values_an_option_that_never_ran():
    spec = """
        actions: a
        task Root:
            learn table(method="{}")
            choose First, Second
        option First:
            until obs == 3
        option Second:
            until obs == 3
    """
    world = counter(3, reward=1)
    intra, smdp = (train(spec.format(x), world, 3, gamma=0.5) for x in ("intra_option", "smdp"))
    assert values(intra, "Root", 0) == approx([1.75, 1.75])
    assert sorted(values(smdp, "Root", 0)) == approx([0, 1.75])


def test_polling_interrupts_a_child_that_is_no_longer_best():
    """The prize is at 2, and the option would walk past it."""
    moves = [[(at + 1, -1), (None, 10 if at == 2 else -10)] for at in range(4)] + [[(None, 0)] * 2]
    spec = "actions: go, dig\ntask Root:\n  choose Go, dig if obs > 0\n"
    spec += "task Go:\n  until obs == 4\n  choose go"
    agent = train(spec, graph(moves, starts=range(4)), 1000, gamma=1)
    assert play(agent, graph(moves))[:4] == [0, 0, 0, 0]
    assert play(agent, graph(moves), polling=True) == [0, 0, 1]


def test_an_alternative_that_returns_without_acting_does_not_trap_the_learner():
    spec = "actions: a\ntask Root:\n  choose Nothing, a\nmachine Nothing:\n  pass"
    assert play(train(spec, counter(3), 200), counter(3)) == [0, 0, 0]


def test_practice_trains_a_node_before_root_runs():
    spec = WALKS + "    train:\n        practice Walk(?) for 400"
    agent = train(spec, corridor(5, limit=20), 400, relabel=False, gamma=0.5)
    assert values(agent, "Walk", 0, 2) == approx([0.25, 0.5])
    assert (agent.metrics.steps, agent.metrics.nodes["Root"].calls) == (400, 0)


@pytest.mark.parametrize("seed", range(3))
def test_flat_q_matches_value_iteration(seed):
    random = np.random.default_rng(seed)
    following, rewards = random.integers(8, size=(8, 3)), random.normal(size=(8, 3))
    moves = [list(zip(*row, strict=True)) for row in zip(following.tolist(), rewards, strict=True)]
    exact = np.zeros((8, 3))
    for _ in range(300):
        exact = rewards + 0.9 * exact.max(axis=1)[following]
    world = graph(moves, limit=5, starts=range(8))
    agent = train("actions: a, b, c\nmachine Root:\n  do a", world, 3000, gamma=0.9, flat=True)
    assert np.array([values(agent, "Root", at) for at in range(8)]) == approx(exact, abs=1e-4)


def test_a_machines_row_is_not_taken_for_its_callers():
    """`Root` sees the very numbers that say where `Pick` stands: its site, and what it sees."""
    spec = """
        actions: a, b
        task Root:
            sees 1, obs
            choose Pick
        machine Pick:
            choose a, b
    """
    agent = train(spec, graph([[(None, 1), (None, 5)]]), 200)
    assert [row.sum(axis=1).tolist() for row in table(agent, "Pick").values()] == [[1, 5]]


def test_a_recursive_call_may_pick_what_its_caller_just_picked():
    spec = """
        actions: a, b
        machine Root:
            do Down(2)
        option Down(n: 0..2):
            reward env_reward
            sees n // 3
            choose b if n == 1, Down(n - 1), a if n == 0
    """
    world = graph([[(None, 5), (None, 1)]])
    assert train(spec, world, 200, relabel=False).metrics.curve[-1].mean_return > 4
