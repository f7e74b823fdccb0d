"""Each rule of a step, on a world whose observation counts the steps."""

import pytest
from worlds import counter, outcomes, play, train

A, B, C = range(3)


def run(nodes, **world):
    agent = train("observe:\n  t = obs\nactions: a, b, c\n" + nodes, counter(**world))
    return play(agent, counter(**world)), outcomes(agent)


def test_root_ends_the_episode_by_returning():
    agent = train("actions: a, b\nmachine Root:\n  do a\n  do b", counter())
    assert play(agent, counter()) == [A, B]
    assert agent.act(0) is None
    result = agent.evaluate(3)
    assert (result.ended_by_root, result.mean_return) == (3, -2)


def test_the_environment_ends_the_episode():
    agent = train("actions: a\nmachine Root:\n  loop: do a", counter(4))
    result = agent.evaluate(3)
    assert (result.ended_by_root, result.mean_steps) == (0, 4)


@pytest.mark.parametrize(
    ("clauses", "outcome"),
    [
        ("limit 2\n  until t == 2\n  fail t == 2", "failed"),
        ("limit 2\n  until t == 2", "succeeded"),
        ("limit 2", "timed_out"),
    ],
)
def test_fail_counts_before_until_and_until_before_limit(clauses, outcome):
    assert run(f"machine Root:\n  {clauses}\n  loop: do a") == ([A, A], {"Root": {outcome: 1}})


@pytest.mark.parametrize(
    ("above", "below", "outcome"),
    [
        ("fail t == 2", "until t == 2", "failed"),
        ("until t == 2", "until t == 2", "succeeded"),
        ("until t == 2", "fail t == 2", "failed"),
        ("limit 2", "limit 2", "timed_out"),
        ("until t == 2", "until t == 9", "interrupted"),
    ],
)
def test_frames_below_end_with_the_first_that_ends(above, below, outcome):
    _, ended = run(f"machine Root:\n  {above}\n  do Sub\ntask Sub:\n  {below}\n  choose a")
    assert ended["Sub"] == {outcome: 1}


@pytest.mark.parametrize("clause", ["fail t == 1", "limit 1"])
@pytest.mark.parametrize(
    ("caller", "actions"),
    [
        ("machine Root:\n  do Sub\n  do c", [A]),
        ("machine Root:\n  try Sub\n  do c", [A, C]),
        ("machine Root:\n  try Sub\n  else:\n    do b\n  do c", [A, B, C]),
        ("machine Root:\n  try choose Sub else: do b\n  do c", [A, B, C]),
        ("task Root:\n  limit 2\n  choose Sub if t == 0, b if t > 0", [A, B]),
    ],
)
def test_a_failed_call_fails_only_a_machine_without_try(clause, caller, actions):
    assert run(f"{caller}\ntask Sub:\n  {clause}\n  choose a")[0] == actions


@pytest.mark.parametrize(
    ("clauses", "actions"),
    [
        ("fail true\n  until true", [B]),
        ("when false\n  until true", [B]),
        ("until true", []),
        ("when t == 0\n  until t == 2", [A, A]),
    ],
)
def test_do_tests_fail_then_when_then_until(clauses, actions):
    root = "machine Root:\n  try Sub else: do b"
    assert run(f"{root}\ntask Sub:\n  {clauses}\n  choose a")[0] == actions


@pytest.mark.parametrize(
    "unavailable",
    [
        "Sub(0) if t > 0, b\ntask Sub(n: 0..1):\n  choose a",
        "Sub(2), b\ntask Sub(n: 0..1):\n  fail 1 // (n - 2) == 7\n  choose a",
        "Sub(t + 2) if t > 0 and 1 // t == 1, b\ntask Sub(n: 0..9):\n  choose a",
        "Root, b",
        "Sub, b\ntask Sub:\n  when t > 0\n  choose a",
        "Sub, b\ntask Sub:\n  until t == 0\n  choose a",
        "Sub, b\ntask Sub:\n  fail t == 0\n  choose a",
        "Sub, b\ntask Sub:\n  choose Deeper\ntask Deeper:\n  choose a if t > 0, Sub",
    ],
)
def test_choices_range_over_available_alternatives(unavailable):
    assert run(f"task Root:\n  limit 1\n  choose {unavailable}")[0] == [B]


def test_a_frame_with_nothing_available_fails():
    assert run("task Root:\n  choose a if t < 2") == ([A, A], {"Root": {"failed": 1}})


def test_an_event_does_not_block_the_next_start():
    nodes = "task Root:\n  limit 3\n  choose Sub\ntask Sub:\n  fail t > prev(t)\n  choose a"
    actions, ended = run(nodes)
    assert (actions, ended["Sub"]) == ([A, A, A], {"failed": 3})


def test_a_limit_of_choices_lets_the_last_one_finish():
    nodes = "task Root:\n  limit 2 choices\n  choose Sub\nmachine Sub:\n  do a\n  do b"
    assert run(nodes) == ([A, B, A, B], {"Root": {"timed_out": 1}, "Sub": {"succeeded": 2}})


def test_states_start_at_the_first_and_return_at_a_blocks_end():
    states = "  state one:\n    do a\n    if t < 2: goto one\n    goto three\n"
    states += "  state two:\n    do b\n  state three:\n    do c\n  state four:\n    do b"
    assert run(f"machine Root:\n{states}") == ([A, A, C], {"Root": {"succeeded": 1}})


def test_a_for_loop_fixes_its_values_on_entry():
    nodes = "machine Root:\n  for n in [t, t + 1, t]:\n    if n == 0: do a\n    else: do b"
    assert run(nodes)[0] == [A, B, A]


def test_prev_uses_the_current_arguments():
    nodes = "machine Root:\n  do a\n  do Sub(2)\n"
    nodes += "machine Sub(n: 0..3):\n  until prev(prev(t * n)) == 4\n  loop: do b"
    assert run(nodes)[0] == [A, B, B, B]


def test_last_action_starts_as_none():
    nodes = "machine Root:\n  limit 3\n  loop:\n    if last_action == none: do c\n"
    nodes += "    elif last_action == c: do b\n    else: do a"
    assert run(nodes)[0] == [C, B, A]


def test_a_variable_remembers_from_the_first_observation_of_each_episode():
    spec = """
        observe:
            total = prev(total) + obs + 1 initially 10
        actions: a
        machine Root:
            until total == 10 + 1 + 2 + 3
            loop: do a
    """
    assert train(spec, counter()).evaluate(20).returns == [-2] * 20


def test_random_branches_follow_their_weights():
    spec = (
        "actions: a, b\nreward last_action == a\nmachine Root:\n  random:\n    1: do a\n    3: do b"
    )
    assert train(spec, counter()).evaluate(4000).mean_return == pytest.approx(0.25, abs=0.02)
