"""`fmt` keeps comments and meaning, and the parser survives whatever is typed."""

import re
from contextlib import suppress

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from programs import FUZZ, mutants, programs, seeded
from worlds import Noise, cli, compiled, train

import hierarq
from hierarq import shipped
from hierarq.grammar import parser, syntax


def meaning(element):
    """The syntax tree without its positions."""
    if isinstance(element, syntax.Element):
        fields = element.__match_args__[1:]
        return (type(element), *(meaning(getattr(element, each)) for each in fields))
    return tuple(map(meaning, element)) if isinstance(element, tuple) else element


@st.composite
def untidy(draw):
    random, indent = draw(st.randoms()), draw(st.sampled_from(["\t", " ", "  ", "      "]))

    def comment():
        return random.choice(["", "", f" # {random.random()}, 'x"])

    lines = []
    for line in draw(programs()).split("\n"):
        code = re.sub(" ", lambda _: " " * random.randint(1, 2), line.strip())
        code = re.sub(r"\(", lambda _: random.choice(["(", "( ", f"({comment()}\n"]), code)
        depth = (len(line) - len(line.lstrip())) // 4
        lines += [indent * depth + code + comment(), *[comment()] * random.randint(0, 1)]
    return "\n".join(lines)


@settings(seeded, max_examples=30 * FUZZ)
@given(untidy())
def test_formatting_is_idempotent_and_keeps_meaning_and_comments(text):
    once = hierarq.formatted(text)
    assert hierarq.formatted(once) == once
    assert meaning(parser.parse(once).declarations) == meaning(parser.parse(text).declarations)
    assert re.findall("#.*", once) == re.findall("#.*", text)


def test_the_layout():
    text = "const t=[ 1,-2 ][0 : 1]\nmachine Root :\n\n\tif a-1>=-b:do Go( ? )#why\nwrap F(k = 1)"
    assert hierarq.formatted(text).split("\n") == [
        "const t = [1, -2][0:1]",
        "",
        "machine Root:",
        "    if a - 1 >= -b: do Go(?)  #why",
        "",
        "wrap F(k=1)",
        "",
    ]


@pytest.mark.parametrize("name", shipped.examples())
def test_the_examples_are_formatted(name):
    text = shipped.examples()[name].read_text()
    assert hierarq.formatted(text) == text


def test_fmt_mends_what_it_can_and_leaves_the_rest(tmp_path):
    (tmp_path / "good.hq").write_text("const a=1")
    (tmp_path / "bad.hq").write_text("const a=")
    assert "+const a = 1" in cli("fmt", "--diff", "good.hq", cwd=tmp_path).stdout
    assert (tmp_path / "good.hq").read_text() == "const a=1"
    done = cli("fmt", ".", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "good.hq\n")
    assert [x.read_text() for x in sorted(tmp_path.iterdir())] == ["const a=", "const a = 1\n"]


@settings(seeded, max_examples=60 * FUZZ, phases=[Phase.generate])
@given(mutants())
def test_a_mangled_spec_trains_or_gets_messages(text):
    try:
        assert all(each.remedy for each in compiled(text, Noise).warnings)
        assert train(text, Noise, 30, learn="table").metrics.steps == 30
    except hierarq.SpecError as error:
        assert all(each.remedy and str(each) for each in error.diagnostics)
    with suppress(hierarq.SpecError):
        once = hierarq.formatted(text)
        assert meaning(parser.parse(once).declarations) == meaning(parser.parse(text).declarations)
