"""The command line. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer

from hierarq.cli import checking, inducing, inspecting, running, sweeping, writing
from hierarq.grammar.diagnostics import HierarqError

COMMANDS: dict[str, tuple[Callable[..., None], list[str]]] = {
    "new": (writing.new, ["CartPole-v1", "my_module:MyEnv --out mine.hq"]),
    "examples": (writing.examples, ["", "taxi_maxq"]),
    "check": (checking.check, ["taxi_maxq.hq", "taxi_maxq.hq --probe"]),
    "train": (running.train, ["taxi_maxq.hq --steps 20000 --out runs/taxi", "runs/taxi --resume"]),
    "sweep": (sweeping.sweep, ["taxi_maxq.hq --seeds 0..4 --grid gamma=0.9,0.99"]),
    "eval": (running.evaluate, ["runs/taxi --episodes 1000"]),
    "induce": (inducing.induce, ["taxi_maxq.hq --method hexq --out induced.hq"]),
    "inspect": (inspecting.inspect, ["runs/taxi --out report.html"]),
    "explain": (inspecting.explain, ["runs/taxi --episode 1 --step 5"]),
    "trace": (inspecting.trace, ["runs/taxi --break 'passenger == taxi'"]),
    "graph": (inspecting.graph, ["taxi_maxq.hq --out taxi.svg"]),
    "distill": (inspecting.distill, ["runs/taxi --node Navigate --out trees.hq"]),
    "solve": (inspecting.solve, ["taxi_maxq.hq"]),
    "compare": (inspecting.compare, ["runs --out comparison.png"]),
    "fmt": (writing.fmt, ["taxi_maxq.hq", "--check ."]),
    "lsp": (writing.lsp, ["--own-envs"]),
}


def _examples(*lines: str) -> str:
    # `\b` keeps the lines from being joined.
    heading = "Examples:" if lines[1:] else "Example:"
    return "\n".join(["\b", heading, *(f"  hierarq {each}".rstrip() for each in lines)])


app = Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=_examples("new CartPole-v1", "train cart_pole.hq", "inspect runs/cart_pole"),
)
for name, (command, uses) in COMMANDS.items():
    app.command(name, epilog=_examples(*(f"{name} {each}" for each in uses)))(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"hierarq {version('hierarq')}")
        raise Exit


@app.callback()
def _hierarq(
    _version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A hierarchy compiler for reinforcement learning."""


def main() -> None:
    # Importing and compiling make many objects and little garbage, and none matters at the exit.
    gc.set_threshold(300_000, 100)
    atexit.register(gc.freeze)
    try:
        app(prog_name="hierarq")
    except HierarqError as error:
        from hierarq.progress import show_error

        show_error(error)
        sys.exit(1)
    except MemoryError as error:
        sys.exit(f"error: out of memory. {error}")
