"""Bad input gives a place, a cause and no crash. In each spec, `→` marks the place."""

import textwrap

import numpy as np
import pytest
from gymnasium import spaces
from worlds import Scripted, compiled, counter, train

from hierarq import SpecError

ROOT = "\nactions: a, b\nmachine Root:\n  loop: do a"
ACTIONS = "actions: a, b\n"

WHEN_COMPILED = [
    # Syntax
    ("task Root→\n  choose a", "end the line with `:`"),
    ("task Root:\n  until obs →= 3", "write `==`"),
    ("const a = →[1,\ntask Root:\n  choose a", "never closed"),
    ('env →"Taxi', "never closed"),
    ("env →“Taxi”", "curly quote"),
    ("→taks Root:\n  choose a", "did you mean `task`"),
    ("const →state = 1", "is a keyword"),
    ("const a = →1.", "cannot end in a point"),
    ("const a = (1→, 2)", "no tuples"),
    ("const a = →99999999999999999999", "64 bits"),
    (ACTIONS + "machine Root:\n    do a\n  →do b", "matches no block"),
    ("machine Root:\n  →a", "write `do`"),
    ("task Root:\n  limit 1\n  →limit 2", "second `limit`"),
    # Names
    ("→", "no `Root`"),
    (ACTIONS + "task Root:\n  choose →Naviagte\ntask Navigate:\n  choose a", "`Navigate`?"),
    ("observe:\n  row = obs\n  col = →rows" + ROOT, "did you mean `row`"),
    ("observe:\n  x = →y\n  y = obs" + ROOT, "only later variables"),
    ("const x = 1\nobserve:\n  →x = obs" + ROOT, "already declared on line 1"),
    ("def unused(a) = a + →typo" + ROOT, "unknown name `typo`"),
    ("def f(x) = →f(x)\nconst c = f(1)" + ROOT, "calls itself"),
    ("const c = →sqr(4)" + ROOT, "did you mean `sqrt`"),
    (ACTIONS + "machine Root:\n  until →succeeded\n  do a", "only in the `reward`"),
    (ACTIONS + "machine Root:\n  goto →nowhere", "unknown state"),
    (ACTIONS + "machine Root:\n  →break", "outside any loop"),
    (ACTIONS + "machine Root:\n  if obs > 0: →n = 1\n  if n > 0: do a", "read before it is set"),
    ("observe:\n  x = obs\nmachine Root:\n  →x = 1", "cannot be set"),
    ("observe:\n  n = →n + 1 initially 0" + ROOT, "write `prev(n)`"),
    # Types
    (ACTIONS + "task Root:\n  until →obs\n  choose a", "expected a condition"),
    (ACTIONS + "task Root:\n  until →[true, true]\n  choose a", "expected a single value"),
    ('const c = 1\nreward c + →"one"' + ROOT, "found a string"),
    ("observe:\n  →x: 0..4 = obs / 2" + ROOT, "expected an integer"),
    ("observe:\n  x = obs[→0]" + ROOT, "too many indices"),
    ("const c = →[1, 2] + [1, 2, 3]" + ROOT, "cannot combine"),
    ("enum A: p\nenum B: q\nconst c = →p == q" + ROOT, "different enums"),
    (ACTIONS + "task Root:\n  choose →Go(1, 2)\ntask Go(n: 0..1):\n  choose a", "takes 1 argument"),
    (ACTIONS + "task Root:\n  choose Go(→?)\ntask Go(n: real):\n  choose a", "a domain with ends"),
    (ACTIONS + "task Root:\n  choose Go(1)\ntask Go(→n):\n  choose a", "needs a domain"),
    (ACTIONS + "task Root:\n  →do a", "one `choose`"),
    (ACTIONS + "machine Root:\n  reward →1\n  do a", "no `reward` of its own"),
    # What is certain to fail
    ("actions: a, →b = 3\nmachine Root:\n  do a", "outside the environment's action space"),
    ("actions: →row[4]\nmachine Root:\n  do row[0]", "its actions are 0..2"),
    ("const t = [1, 2]\nconst c = →t[2]" + ROOT, "index 2 is out of bounds"),
    ("const c = 1 + →1 // 0" + ROOT, "division by zero"),
    (ACTIONS + "machine Root:\n  do Go(→5)\ntask Go(n: 0..1):\n  choose a", "is 5, outside"),
    # Settings
    ("train:\n  →gama = 0.9" + ROOT, "did you mean `gamma`"),
    ("train:\n  →gamma = 2" + ROOT, "from 0 to 1"),
    ("option Root:\n  learn →dqm", "unknown learner `dqm`"),
    ("option Root:\n  learn table(→batch_size=3)", "no setting `batch_size`"),
    ('option Root:\n  learn table(→method="hamq")', "cannot learn by"),
]

WHEN_RUN = [
    ("observe:\n  →x: 0..4 = obs" + ROOT, "`x` is 5, outside its domain `0..4`"),
    ("const t = [1, 2, 3]\nobserve:\n  x = →t[obs]" + ROOT, "index 3 is out of bounds"),
    ("const t = [1, 2, 3]\nobserve:\n  x = →t[-obs * 10 ** 15]" + ROOT, "is out of bounds"),
    ("observe:\n  x = →7 // (obs - 2)" + ROOT, "division by zero"),
    ("observe:\n  x = →7 % (obs - 2)" + ROOT, "division by zero"),
    ("observe:\n  x = →7.5 / (obs - 2)" + ROOT, "division by zero"),
    ("observe:\n  x = →sqrt(1 - obs)" + ROOT, "but got -1.0"),
    ("observe:\n  x = →round(1e300 * obs)" + ROOT, "whole number"),
    ("reward →exp(1000 * obs)" + ROOT, "the reward is inf"),
    ('observe:\n  x = →info["lives"]' + ROOT, 'give a default: `info.get("lives", 0)`'),
    ("actions: row[2]\nmachine Root:\n  loop: do row[→obs]", "is 2, outside its domain `0..1`"),
    (ACTIONS + "machine Root:\n  do a\n  →loop:\n    for n in 1..9: pass", "without ever acting"),
    (ACTIONS + "machine Root:\n  loop:\n    do a\n    →while obs > 2: pass", "without ever acting"),
    (ACTIONS + "machine Root:\n  state s:\n    →goto s", "without ever acting"),
    (ACTIONS + "task Root:\n  →choose Idle\nmachine Idle:\n  pass", "without ever acting"),
    (ACTIONS + "machine Root:\n  do →Root", "nest more than 256 deep"),
    (
        ACTIONS
        + "task Root:\n  choose Go(0)\ntask Go(n: int):\n  choose →Go(n + 1)\n  learn table",
        "nest more than 256 deep",
    ),
    (ACTIONS + "machine →Root:\n  until true\n  do a", "ended before it acted"),
    (
        ACTIONS + "machine Root:\n  loop:\n    random:\n      →1 - obs: do a\n      5: do b",
        "negative",
    ),
]

OF_ENVIRONMENTS = [
    ('env →"Taxy-v4"', "did you mean `Taxi-v4`"),
    ('env →"no_such_module:Taxi-v4"', "cannot import"),
    ('env "Taxi-v4" (→rainy=true)', "did you mean `is_rainy`"),
    ('env "Taxi-v4"\nwrap →TimeLimt(max_episode_steps=3)', "did you mean `TimeLimit`"),
    ('env "Taxi-v4"\n→env "Taxi-v4"', "already"),
    ("→const no_env = 1", "names no environment"),
    ('env "Pendulum-v1"\nactions: →push', "continuous"),
]


def assert_reported(marked, cause, attempt):
    before = marked.partition("→")[0].split("\n")
    with pytest.raises(SpecError) as caught:
        attempt(marked.replace("→", ""))
    assert str(caught.value).startswith(f"test.hq:{len(before)}:{len(before[-1]) + 1}: error: ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(("marked", "cause"), WHEN_COMPILED)
def test_mistakes_found_by_the_compiler(marked, cause):
    assert_reported(marked, cause, lambda text: compiled(text, counter()))


@pytest.mark.parametrize(("marked", "cause"), WHEN_RUN)
def test_mistakes_found_by_the_machine(marked, cause):
    compiled(marked.replace("→", ""), counter())
    assert_reported(marked, cause, lambda text: train(text, counter(), 50))


@pytest.mark.parametrize(("marked", "cause"), OF_ENVIRONMENTS)
def test_mistakes_about_the_environment(marked, cause):
    assert_reported(marked, cause, lambda text: train(text + "\noption Root:\n  pass"))


def test_a_message_shows_the_line_a_caret_and_a_remedy():
    with pytest.raises(SpecError) as caught:
        compiled("observe:\n\trow = obs\ntask Root:\n\tsees rows\n\tchoose Root", counter())
    assert str(caught.value) == textwrap.dedent("""\
        test.hq:4:7: error: unknown name `rows`
         4 |     sees rows
           |          ^^^^
           = did you mean `row`?""")


@pytest.mark.parametrize(
    ("second", "cause"), [(np.zeros(1), "of shape (2,)"), (np.array([0, np.nan]), "is nan")]
)
def test_a_bad_observation_never_reaches_a_network(second, cause):
    script = [(np.zeros(2), {}), (second, {}), (np.zeros(2), {})]
    world = lambda: Scripted(spaces.Box(-1, 1, (2,)), script)  # noqa: E731
    assert_reported("option Root:\n  sees →obs", cause, lambda text: train(text, world, 50))


def test_deep_nesting_is_refused():
    with pytest.raises(SpecError, match="nested too deeply"):
        compiled("observe:\n  x = " + "obs + " * 5000 + "1" + ROOT, counter())
    with pytest.raises(SpecError, match="nested too deeply"):
        compiled("const c = " + "[" * 5000 + "]" * 5000 + ROOT, counter())


@pytest.mark.parametrize(
    ("nodes", "warns"),
    [
        ("task Root:\n  fail obs > 3\n  choose a, b", True),
        ("machine Root:\n  fail obs > 3\n  loop: choose a, b", True),
        ("machine Root:\n  fail obs > 3\n  do Go\noption Go:\n  reward -1", True),
        ("task Root:\n  fail obs > 3\n  reward -50 * failed\n  choose a, b", False),
        ("reward obs == 2\ntask Root:\n  fail obs > 3\n  choose a, b", False),
        ("machine Root:\n  fail obs > 3\n  do Go\noption Go:\n  until obs == 2", False),
        ("machine Root:\n  fail obs > 3\n  loop: do a", False),
    ],
)
def test_a_free_way_to_fail_is_warned_about(nodes, warns):
    warnings = compiled(ACTIONS + nodes, counter()).warnings
    assert ["failing costs nothing" in str(each) for each in warnings] == [True] * warns
