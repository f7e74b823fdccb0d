"""Holds a request to go on with a run against what that run was trained with."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path
from typing import Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import Program, compile_program
from hierarq.compiler.settings import NO_BEARING, plain
from hierarq.grammar import parser
from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.sources import Source
from hierarq.runtime.runs.folder import Described, read_description
from hierarq.runtime.runs.layout import CHECKPOINT, STATE

MAY_CHANGE = ("steps", *NO_BEARING)


def resumed_program(
    folder: Path, asked_for: Hierarchy | None, settings: dict[str, Any]
) -> Described:
    """The run's own program. Settings that are not given stay as they were."""
    stored = read_description(folder)
    if not (folder / CHECKPOINT / STATE).exists():
        remedy = 'start a new run from its nodes, with `learn NAME(run="...")`'
        raise HierarqError(f"{folder} has no checkpoint to go on from; {remedy}")
    given = {k: plain(k, v) for k, v in settings.items()}
    given = (asked_for.overrides if asked_for else {}) | given
    require_unchanged(folder, stored.program, asked_for, given)
    hierarchy = stored.program.hierarchy.with_settings(
        {k: given[k] for k in MAY_CHANGE if k in given}
    )
    return replace(stored, program=compile_program(hierarchy, stored.program.spaces))


def require_unchanged(
    folder: Path, stored: Program, asked_for: Hierarchy | None, given: dict[str, Any]
) -> None:
    changes = [*_changed_spec(stored.hierarchy, asked_for)] if asked_for else []
    if changes := [*changes, *_changed_settings(stored, given)]:
        heading = f"cannot go on with {folder}, since this has changed:"
        remedy = f"To go on as it was, run `hierarq train {folder} --resume`. Or name a new folder."
        raise HierarqError("\n".join([heading, *changes, remedy]))


def _changed_spec(stored: Hierarchy, asked_for: Hierarchy) -> Iterator[str]:
    """Comments and layout do not count."""
    if stored.is_flat != asked_for.is_flat:
        yield f"  it was trained {'with' if stored.is_flat else 'without'} --flat"
    old, new = (_code(each.spec.source) for each in (stored, asked_for))
    if [each[0] for each in old] != [each[0] for each in new]:
        same = dict(old)  # A line that is only laid out anew is shown as it was.
        lines = [text for _, text in old], [same.get(key, text) for key, text in new]
        yield from (f"  {x}" for x in [*unified_diff(*lines, n=1, lineterm="")][2:] if x[0] != "@")


def _code(source: Source) -> list[tuple[tuple[object, ...], str]]:
    return [
        (
            (line.depth, *map(str, line.tokens)),
            "    " * line.depth + source.text[line.tokens[0].start_pos : line.tokens[-1].end_pos],
        )
        for line in parser.lines(source)
    ]


def _changed_settings(stored: Program, given: dict[str, Any]) -> Iterator[str]:
    hierarchy = stored.hierarchy
    was = (hierarchy.env.arguments if hierarchy.env else {}).items()
    known = {f"env.{key}": value for key, value in was} | hierarchy.overrides
    for key, value in given.items():
        # A setting for all learners was written out for each.
        own = [
            v for k, v in known.items() if k.partition(".")[2] == key and not k.startswith("env.")
        ]
        before = [known[key]] if key in known else own
        if key not in MAY_CHANGE and (not before or any(each != value for each in before)):
            yield f"  `{key}` was {repr(before[0]) if before else 'not set'}, and is now {value!r}"
