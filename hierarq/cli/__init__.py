"""The command line. Each command imports what it needs, so that `--help` is quick."""

import sys

from typer import Typer

from hierarq.cli import inducing, inspecting, running
from hierarq.grammar.diagnostics import HierarqError

app = Typer(
    help="A hierarchy compiler for reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(running.check)
app.command()(running.train)
app.command("eval")(running.evaluate)
app.command()(inducing.induce)
app.command()(inspecting.inspect)
app.command()(inspecting.explain)
app.command()(inspecting.trace)
app.command()(inspecting.graph)
app.command()(inspecting.distill)
app.command()(inspecting.solve)
app.command()(inspecting.compare)


def main() -> None:
    try:
        app(prog_name="hierarq")
    except HierarqError as error:
        has_place = hasattr(error, "diagnostic")
        sys.exit(str(error) if has_place else f"error: {error}")
