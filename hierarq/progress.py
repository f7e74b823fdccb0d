"""Progress and messages, on stderr."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING

from hierarq.grammar.diagnostics import Diagnostic, HierarqError, SpecError, counted
from hierarq.grammar.problems import MOST_ERRORS

if TYPE_CHECKING:
    from hierarq.compiler.program import Program
    from hierarq.runtime.metrics import Progress

LOG_INTERVAL = 10.0  # seconds between lines of progress, where there is no terminal to redraw
COLOURS = {"error": 31, "warning": 33}


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    is_coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    for each in diagnostics:
        paint = f"\x1b[1;{COLOURS[each.severity]}m{{}}\x1b[0m".format if is_coloured else str
        print(each.painted(paint), end="\n\n", file=sys.stderr)


def show_error(error: HierarqError) -> None:
    notes = getattr(error, "__notes__", [])
    if not isinstance(error, SpecError):
        print(f"error: {error}", *notes, sep="\n", file=sys.stderr)
        return
    show_diagnostics(error.diagnostics)
    more = ", and there may be more" * (len(error.diagnostics) >= MOST_ERRORS)
    print(f"Found {counted(len(error.diagnostics), 'error')}{more}.", *notes, file=sys.stderr)


@contextmanager
def progress_bar(title: str, total: int, unit: str) -> Iterator[Callable[[int, str], None]]:
    """Gives a function that takes the count so far and a note."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        logged, last = monotonic(), None

        def log(done: int, note: str) -> None:
            nonlocal logged, last
            if monotonic() - logged > LOG_INTERVAL or last != done == total:
                logged, last = monotonic(), done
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
    show_diagnostics(program.warnings)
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


@contextmanager
def work_progress(
    title: str, total: int, unit: str, shown: bool, needs: str = "examine"
) -> Iterator[Callable[..., None]]:
    """`progress_bar`, for work that `needs` a compiled function."""
    if not shown:
        yield lambda *_: None
        return
    _announce_compiling(needs)
    with progress_bar(title, total, unit) as update:
        yield lambda done, note="": update(min(done, total), note)


def _announce_compiling(entry_point: str) -> None:
    from hierarq.runtime.machine.jit import is_cached

    if not is_cached(entry_point):
        print("Compiling the runtime. This happens once, after installing.", file=sys.stderr)
