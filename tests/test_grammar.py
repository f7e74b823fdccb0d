"""The grammar itself, and specs as people save them."""

import pytest
from worlds import compiled, counter, parse

from hierarq.grammar import parser, syntax

SPEC = """\
# A comment, with a keyword in it: task
enum Höhe: low, high
actions: a, b

machine Root:
    for taskabc in 0..1:  # Not a float, and not `task`.
        choose a if taskabc == low, b
"""


def test_the_grammar_has_no_conflicts():
    assert parser.lark_parser(strict=True).parse("const a = 1\n", "start")


@pytest.mark.parametrize(
    "saved",
    [
        SPEC.replace("\n", "\r\n"),
        "\ufeff" + SPEC,
        SPEC.replace("    ", "\t"),
        SPEC.replace("    ", " "),
        SPEC.replace("\n", "  \n"),
        SPEC.rstrip(),
        SPEC + "        # the end",
        "\n\n" + SPEC.replace("\n", "\n\n  # aside\n"),
        SPEC.replace(", b", ",\n                b"),
        SPEC.replace("actions: a, b", "actions:\n    a\n    b"),
        SPEC.replace("0..1", "[0,\n1,\n][0]..1"),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(saved):
    code = [compiled(text, counter()).bytecode.code.tolist() for text in (SPEC, saved)]
    assert code[0] == code[1]


def test_a_setting_may_be_named_like_a_keyword():
    [env] = parser.parse('env "X" (task="reach", random=true)').all(syntax.Env)
    assert [each.name.id for each in env.settings] == ["task", "random"]


def test_the_hierarchy_is_a_graph_of_calls():
    nodes = "task Root:\n  choose Go(?), a\noption Go(n: bool):\n  until obs == n"
    graph = parse(f"actions: a, b\n{nodes}", counter()).graph
    assert set(graph.edges) == {("Root", "Go"), ("Root", "a"), ("Go", "a"), ("Go", "b")}
    assert graph.nodes["Go"] == {"kind": "option", "learner": "table"}
    assert graph.nodes["a"] == {"kind": "action"}


@pytest.mark.parametrize(
    ("sees", "learner"),
    [
        ("obs", "table"),
        ("obs - prev(obs), obs > 3", "table"),
        ("obs / 2", "dqn"),
        ("obs << 20", "dqn"),
    ],
)
def test_small_finite_views_get_a_table(sees, learner):
    assert compiled(f"option Root:\n  sees {sees}", counter()).learners["Root"].name == learner


def test_a_learning_rate_for_the_whole_run_spares_tables_beside_networks():
    nodes = "train:\n  learning_rate = 0.001\ntask Root:\n  choose Go\noption Go:\n  learn "
    for child, expected in (("table", 0.001), ("dqn", None)):
        assert (
            compiled(nodes + child, counter()).learners["Root"].settings.learning_rate == expected
        )


def test_a_parameter_that_sees_uses_is_seen_only_through_it():
    nodes = "task Root:\n  choose Go(?, ?)\noption Go(to: 0..9, fast: bool):\n  sees to > obs"
    features = compiled(nodes, counter()).spec.nodes["Go"].features
    assert [each.type.count for each in features] == [2, 2]
