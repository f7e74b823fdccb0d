"""Warnings: specs that run, but probably do not mean what they say."""

import re
from collections.abc import Iterator

from hierarq.compiler.analyses import conditions, learning, reach, spinning
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.learners import Learner
from hierarq.grammar.diagnostics import Diagnostic
from hierarq.grammar.syntax import Spec

_ALLOWANCE = re.compile(r"#.*?\ballow: *([\w, -]+)")


def warnings(spec: CheckedSpec, learners: dict[str, Learner]) -> list[Diagnostic]:
    found = [
        *reach.warnings(spec),
        *conditions.warnings(spec),
        *spinning.warnings(spec),
        *learning.warnings(spec, learners),
    ]
    allowed = list(_allowances(spec.hierarchy.spec))
    kept = {
        (each.span.start, each.code): each
        for each in reversed(found)
        if not any(each.code == code and each.span.start in where for code, where in allowed)
    }
    return [kept[key] for key in sorted(kept)]


def _allowances(spec: Spec) -> Iterator[tuple[str, range]]:
    """A comment such as `# allow: unused` covers the declaration that it is in or above."""
    for each in spec.declarations if _ALLOWANCE.search(spec.source.text) else ():
        extent = each.extent
        for codes in _ALLOWANCE.findall(extent.text):
            yield from ((x, range(extent.start, extent.end)) for x in re.findall(r"[\w-]+", codes))
