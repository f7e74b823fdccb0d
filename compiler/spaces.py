"""What the compiler is told about an environment, as plain data that a run can store."""

from dataclasses import asdict, dataclass
from typing import Any

from hierarq.compiler.types import Sort

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Leaf:
    """One array of numbers in `obs` or `info`."""

    path: Path  # The keys that lead to it, starting with "obs" or "info".
    shape: tuple[int, ...]
    sort: Sort
    # Bounds of integers: one for all the elements, one for each, or none if unknown.
    low: tuple[int, ...] = ()
    high: tuple[int, ...] = ()
    categorical: bool = False


@dataclass(frozen=True)
class Spaces:
    leaves: tuple[Leaf, ...]  # Those of `info` are the ones present at a reset.
    action_shape: tuple[int, ...] | None  # None if actions are discrete.
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    action_dtype: str

    @property
    def is_discrete(self) -> bool:
        return self.action_shape is None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Spaces":
        leaves = [
            Leaf(**_with_tuples(leaf | {"sort": Sort(leaf["sort"])})) for leaf in data["leaves"]
        ]
        return Spaces(**_with_tuples(data | {"leaves": leaves}))


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}


def path_text(path: Path) -> str:
    keys = (f'["{key}"]' if isinstance(key, str) else f"[{key}]" for key in path[1:])
    return f"{path[0]}{''.join(keys)}"
