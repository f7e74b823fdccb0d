"""Results, as the terminal shows them."""

import sys
from collections.abc import Callable, Iterable, Mapping
from math import inf
from typing import TYPE_CHECKING, Any

from hierarq.grammar.diagnostics import counted, in_words, some

if TYPE_CHECKING:
    from hierarq.runtime.comparing import Comparison
    from hierarq.runtime.distilling.distillation import Distillation
    from hierarq.runtime.evaluation import Evaluation
    from hierarq.runtime.induction import Findings
    from hierarq.runtime.metrics import NodeStatistics
    from hierarq.runtime.probing import Probe
    from hierarq.runtime.solving.solution import Solution

MOST_ROWS = 10


def show_summary(summary: dict[str, Any]) -> None:
    from hierarq.compiler.sizes import amount

    def size(node: dict[str, Any]) -> str:
        if network := node.get("network"):
            image = "x".join(map(str, network["image"] or ()))
            inputs = "+".join(filter(None, [image, str(network["inputs"] or "")])) or "0"
            return "-".join(map(str, [inputs, *network["layers"], network["outputs"]]))
        return amount(inf if node["table"] is None else node["table"]) if node["learner"] else "-"

    if "bytecode" in summary:
        print(summary["bytecode"], end="\n\n")
    nodes, flat = summary["nodes"], summary["flat_table"]
    rows = [
        [name, x["kind"], x["learner"] or "-", size(x), ", ".join(x["sees"]) or "-"]
        for name, x in nodes.items()
    ]
    table(["node", "kind", "learner", "size", "sees"], rows, str.ljust)
    tables = [each["table"] for each in nodes.values() if "table" in each]
    networks = {each["network"]["name"] for each in nodes.values() if "network" in each}
    sentences = [f"{in_words(x.split('+'))} share a network." for x in sorted(networks) if "+" in x]
    if tables and None not in tables:
        holds = "The tables hold" if tables[1:] else "The table holds"
        sentences.append(f"{holds} at most {amount(sum(tables))} values.")
    flat_size = f"would hold {amount(flat)}{' values' * (not tables)}" if flat else "has no bound"
    print("\n" + " ".join([*sentences, f"A flat table {flat_size}."]), end="\n\n")


def show_probe(probe: Probe) -> None:
    episodes = counted(probe.episodes, "episode")
    print(f"With random choices, in {counted(probe.steps, 'step')} of {episodes}:\n")
    rows = [[name, *vars(each).values()] for name, each in probe.variables.items()]
    if rows:
        table(["variable", "lowest", "highest", "domain", ""], rows, str.ljust)
        print()
    rows = [
        [name, *(f"{x:,}" for x in (sum(ends.values()), *ends.values()))]
        for name, ends in probe.calls.items()
    ]
    table(["node", "calls", "succeeded", "failed", "timed out", "interrupted"], rows, str.rjust)
    print()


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
    by_root = f"`Root` ended {result.ended_by_root:,} of them, and the environment the rest"
    print(f"Episodes lasted {result.mean_steps:.1f} steps. {by_root}.")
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
    from hierarq.compiler.vocabulary import pairs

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
        print("  ".join([name.ljust(first), *map(align, cells, widths, strict=True)]).rstrip())
