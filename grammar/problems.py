"""Gathers a spec's errors, and leaves out those that only follow from another."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.sources import Span

MOST_ERRORS = 50
FATAL = "too-large"  # The code of an error that was slow to find. No more are looked for.


class Problems:
    def __init__(self) -> None:
        self._found: dict[Span, Diagnostic] = {}
        self._spoiled: set[str] = set()
        self._broken: list[Span] = []

    def __bool__(self) -> bool:
        return bool(self._found)

    @property
    def found(self) -> list[Diagnostic]:
        """File by file, from the top."""
        files = list(dict.fromkeys(span.source for span in self._found))
        order = sorted(self._found, key=lambda span: (files.index(span.source), span.start))
        return [self._found[span] for span in order]

    def note(self, error: SpecError) -> None:
        """Raises all that it has, once it has enough."""
        for each in error.diagnostics:
            follows = each.span.text in self._spoiled or self.is_broken(each.span)
            if not (follows and self._found):
                self.insist(each)
        if len(self._found) >= MOST_ERRORS or is_fatal(error):
            self.raise_any()

    def insist(self, diagnostic: Diagnostic) -> None:
        """For an error that cannot follow from another."""
        if len(self._found) >= MOST_ERRORS:
            self.raise_any()
        self._found.setdefault(diagnostic.span.origin, diagnostic)

    @contextmanager
    def attempt(self, *defining: str) -> Iterator[None]:
        """An error ends the block. The names that it was to define are then spoiled."""
        try:
            yield
        except SpecError as error:
            self.note(error)
            self.spoil(defining)

    def spoil(self, names: Iterable[str]) -> None:
        """Nothing more is said about these names."""
        self._spoiled.update(names)

    def disregard(self, span: Span) -> None:
        """Nothing more is said about this text."""
        self._broken.append(span)

    def is_spoiled(self, name: str) -> bool:
        return name in self._spoiled

    def is_broken(self, span: Span) -> bool:
        return any(span in each for each in self._broken)

    def raise_any(self) -> None:
        if self._found:
            raise SpecError.of(self.found) from None


def is_fatal(error: SpecError) -> bool:
    return any(each.code == FATAL for each in error.diagnostics)


@contextmanager
def gathering(problems: Problems | None) -> Iterator[Problems]:
    """Adds to the caller's problems. With none, it raises all that it found at the end."""
    own = Problems() if problems is None else problems
    yield own
    if problems is None:
        own.raise_any()
