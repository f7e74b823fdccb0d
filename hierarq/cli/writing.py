"""The commands that help to write specs: `new`, `examples`, `fmt` and `lsp`."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hierarq.cli.options import Force, unused
from hierarq.grammar.diagnostics import HierarqError, counted

Out = Annotated[Path | None, Option(metavar="NEW.hq", help="A new file, or - to print it.")]


def new(
    env_id: Annotated[
        str, Argument(metavar="ENV_ID", help="A Gymnasium id, or module:Class for one of your own.")
    ],
    out: Out = None,
    force: Force = False,
) -> None:
    """Write a commented first spec for an environment."""
    from hierarq.runtime.starting import starter_for

    stem = re.sub(r"-v\d+$", "", re.split("[:/]", env_id)[-1])
    stem = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", stem).lower()
    _hand_over(starter_for(env_id), out or unused(Path(f"{stem}.hq")), force)


def _example_names(incomplete: str) -> list[str]:
    from hierarq import shipped

    return [each for each in shipped.examples() if each.startswith(incomplete)]


def examples(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="One to copy out.", autocompletion=_example_names),
    ] = None,
    out: Out = None,
    force: Force = False,
) -> None:
    """List the example specs, or copy one out."""
    from hierarq import shipped
    from hierarq.cli.display import table

    if name is None:
        rows = [[name, shipped.summary(path)] for name, path in shipped.examples().items()]
        table(["example", "what it is"], rows, str.ljust)
    else:
        text = shipped.standalone(name)
        _hand_over(text, out or unused(Path(Path(name).name).with_suffix(".hq")), force)


def _hand_over(text: str, out: Path, force: bool) -> None:
    from shlex import quote

    from hierarq.runtime import files

    if str(out) == "-":
        print(text, end="")
        return
    files.check_free(out, force)
    files.write(out, text, force)
    following = "check" if re.search(r"(?m)^\w+ Root\b", text) else "induce"
    print(f"Wrote {out}. Next: hierarq {following} {quote(str(out))}")


def fmt(
    paths: Annotated[
        list[Path], Argument(metavar="SPEC...", help="Specs or folders of them, or - for stdin.")
    ],
    check: Annotated[
        bool, Option("--check", help="Change nothing, and fail if one would change.")
    ] = False,
    diff: Annotated[bool, Option("--diff", help="Like --check, and show the changes.")] = False,
) -> None:
    """Lay specs out in the one standard way. Comments stay, and the meaning never changes."""
    from hierarq.progress import show_error

    changed = failed = 0
    specs = [each for path in paths for each in _specs_at(path)]
    for path in specs:
        try:
            changed += _format(path, check or diff, diff)
        except HierarqError as error:
            failed += 1
            show_error(error)
    if paths != [Path("-")]:
        verb = "would change" if check or diff else "changed"
        print(f"{changed:,} of {counted(len(specs), 'file')} {verb}.", file=sys.stderr)
    if failed or (changed and (check or diff)):
        raise Exit(1)


def _specs_at(path: Path) -> list[Path]:
    from hierarq.runtime.runs.layout import is_stored_spec

    if not path.is_dir():
        return [path]
    found = (x for x in path.rglob("*.hq") if x.is_file() and not is_stored_spec(x))
    return sorted(x for x in found if not any(y[0] == "." for y in x.relative_to(path).parts))


def _format(path: Path, only_look: bool, show_diff: bool) -> bool:
    from difflib import unified_diff

    from hierarq.grammar import formatting, parser
    from hierarq.runtime import files
    from hierarq.runtime.runs.layout import is_stored_spec

    is_piped = str(path) == "-"
    if is_stored_spec(path):
        raise HierarqError(f"{path} belongs to a run, which would no longer open; format a copy")
    name = "<stdin>" if is_piped else str(path)
    before = sys.stdin.read() if is_piped else parser.saved_text(path).removeprefix("\ufeff")
    after = formatting.formatted(before, name)
    if show_diff:
        sys.stdout.writelines(
            unified_diff(before.splitlines(True), after.splitlines(True), name, name)
        )
    elif is_piped and not only_look:
        print(after, end="")
    elif after != before:
        if not only_look:
            files.write(path.resolve(), after, overwrite=True)
        print(name)
    return after != before


def lsp(
    own_envs: Annotated[
        bool,
        Option("--own-envs", help="Import the module that an `env` line names. It runs that code."),
    ] = False,
    _stdio: Annotated[bool, Option("--stdio", hidden=True)] = False,  # Some editors add it.
) -> None:
    """Run the language server for an editor, on stdin and stdout."""
    from hierarq.editor.server import serve

    serve(own_envs)
