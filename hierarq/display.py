"""What the terminal shows: results on stdout, and progress on stderr."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

from hierarq.grammar.diagnostics import some

if TYPE_CHECKING:
    from hierarq.compiler.program import Program
    from hierarq.runtime.evaluation import Evaluation
    from hierarq.runtime.induction import Findings
    from hierarq.runtime.metrics import NodeStatistics, Progress

LOG_INTERVAL = 10.0  # seconds between lines of progress, where there is no terminal to redraw


def show_warnings(program: Program) -> None:
    for warning in program.warnings:
        print(warning, file=sys.stderr)


def show_program(program: Program) -> None:
    rows = []
    for name, node in program.spec.nodes.items():
        learner = program.learners.get(name)
        if learner is None:
            rows.append([name, node.kind, "-", "-"])
            continue
        method = f" ({learner.chooser.name.lower()})" if learner.name == "table" else ""
        if learner.settings.run:
            method = " (frozen)" if learner.settings.frozen else " (from a run)"
        direct = [x.name for x in node.parameters if {*x.values.flat} & {*node.seen_arguments}]
        sees = ", ".join([*(" ".join(each.text.split()) for each in node.sees), *direct])
        rows.append([name, node.kind, learner.name + method, sees or "-"])
    _table(["node", "kind", "learner", "sees"], rows, str.ljust)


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
    _table(headings, rows, str.rjust)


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
        _table(["variable", "depends on"], rows, str.ljust)
    if effects := model.side_effects:
        undone = sorted({name for each in effects.values() for name in each})
        print(
            f"\nSide effects, which are not edges: {some(list(effects))} can undo {some(undone)}."
        )


def show_doubts(findings: Findings) -> None:
    for doubt in findings.doubts:
        print(f"Not settled: {doubt}.", file=sys.stderr)


def _table(
    headings: list[str], rows: Iterable[list[str]], align: Callable[[str, int], str]
) -> None:
    """Plain text, so that a narrow terminal or a pipe loses nothing."""
    lines = [headings, *rows]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        print("  ".join([name.ljust(first), *map(align, cells, widths)]).rstrip())


@contextmanager
def progress_bar(title: str, total: int, unit: str) -> Iterator[Callable[[int, str], None]]:
    """Gives a function that takes the count so far and a note."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        logged = monotonic()

        def log(done: int, note: str) -> None:
            nonlocal logged
            if monotonic() - logged > LOG_INTERVAL or done == total:
                logged = monotonic()
                print(f"{title}: {done:,}/{total:,} {unit}  {note}", file=sys.stderr)

        yield log
        return
    columns = (
        title,
        progress.BarColumn(bar_width=20),
        "{task.completed:,.0f}/{task.total:,.0f}",
        "{task.fields[note]}",
        progress.TimeRemainingColumn(compact=True, elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=console, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda done, note: bar.update(task, completed=done, note=note)


@contextmanager
def training_progress(program: Program, shown: bool) -> Iterator[Callable[[Progress], None] | None]:
    if not shown:
        yield None
        return
    show_warnings(program)
    _announce_compiling("advance")
    with progress_bar("training", program.hierarchy.settings.steps, "steps") as update:

        def observe(now: Progress) -> None:
            mean_return = "-" if now.mean_return is None else f"{now.mean_return:.2f}"
            update(now.steps, f"return {mean_return}  {now.steps / now.seconds:,.0f} steps/s")

        yield observe


@contextmanager
def exploring_progress(
    shown: bool, budget: int | None, stop: Event | None = None
) -> Iterator[Callable[[int, int], bool]]:
    """Gives a function that takes the steps so far and the most to come. False means stop."""
    if shown:
        _announce_compiling("sense")
    with ExitStack() as bars:
        bar_for = cache(lambda most: bars.enter_context(progress_bar("exploring", most, "steps")))

        def observe(steps: int, most: int) -> bool:
            if shown:
                bar_for(most)(steps, "at most" if budget is None else "")
            return not (stop and stop.is_set())

        yield observe


def _announce_compiling(entry_point: str) -> None:
    from hierarq.runtime.machine.jit import is_cached

    if not is_cached(entry_point):
        print("Compiling the runtime. This happens once, after installing.", file=sys.stderr)
