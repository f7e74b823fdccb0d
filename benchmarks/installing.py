"""Installs hierarq outside the checkout, makes that read-only, and uses it as a newcomer would.

python benchmarks/installing.py wheel|git [--borrow]

With --borrow, the new environment uses this one's libraries, which saves downloading them.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
USES = (
    "examples taxi_maxq",
    "examples bare/coffee",
    "train taxi_maxq.hq --steps 2000 --set workers=1",
    "induce coffee.hq --steps 2000",
    "inspect runs/taxi_maxq --out report.html",
)


def built_wheel(folder: Path) -> Path:
    """From a copy, so that nothing is left in the checkout."""
    litter = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__")

    def ignored(at: str, names: list[str]) -> set[str]:
        return litter(at, names) - (set() if at == str(ROOT) else {"runs"})

    shutil.copytree(ROOT, folder / "source", ignore=ignored)
    build: list[str | Path] = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        folder / "source",
    ]
    subprocess.run(build, cwd=folder, check=True)
    return next(folder.glob("*.whl"))


def _files_in(folder: Path) -> set[Path]:
    """For root, nothing is read-only, and Python itself writes its bytecode."""
    return {each for each in folder.rglob("*.*") if each.suffix != ".pyc"}


def tried(folder: Path, source: str, borrow: bool) -> set[str]:
    """Gives the top-level names that it put in site-packages."""
    venv.create(home := folder / "environment", symlinks=True)
    packages, python = next(home.glob("lib/*/site-packages")), home / "bin/python"
    wanted = str(built_wheel(folder)) if source == "wheel" else f"git+{ROOT.as_uri()}"
    options = (
        ["--no-deps"] if borrow else ["--no-compile", "--constraint", str(ROOT / "constraints.txt")]
    )
    pip = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet"]
    subprocess.run([*pip, *options, wanted], check=True)
    if borrow:
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for each in (packages / "hierarq").rglob("*"):
        each.chmod(0o555)
    before = _files_in(packages / "hierarq")
    (work := folder / "my work").mkdir()
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    for use in USES:
        subprocess.run([home / "bin/hierarq", *use.split()], cwd=work, env=variables, check=True)
    assert _files_in(packages / "hierarq") == before
    assert (work / "report.html").stat().st_size > 10_000
    record = next(packages.glob("hierarq-*.dist-info")) / "RECORD"
    tops = {line.split("/")[0] for line in record.read_text().splitlines()}
    return {each for each in tops if each != ".." and not each.endswith(".dist-info")}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        names = tried(Path(scratch), sys.argv[1], "--borrow" in sys.argv)
    print(f"It trains, induces and inspects. It installed {', '.join(sorted(names))}.")
