"""Lists what may be typed at the cursor. The line is unfinished, so it goes by its text."""

import re
from collections.abc import Iterable
from pathlib import Path

from hierarq.compiler import settings
from hierarq.compiler.names import GIVEN
from hierarq.editor.document import Document
from hierarq.grammar import forms, scopes
from hierarq.grammar.scopes import Role
from hierarq.runtime.environments.making import registered_ids, wrapper_names

Offers = dict[str, str]  # Each text, and its kind as the protocol names it.
KINDS = {
    Role.VALUE: "Variable",
    Role.FUNCTION: "Function",
    Role.CALL: "Class",
    Role.STATE: "Reference",
    Role.DOMAIN: "Enum",
}
_CALL = re.compile(
    r"\b(do|try|choose|practice) +$|\bchoose +(?:[^()[\]]|\([^()]*\)|\[[^][]*\])*,\s*$"
)


def completions(document: Document, position: int) -> tuple[int, Offers]:
    """Where the text that they replace starts, and the offers."""
    text = document.source.text[:position]
    line = text.rpartition("\n")[2]
    if quoted := re.fullmatch(r"(env|import) +[\"']([^\"']*)", line):
        folder = Path(document.source.name).parent
        files = (x.name for x in folder.glob("*.hq") if x != Path(document.source.name))
        offers = _all(registered_ids(), "Module") if quoted[1] == "env" else _all(files, "File")
        return position - len(quoted[2]), offers
    if re.search(r"[#\"']", re.sub(r""""[^"]*"|'[^']*'""", "", line)):
        return position, {}
    typed = len(re.split(r"\W", line)[-1])
    above = re.search(
        r"(?:.*,[ \t]*\n)*$", text[max(0, position - len(line) - 2_000) : position - len(line)]
    )
    heading = (re.findall(r"(?m)^\w+", text) or [""])[-1]
    before = (above[0] if above else "") + line[: len(line) - typed]
    return position - typed, _offers(document, position, before, heading)


def _offers(document: Document, position: int, before: str, heading: str) -> Offers:
    def names(*roles: Role) -> Offers:
        own = [key for each in document.declarations_at(position) for key in scopes.own(each)]
        given = [(role, name) for role, each in GIVEN.items() for name in each]
        return {
            x: KINDS[role] for role, x in (*own, *document.shared, *given) if x and role in roles
        }

    if not before:
        return _all(forms.DECLARATIONS, "Keyword")
    if before.isspace():
        if heading == "train":
            every = settings.names(*settings.EVERY_KIND)
            return _all(every, "Property") | _all(forms.PRACTICE, "Keyword")
        is_node = heading in ("machine", "task", "option")
        statements = forms.STATEMENTS if heading == "machine" else ["choose"]
        return _all([*forms.CLAUSES, *statements], "Keyword") if is_node else {}
    if re.fullmatch(r"\s*wrap +", before):
        return _all(wrapper_names(), "Class")
    if re.fullmatch(r"\s*learn +", before):
        return _all([*settings.LEARNERS, settings.FROZEN], "Class")
    if learner := re.fullmatch(r"\s*learn +(\w+) *\((.*,)?\s*", before, re.DOTALL):
        kind = settings.LEARNERS.get(learner[1], settings.LearnerSettings)
        return _all(settings.names(kind), "Property")
    if re.search(r"\bgoto +$", before):
        return names(Role.STATE)
    if _CALL.search(before):
        return names(Role.CALL)
    if re.fullmatch(r"\s+\w+: *" if heading == "observe" else r"\w+ .*: +", before):
        return names(Role.DOMAIN)
    return names(Role.VALUE, Role.FUNCTION) | _all(("true", "false"), "Keyword")


def _all(texts: Iterable[str], kind: str) -> Offers:
    return dict.fromkeys(texts, kind)
