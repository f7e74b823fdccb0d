"""Names a user's own classes as `module:Class`, which is how specs and runs refer to them."""

from collections.abc import Iterable

# A class that is made in a function or a notebook cannot be imported by its name.
_passed_in: dict[str, type] = {}


def name_of(own: type) -> str:
    name = f"{own.__module__}:{own.__qualname__}"
    _passed_in[name] = own
    return name


def is_name(text: str) -> bool:
    return ":" in text


def passed_in(values: Iterable[object]) -> list[type]:
    """The classes that any of these are the names of."""
    return [_passed_in[x] for x in values if isinstance(x, str) and x in _passed_in]
