"""What the compiler is told about an environment, as plain data that a run can store."""

from dataclasses import asdict, dataclass
from math import prod
from typing import Any

from hierarq.compiler.types import Sort

Path = tuple[str | int, ...]

UNBOUNDED = 1e6  # A range of actions that is so wide counts as having no bounds.
MAX_FEATURES = 4_096  # numbers that a node may see; a larger array of bytes is an image
MAX_CHANNELS = 16
MAX_SIDE, SHRUNK_SIDE = 96, 84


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

    @property
    def is_image(self) -> bool:
        is_bytes = self.path[0] == "obs" and (self.low, self.high) == ((0,), (255,))
        is_flat = len(self.shape) == 2 or (
            len(self.shape) == 3 and min(self.shape[::2]) <= MAX_CHANNELS
        )
        return is_bytes and is_flat and prod(self.shape) > MAX_FEATURES

    @property
    def has_channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < self.shape[2]

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """An image's height, width and channels, as it is stored."""
        shape = (*self.shape[1:], self.shape[0]) if self.has_channels_first else (*self.shape, 1)
        height, width = (side if side <= MAX_SIDE else SHRUNK_SIDE for side in shape[:2])
        return height, width, shape[2]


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

    @property
    def has_bounded_actions(self) -> bool:
        return all(
            y - x < UNBOUNDED for x, y in zip(self.action_low, self.action_high, strict=True)
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(data: dict[str, Any]) -> Spaces:
        leaves = [
            Leaf(**_with_tuples(leaf | {"sort": Sort(leaf["sort"])})) for leaf in data["leaves"]
        ]
        return Spaces(**_with_tuples(data | {"leaves": leaves}))


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}


def path_text(path: Path) -> str:
    keys = (f'["{key}"]' if isinstance(key, str) else f"[{key}]" for key in path[1:])
    return f"{path[0]}{''.join(keys)}"
