"""Speaks the Language Server Protocol."""

import asyncio
import os
import sys
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygments import token
from pygments.token import is_token_subtype

from hierarq.editor.completion import completions
from hierarq.editor.document import Document, Environments
from hierarq.editor.hover import hover
from hierarq.editor.positions import Positions
from hierarq.grammar import parser, syntax
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.formatting import formatted
from hierarq.grammar.highlighting import HierarqLexer
from hierarq.grammar.sources import Span
from hierarq.runtime.runs.layout import is_stored_spec

PAUSE = 0.15  # seconds without typing, after which a spec is checked
COLOURS = {
    token.Comment: "comment",
    token.String: "string",
    token.Number: "number",
    token.Keyword: "keyword",
    token.Name.Function: "function",
    token.Name.Builtin: "macro",
}
SYMBOLS = {
    syntax.Node: lsp.SymbolKind.Class,
    syntax.Function: lsp.SymbolKind.Function,
    syntax.Variable: lsp.SymbolKind.Variable,
    syntax.Const: lsp.SymbolKind.Constant,
    syntax.Enum: lsp.SymbolKind.Enum,
}


class Server(LanguageServer):
    def __init__(self) -> None:
        sync = lsp.TextDocumentSyncKind.Full
        super().__init__("hierarq", version("hierarq"), text_document_sync_kind=sync)
        self.environments = Environments(imports_modules=False)
        self.examined: dict[str, tuple[Positions, Document]] = {}

    def positions(self, uri: str) -> Positions:
        text = self.workspace.get_text_document(uri).source
        return Positions(
            to_fs_path(uri) or uri, text, self.workspace.position_codec.client_num_units
        )

    def document(self, uri: str) -> tuple[Positions, Document]:
        if uri not in self.examined:
            positions = self.positions(uri)
            self.examined[uri] = positions, Document(positions.source, self.environments)
        return self.examined[uri]

    def publish(self, uri: str) -> None:
        found = []
        if uri in self.workspace.text_documents:
            positions, document = self.document(uri)
            found = [_diagnostic(each, positions) for each in document.diagnostics]
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found))


server = Server()


def serve(own_envs: bool) -> None:
    server.environments = Environments(own_envs)
    # What an environment prints, from C too, must not get into the protocol's stream.
    protocol = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    server.start_io(sys.stdin.buffer, protocol)


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: lsp.DidOpenTextDocumentParams) -> None:
    server.examined.pop(params.text_document.uri, None)
    server.publish(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.examined.pop(params.text_document.uri, None)
    server.publish(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: lsp.DidChangeTextDocumentParams) -> None:
    uri, number = params.text_document.uri, params.text_document.version
    server.examined.pop(uri, None)

    def publish_unless_outdated() -> None:
        if (open_now := server.workspace.text_documents.get(uri)) and open_now.version == number:
            server.publish(uri)

    asyncio.get_running_loop().call_later(PAUSE, publish_unless_outdated)


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def _saved(_: lsp.DidSaveTextDocumentParams) -> None:
    """Any open spec may import the one that was saved."""
    server.examined.clear()
    for each in server.workspace.text_documents.values():
        server.publish(each.uri)


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    positions, document = server.document(params.text_document.uri)
    text = hover(document, positions.offset(params.position))
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text)) if text else None


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    positions, document = server.document(params.text_document.uri)
    if not (span := document.definition_at(positions.offset(params.position))):
        return None
    if span.source is positions.source:
        return lsp.Location(params.text_document.uri, positions.range(span))
    other = Positions(span.source.name, span.source.text, positions.units)
    return lsp.Location(Path(span.source.name).resolve().as_uri(), other.range(span))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=['"', "("]))
def _completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    positions, document = server.document(params.text_document.uri)
    start, offers = completions(document, positions.offset(params.position))
    replaced = lsp.Range(positions.position(start), params.position)
    return [
        lsp.CompletionItem(
            text, kind=lsp.CompletionItemKind[kind], text_edit=lsp.TextEdit(replaced, text)
        )
        for text, kind in offers.items()
    ]


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    positions = server.positions(params.text_document.uri)
    text = positions.source.text
    if is_stored_spec(Path(positions.source.name)):
        return None  # Its run would no longer open.
    try:
        laid_out = formatted(text)
    except SpecError:
        return None
    whole = positions.range(Span(positions.source, 0, len(text)))
    return [lsp.TextEdit(whole, laid_out)] if laid_out != text[:-1] else []


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _symbols(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    positions, document = server.document(params.text_document.uri)
    return [
        lsp.DocumentSymbol(
            name.id,
            SYMBOLS[type(each)],
            positions.range(each.extent.origin),
            positions.range(name.span.origin),
        )
        for each in document.spec.declarations
        if type(each) in SYMBOLS
        and each.span.origin.source is positions.source
        and (name := each.name)  # type: ignore[attr-defined]
    ]


@server.feature(
    lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend([*COLOURS.values()], [])
)
def _colours(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    """For editors that cannot read a TextMate grammar, such as Neovim."""
    positions = server.positions(params.text_document.uri)
    data: list[int] = []
    last = lsp.Position(0, 0)
    for at, kind, text in HierarqLexer().get_tokens_unprocessed(positions.source.text):
        for number in (
            number for number, each in enumerate(COLOURS) if is_token_subtype(kind, each)
        ):
            start, end = positions.position(at), positions.position(at + len(text))
            column = start.character - (last.character if start.line == last.line else 0)
            data += [start.line - last.line, column, end.character - start.character, number, 0]
            last = start
    return lsp.SemanticTokens(data)


def _diagnostic(found: Diagnostic, positions: Positions) -> lsp.Diagnostic:
    span, message = found.marked, f"{found.message}\n{found.remedy}"
    if span.source is not positions.source:  # It is shown on the first import.
        first = next(x.tokens[0] for x in parser.lines(positions.source) if x.tokens[0] == "import")
        message = f"{span}: {message}"
        span = Span(positions.source, first.start_pos or 0, first.end_pos or 0)
    severity = lsp.DiagnosticSeverity[found.severity.capitalize()]
    return lsp.Diagnostic(
        positions.range(span), message, severity, found.code or None, source="hierarq"
    )
