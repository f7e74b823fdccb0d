"""Stores all that training needs to go on. Of a replay, it writes only what is new."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hierarq.runtime.lasting import Columns, Ring
from hierarq.runtime.runs.layout import CHECKPOINT, STATE, inside
from hierarq.runtime.runs.storage import read_tree, write_tree

RING = "a ring"
Stretch = tuple[int, int]  # The numbers of its first row, and of the one after its last.


class Checkpoints:
    """The state's file names the stretches that it needs, and replacing that is the one commit."""

    def __init__(self, run: Path) -> None:
        self.run, self.folder = run, run / CHECKPOINT
        self._stretches: dict[int, list[Stretch]] = {}  # For each ring, in the order of the state.

    def read(self) -> Any:
        def rows(entry: dict[str, Any]) -> Any:
            if RING not in entry:
                return entry
            number = int(entry[RING])
            self._stretches[number] = [(int(first), int(end)) for first, end in entry["stretches"]]
            return self._read_stretches(number)

        return read_tree(inside(self.run, CHECKPOINT, STATE), rows)

    def prepared(self, state: Any) -> Callable[[], None]:
        """Copies the rings' new rows. What it gives may then be called while training goes on."""
        fresh: dict[str, Columns] = {}
        numbers = {id(ring): number for number, ring in enumerate(_rings(state))}
        for ring in _rings(state):
            number, oldest = numbers[id(ring)], max(0, ring.count - ring.capacity)
            kept = [each for each in self._stretches.get(number, ()) if each[1] > oldest]
            if (first := kept[-1][1] if kept else oldest) < ring.count:
                kept.append((first, ring.count))
                fresh[_name(number, kept[-1])] = ring.between(*kept[-1])
            self._stretches[number] = kept
        needed = {_name(number, x) for number, each in self._stretches.items() for x in each}

        def outline(ring: Ring) -> dict[str, Any]:
            if not isinstance(ring, Ring):
                raise TypeError(f"a checkpoint cannot keep {ring!r}")
            return {RING: numbers[id(ring)], "stretches": self._stretches[numbers[id(ring)]]}

        def write() -> None:
            self.folder.mkdir(exist_ok=True)
            for name, columns in fresh.items():
                write_tree(self.folder / name, columns)
            write_tree(self.folder / STATE, state, outline)
            for each in self.folder.glob("rows-*"):
                if each.name not in needed:
                    each.unlink()

        return write

    def _read_stretches(self, number: int) -> Iterator[tuple[int, Columns]]:
        """One at a time, so that resuming takes little more memory than training does."""
        for each in self._stretches[number]:
            yield each[0], read_tree(inside(self.run, CHECKPOINT, _name(number, each)))


def _name(ring: int, stretch: Stretch) -> str:
    return f"rows-{ring}-{stretch[0]}-{stretch[1]}.safetensors"


def _rings(state: Any) -> Iterator[Ring]:
    if isinstance(state, Ring):
        yield state
    elif isinstance(state, dict | list):
        for each in state.values() if isinstance(state, dict) else state:
            yield from _rings(each)
