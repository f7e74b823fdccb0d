"""The methods of `induce`, and the options that each takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from hierarq.grammar.diagnostics import HierarqError, listing

CAUSAL = {"visa": "VISA", "hexq": "HEXQ", "himat": "HI-MAT"}
# The first of a method's scores is its default.
ON_GRAPH = {
    "betweenness": ("betweenness", "cuts", "density", "novelty"),
    "eigenoptions": ("laplacian", "successor"),
}
METHODS = (*CAUSAL, *ON_GRAPH, "chain", "abstraction")
MOST_OPTIONS = 256
WITHOUT_SUBGOALS = "`learn option_critic` and `learn diayn` find options without subgoals"


@dataclass(frozen=True)
class Method:
    name: str = "visa"
    score: str | None = None
    options: int | None = None
    candidates: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise HierarqError(f"`method` must be one of {listing(METHODS)}, not {self.name!r}")
        scores = ON_GRAPH.get(self.name, ())
        if not scores and (self.score or self.options is not None):
            raise HierarqError(f"`score` and `options` are only for {listing(ON_GRAPH)}")
        if self.score not in (None, *scores):
            raise HierarqError(f"`score` must be one of {listing(scores)}, not {self.score!r}")
        if self.options not in (None, *range(1, MOST_OPTIONS + 1)):
            raise HierarqError(f"`options` must be from 1 to {MOST_OPTIONS}, not {self.options!r}")
        if self.candidates and self.name != "abstraction":
            raise HierarqError("`candidates` are only for the method `abstraction`")

    @property
    def is_causal(self) -> bool:
        return self.name in CAUSAL
