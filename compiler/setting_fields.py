"""Dataclass fields for settings. Each knows what it accepts, and how to say so."""

from collections.abc import Callable
from dataclasses import Field, field
from math import inf, isfinite
from typing import Any


def setting(default: Any, expected: str, accepts: Callable[[Any], bool]) -> Any:
    return field(default=default, metadata={"expected": expected, "accepts": accepts})


def shaping(setting: Field[Any]) -> Any:
    """Marks one that decides what the weights mean."""
    return field(default=setting.default, metadata={**setting.metadata, "shapes": True})


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def is_count(value: Any, least: int) -> bool:
    return is_number(value) and value == int(value) and least <= value < 2**63


def count(default: int | None, least: int = 1, most: float = inf) -> Any:
    bounds = f" from {least} to {most:,}" if most < inf else f", {least} or more"
    return setting(default, f"a whole number{bounds}", lambda x: is_count(x, least) and x <= most)


def number(default: float | None, low: float = 0, high: float = inf) -> Any:
    expected = f"a number from {low} to {high}" if high < inf else f"a number, {low} or more"
    return setting(default, expected, lambda x: is_number(x) and low <= x <= high)


def flag(default: bool) -> Any:
    return setting(default, "`true` or `false`", lambda x: isinstance(x, bool))


def text() -> Any:
    return setting(None, "a string", lambda x: isinstance(x, str))


def convolutions(*default: tuple[int, int, int]) -> Any:
    return setting(
        default,
        "a list of [channels, kernel, stride], such as [[16, 8, 4]]",
        lambda x: isinstance(x, list) and all(map(_is_convolution, x)),
    )


def _is_convolution(layer: Any) -> bool:
    return isinstance(layer, list) and len(layer) == 3 and all(is_count(x, 1) for x in layer)


def layers(*default: int) -> Any:
    return setting(
        default,
        "a list of layer widths, such as [64, 64]",
        lambda x: isinstance(x, list) and all(is_count(width, 1) for width in x),
    )
