"""Names a user's own classes as `module:Class`, which is how specs and runs refer to them."""

from pkgutil import resolve_name
from typing import TypeVar

from hierarq.grammar.diagnostics import HierarqError

Base = TypeVar("Base")

# A class that is made in a function or a notebook cannot be imported by its name.
_passed_in: dict[str, type] = {}


def name_of(own: type) -> str:
    name = f"{own.__module__}:{own.__qualname__}"
    _passed_in[name] = own
    return name


def is_name(text: str) -> bool:
    return ":" in text


def find(name: str, base: type[Base]) -> type[Base]:
    """Only a subclass of `base` is returned, so a name cannot make anything else be called."""
    try:
        found = _passed_in.get(name) or resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        remedy = "write `module:Class`, and install that module or set PYTHONPATH"
        raise HierarqError(f"cannot import `{name}`: {error}; {remedy}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise HierarqError(f"`{name}` must be a subclass of `{base.__name__}`")
    return found
