"""Imports, `new`, `examples`, `check`'s options, and the help."""

import json
import shutil
from inspect import getdoc

import pytest
from typer.testing import CliRunner
from worlds import cli, corridor, counter, parse

import hierarq
from hierarq import shipped
from hierarq.cli import COMMANDS, app
from hierarq.runtime.starting import starter_for

LIBRARY = """\
env "Taxi-v4"
const top = 0
observe:
    row: 0..4 = obs // 100
    col: 0..4 = obs // 20 % 5
actions: south, north
option Climb:
    until row == top
option Other:
    until col == 1
machine Root:
    do Other
train:
    steps = 5
"""


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_an_import_brings_what_is_needed_and_a_run_keeps_it(tmp_path):
    (tmp_path / "my specs").mkdir()
    (tmp_path / "my specs/lib.hq").write_text(LIBRARY)
    (tmp_path / "my specs/via.hq").write_text('import "lib.hq"')
    spec = tmp_path / "my specs/main.hq"
    spec.write_text('import "lib.hq"\nimport "via.hq"\nmachine Root:\n  do Climb')
    hierarchy = hierarq.load(spec)
    assert (list(hierarchy.nodes), hierarchy.settings.steps) == (["Climb", "Root"], 100_000)
    agent = hierarq.train(hierarchy, 2_000, out=tmp_path / "run", progress=False)
    shutil.rmtree(tmp_path / "my specs")
    assert hierarq.Agent.load(tmp_path / "run").evaluate(5) == agent.evaluate(5)


def test_named_imports_leave_the_rest(tmp_path):
    (tmp_path / "lib.hq").write_text(LIBRARY)
    text = 'env "Taxi-v4" (is_rainy=true)\nimport "lib.hq": Climb\nmachine Root:\n  do Climb'
    hierarchy = hierarq.parse(text, name=str(tmp_path / "main.hq"))
    assert hierarchy.env.arguments == {"is_rainy": True}
    assert list(hierarq.probe(hierarchy, 20, progress=False).variables) == ["row"]


@pytest.mark.parametrize(
    "env_id", ["Blackjack-v1", "Pendulum-v1", "MiniGrid-Empty-5x5-v0", "ALE/Pong-v5", "Taxi-v4"]
)
def test_a_starter_spec_is_tidy_and_trains(env_id):
    text = starter_for(env_id)
    hierarchy = hierarq.parse(text)
    assert (hierarq.formatted(text), hierarq.warnings(hierarchy)) == (text, [])
    assert hierarq.train(hierarchy, 50, progress=False, n_envs=1).metrics.steps == 50
    uncommented = (
        text.replace("# do", "do").replace("# option R", "option R").replace("#     ", "    ")
    )
    assert "Reach" in hierarq.parse(uncommented).nodes


def test_looking_for_things_in_a_grid():
    hierarchy = parse(
        """
        env "MiniGrid-Empty-5x5-v0"
        wrap "minigrid.wrappers:FullyObsWrapper"
        observe:
            kinds = obs["image"][:, :, 0]
            found = [find(kinds, 8), find(kinds, 5)] == [[3, 3], [-1, -1]]
            others = count(kinds, 2) == 16 and 8 in kinds and find([4, 6, 6], 6) == 1
            by_row = find(obs["image"], [8, 1, 0]) == [3, 3] and [obs["direction"]] < 4
        option Root:
            reward 0
        """
    )
    seen = hierarq.probe(hierarchy, 5, progress=False).variables
    assert [seen[each].low for each in ("found", "others", "by_row")] == ["true"] * 3


def test_a_copied_example_stands_alone_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "taxi_errand" in run("examples").output
    for _ in range(2):
        run("examples", "taxi_errand")
    assert sorted(x.name for x in tmp_path.iterdir()) == ["taxi_errand-2.hq", "taxi_errand.hq"]
    assert set(hierarq.load("taxi_errand.hq").nodes) == {"Root", "Navigate"}


@pytest.mark.parametrize("name", [x for x in shipped.examples() if "/" not in x])
def test_no_example_raises_an_alarm(name):
    hierarchy = hierarq.load(shipped.examples()[name])
    afresh = {
        f"{x}.{k}": v for x in hierarchy.borrowers for k, v in (("run", None), ("learn", "ppo"))
    }
    assert hierarq.warnings(hierarchy.with_settings(afresh)) == []


def test_check_speaks_json(tmp_path):
    good = json.loads(run("check", shipped.examples()["taxi_maxq"], "--json", "--bytecode").stdout)
    assert (good["ok"], good["flat_table"], good["nodes"]["Navigate"]["table"]) == (True, 3000, 400)
    assert "Navigate, ending" in good["bytecode"]
    (tmp_path / "bad.hq").write_text('env "Taxi-v4"\noption Root:\n  until ob == 3')
    done = cli("check", "bad.hq", "--json", cwd=tmp_path)
    [found] = json.loads(done.stdout)["diagnostics"]
    assert (done.returncode, found["remedy"]) == (1, "did you mean `obs`?")
    assert [found[x] for x in ("line", "column", "end_column")] == [3, 9, 11]


def test_a_probe_reports_what_never_happens():
    hierarchy = parse(
        """
        observe:
            at: 0..9 = obs
        machine Root:
            fail at == 8
            do Far
            do Next
        option Far:
            until at == 7
        option Next:
            until at == 1
        """,
        counter(9, limit=4),
    )
    found = hierarq.probe(hierarchy, 40, progress=False)
    assert (found.variables["at"].low, found.variables["at"].high) == ("0", "4")
    assert [(each.code, each.span.text) for each in found.findings] == [
        ("never-held", "at == 8"),
        ("never-succeeded", "at == 7"),
        ("never-started", "Next"),
    ]
    easy = parse("option Root:\n  until obs == 2", corridor(3))
    assert hierarq.probe(easy, 100, progress=False).findings == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_with_real_options(command):
    described, _, examples = run(command, "--help").output.partition("Example")
    assert f"hierarq {command}" in examples
    assert all(each in described for each in examples.split() if each.startswith("--"))


def test_every_public_name_is_documented():
    assert [x for x in hierarq.__all__ if (getdoc(getattr(hierarq, x)) or x).startswith(x)] == []
