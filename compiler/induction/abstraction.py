"""Abstraction selection: each option sees the candidate that best tells when it will succeed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hierarq.compiler import fourier
from hierarq.compiler.checked import Node
from hierarq.compiler.induction.audit import Audit
from hierarq.compiler.induction.outline import NoHierarchy, comment, times
from hierarq.compiler.program import Program
from hierarq.grammar import editing, syntax
from hierarq.grammar.diagnostics import HierarqError, suggest
from hierarq.grammar.formatting import laid_out

# With less discount or shrinkage, a wrong candidate wins by learning the few paths by heart.
GAMMA, RIDGE = 0.6, 2.5
ORDER, MOST_TERMS = 7, 256
FEW_VARIABLES = 6  # With so few, every set of them is a candidate.
FEW_SUCCESSES = 5
MOST_STEPS = 50_000
Candidate = tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """The steps in which one call could run, and the discounted success that followed each."""

    steps: np.ndarray
    values: np.ndarray
    successes: int


def library_of(program: Program, asked_for: Sequence[str]) -> list[Candidate]:
    names = [each.name for each in program.spec.world.variables]
    library = [tuple(x.strip() for x in each.split(",")) for each in asked_for]
    for name in {name for each in library for name in each} - set(names):
        raise HierarqError(f"there is no variable `{name}` to see. {suggest(name, names)}".strip())
    sizes = range(1, len(names) + 1) if len(names) <= FEW_VARIABLES else (1, len(names))
    return library or [each for size in sizes for each in combinations(names, size)]


def _is_undecided(node: syntax.Node) -> bool:
    return node.kind != "machine" and node.until is not None and node.sees is None


def require_undecided(spec: syntax.Spec) -> None:
    if not any(map(_is_undecided, spec.all(syntax.Node))):
        raise HierarqError(
            "`abstraction` needs a task or an option that has an `until` and no `sees`; "
            "to find options, use --method visa, betweenness or chain"
        )


def select(program: Program, audit: Audit, library: list[Candidate]) -> tuple[str, list[str]]:
    """The spec's text with a `sees` for each of those nodes, and what is in doubt."""
    nodes = [each for each in program.spec.nodes.values() if _is_undecided(each.declaration)]
    edits, doubts = [], []
    samples = {node.name: list(_samples(audit, node)) for node in nodes}
    scores: dict[str, list[tuple[float, Candidate]]] = {name: [] for name in samples}
    for candidate in library:
        basis = _basis(audit, candidate)
        for name, own in samples.items():
            scores[name].append((sum(_bic(basis[x.steps], x.values) for x in own), candidate))
    text = program.hierarchy.spec.source.text
    for node in nodes:
        successes = sum(each.successes for each in samples[node.name])
        if successes < FEW_SUCCESSES:
            outcome = "its `sees` rests on little" if successes else "it still sees everything"
            doubts.append(f"`{node.name}` succeeded {times(successes)}, so {outcome}")
        if successes:
            assert node.declaration.until is not None
            edits.append(
                _edit(text, node.declaration.until.span.start, scores[node.name], successes)
            )
    if not edits:
        raise NoHierarchy("no node was seen to succeed")
    return laid_out(editing.edited(text, edits)), doubts


def _samples(audit: Audit, node: Node) -> Iterator[Sample]:
    experience = audit.experience
    for call in audit.probes.calls[node.name]:
        runs = audit.could_run(node, call)
        succeeds = runs & (experience.after(audit.probed[call["until"]]) != 0)
        is_last = succeeds | np.append(~runs[1:] | (np.diff(experience.origins) > 1), True)
        steps = np.flatnonzero(runs)[:: 1 + runs.sum() // MOST_STEPS]
        ends = np.flatnonzero(is_last)
        ends = ends[ends.searchsorted(steps)]
        if succeeds.any():
            yield Sample(steps, GAMMA ** (ends - steps) * succeeds[ends], int(succeeds.sum()))


def _basis(audit: Audit, candidate: Candidate) -> np.ndarray:
    experience = audit.experience
    columns = [at for at, each in enumerate(experience.factors) if each.variable in candidate]
    values = experience.states[experience.origins][:, columns].astype(np.float32)
    scaled = (values - values.min(axis=0)) / np.ptp(values, axis=0).clip(1e-9)
    orders = (x for x in range(ORDER, 1, -1) if fourier.terms(len(columns), x, 2) <= MOST_TERMS)
    order = next(orders, 1)
    waves = fourier.frequencies(len(columns), order, MOST_TERMS).astype(np.float32)
    basis: np.ndarray = np.cos(scaled @ waves.T)
    return basis


def _bic(basis: np.ndarray, values: np.ndarray) -> float:
    """Of a ridge fit, in nats. Higher is better."""
    count, values = len(values), values - values.mean()
    sizes, axes = np.linalg.eigh((basis.T @ basis).astype(float))
    shrunk = sizes + RIDGE * count
    weights = axes @ (axes.T @ (basis.T @ values) / shrunk)
    variance = np.mean((basis @ weights - values) ** 2) + 1e-12
    return float(-count / 2 * np.log(variance) - (sizes / shrunk).sum() / 2 * np.log(count))


def _edit(
    text: str, until: int, scores: list[tuple[float, Candidate]], successes: int
) -> editing.Edit:
    """It goes above the node's `until`."""
    (best, seen), *others = sorted(scores, key=lambda each: -each[0])
    note = f"By BIC, from {successes:,} successes"
    for score, runner_up in others[:1]:
        name = ", ".join(runner_up) if len(runner_up) <= FEW_VARIABLES else "all the variables"
        note += f": {best - score:,.0f} nats ahead of {name}"
    line = text.rfind("\n", 0, text.rindex("until", 0, until)) + 1
    indent = text[line : text.index("until", line)]
    lines = [*comment(f"{note}.").splitlines(), f"sees {', '.join(seen)}"]
    return line, line, "".join(f"{indent}{each}\n" for each in lines)
