"""The causal model, against worlds whose graphs are known and against pgmpy."""

import gymnasium
import networkx as nx
import numpy as np
import pytest
from factored import Fetch, KeyDoor, Panel, Static, bare
from gymnasium.spaces import MultiBinary

import hierarq
from hierarq.compiler.induction.trees import LEAF_PRIOR, bdeu
from hierarq.examples.light_box import WIRING, LightBox, random_wiring

TAXI = {"row": [], "col": ["row"], "passenger": ["row", "col"], "destination": []}


def wired(parents):
    return {f"light[{at}]": [f"light[{x}]" for x in each] for at, each in enumerate(parents)}


def induce(spec, steps=None, seed=0, **options):
    return hierarq.induce(spec, steps=steps, seed=seed, progress=False, **options)


@pytest.fixture(scope="module")
def coffee():
    return induce(bare("coffee"), 4_000)


def test_a_leaf_scores_as_pgmpy_scores_a_row_of_a_table():
    import pandas as pd
    from pgmpy.structure_score import BDeu

    codes = np.random.default_rng(0).integers([4, 3], size=(200, 2))
    counts = np.histogram2d(*codes.T, bins=[4, 3])[0]
    data = pd.DataFrame(codes, columns=["parent", "child"]).astype("category")
    theirs = BDeu(data, equivalent_sample_size=4 * LEAF_PRIOR).local_score("child", ("parent",))
    assert bdeu(counts).sum() == pytest.approx(theirs)


def test_random_steps_are_enough_for_the_taxi():
    induced = induce(bare("taxi"), 60_000, explore="random")
    assert (induced.causal_graph, induced.env_steps) == (TAXI, 60_000)
    assert induced.model.reward_parents == list(TAXI)


def test_the_light_box_is_exact_and_its_reset_is_no_edge():
    induced = induce(bare("light_box"), 12_000)
    assert induced.causal_graph == wired(WIRING.get(each, ()) for each in range(20))
    assert set(induced.model.side_effects) == {f"toggle[{each}]" for each in WIRING}
    assert "light[8]" in induced.model.side_effects["toggle[9]"]
    assert induced.doubts == []


def test_random_steps_are_not_enough_for_the_light_box_and_it_says_so():
    induced = induce(bare("light_box"), 3_000, explore="random")
    assert induced.causal_graph["light[19]"] == []
    assert "`Root` is left open, since no reward was seen" in induced.doubts


def test_a_parent_of_a_parent_is_told_from_a_parent():
    wiring = [[], [], [0, 1], [0, 2], [2, 3]]
    spec = "observe:\n    light: bool = obs\n"
    assert induce(spec, env=lambda: LightBox(wiring=wiring)).causal_graph == wired(wiring)


class Untidy(LightBox):
    """Its free lights start at random."""

    def reset(self, **options):
        super().reset(**options)
        self.on[:4] = self.np_random.integers(2, size=4)
        return self.on.copy(), {}


def test_a_reset_is_a_side_effect_whatever_the_start():
    induced = induce("observe:\n    light: bool = obs\n", env=lambda: Untidy(10))
    assert induced.causal_graph == wired(random_wiring(10, 0))


class Flickering(gymnasium.ObservationWrapper):
    """Adds lights that nothing controls: some flicker at every step, and some seldom."""

    def __init__(self):
        super().__init__(LightBox(8, wiring=1))
        self.observation_space, self.extra = MultiBinary(14), np.zeros(6, np.int8)

    def observation(self, lights):
        self.extra ^= self.np_random.random(6) < [0.5, 0.5, 0.1, 0.1, 0.01, 0.01]
        return np.concatenate([lights, self.extra])


def test_noise_gets_no_edges():
    induced = induce("observe:\n    light: bool = obs\n", 5_000, env=Flickering)
    assert induced.causal_graph == wired(random_wiring(8, 1) + [[]] * 6)
    assert hierarq.train(induced.hierarchy, 300, progress=False).evaluate(10).mean_return == 1


@pytest.mark.parametrize(
    ("world", "child", "parents"),
    [
        (Panel, "armed", ["first", "second"]),
        (Fetch, "has_key", ["row", "col", "key_row", "key_col"]),
        (KeyDoor, "col", ["row", "door_open"]),
    ],
)
def test_parents_that_matter_only_together_are_found(world, child, parents):
    assert world.induce().causal_graph[child] == parents


def test_pure_noise_is_reported_as_no_structure():
    with pytest.raises(hierarq.NothingFound, match="no action was seen to bear") as raised:
        Static.induce(steps=8_000)
    assert raised.value.findings.causal_graph == {"a": [], "b": [], "c": []}


def test_users_get_a_graph_and_the_contexts(coffee):
    assert isinstance(coffee.graph, nx.DiGraph)
    assert set(coffee.graph.edges) == {
        ("at_shop", "has_coffee"),
        ("at_shop", "has_umbrella"),
        ("at_shop", "served"),
        ("has_coffee", "served"),
        ("has_umbrella", "wet"),
        ("raining", "wet"),
    }
    [exit] = coffee.model.exits("wet")
    assert (exit.actions, exit.context) == (("go",), "not has_umbrella and raining")
    assert exit.successes / exit.tries == pytest.approx(0.9, abs=0.08)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_each_action_has_a_pgmpy_network_that_answers_queries(coffee):
    from pgmpy.inference import DBNInference

    go, buy = map(coffee.model.network, ("go", "buy"))
    assert go.check_model()
    assert [tuple(each) for each in buy.get_parents(("wet", 1))] == [("wet", 0)]
    for raining, chance in enumerate([0, 0.9]):
        evidence = {("raining", 0): raining, ("has_umbrella", 0): 0, ("wet", 0): 0}
        [answer] = DBNInference(go).forward_inference([("wet", 1)], evidence).values()
        assert answer.values[1] == pytest.approx(chance, abs=0.08)


def test_edges_can_be_supplied_and_struck_out():
    corrections = {"edges": [("wet", "has_coffee")], "no_edges": [("raining", "wet")]}
    induced = induce(bare("coffee"), 3_000, **corrections)
    assert induced.causal_graph["has_coffee"] == ["at_shop", "wet"]
    assert "raining" not in induced.causal_graph["wet"]
    assert "wet (given)" in " ".join(induced.text.replace("#", "").split())
    with pytest.raises(hierarq.HierarqError, match="did you mean `raining`"):
        induce(bare("coffee"), edges=[("rainin", "wet")])


def test_the_light_box_follows_its_rules():
    box = LightBox(wiring=[[], [], [0, 1], [2]], success=1)
    box.reset(seed=0)
    seen = [box.step(each)[0].tolist() for each in (0, 2, 0, 1, 2, 0)]
    assert seen[1] == [0, 0, 0, 0]
    assert seen[-2:] == [[1, 1, 1, 0], [0, 1, 1, 0]]
    assert box.step(3)[1:3] == (1, True)
    box = LightBox()
    box.reset(seed=0)
    flips = np.diff([box.step(0)[0][0] for _ in range(2_000)]) != 0
    assert flips.mean() == pytest.approx(0.9, abs=0.03)
