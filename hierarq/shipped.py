"""The example specs that come with hierarq."""

import re
from itertools import takewhile
from pathlib import Path

from hierarq.grammar.diagnostics import HierarqError, suggest


def examples() -> dict[str, Path]:
    from importlib.util import find_spec

    package = find_spec("hierarq.examples")  # Importing it would load Gymnasium.
    assert package and package.origin
    folder = Path(package.origin).parent
    paths = sorted(folder.rglob("*.hq"), key=lambda each: (len(each.parts), each))
    return {each.relative_to(folder).with_suffix("").as_posix(): each for each in paths}


def summary(path: Path) -> str:
    """The first sentence of its opening comment."""
    lines = takewhile(lambda x: x.startswith("#"), path.read_text(encoding="utf-8").split("\n"))
    return re.split(r"(?<=\.) ", " ".join(each.lstrip("# ") for each in lines))[0]


def standalone(name: str) -> str:
    """An example's text, with all that it imports."""
    from hierarq.compiler.imports import whole_spec
    from hierarq.grammar import formatting, parser

    known, name = examples(), name.removesuffix(".hq")
    if name not in known:
        raise HierarqError(
            f"there is no example `{name}`; {suggest(name, known, '`hierarq examples` lists them')}"
        )
    return formatting.laid_out(whole_spec(parser.read(known[name])).source.text)
