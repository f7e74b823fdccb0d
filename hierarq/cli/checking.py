"""`hierarq check`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from hierarq.cli import display
from hierarq.cli.options import AsJson, Data, Flat, Overrides, Seed, Spec, read_spec, settings_of
from hierarq.grammar.diagnostics import Diagnostic, HierarqError, SpecError, counted
from hierarq.progress import show_diagnostics

if TYPE_CHECKING:
    from hierarq.runtime.induction import Audited
    from hierarq.runtime.probing import Probe


def check(
    spec: Spec,
    flat: Flat = False,
    overrides: Overrides = None,
    probe: Annotated[
        bool,
        Option("--probe", help="Also play at random, and report ranges and what never happens."),
    ] = False,
    audit: Annotated[
        bool, Option("--audit", help="Also explore, and find what a `sees` wrongly leaves out.")
    ] = False,
    steps: Annotated[
        int | None, Option(min=1, help="Steps to play for --probe or --audit.")
    ] = None,
    seed: Seed = 0,
    data: Data = None,
    bytecode: Annotated[bool, Option("--bytecode", help="Also show the compiled code.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a spec, and show what each node would learn from."""
    from hierarq import api
    from hierarq.compiler.listing import listing
    from hierarq.compiler.summary import summary
    from hierarq.runtime.checking import prepared

    if (data and not audit) or ((steps or seed) and not (audit or probe)):
        raise HierarqError("--steps and --seed are for --probe or --audit, and --data for --audit")
    report = _JsonReport(spec) if as_json else _Report(spec)
    try:
        hierarchy = read_spec(spec, settings := settings_of(overrides))
        hierarchy = hierarchy.flat() if flat else hierarchy
        hierarchy = hierarchy.with_settings(settings) if settings else hierarchy
        _, program = prepared(hierarchy)
        report.warnings(program.warnings)
        report.summary(summary(program) | ({"bytecode": listing(program)} if bytecode else {}))
        if probe:
            probed = api.probe(hierarchy, steps or api.PROBING_STEPS, seed)
            report.probe(probed)
            report.warnings(probed.findings)
        if audit:
            report.audit(audited := api.audit(hierarchy, steps, seed, data=data or ()))
            if audited.unsafe:
                raise SpecError.of(audited.unsafe)
    except HierarqError as error:
        report.failure(error)
    report.success()


class _Report:
    """Shows each part as it comes."""

    def __init__(self, spec: Path) -> None:
        self.spec = spec
        self.found: list[Diagnostic] = []

    def warnings(self, found: list[Diagnostic]) -> None:
        self.found += found
        sys.stdout.flush()
        show_diagnostics(found)

    def summary(self, summary: dict[str, Any]) -> None:
        display.show_summary(summary)

    def probe(self, probed: Probe) -> None:
        display.show_probe(probed)

    def audit(self, audited: Audited) -> None:
        display.show_doubts(audited)
        if not audited.unsafe:
            print(
                f"In {len(audited.model.experience):,} steps, no `sees` was found to be unsafe.\n"
            )

    def failure(self, error: HierarqError) -> None:
        raise error

    def success(self) -> None:
        warned = f", with {counted(len(self.found), 'warning')}" if self.found else ""
        print(f"{self.spec} is ready to train{warned}.")


class _JsonReport(_Report):
    def __init__(self, spec: Path) -> None:
        super().__init__(spec)
        self.parts: dict[str, Any] = {}

    def warnings(self, found: list[Diagnostic]) -> None:
        self.found += found

    def summary(self, summary: dict[str, Any]) -> None:
        self.parts |= summary

    def probe(self, probed: Probe) -> None:
        self.parts["probe"] = probed.to_json()

    def audit(self, audited: Audited) -> None:
        display.show_doubts(audited)

    def failure(self, error: HierarqError) -> None:
        if isinstance(error, SpecError):
            self._print([each.to_json() for each in error.diagnostics])
        else:
            nowhere = dict.fromkeys(("line", "column", "end_line", "end_column", "code", "remedy"))
            cause = {"file": str(self.spec), "severity": "error", "message": str(error)}
            self._print([cause | nowhere])
        raise Exit(1)

    def success(self) -> None:
        self._print([])

    def _print(self, errors: list[dict[str, Any]]) -> None:
        diagnostics = [*errors, *(each.to_json() for each in self.found)]
        print(json.dumps({"ok": not errors, "diagnostics": diagnostics, **self.parts}))
