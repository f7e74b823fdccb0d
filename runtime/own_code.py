"""Imports what a spec names: an installed module, or a file of the user's own."""

import importlib
import sys
from functools import reduce
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from hierarq.compiler import classes
from hierarq.grammar.diagnostics import HierarqError, SpecError
from hierarq.grammar.sources import Span
from hierarq.runtime.runs.layout import is_run


def import_module(name: str, span: Span) -> ModuleType:
    try:
        return _imported(name, Path(span.origin.source.name).absolute().parent)
    except Exception as error:
        top = name.partition(".")[0]
        is_missing = isinstance(error, ModuleNotFoundError) and error.name in (top, name)
        remedy = f"install it, or work in the folder that has `{top}.py`"
        remedy = remedy if is_missing else f'`python -c "import {name}"` shows more'
        raise SpecError(span, f"cannot import `{name}`: {error}", remedy) from error


def find_class[Base](name: str, base: type[Base]) -> type[Base]:
    """Only a subclass of `base` is returned, so a name cannot make anything else be called."""
    module, _, inner = name.partition(":")
    try:
        passed = classes.passed_in([name])
        found: object = (
            passed[0] if passed else reduce(getattr, inner.split("."), _imported(module))
        )
    except (ImportError, AttributeError, ValueError) as error:
        remedy = "write `module:Class`, and install that module or set PYTHONPATH"
        raise HierarqError(f"cannot import `{name}`: {error}; {remedy}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise HierarqError(f"`{name}` must be a subclass of `{base.__name__}`")
    return found


def _imported(name: str, *nearby: Path) -> ModuleType:
    """What is not installed is looked for nearby, and then in the working folder."""
    top, *inner = name.split(".")
    if name in sys.modules:
        return sys.modules[name]
    importlib.invalidate_caches()
    if not find_spec(top):
        folders = (each for each in (*nearby, Path.cwd()) if not _is_in_run(each))
        sys.path += [str(x) for x in folders if PathFinder.find_spec(top, [str(x)])][:1]
    # A run may have come from someone else, so code in its folder is never imported.
    found = find_spec(top)
    for place in (found.submodule_search_locations or [found.origin or ""]) if found else ():
        if _is_in_run(Path(place, *inner)):
            raise ImportError(f"{place} is part of a run, whose code is never imported")
    return importlib.import_module(name)


def _is_in_run(path: Path) -> bool:
    return any(map(is_run, (path, *path.parents)))
