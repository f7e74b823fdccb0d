"""Why an agent acts as it does: `explain` and `trace`, held to the agent itself."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from programs import FUZZ, programs, seeded
from worlds import Line, Noise, cli, corridor, counter, graph, learner, table, train

import hierarq
from hierarq import HierarqError, SpecError


@settings(seeded, max_examples=12 * FUZZ)
@given(programs(), st.integers(0, 9))
def test_a_trace_is_the_episode_that_eval_plays(text, seed):
    try:
        agent = train(text, Noise, 200, seed)
        scored = agent.evaluate(10, seed=seed)
    except SpecError:
        reject()
    traces = [hierarq.trace(agent, each, seed=seed) for each in range(10)]
    assert [each.total for each in traces] == scored.returns
    outcomes = Counter((x.node, x.outcome.name.lower()) for each in traces for x in each.calls)
    for (name, outcome), count in outcomes.items():
        assert getattr(scored.nodes[name], outcome) == count
    for step in range(min(4, len(traces[9]))):
        for decision in traces[9].explain(step).decisions:
            if decision.learner and decision.taken:
                assert decision.taken.hindrance is None
                values = [each.value for each in decision.offers if each.value is not None]
                assert (
                    decision.taken.value in (None, max(values, default=None))
                    or not decision.taken.tries
                )


def test_a_maxq_value_splits_into_the_completions_down_the_stack(taxi):
    why = hierarq.explain(taxi, state="row = 2, col = 0, passenger = red, destination = blue")
    assert [each.call for each in why.decisions] == ["Root", "Get", "Navigate(red)"]
    assert why.action == "north"
    root = why.decisions[0].taken
    labels, parts = zip(*root.parts, strict=True)
    assert labels == ("north", "rest of Navigate", "rest of Get", "rest of Root")
    assert parts[:3] == pytest.approx((-1, -1, -1))
    assert parts[3] == table(taxi, "Root")[0, 3][0, 1]
    for offer in (x for each in why.decisions for x in each.offers if x.parts):
        assert sum(value for _, value in offer.parts) == pytest.approx(offer.value)


def test_alisp_splits_a_value_at_the_machines_return():
    spec = """
        actions: a, b
        machine Root:
            do Part
            do a
        machine Part:
            learn table(method="alisp")
            choose a, b
            do a
    """
    world = graph([[(1, 1), (1, 0)], [(2, 10)] * 2, [(None, 100)] * 2])
    offer = hierarq.explain(train(spec, world, 300, gamma=1)).decisions[1].taken
    assert dict(offer.parts) == pytest.approx({"a": 1, "rest of Part": 10, "after Part": 100})


def test_each_hindrance_names_its_clause():
    spec = """\
        actions: go, row[2]
        task Root:
            choose go, go if obs > 5, row[obs + 2], Sized(obs + 7), Root, Fails, Waits, Done, Empty
        option Sized(n: 0..3):
            limit 1
        option Fails:
            when obs > 1
            fail obs == 0
        option Waits:
            when obs > 1
            fail obs == 9
        option Done:
            until obs < 3
        task Empty:
            choose Done
    """
    offers = hierarq.explain(train(spec, counter())).decisions[0].offers
    assert [(each.text, each.hindrance, each.line) for each in offers] == [
        ("go", None, None),
        ("go", "`if obs > 5` is false", 3),
        ("action 3", "its index is outside its row", 3),
        ("Sized(7)", "an argument is outside `n: 0..3`", 4),
        ("Root", "the same call is already running", 3),
        ("Fails", "`fail obs == 0` holds", 8),
        ("Waits", "`when obs > 1` is false", 10),
        ("Done", "`until obs < 3` already holds", 13),
        ("Empty", "nothing in Empty is available", 15),
    ]


@pytest.mark.parametrize(
    ("root", "leaf", "cause"),
    [
        ("fail obs == 3", "until obs == 9", "`fail obs == 3` of Root"),
        ("pass", "until obs == 9\n  limit 2", "`limit 2`"),
        ("pass", "fail obs == 2", "`fail obs == 2`"),
        ("pass", "until obs == 99", "the episode ran out of time"),
    ],
)
def test_the_deepest_call_is_blamed_with_its_cause(root, leaf, cause):
    agent = train(f"machine Root:\n  {root}\n  do Leaf\noption Leaf:\n  {leaf}", counter(limit=5))
    [blamed] = [each for each in hierarq.trace(agent).calls if each.is_blamed]
    assert (blamed.node, blamed.cause.text) == ("Leaf", cause)


def test_an_option_that_only_has_a_limit_is_not_blamed_for_it():
    agent = train("task Root:\n  choose Leaf\noption Leaf:\n  limit 2", counter(limit=5))
    assert not any(each.is_blamed for each in hierarq.trace(agent).calls)


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_a_networks_numbers_are_its_own(name):
    agent = train(f"option Root:\n  until obs == 4\n  learn {name}", corridor(5, limit=20), 600)
    decision = hierarq.explain(agent, obs=2).decisions[0]
    agent.reset()
    assert decision.taken is decision.offers[agent.act(2)]
    if name == "ppo":
        assert sum(each.chance for each in decision.offers) == pytest.approx(1)
        assert decision.taken.chance >= 0.5
        return
    network = learner(agent, "Root")
    values = network.policy(network.inputs(np.array([[2]], np.float32)))[0, 0] * network.unit
    assert [each.value for each in decision.offers] == pytest.approx(values.tolist())


def test_real_holes_and_actions_show_the_numbers_that_were_picked():
    spec = """
        option Root:
            learn "worlds:Steady"(control=0.5)
            choose Go(?)
        option Go(to: -2.0..2.0):
            limit 3
            learn "worlds:Steady"(control=-0.25)
    """
    why = hierarq.explain(train(spec, Line), step=1)
    assert [each.taken.text for each in why.decisions] == ["Go(1)", "[-0.25]"]
    assert (why.action, why.variables) == ("[-0.25]", {"obs": "[-0.025]"})


def test_a_given_state_recomputes_what_follows_from_it(taxi):
    by_obs, by_state = hierarq.explain(taxi, obs=328), hierarq.explain(taxi, state={"obs": 328})
    assert by_obs == by_state
    assert by_obs.variables == {"row": "3", "col": "1", "passenger": "yellow", "destination": "red"}
    inside = hierarq.explain(taxi, state={"row": 0, "col": 3}, node="Navigate(green)")
    assert (inside.action, len(inside.decisions)) == ("east", 1)
    done = hierarq.explain(taxi, state="row = 0, col = 0", node="Navigate(red)")
    assert done.action is None
    assert "has nothing to do" in done.endings[0]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"state": "row = 9"}, "outside its domain `0..4`"),
        ({"state": "rwo = 1"}, "unknown name `rwo`"),
        ({"state": "red = 1"}, "not part of the state"),
        ({"state": 'info["prob"] = 1'}, "never reads this"),
        ({"node": "Navigat(red)"}, "did you mean `Navigate`"),
        ({"node": "Navigate"}, "takes 1 argument"),
        ({"step": 500}, "has steps 0 to 15, and no step 500"),
        ({"obs": "left"}, "should be a number"),
    ],
)
def test_a_bad_question_says_what_is_wrong(taxi, asked, message):
    with pytest.raises(HierarqError, match=message):
        hierarq.explain(taxi, **asked)


WALK = """
    actions: left, right
    machine Root:
        for goal in [3, 1]:
            do Go(goal)
    machine Go(to: 0..5):
        while obs < to: do right
        while obs > to: do left
"""


@pytest.mark.parametrize(
    ("breakpoint", "steps"),
    [
        ("Go", [0, 3]),
        ("Go(1)", [3]),
        ("Go(?) if abs(obs - to) == 1", [2, 4]),
        ("Root if goal == 1", [3]),
        ("left", [3, 4]),
        ("right if obs == 1", [1]),
        ("obs >= 2", [2]),
        ("obs == prev(prev(obs)) and obs > 0", [4]),
        ("left == last_action", [4]),
    ],
)
def test_breakpoints(breakpoint, steps):
    assert hierarq.trace(train(WALK, corridor(6))).stops(breakpoint) == steps


def test_a_trace_can_read_what_the_spec_does_not(taxi):
    trace = hierarq.trace(taxi)
    assert trace.evaluate('[to, info["prob"]]', 1) == "[red, 1]"
    assert trace.stops('info["action_mask"][4] == 1')[:1] == trace.stops("pickup")
    assert trace[1].stack == ["Root", "Get", "Navigate(red)"]


def test_perfetto_gets_nested_slices_and_counters(tmp_path):
    hierarq.trace(train(WALK, corridor(6))).save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    calls = [(x["name"], x["ts"], x["dur"]) for x in events if x.get("cat") == "machine"]
    assert calls == [("Root", 0, 5000), ("Go(3)", 0, 3000), ("Go(1)", 3000, 2000)]
    assert [x["args"]["value"] for x in events if x["name"] == "obs"] == [0, 1, 2, 3, 2, 1]


def test_the_prompt_steps_stops_and_survives_mistakes(taxi):
    typed = "b passenger == taxi\nc\np rwo\nnonsense\np passenger\nback 6\nw\n"
    result = cli("trace", taxi.run, "--step", stdin=typed)
    assert result.returncode == 0
    assert "step 6 at `passenger == taxi`: Root > Put > Navigate(green)" in result.stdout
    assert "(hierarq) taxi\n" in result.stdout
    assert str(hierarq.explain(taxi)) in result.stdout
    assert "unknown name `rwo`" in result.stderr
    assert "no command `nonsense`" in result.stderr
