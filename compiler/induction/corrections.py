"""Edges that the user knows to be there, or not to be."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from hierarq.compiler.induction.conditions import Column
from hierarq.compiler.induction.factors import Factor
from hierarq.compiler.induction.mechanisms import REWARD, Mechanism
from hierarq.grammar.diagnostics import HierarqError, suggest

Edge = tuple[int, int]  # A parent and its child.
NamedEdges = Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Corrections:
    present: frozenset[Edge] = frozenset()
    absent: frozenset[Edge] = frozenset()

    @staticmethod
    def named(factors: list[Factor], present: NamedEdges, absent: NamedEdges) -> Corrections:
        corrections = Corrections(_numbered(factors, present), _numbered(factors, absent))
        if corrections.present & corrections.absent:
            raise HierarqError("an edge is given as both present and absent")
        if any(parent == REWARD for parent, _ in corrections.present):
            raise HierarqError("`reward` can be an edge's child, but not its parent")
        return corrections

    def given(self, target: int) -> set[int]:
        return {parent for parent, child in self.present if child == target}

    def forbidden(self, target: int) -> set[int]:
        return {parent for parent, child in self.absent if child == target}

    def complete(self, target: int, found: Mechanism) -> Mechanism:
        added = sorted(self.given(target) - found.evidence.keys())
        evidence = dict(sorted((found.evidence | dict.fromkeys(added, 0.0)).items()))
        columns = (*found.columns, *map(Column, added))
        return replace(found, columns=columns, evidence=evidence, hints=found.hints - {*added})


def targets_named(factors: list[Factor], name: str) -> list[int]:
    """A vector's name stands for all its items."""
    known = {"reward": [REWARD]}
    for at, factor in enumerate(factors):
        for spelling in {factor.variable, factor.name.replace(" ", "")}:
            known.setdefault(spelling, []).append(at)
    if not (found := known.get(str(name).replace(" ", ""))):
        raise HierarqError(f"there is no variable `{name}`. {suggest(str(name), known)}".strip())
    return found


def _numbered(factors: list[Factor], edges: NamedEdges) -> frozenset[Edge]:
    found: set[Edge] = set()
    for edge in edges:
        if isinstance(edge, str) or len(edge) != 2:
            raise HierarqError(f"an edge is a pair of names, parent first, not {edge!r}")
        parents, children = (targets_named(factors, each) for each in edge)
        found.update((parent, child) for parent in parents for child in children if parent != child)
    return frozenset(found)
