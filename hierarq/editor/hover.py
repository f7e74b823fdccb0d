"""Says what the word under the cursor is."""

import re
from dataclasses import fields
from math import isfinite

from hierarq.compiler import settings, sizes, vectors
from hierarq.compiler.functions import FUNCTIONS
from hierarq.compiler.inputs import Part
from hierarq.compiler.spaces import path_text
from hierarq.compiler.types import join
from hierarq.compiler.vocabulary import Vocabulary
from hierarq.editor.document import Document
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import counted, in_words
from hierarq.grammar.forms import BUILT_IN, FORMS
from hierarq.grammar.scopes import Role

MOST_LINES = 12


def hover(document: Document, position: int) -> str | None:
    """As Markdown."""
    if found := document.name_at(position):
        (role, name), _, definition = found
        facts = _value(document, name) if role is Role.VALUE else ""
        if not definition:
            if role is Role.FUNCTION and name in FUNCTIONS and name not in BUILT_IN:
                return f"`{name}` is a built-in function."
            return " ".join(filter(None, [BUILT_IN.get(name), facts])) or None
        element = definition[1]
        if isinstance(element, syntax.Node):
            facts = _learning(document, name)
        is_shared = document.shared.get((role, name)) is definition
        return f"{_quoted(element, is_shared)}\n\n{facts * is_shared}".strip()
    text = document.source.text
    start = text.rfind("\n", 0, position) + 1
    for word in re.finditer(r"#.*|\"[^\"]*\"|\w+", text[start : text.find("\n", position)]):
        if word.start() <= position - start <= word.end():
            return _keyword(word[0]) or _setting(word[0])
    return None


def _quoted(element: syntax.Element, is_shared: bool) -> str:
    lines = (element.extent if is_shared else element.span).text.strip().split("\n")
    text = "\n".join(lines[:MOST_LINES] + ["    ..."] * bool(lines[MOST_LINES:]))
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", text))])
    return f"{fence}hierarq\n{text}\n{fence}"


def _value(document: Document, name: str) -> str:
    if not document.checked or (value := document.checked.world.scope.shared.get(name)) is None:
        return ""
    words = Vocabulary(document.checked)
    if isinstance(value, Part):
        return " ".join(
            f"`{path_text(x.path)}` is {vectors.describe(x.shape)}."
            for x in value.leaves[:MOST_LINES]
        )
    if not value.size:
        return ""
    type = join(each.type for each in value.flat)
    if not value.ndim and value.item().is_constant:
        return f"It is {value.item().value:g}."
    kind = f"{vectors.describe(value.shape)}, each {type}" if value.ndim else str(type)
    return (
        f"It is {kind}{f' {words.range(type)}' if type.is_finite and not type.categorical else ''}."
    )


def _learning(document: Document, name: str) -> str:
    if not document.checked or not (learner := document.learners.get(name)):
        return ""
    node = document.checked.nodes[name]
    inputs = counted(len(node.features), "number") + " and an image" * node.sees_image
    sentence = f"It learns by `{learner.description}` from {inputs}"
    if learner.name == "table" and isfinite(values := sizes.table_values(document.checked, node)):
        return f"{sentence}, in at most {sizes.amount(values)} values."
    return f"{sentence}."


def _keyword(word: str) -> str | None:
    return (
        f"```hierarq\n{FORMS[word].example}\n```\n\n{FORMS[word].meaning}"
        if word in FORMS
        else None
    )


def _setting(word: str) -> str | None:
    owners: dict[str, type] = {"train": settings.TrainSettings, **settings.LEARNERS}
    owners["option_critic(tabular=true)"] = settings.OptionTableSettings
    found = {owner: x for owner, kind in owners.items() for x in fields(kind) if x.name == word}
    if not found:
        return None
    defaults = [f"{x.default} for `{owner}`" for owner, x in found.items() if x.default is not None]
    expected = next(iter(found.values())).metadata["expected"]
    return f"`{word}` is {expected}." + f" By default {in_words(defaults)}." * bool(defaults)
