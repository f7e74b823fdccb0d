"""Each case in snapshots/ is a spec, with all that `check` says about it below.

To rewrite the messages after a change, run this file with Python, and read the diff.
"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import hierarq

FOLDER = Path(__file__).parent / "snapshots"
RULE = "----\n"
# What a case gets after its own lines, unless it has them.
SETTING = {
    r"^(env|import)\b": 'env "Taxi-v4"',
    r"^(actions|import)\b|Pendulum": "actions: south, north, east, west, pickup, dropoff",
    r"(?i)root|no nodes": "machine Root:\n    loop: choose south, north",
}


def cases(path):
    parts = re.split(r"(?m)^==== (.*)\n", path.read_text(encoding="utf-8"))[1:]
    return [
        (title, *body.partition(RULE)[::2])
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    ]


def messages(written):
    """A line such as `## lib.hq` starts another file."""
    spec, *others = re.split(r"(?m)^## (.*)\n", written)
    spec += "".join(f"{x}\n" for sign, x in SETTING.items() if not re.search(sign, spec, re.M))
    with TemporaryDirectory() as folder, chdir(folder):
        for name, text in [("test.hq", spec), *zip(others[::2], others[1::2], strict=True)]:
            Path(name).write_text(text, encoding="utf-8")
        try:
            found = hierarq.warnings(hierarq.load("test.hq"))
        except hierarq.SpecError as error:
            found = error.diagnostics
    return "\n".join(map(str, found)) or "No message."


@pytest.mark.parametrize(
    ("spec", "expected"),
    [pytest.param(*x[1:], id=x[0]) for path in sorted(FOLDER.iterdir()) for x in cases(path)],
)
def test_message(spec, expected):
    assert messages(spec) == expected.strip()


if __name__ == "__main__":
    for path in FOLDER.iterdir():
        shown = (f"==== {title}\n{spec}{RULE}{messages(spec)}\n" for title, spec, _ in cases(path))
        path.write_text("\n".join(shown), encoding="utf-8")
