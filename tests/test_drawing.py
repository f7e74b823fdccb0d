"""Diagrams, and the plot of `compare`."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from pygraphviz import AGraph
from worlds import cli, corridor, counter, parse, train

import hierarq
from hierarq import HierarqError
from hierarq.runtime.intervals import interval_of_mean

NASTY = 'a"] --> x[<b>&amp;\\N `q`</b>'
SPEC = f"""
    actions: end, graph
    # {NASTY}
    machine Root:
        state node:
            try Höhe(1)
            else: return failed
            if info.get({json.dumps(NASTY)}, 0) > 1: goto node
            goto edge
        state edge:
            loop:
                choose end, graph
                if obs > 3: break
    option Höhe(n: 0..1):
        until obs == n
"""


def texts(svg):
    return [each.text.strip() for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_graph_of_calls_in_each_notation():
    hierarchy = parse(SPEC, counter())
    dot = AGraph(string=hierarchy.draw("dot"))
    edges = {(*each, each.attr["style"] == "dashed") for each in dot.edges()}
    assert edges == {
        ("n0", "n1", False),
        *((x, y, True) for x in ("n0", "n1") for y in ("n2", "n3")),
    }
    assert {"Root", "Höhe(n)", "option · table", "end", "graph"} <= set(
        texts(hierarchy._repr_svg_())
    )
    assert len(re.findall(r"n\d -\.?-> n\d", hierarchy.draw("mermaid"))) == len(edges)


def test_a_state_diagram_follows_every_jump():
    mermaid = parse(SPEC, counter()).draw("mermaid", "Root")
    names = dict(re.findall(r'(n\d+)[(\[{]+"(\w+(?: [a-z]\w*)?)', mermaid))
    arrows = {
        (names[a], label, names[b])
        for a, label, b in re.findall(r'(n\d+) -->(?:\|"(\w+)"\|)? (n\d+)', mermaid)
    }
    assert arrows == {
        ("Root", "", "node"), ("node", "", "try"), ("try", "else", "failed"), ("try", "", "info"),
        ("info", "yes", "node"), ("info", "no", "edge"), ("edge", "", "loop"),
        ("loop", "", "choose end"), ("choose end", "", "obs"), ("obs", "no", "loop"),
        ("obs", "yes", "return"),
    }  # fmt: skip


def test_a_specs_text_stays_text():
    hierarchy, written = parse(SPEC, counter()), f"info.get({json.dumps(NASTY)}, 0)"
    assert any(written[:45] in each for each in texts(hierarchy.draw("svg", "Root")))
    links = ElementTree.fromstring(hierarchy.draw()).findall(".//{*}a")
    assert NASTY in [value for each in links for value in each.attrib.values()]
    [label] = re.findall(r'\{\{"(info[^"]*)"\}\}', hierarchy.draw("mermaid", "Root"))
    assert not set(label) & set('<>&`"[]\\')
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label).startswith(written[:45])


def test_two_hundred_nodes_do_not_overlap():
    nodes = "".join(f"option Leaf{at}:\n  until obs == 1\n" for at in range(190))
    for at in range(10):
        nodes += f"task Mid{at}:\n  choose {', '.join(f'Leaf{x}' for x in range(at, 190, 10))}\n"
    hierarchy = parse(
        nodes + f"task Root:\n  choose {', '.join(f'Mid{x}' for x in range(10))}", counter()
    )
    laid_out = AGraph(string=hierarchy.draw("dot"))
    laid_out.layout("dot")
    centres = np.array([each.attr["pos"].split(",") for each in laid_out.nodes()], float)
    sizes = 72 * np.array(
        [[each.attr["width"], each.attr["height"]] for each in laid_out.nodes()], float
    )
    overlaps = (np.abs(centres[:, None] - centres) < (sizes[:, None] + sizes) / 2).all(axis=2)
    assert overlaps.sum() == len(centres) == 201
    assert np.ptp(centres[:, 0]) < 900  # It scrolls one way only.


def test_graph_goes_by_the_files_name_and_spares_a_users_file(taxi, tmp_path):
    assert hierarq.graph(taxi.run, tmp_path / "g.mmd").startswith("flowchart")
    with pytest.raises(HierarqError, match="already exists"):
        hierarq.graph(taxi, tmp_path / "g.mmd")
    with pytest.raises(HierarqError, match="no machine `Get`"):
        hierarq.graph(taxi, machine="Get")
    result = cli("graph", taxi.run / "spec.hq", "--format", "svg")
    assert (result.stderr, "Navigate(to)" in texts(result.stdout)) == ("", True)


def test_the_bootstrap_agrees_with_the_normal_interval():
    samples = np.random.default_rng(1).normal(5, 2, 400)
    half = 1.96 * samples.std() / 20
    assert interval_of_mean(samples) - samples.mean() == pytest.approx([-half, half], rel=0.1)


def test_compare_groups_seeds_and_tells_settings_apart(tmp_path):
    agents = {
        (gamma, seed): train(
            "option Root:\n  until obs == 5",
            corridor(6),
            300,
            seed,
            gamma=gamma,
            out=tmp_path / f"$a_^$-{seed + 3 * (gamma == 0.5)}",
        )
        for gamma in (0.9, 0.5)
        for seed in range(3)
    }
    comparison = hierarq.compare([tmp_path], tmp_path / "plot.svg")
    assert [each.label for each in comparison.groups] == ["$a_^$, gamma=0.9", "$a_^$, gamma=0.5"]
    first, finals = (
        comparison.groups[0],
        [agents[0.9, x].metrics.curve[-1].mean_return for x in range(3)],
    )
    assert first.finals == pytest.approx(finals)
    assert min(finals) <= first.interval[0] < first.final < first.interval[1] <= max(finals) + 1e-9
    [alone] = hierarq.compare({"mine": [agents[0.9, 0]]}, tmp_path / "plot.svg").groups
    assert (alone.label, alone.interval) == ("mine", None)
    with pytest.raises(HierarqError, match="does not exist"):
        hierarq.compare([tmp_path / "missing"])
