"""The language server, through a real client, and the grammars for colours."""

import asyncio
import json
import re
import sys
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient
from pygments import token
from pygments.lexers import get_lexer_for_filename

from hierarq.grammar.parser import keywords

SPEC = """\
import "lib.hq"
task Root:
  sees  row  # 😀
  choose Climb, nort
"""
LIBRARY = """\
env "Taxi-v4"
observe:
    row: 0..4 = obs // 100
actions: south, north
# Goes to the top.
option Climb:
    until row == 0
"""


class Editor:
    def __init__(self, path):
        self.client, self.published = LanguageClient("test", "1"), asyncio.Queue()
        self.file = lsp.TextDocumentIdentifier(path.as_uri())

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def keep(params):
            self.published.put_nowait(params.diagnostics)

    async def open(self, text):
        await self.client.start_io(sys.executable, "-m", "hierarq", "lsp")
        await self.client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
        item = lsp.TextDocumentItem(self.file.uri, "hierarq", 1, text)
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        return list(await self.published.get())

    async def type(self, text):
        file = lsp.VersionedTextDocumentIdentifier(2, self.file.uri)
        change = lsp.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(file, [change]))
        return list(await self.published.get())

    async def ask(self, what, line, character):
        params = getattr(lsp, f"{what.capitalize()}Params")(
            self.file, lsp.Position(line, character)
        )
        return await getattr(self.client, f"text_document_{what}_async")(params)


def editing(path, steps):
    async def run():
        editor = Editor(path)
        try:
            await asyncio.wait_for(steps(editor), 60)
        finally:
            editor.client.exit(None)
            await editor.client.stop()

    asyncio.run(run())


def test_writing_a_spec(tmp_path):
    (tmp_path / "lib.hq").write_text(LIBRARY)

    async def steps(editor):
        [error] = await editor.open(SPEC)
        assert error.range == lsp.Range(lsp.Position(3, 16), lsp.Position(3, 20))
        assert "did you mean `north`" in error.message
        assert {"north", "Climb"} <= {each.label for each in await editor.ask("completion", 3, 20)}
        assert await editor.type(SPEC.replace("nort", "north")) == []
        assert "Goes to the top" in (await editor.ask("hover", 3, 10)).contents.value
        assert "0..4" in (await editor.ask("hover", 2, 9)).contents.value
        found = await editor.ask("definition", 3, 10)
        assert (found.uri, found.range.start.line) == ((tmp_path / "lib.hq").as_uri(), 5)
        params = lsp.DocumentFormattingParams(editor.file, lsp.FormattingOptions(4, True))
        [edit] = await editor.client.text_document_formatting_async(params)
        assert "\n    sees row  # 😀\n" in edit.new_text

    editing(tmp_path / "main.hq", steps)


def test_opening_a_spec_runs_none_of_its_code(tmp_path):
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")

    async def steps(editor):
        [error] = await editor.open('env "theirs:World"\noption Root:\n  until typo')
        assert "unknown name `typo`" in error.message

    editing(tmp_path / "main.hq", steps)
    assert not (tmp_path / "ran").exists()


def test_the_colours_know_the_grammars_keywords():
    grammar = Path(__file__).parent.parent / "editors/vscode/hierarq.tmLanguage.json"
    rules = json.loads(grammar.read_text())["patterns"]
    lists = (x["match"] for x in rules if re.match("keyword|storage|constant.l", x.get("name", "")))
    words = {x for each in lists if each.startswith(r"\b(") for x in each[3:-3].split("|")}
    assert words == keywords()
    tokens = get_lexer_for_filename("a.hq").get_tokens(
        " ".join([*keywords(), "tasks"]).replace(" ", ",")
    )
    assert {
        text for kind, text in tokens if kind in token.Keyword or kind in token.Operator.Word
    } == keywords()
