"""Induced specs: that they solve their tasks, and how `induce` treats what it is given."""

import json
import re

import gymnasium
import pytest
from factored import Fetch, KeyDoor, Panel, Rooms, Workshop, Yard, bare
from optimum import Optimum
from worlds import cli

import hierarq
from hierarq.compiler.induction import starter
from hierarq.grammar.parser import parse

METHODS = ("visa", "hexq", "himat")


def induce(spec, method="visa", steps=None, **options):
    return hierarq.induce(spec, method, steps, progress=False, **options)


def trained(induced, steps):
    return hierarq.train(induced.hierarchy, steps, progress=False)


class Sealed(gymnasium.Wrapper):
    """Counts steps, and hides what it wraps."""

    steps = 0

    def __init__(self):
        super().__init__(gymnasium.make("Taxi-v4"))

    @property
    def unwrapped(self):
        return self

    def step(self, action):
        Sealed.steps += 1
        return super().step(action)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_drives_the_taxi_optimally(method):
    before, induced = Sealed.steps, induce(bare("taxi"), method, 12_000, env=Sealed)
    assert induced.env_steps == Sealed.steps - before == 12_000
    assert Optimum("Taxi-v4").shortfalls(trained(induced, 1_000)).max() == 0
    [drive] = re.findall(r"task GoTo\(spot: .*\):\n.*\n +sees (.*)", induced.text)
    assert drive == "row, col"
    assert len(re.findall(r"(?m)^#.*\n(?:task|machine) ", induced.text)) == len(
        induced.hierarchy.nodes
    )


@pytest.mark.parametrize(
    ("world", "method", "least"),
    [
        (KeyDoor, "visa", 2.4),
        (KeyDoor, "hexq", 2.4),
        (Rooms, "himat", -16.2),
        (Rooms, "hexq", -18),
        (Fetch, "visa", 1),
        (Fetch, "hexq", 1),
        (Workshop, "himat", 1),
        (Workshop, "hexq", 1),
        (Panel, "visa", 1),
    ],
)
def test_an_induced_spec_solves_its_world(world, method, least):
    induced = world.induce(method)
    assert trained(induced, 20_000).evaluate(100).mean_return >= least
    assert "weather" not in induced.text.removeprefix(world.spec_text())


def test_visa_nests_the_key_under_the_door():
    graph = KeyDoor.induce().hierarchy.graph
    assert set(graph["Root"]) == {"OpenDoor", "GoTo"}
    assert set(graph["OpenDoor"]) == {"GetKey", "GoTo", "unlock"}


def test_an_id_is_enough_and_the_robot_learns_to_keep_dry():
    agent = trained(induce("hierarq.examples:Coffee-v0", steps=4_000), 5_000)
    assert agent.evaluate(50).mean_return == 1


def test_all_the_lights_share_one_node():
    spec = bare("light_box").read_text().replace('-v0"', '-v0" (lights=10)').replace("20", "10")
    induced = induce(spec)
    assert list(induced.hierarchy.nodes) == ["Root", "TurnOnLight"]
    assert trained(induced, 200).evaluate(20).mean_return == 1


def test_real_positions_get_a_route_of_networks():
    induced = Yard.induce(steps=8_000)
    learners = dict(induced.hierarchy.graph.nodes(data="learner"))
    assert (learners["GetKey"], learners["Collect"]) == ("dqn", "dqn")
    assert induced.text.index("do GetKey") < induced.text.index("do Collect")
    key = json.loads(re.search(r"until has_key\n +reward toward\((.*)\)", induced.text)[1])
    assert key == pytest.approx([0.85, 0.15], abs=0.12)


@pytest.mark.parametrize(("name", "learner"), [("montezuma", "dqn"), ("point_maze", "sac")])
def test_simulators_get_neural_leaves(name, learner):
    induced = induce(bare(name), steps=3_200)
    assert induced.hierarchy.graph.nodes["Reach"]["learner"] == learner
    assert ("fail lives < prev(lives)" in induced.text) == (name == "montezuma")


def test_minigrid_shows_its_key_from_the_agents_own_view():
    induced = induce(bare("door_key"), steps=2_000)
    assert induced.causal_graph["has_key"] == ["ahead"]
    assert "choose SetAhead(key), pickup if ahead == key" in induced.text


def test_the_same_seed_writes_the_same_spec():
    first, again, other = (Workshop.induce(steps=2_000, seed=each).text for each in (1, 1, 2))
    assert first == again != other


def test_new_names_avoid_the_users():
    spec = bare("taxi").read_text() + "const spots = 1\nconst to = 2\ndef at(spot) = spot\n"
    assert Optimum("Taxi-v4").shortfalls(trained(induce(spec, steps=12_000), 1_000)).max() == 0


def test_nodes_are_dropped_and_the_rest_is_kept():
    kept = '# Mine.\nenv "X"\n\n# About f.\ndef f(a) = a\n'
    text = '# Mine.\nenv "X"\n\n# About Root.\ntask Root:\n    # Why.\n    choose a\n\n'
    text += "# About f.\ndef f(a) = a\n\ntrain:\n    practice Root for 5\n"
    assert starter.without_nodes(parse(text)).source.text == kept


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("Taxi-v4", {}, "only one, `x`: write a spec whose `observe:` splits"),
        ("Taxy-v4", {}, "did you mean `Taxi-v4`"),
        (bare("taxi"), {"method": "maxq"}, "must be one of `visa`, `hexq`, `himat`"),
        (bare("taxi"), {"steps": -1}, "`steps` must be a whole number"),
        (bare("taxi"), {"steps": 0}, "no experience to learn from"),
        (bare("taxi"), {"steps": 40}, "too little data. Try more --steps"),
        (bare("light_box"), {"steps": 300, "method": "himat"}, "needs a successful episode"),
        ("Pendulum-v1", {"steps": 2_500}, "the reward changes at nearly every step"),
    ],
)
def test_it_says_why_it_cannot(spec, options, message):
    with pytest.raises(hierarq.HierarqError, match=re.escape(message)):
        induce(spec, **options)


def test_the_command_never_overwrites_unasked(tmp_path):
    (out := tmp_path / "my spec.hq").write_text("mine")
    refused = cli("induce", bare("coffee"), "--out", out)
    assert (refused.returncode, out.read_text()) == (1, "mine")
    assert "already exists" in refused.stderr
    done = cli("induce", bare("coffee"), "--out", out, "--force", "--steps", 3_000, "--json")
    result = json.loads(done.stdout)
    assert (result["env_steps"], result["causal_graph"]["has_coffee"]) == (3_000, ["at_shop"])
    assert list(hierarq.load(out).nodes) == result["nodes"]
    assert list(tmp_path.iterdir()) == [out]


def test_with_nothing_found_the_command_writes_nothing(tmp_path):
    done = cli("induce", bare("taxi"), "--steps", 30, "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["out"]) == (1, None)
    assert "Traceback" not in done.stderr
    assert not any(tmp_path.iterdir())
