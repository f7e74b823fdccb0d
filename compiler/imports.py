"""Replaces each `import` with the text that it brings in, so that a spec stands alone."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from hierarq.compiler.hierarchy import ROOT
from hierarq.grammar import parser, scopes, syntax
from hierarq.grammar.diagnostics import HierarqError, SpecError, listing, suggest
from hierarq.grammar.problems import Problems, gathering
from hierarq.grammar.scopes import Role
from hierarq.grammar.sources import Source, Span

# A spec has one of each. Its own, or else the first that it imports, is the one that counts.
SINGLE = (syntax.Env, syntax.Objective, syntax.Action)
MOST_NESTED = 64


@dataclass(frozen=True, eq=False)
class _Piece:
    declaration: syntax.Element
    group: syntax.Group

    @property
    def kind(self) -> type[syntax.Element]:
        """A wrapper goes with its file's environment."""
        return syntax.Env if isinstance(self.declaration, syntax.Wrap) else type(self.declaration)


def whole_spec(source: Source, problems: Problems | None = None) -> syntax.Spec:
    """Given `problems`, it adds to them, and raises only if an import cannot be read."""
    with gathering(problems) as found:
        spec = parser.parse_source(source, own := Problems())
        if not (imports := spec.all(syntax.Import)) and not own:
            return spec
        if own.is_spoiled("import"):
            own.raise_any()  # Any unknown name may be one that it was to bring.
        if imports:
            source = _joined(spec, _brought(spec, own))
        return parser.parse_source(source, found)


def _brought(spec: syntax.Spec, problems: Problems) -> dict[int, list[_Piece]]:
    """For the position of each import, what the spec keeps of it."""
    before = len(problems.found)
    pieces = _Reader(problems).pieces(spec, (Path(spec.source.name).resolve(),))
    if len(problems.found) > before:
        problems.raise_any()
    own = [each for each in spec.declarations if isinstance(each, syntax.Node | syntax.Practice)]
    known = scopes.declared([*spec.declarations, *(each.declaration for each in pieces)])
    called = scopes.with_needs(own, {k: v for k, v in known.items() if k[0] is Role.CALL})
    brought: dict[int, list[_Piece]] = {}
    for piece, position in pieces.items():
        is_idle = piece.kind is syntax.Node and id(piece.declaration) not in called
        if piece.group.span.source is not spec.source and not is_idle:
            brought.setdefault(position, []).append(piece)
    return brought


class _Reader:
    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self._offers: dict[Path, list[_Piece]] = {}

    def pieces(self, spec: syntax.Spec, chain: tuple[Path, ...]) -> dict[_Piece, int]:
        """In order and once each, with the position in the spec that each belongs at."""
        found: dict[_Piece, int] = {}
        owners = {kind: spec.source for kind in SINGLE if spec.all(kind)}
        for group in spec.groups:
            for each in group.members:
                if not isinstance(each, syntax.Import):
                    found[_Piece(each, group)] = each.span.start
                    continue
                with self.problems.attempt():
                    for piece in self._picked(each, self._offer(each, chain)):
                        kind, owner = piece.kind, piece.group.span.source
                        if kind not in SINGLE or owners.setdefault(kind, owner) is owner:
                            found.setdefault(piece, each.span.start)
        return found

    def _offer(self, line: syntax.Import, chain: tuple[Path, ...]) -> list[_Piece]:
        path, span = Path(line.span.source.name).parent / line.file.value, line.file.span
        if (real := _found(path, span)) in chain:
            names = [each.name for each in (*chain[chain.index(real) :], real)]
            message = f"this import makes a cycle: {' imports '.join(names)}"
            raise SpecError(span, message, "move what they share into a file of its own")
        if len(chain) > MOST_NESTED:
            raise SpecError(span, f"imports nest more than {MOST_NESTED} deep", "join some files")
        if real not in self._offers:
            try:
                source = parser.read(path)
            except HierarqError as error:
                raise SpecError(span, str(error), "mend that file, or name another") from None
            self._offers[real] = []
            pieces = self.pieces(parser.parse_source(source), (*chain, real))
            self._offers[real] = [each for each in pieces if _is_offered(each.declaration)]
        return self._offers[real]

    def _picked(self, line: syntax.Import, offer: list[_Piece]) -> list[_Piece]:
        if not line.names or (not offer and self.problems):
            return offer
        known = scopes.declared(each.declaration for each in offer)
        names = list(dict.fromkeys(name for _, name in known))
        for name in (each for each in line.names if each.id not in names):
            remedy = suggest(name.id, names, f"it has {listing(names[:20]) or 'nothing to import'}")
            remedy = f"`{ROOT}` is never imported: write your own" if name.id == ROOT else remedy
            message = f"there is no `{name.id}` to import from {line.file.value}"
            self.problems.note(SpecError(name.span, message, remedy))
        asked_for = {each.id for each in line.names}
        wanted = scopes.with_needs([x for k, (_, x) in known.items() if k[1] in asked_for], known)
        # A leaf takes every action, so the actions come with any node.
        kinds = {each.kind for each in offer if id(each.declaration) in wanted}
        acts = bool(kinds & {syntax.Node, syntax.Action})
        actions = [each.declaration for each in offer if acts and each.kind is syntax.Action]
        wanted |= scopes.with_needs(actions, known)
        return [each for each in offer if id(each.declaration) in wanted]


def _found(path: Path, span: Span) -> Path:
    try:
        if path.is_file():
            return path.resolve()
        beside = [each.name for each in path.parent.glob("*.hq")]
    except OSError, ValueError:
        beside = []
    remedy = suggest(
        path.name, beside, "its path counts from the folder of the file that imports it"
    )
    raise SpecError(span, f"there is no file {path}", remedy)


def _is_offered(declaration: syntax.Element) -> bool:
    if isinstance(declaration, syntax.Node):
        return declaration.name.id != ROOT
    return not isinstance(declaration, syntax.Setting | syntax.Practice)


def _joined(spec: syntax.Spec, brought: dict[int, list[_Piece]]) -> Source:
    own, position = spec.source, 0
    parts: list[Span | str] = []
    for line in spec.all(syntax.Import):
        pieces = brought.get(line.span.start, [])
        parts.append(Span(own, position, line.span.start))
        if pieces:
            parts.append(f"\n# From {line.file.span.text}:\n")
            for _, members in groupby(pieces, lambda each: id(each.group)):
                parts += _copied(list(members))
            parts.append("\n# The import ends here.\n\n")
        position = line.extent.end + 1
    parts.append(Span(own, position, len(own.text)))
    text, starts = "", list[tuple[int, Span]]()
    for part in parts:
        starts += [(len(text), part)] if isinstance(part, Span) else []
        text += part if isinstance(part, str) else part.text
    return Source(own.name, text.rstrip() + "\n", tuple(starts))


def _copied(pieces: list[_Piece]) -> list[Span | str]:
    """Members of one group. Only variables are ever taken apart from the rest of theirs."""
    if pieces[0].kind is syntax.Variable:
        return ["\nobserve:\n", *(x for each in pieces for x in (each.declaration.extent, "\n"))]
    group = pieces[0].group
    lines = group.extent
    if not lines.start and pieces[0].kind is syntax.Env:  # Its comment is about the whole file.
        return ["\n", replace(lines, start=group.span.start), "\n"]
    follows_closely = lines.start > 1 and lines.source.text[lines.start - 2] != "\n"
    return ["" if follows_closely else "\n", lines, "\n"]
