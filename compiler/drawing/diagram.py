"""Boxes and arrows, in no particular notation."""

from dataclasses import dataclass, field

LONGEST_LINE = 48  # characters


@dataclass(frozen=True)
class Box:
    kind: str  # A key of `hierarq.compiler.drawing.notations.LOOKS`.
    lines: tuple[str, ...]
    mark: str = ""  # A class, by which a page finds it.
    note: str = ""
    group: int | None = None


@dataclass(frozen=True)
class Arrow:
    tail: int
    head: int
    label: str = ""
    is_learned: bool = False
    goes_back: bool = False


@dataclass
class Diagram:
    name: str
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    is_sideways: bool = False

    def add(self, box: Box) -> int:
        self.boxes.append(box)
        return len(self.boxes) - 1


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_LINE else text[: LONGEST_LINE - 1] + "…"
