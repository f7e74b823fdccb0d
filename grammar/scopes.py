"""Which names a spec declares, and where it uses them. It goes by the syntax alone."""

from collections.abc import Iterable, Iterator
from enum import Enum

from hierarq.grammar import syntax
from hierarq.grammar.syntax import Element, Name


class Role(Enum):
    """Each has names of its own, so a function and a variable may share one."""

    VALUE = "name"
    FUNCTION = "function"
    CALL = "node or action"
    STATE = "state"
    DOMAIN = "domain"


Key = tuple[Role, str]
Definition = tuple[Name, Element]  # The name where it is declared, and what declares it.

_DECLARES: dict[type[Element], tuple[Role, ...]] = {
    syntax.Const: (Role.VALUE,),
    syntax.Variable: (Role.VALUE,),
    syntax.Enum: (Role.VALUE, Role.DOMAIN),
    syntax.Function: (Role.FUNCTION,),
    syntax.Action: (Role.CALL, Role.VALUE),
    syntax.Node: (Role.CALL,),
    syntax.Parameter: (Role.VALUE,),
    syntax.Repeat: (Role.VALUE,),
    syntax.Assign: (Role.VALUE,),
    syntax.State: (Role.STATE,),
}
# A name in any other field is a value. Those with None refer to nothing.
_FIELDS: dict[str, Role | None] = {
    "function": Role.FUNCTION,
    "state": Role.STATE,
    "domain": Role.DOMAIN,
    **dict.fromkeys(("name", "names", "members", "parameters", "outcome")),
}


def declared(elements: Iterable[Element]) -> dict[Key, Definition]:
    found: dict[Key, Definition] = {}
    for each in elements:
        name = getattr(each, "name", None)
        for role in _DECLARES.get(type(each), ()):
            assert isinstance(name, Name)
            found.setdefault((role, name.id), (name, each))
        for member in each.members if isinstance(each, syntax.Enum) else ():
            found.setdefault((Role.VALUE, member.id), (member, each))
    return found


def own(declaration: Element) -> dict[Key, Definition]:
    """Its parameters, locals, loop names and states."""
    found = declared(declaration.descendants[1:])
    for name in declaration.parameters if isinstance(declaration, syntax.Function) else ():
        found[Role.VALUE, name.id] = name, name
    return found


def uses(declaration: Element) -> Iterator[tuple[Role, Name]]:
    for element in declaration.descendants:
        if isinstance(element, syntax.Call):
            yield Role.CALL, element.name
        for field, child in element.children():
            if isinstance(child, Name) and (role := _FIELDS.get(field, Role.VALUE)):
                yield role, child


def needs(declaration: Element) -> set[Key]:
    """What it uses from outside itself."""
    return {(role, name.id) for role, name in uses(declaration)} - own(declaration).keys()


def with_needs(wanted: Iterable[Element], known: dict[Key, Definition]) -> set[int]:
    """The identities of these declarations, and of all that they need in turn."""
    found: set[int] = set()
    waiting = list(wanted)
    while waiting:
        if id(each := waiting.pop()) not in found:
            found.add(id(each))
            waiting += [known[key][1] for key in needs(each) if key in known]
    return found
