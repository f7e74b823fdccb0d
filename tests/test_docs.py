"""Runs the examples in the docs, and holds their lists to the code."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import hierarq
from hierarq.cli import app
from hierarq.compiler import settings
from hierarq.compiler.functions import FUNCTIONS
from hierarq.grammar.parser import keywords

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(hq|python|console)(?: file=(\S+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run_transcript(transcript):
    """Each `$` line must print what follows it. `...` stands for any text."""
    for exchange in transcript.split("$ ")[1:]:
        command, _, shown = exchange.partition("\n")
        done = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
        printed = done.stdout
        assert done.exit_code == 0, done.output
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, printed.strip(), re.DOTALL), printed


@pytest.mark.parametrize(
    "page", [x for x in PAGES if BLOCK.search(x.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, name, text in BLOCK.findall(page.read_text()):
        if name:
            with Path(name).open("a") as file:
                file.write(text + "\n")
        elif language == "hq":
            agent = hierarq.train(hierarq.parse(text), progress=False)
            assert agent.evaluate(100).mean_return > -10
        elif language == "python":
            exec(text, {})
        else:
            run_transcript(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [x.lower().replace("`", "").replace(" ", "-") for x in headings]


def names_in(page, after=""):
    text = (ROOT / "docs" / page).read_text()
    return set(re.findall(r"`(\w+)`", text.split(after)[1].split("\n\n")[0] if after else text))


def test_the_reference_lists_every_keyword_function_and_setting():
    assert names_in("language.md", "keywords are reserved") == keywords()
    assert names_in("language.md", "The functions are") == set(FUNCTIONS) - {"prev"}
    every_setting = settings.names(*settings.EVERY_KIND)
    assert names_in("learners.md") | names_in("reuse.md") | names_in("discovery.md") >= set(
        every_setting
    )
