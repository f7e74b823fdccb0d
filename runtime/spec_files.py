"""Finds the spec that induction is given, and writes the one that it makes."""

import os
from os import PathLike
from pathlib import Path

from hierarq.compiler.induction import starter
from hierarq.grammar import parser, syntax
from hierarq.grammar.diagnostics import HierarqError


def read(given: str | PathLike[str]) -> syntax.Spec:
    """A file, a spec's own text, or an environment's id."""
    if not isinstance(given, str | PathLike):
        raise HierarqError(
            "a spec is a file, text, a hierarchy or an id; a function that makes environments "
            "goes in `env=`"
        )
    if isinstance(given, str) and not given.endswith(".hq") and not os.path.isfile(given):  # noqa: PTH113
        return (
            starter.for_id(given)
            if len(given.split()) == 1 and '"' not in given
            else parser.parse(given)
        )
    return parser.parse_file(Path(given))


def check_free(path: Path, overwrite: bool) -> None:
    """Before the work, so that none is spent on a file that cannot be written."""
    if path.is_dir():
        raise HierarqError(f"{path} is a folder; name a file for the spec")
    if path.exists() and not overwrite:
        raise HierarqError(f"{path} already exists; name a new file, or replace it with --force")
    nearest = next(each for each in path.absolute().parents if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise HierarqError(
            f"cannot write to {path}: {nearest} is not a folder that can be written in"
        )


def write(path: Path, text: str, overwrite: bool) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, encoding="utf-8")
        if not overwrite:
            path.touch(exist_ok=False)  # It may have been made meanwhile.
        partial.replace(path)
    except FileExistsError:
        raise HierarqError(f"{path} was made meanwhile, so the spec is in {partial}") from None
    except OSError as error:
        raise HierarqError(f"cannot write to {path}: {error.strerror}") from None
