"""Results, as the terminal shows them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from hierarq.compiler.vocabulary import pairs
from hierarq.grammar.diagnostics import some

if TYPE_CHECKING:
    from hierarq.compiler.program import Program
    from hierarq.runtime.comparing import Comparison
    from hierarq.runtime.distilling.distillation import Distillation
    from hierarq.runtime.evaluation import Evaluation
    from hierarq.runtime.induction import Findings
    from hierarq.runtime.metrics import NodeStatistics
    from hierarq.runtime.solving.solution import Solution

MOST_ROWS = 10


def show_program(program: Program) -> None:
    rows = []
    for name, node in program.spec.nodes.items():
        learner = program.learners.get(name)
        if learner is None:
            rows.append([name, node.kind, "-", "-"])
            continue
        direct = [x.name for x in node.parameters if {*x.values.flat} & {*node.seen_arguments}]
        sees = ", ".join([*(" ".join(each.text.split()) for each in node.sees), *direct])
        rows.append([name, node.kind, learner.description, sees or "-"])
    table(["node", "kind", "learner", "sees"], rows, str.ljust)


def show_nodes(nodes: Mapping[str, NodeStatistics]) -> None:
    def share(count: int, node: NodeStatistics) -> str:
        return f"{count / node.calls:.0%}" if node.calls else "-"

    rows = [
        [
            name,
            f"{node.calls:,}",
            "-" if node.success_rate is None else f"{node.success_rate:.0%}",
            *(share(count, node) for count in (node.failed, node.timed_out, node.interrupted)),
            "-" if node.mean_steps is None else f"{node.mean_steps:.1f}",
        ]
        for name, node in nodes.items()
    ]
    headings = ["node", "calls", "success", "failed", "timed out", "interrupted", "duration"]
    table(headings, rows, str.rjust)


def show_evaluation(result: Evaluation) -> None:
    print(
        f"Mean return {result.mean_return:.2f} (standard deviation {result.std_return:.2f}) "
        f"over {result.episodes:,} episodes, after {result.steps_trained:,} steps of training."
    )
    print(f"Episodes lasted {result.mean_steps:.1f} steps. Root ended {result.ended_by_root:,}.")
    if result.cut_off:
        print(f"{result.cut_off:,} had not ended at the step limit; --max-steps raises it.")
    print()
    show_nodes(result.nodes)


def show_findings(findings: Findings) -> None:
    model = findings.model
    parents = findings.causal_graph | {"reward": model.reward_parents}
    rows = [[name, ", ".join(each)] for name, each in parents.items() if each]
    if rows:
        table(["variable", "depends on"], rows, str.ljust)
    if effects := model.side_effects:
        undone = sorted({name for each in effects.values() for name in each})
        print(
            f"\nSide effects, which are not edges: {some(list(effects))} can undo {some(undone)}."
        )


def show_doubts(findings: Findings) -> None:
    for doubt in findings.doubts:
        print(f"Not settled: {doubt}.", file=sys.stderr)


def show_solution(solution: Solution) -> None:
    print(f"Best return under the hierarchy  {solution.best_return:.4f}")
    print(f"Unconstrained optimum            {solution.optimal_return:.4f}")
    print(
        f"\nExact for episodes of up to {solution.horizon:,} steps, over {solution.states:,} "
        "states of the environment and the hierarchy."
    )
    if solution.cost < 0:
        print(
            "The hierarchy does better, since `Root` can end an episode that would go on costing."
        )
    if not (costly := solution.costly_starts):
        print(f"The hierarchy costs nothing from any of the {solution.starts:,} starts.")
        return
    print(
        f"The hierarchy costs something from {len(costly):,} of the {solution.starts:,} starts:\n"
    )
    rows = [
        [pairs(x.variables), *(f"{each:.3f}" for each in (x.best_return, x.optimal_return, x.cost))]
        for x in costly
    ]
    _first_rows(["start", "best", "optimum", "cost"], rows, str.rjust)
    if solution.detours:
        print("\nOn its best way, it loses in these states:\n")
        rows = [
            [
                pairs(x.variables),
                " > ".join(x.stack) or "-",
                x.action or "(Root ends)",
                x.better,
                f"{x.cost:.3f}",
            ]
            for x in solution.detours
        ]
        _first_rows(["state", "stack", "takes", "better", "cost"], rows, str.ljust)


def show_distillation(result: Distillation) -> None:
    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.1%}"

    before, after = result.before, result.after
    rows = [
        [
            name,
            str(x.lines),
            str(x.leaves),
            share(x.agreement),
            *(share(each.nodes[name].success_rate) for each in (before, after)),
        ]
        for name, x in result.nodes.items()
    ]
    table(["node", "lines", "leaves", "agreement", "success before", "after"], rows, str.rjust)
    print(
        f"\nMean return {after.mean_return:.2f} with the trees, and {before.mean_return:.2f} "
        f"before, over the same {after.episodes:,} fresh episodes."
    )


def show_comparison(comparison: Comparison) -> None:
    rows = [
        [
            each.label,
            str(len(each.runs)),
            f"{each.steps[-1]:,.0f}",
            f"{each.final:.2f}",
            "{:.2f} to {:.2f}".format(*each.interval) if each.interval else "-",
        ]
        for each in comparison.groups
    ]
    table(["group", "runs", "steps", "return in training", "95% interval"], rows, str.rjust)


def _first_rows(
    headings: list[str], rows: list[list[str]], align: Callable[[str, int], str]
) -> None:
    table(headings, rows[:MOST_ROWS], align)
    if rows[MOST_ROWS:]:
        print(f"and {len(rows) - MOST_ROWS:,} more, which --json lists.")


def table(headings: list[str], rows: Iterable[list[str]], align: Callable[[str, int], str]) -> None:
    """Plain text, so that a narrow terminal or a pipe loses nothing."""
    lines = [headings, *rows]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        print("  ".join([name.ljust(first), *map(align, cells, widths)]).rstrip())
