"""Imports the module that an `env` line names: an installed one, or a file of the user's own."""

import importlib
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from hierarq.compiler.hierarchy import Construction
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.runs.layout import is_run


def import_module(name: str, declaration: Construction) -> ModuleType:
    """What is not installed is looked for beside the spec, and then in the working folder."""
    top, *inner = name.split(".")
    folders = [Path(declaration.span.origin.source.name).absolute().parent, Path.cwd()]
    try:
        if top not in sys.modules:
            importlib.invalidate_caches()
        if not find_spec(top):
            own = (x for x in folders if not _is_in_run(x) and PathFinder.find_spec(top, [str(x)]))
            sys.path += [str(each) for each in own][:1]
        # A run may have come from someone else, so code in its folder is never imported.
        found = find_spec(top)
        for place in (found.submodule_search_locations or [found.origin or ""]) if found else ():
            if _is_in_run(Path(place, *inner)):
                raise ImportError(f"{place} is part of a run, whose code is never imported")
        return importlib.import_module(name)
    except Exception as error:
        is_missing = isinstance(error, ModuleNotFoundError) and error.name in (top, name)
        remedy = f"install it, or work in the folder that has `{top}.py`"
        remedy = remedy if is_missing else f'`python -c "import {name}"` shows more'
        raise SpecError(declaration.span, f"cannot import `{name}`: {error}", remedy) from error


def _is_in_run(path: Path) -> bool:
    return any(map(is_run, (path, *path.parents)))
