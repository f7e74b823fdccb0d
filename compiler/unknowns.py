"""Words the error for a name that is not declared."""

from collections.abc import Iterable

from hierarq.grammar.diagnostics import SpecError, suggest
from hierarq.grammar.scopes import Role
from hierarq.grammar.syntax import Name

NO_MODULES = "there are no modules: write `sqrt(x)`, `abs(x)` and the like alone"
FOREIGN = {
    Role.VALUE: {
        "True": "write `true`",
        "False": "write `false`",
        **dict.fromkeys(("None", "null"), "write `none`"),
        **dict.fromkeys(("np", "numpy", "math", "torch"), NO_MODULES),
        **dict.fromkeys(("observation", "self"), "the observation is `obs`"),
        "action": "the action that was last taken is `last_action`",
        **dict.fromkeys(
            ("done", "terminated", "truncated"),
            "every node ends with the episode; to end one sooner, test a variable",
        ),
    },
    Role.FUNCTION: {
        "range": "write a range with both its ends: `0..3` for `range(4)`",
        "pow": "write `a ** b`",
        "mean": "write `sum(v) / len(v)`",
    },
}
OTHERWISE = {
    Role.VALUE: "declare it under `observe:`, or with `const`",
    Role.FUNCTION: "declare it, as in `def {}(x) = ...`",
    Role.CALL: "declare it, or name it under `actions:`",
    Role.STATE: "declare it: `state {}:`",
    Role.DOMAIN: "a domain is `bool`, `int`, `real`, an enum or a range such as `0..4`",
}
INSTEAD = {
    (Role.VALUE, Role.FUNCTION): "it is a function, so it needs arguments: `{}(...)`",
    (Role.VALUE, Role.CALL): "it is a node, and only `do`, `try` and `choose` can call one",
    (Role.FUNCTION, Role.CALL): "only `do`, `try` and `choose` can call a node or an action",
    (Role.FUNCTION, Role.VALUE): "it is a value: leave out the brackets, or index it with `[]`",
    (Role.CALL, Role.VALUE): "it is a value; list actions by their names, as in `choose a, b`",
    (Role.STATE, Role.CALL): "it is a node: write `do {}`",
    (Role.STATE, Role.VALUE): "`goto` goes to a `state` block of the same machine",
}


def unknown(
    role: Role, name: Name, known: Iterable[str], other: Role | None = None, otherwise: str = ""
) -> SpecError:
    """`other` is a role in which the name is declared."""
    remedy = FOREIGN.get(role, {}).get(name.id) or (other and INSTEAD.get((role, other)))
    known = [*known, *(("true", "false") if role is Role.VALUE else ())]
    remedy = remedy or suggest(name.id, known, otherwise or OTHERWISE[role])
    return SpecError(name.span, f"unknown {role.value} `{name.id}`", remedy.format(name.id))
