"""Trees in place of learners."""

import pytest
from hypothesis import given, reject, settings
from programs import FUZZ, programs, seeded
from worlds import Line, Noise, corridor, counter, play, train

import hierarq
from hierarq import HierarqError, SpecError
from hierarq.grammar import editing, parser, syntax


def distill(agent, *nodes, **options):
    return hierarq.distill(agent, nodes, progress=False, **{"steps": 800, "episodes": 5} | options)


def test_the_taxi_stays_optimal_with_no_learner_left(taxi):
    result = hierarq.distill(taxi, progress=False)
    assert not result.agent.program.learners
    assert {each.agreement for each in result.nodes.values()} == {1}
    assert max(each.lines for each in result.nodes.values()) <= 30
    assert hierarq.solve(result.agent, progress=False).cost == 0


def test_a_budget_of_lines_is_kept_and_its_price_is_shown(taxi):
    result = distill(taxi, max_lines=9, steps=4_000)
    navigate = result.nodes["Navigate"]
    assert navigate.lines == len(navigate.text.splitlines()) - 1 <= 9
    assert navigate.agreement < 0.9
    assert result.after.mean_return < result.before.mean_return
    with pytest.raises(HierarqError, match=r"needs \d+ lines at least"):
        distill(taxi, max_lines=2)


def test_the_other_learners_stay_frozen_and_the_environment_stays_the_same(tmp_path):
    spec = """
        env "FrozenLake-v1" (is_slippery=true,  # The run overrides this.
            map_name="4x4")
        machine Root:
        \tdo Near
        \tdo Far
        option Near:
        \tuntil obs == 9
        \tlearn dqn(net_arch=[16])
        # It keeps this comment.
        option Far:
        \tuntil obs == 15
        train:
        \tpractice Far for 2_000
    """
    agent = train(spec, steps=5_000, out=tmp_path / 'a "run"', settings={"env.is_slippery": False})
    for node, frozen in (("Near", "Far"), ("Far", "Near")):
        result = distill(agent, node, out=tmp_path / f"{node}.hq")
        again = hierarq.train(hierarq.load(tmp_path / f"{node}.hq"), progress=False)
        assert list(again.program.learners) == [frozen]
        assert again.evaluate(5).returns == result.before.returns == [1] * 5
        assert "# It keeps this comment." in result.text


def test_a_machine_keeps_its_statements_around_the_trees():
    spec = """
        actions: left, right
        machine Root:
            state outward:
                for turn in 1..2:
                    choose:
                        back: do left
                        onward if obs < 4:
                            try choose Step(?)
                            else: return failed
                goto home
            state home:
                do right
        machine Step(far: bool):
            do right
            if far: do right
        reward obs
    """
    agent = train(spec, world := corridor(9), 2_000)
    assert play(distill(agent).agent, world) == play(agent, world) == [1] * 5


def test_a_flat_run_and_a_limit_of_choices():
    spec = "option Root:\n  limit 3 choices\n  choose Go\noption Go:\n  limit 1"
    spec += "\n  reward obs - prev(obs)"
    assert play(distill(train(spec, corridor(9), 900)).agent, corridor(9)) == [1] * 3
    world = corridor(4, limit=5)
    flat = train("reward obs\n" + spec, world, 900, flat=True)
    assert play(distill(flat).agent, world) == [1] * 5


@settings(seeded, max_examples=4 * FUZZ)
@given(programs())
def test_any_spec_distils_to_one_that_runs_without_learners(text):
    try:
        agent = train(text, Noise, 200)
        agent.evaluate(50)
        result = distill(agent, steps=160, max_lines=400)
    except HierarqError as error:
        # A tree may take a way that the teacher never did, and meet one of the spec's own faults.
        allowed = "no learner", "counts its choices", "its domain", "ever acting", "acted", "nest"
        assert any(each in str(error) for each in allowed), str(error)
        reject()
    assert not result.agent.program.learners


@pytest.mark.parametrize(
    ("spec", "world", "nodes", "message"),
    [
        ("option Root:\n  learn ppo", Line, (), "picks real numbers"),
        ("option Root:\n  limit 3", counter(), ("Rot",), "did you mean `Root`"),
        ("actions: a\nmachine Root:\n  do a", counter(), (), "no learner to distill"),
        ("option Root:\n  choose A\noption A:\n  limit 1", counter(), ("A",), "`save` the agent"),
    ],
)
def test_refusals(spec, world, nodes, message):
    with pytest.raises(HierarqError, match=message):
        distill(train(spec, world), *nodes)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("to * 2 > [to, x][to]", "(a + i) * 2 > [a + i, x][a + i]"),
        ("(to) * (x + 1)", "((a + i)) * (x + 1)"),
        ("x < prev(x + to) * 2", "x < (x + (a + i)) * 2"),
        ("not moved(to)", "not ((a + i) != (a + i))"),
        ("sum([i * to for i in 0..2])", "sum([i_ * (a + i) for i_ in 0..2])"),
    ],
)
def test_substitution_keeps_the_meaning(expression, expected):
    [moved] = parser.parse("def moved(v) = v != prev(v)").all(syntax.Function)
    written = parser.parse_expression(expression)
    assert editing.substituted(written, {"to": "a + i"}, {"moved": moved}, True) == expected


def test_negation():
    tests = {"(a) < (b)": "(a) >= (b)", "a not in b": "a in b", "not (a or b)": "a or b"}
    tests |= {"a < b < c": "not (a < b < c)", "f(a)": "not f(a)"}
    assert {each: editing.negated(each) for each in tests} == tests
    with pytest.raises(SpecError):
        editing.negated("a <")
