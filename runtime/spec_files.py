"""Finds the spec that induction is given."""

import os
from os import PathLike
from pathlib import Path

from hierarq.compiler.imports import whole_spec
from hierarq.compiler.induction import starter
from hierarq.grammar import parser, syntax
from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.sources import Source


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
            else whole_spec(Source.of("<spec>", given))
        )
    return whole_spec(parser.read(Path(given)))
