"""Finds the names that a spec uses and never declares. It needs no environment."""

from collections.abc import Iterable

from hierarq.compiler.domains import NAMED
from hierarq.compiler.expressions import CONSTANTS
from hierarq.compiler.functions import FUNCTIONS
from hierarq.compiler.unknowns import unknown
from hierarq.grammar import scopes, syntax
from hierarq.grammar.forms import BUILT_IN
from hierarq.grammar.problems import Problems
from hierarq.grammar.scopes import Role

GIVEN = {
    Role.VALUE: [*BUILT_IN.keys() - {"prev"}, *CONSTANTS, "none"],
    Role.FUNCTION: list(FUNCTIONS),
    Role.DOMAIN: list(NAMED),
}


def check_names(spec: syntax.Spec, among: Iterable[syntax.Element], problems: Problems) -> None:
    """Checking types stops at an expression's first error, and skips a function with no calls."""
    shared = {*scopes.declared(spec.declarations), *((k, x) for k, v in GIVEN.items() for x in v)}
    for declaration in among:
        own = scopes.own(declaration)
        for role, name in scopes.uses(declaration):
            if (role, name.id) not in shared and (role, name.id) not in own:
                known = sorted(each for kind, each in (*shared, *own) if kind is role)
                other = next((kind for kind in Role if (kind, name.id) in shared), None)
                problems.note(unknown(role, name, known, other))
