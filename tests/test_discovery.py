"""Induction where there is no causal graph: bottlenecks, eigenoptions, chains and abstractions."""

import re

import networkx as nx
import numpy as np
import pytest
from discovery.playroom import rightly_picked
from discovery.rooms import NINE_ROOMS, ROOMS, spots_of, true_doors
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import Graph, cli

import hierarq
from hierarq import HierarqError, NothingFound, shipped
from hierarq.compiler.induction.outline import Outline
from hierarq.compiler.induction.places import Places
from hierarq.compiler.induction.regions import Regions
from hierarq.compiler.induction.spectra import lowest_modes

HALLWAYS = {(3, 6), (6, 2), (7, 9), (10, 6)}
EXAMPLES = shipped.examples()


def induce(spec, method, **options):
    return hierarq.induce(spec, method, progress=False, **options)


@pytest.fixture(scope="module")
def rooms():
    return induce(ROOMS, "betweenness")


def test_betweenness_finds_the_hallways_and_its_spec_learns(rooms):
    assert spots_of(rooms.text) == HALLWAYS == true_doors(rooms.hierarchy)
    assert hierarq.warnings(rooms.hierarchy) == []
    assert hierarq.formatted(rooms.text) == rooms.text
    assert hierarq.train(rooms.hierarchy, progress=False).evaluate(100).mean_return > -20


@pytest.mark.parametrize(("score", "least"), [("cuts", 4), ("density", 2), ("novelty", 2)])
def test_the_other_scores_find_hallways(score, least):
    induced = induce(ROOMS, "betweenness", score=score, options=4, explore="random", steps=50_000)
    assert len(spots_of(induced.text) & HALLWAYS) >= least


def test_the_doors_of_a_random_map_are_found():
    induced = induce(NINE_ROOMS.format(7), "betweenness")
    assert spots_of(induced.text) == true_doors(induced.hierarchy)


def test_a_bare_id_will_do(tmp_path):
    done = cli("induce", "hierarq.examples:FourRooms-v0", "--method", "betweenness", cwd=tmp_path)
    assert done.stdout.endswith("with Root, Reach and Search.\n")
    [listed] = re.findall(r"spots = (.*)", (tmp_path / "FourRooms-v0_betweenness.hq").read_text())
    assert {divmod(int(each), 13) for each in re.findall(r"\d+", listed)} == HALLWAYS


@settings(max_examples=25, derandomize=True, deadline=None)
@given(data=st.data())
def test_a_region_is_spelled_exactly(rooms, data):
    places, outline = Places(rooms.model.experience, None), Outline(rooms.hierarchy.spec)
    corner = data.draw(st.tuples(st.integers(1, 11), st.integers(1, 11)))
    members = set(np.flatnonzero((places.points <= corner).all(axis=1)).tolist())
    members |= data.draw(st.sets(st.integers(0, len(places) - 1), max_size=7))
    test = Regions(places, outline).test(members, "listed")
    python = re.sub(r"(\d+)\.\.(\d+)", r"range(\1, \2 + 1)", test)
    names = {"true": True}
    exec("".join(outline.declarations).removeprefix("const "), names)
    holds = [eval(python, names | {"row": x, "col": y}) for x, y in places.points.tolist()]
    assert set(np.flatnonzero(holds)) == members


def test_a_paths_modes_are_cosines():
    for number, mode in enumerate(lowest_modes(nx.path_graph(9), 3).T, start=1):
        assert mode / mode[0] == pytest.approx(np.cos(np.pi * number * np.arange(9) / 8))


def corridor():
    return Graph([[(max(at - 1, 0), 0), (min(at + 1, 8), 0)] for at in range(9)], 50, range(9))


@pytest.mark.parametrize("score", ["laplacian", "successor"])
def test_eigenoptions_lead_to_the_ends_of_a_corridor_and_then_its_middle(score):
    text = induce(None, "eigenoptions", env=corridor, score=score, options=4).text
    tests = [each.strip() for each in re.findall(r"^ +(x .*),$", text, re.MULTILINE)]
    assert set(tests[:2]) == {"x == 0", "x == 8"}
    middle, ends = sorted(tests[2:])
    assert (int(middle[-1]), ends) == (
        pytest.approx(4, abs=int(score == "successor")),
        "x in [0, 8]",
    )


def test_a_wide_place_gets_options_with_networks():
    induced = induce(EXAMPLES["bare/pinball"], "eigenoptions", steps=4_000, options=4)
    assert induced.hierarchy.graph.nodes["Reach"]["learner"] == "dqn"
    assert list(induced.hierarchy.graph["Root"]) == ["Reach", "Search"]


def test_each_link_of_a_chain_ends_where_the_next_starts(tmp_path):
    chain = induce(EXAMPLES["bare/pinball"], "chain", save_data=tmp_path / "data")
    _, *links = chain.hierarchy.nodes.values()
    assert [x.until.span.text for x in links[1:-1]] == [x.when.span.text for x in links[2:]]
    assert hierarq.warnings(chain.hierarchy) == []
    returns = (
        hierarq.train(chain.hierarchy, 12_000, progress=False).evaluate(9, max_steps=500).returns
    )
    assert np.median(returns) > 9_000

    shown = induce(EXAMPLES["bare/pinball"], "chain", steps=0, data=tmp_path / "data")
    assert "by the episode that it was shown" in shown.text


def test_each_option_of_the_playroom_sees_its_own_effector_and_object():
    assert rightly_picked(0, episodes=10) == 15


def test_abstraction_keeps_the_rest_of_a_spec():
    written = EXAMPLES["taxi_maxq"].read_text()
    head, _, tail = written.rpartition("    sees row, col\n")
    induced = induce(head + tail, "abstraction", candidates=["row", "row, col", "passenger"])
    assert induced.hierarchy.nodes["Navigate"].sees.span.words == "sees row, col"
    assert set(written.splitlines()) < set(induced.text.splitlines())


BRIEF_PINBALL = 'env "hierarq.examples:Pinball-v0" (max_episode_steps=60)\n'
OPEN_FLOOR = {"env": lambda: Graph([[((x + y) % 9, 0) for y in range(9)] for x in range(9)], 50)}


@pytest.mark.parametrize(
    ("spec", "method", "options", "advice"),
    [
        (None, "betweenness", OPEN_FLOOR, "stands out.*--method eigenoptions"),
        (ROOMS, "visa", {"steps": 2_000}, "--method betweenness"),
        ("CartPole-v1", "chain", {"steps": 2_500}, "learn option_critic"),
        (BRIEF_PINBALL, "chain", {"steps": 2_100}, "successful.*--method eigenoptions"),
    ],
)
def test_a_method_that_finds_nothing_names_another(spec, method, options, advice):
    with pytest.raises(NothingFound, match=f"(?s){advice}"):
        induce(spec, method, **options)


@pytest.mark.parametrize(
    ("spec", "method", "options", "cause"),
    [
        (ROOMS, "chain", {}, "there is none; use --method betweenness"),
        ("Taxi-v4", "visa", {}, "only one.*--method betweenness"),
        (ROOMS, "abstraction", {}, "an `until` and no `sees`"),
        (ROOMS, "visa", {"score": "cuts"}, "only for"),
        (ROOMS, "eigenoptions", {"score": "cuts"}, "`laplacian`"),
        (ROOMS, "eigenoptions", {"options": 0}, "from 1 to"),
        (EXAMPLES["playroom"], "abstraction", {"candidates": ["eye_bal"]}, "`eye_ball`"),
    ],
)
def test_what_cannot_apply_is_refused_before_exploring(spec, method, options, cause):
    with pytest.raises(HierarqError, match=cause):
        induce(spec, method, **options)
