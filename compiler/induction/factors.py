"""The numbers that induction reasons about, and the moves that it can make."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.spaces import UNBOUNDED
from hierarq.compiler.terms import Form, reads
from hierarq.compiler.types import Sort, Type
from hierarq.grammar import syntax

UNNAMED = "act"  # The row of actions that an induced spec declares, if the spec named none.
MAX_GRID = 2  # Continuous actions with more dimensions are tried along each axis only.


@dataclass(frozen=True)
class Factor:
    """One number of one variable."""

    variable: str
    index: tuple[int, ...]
    type: Type
    labels: tuple[str, ...] = ()  # Its enum's members.
    sources: frozenset[int] = frozenset()  # The other factors that the spec computes it from.
    is_derived: bool = False  # Whether it reads nothing else.

    @property
    def name(self) -> str:
        """As a spec writes it."""
        return f"{self.variable}{list(self.index) if self.index else ''}"

    @property
    def is_ordered(self) -> bool:
        return not self.type.categorical

    def spell(self, value: float) -> str:
        if self.type.sort is Sort.BOOL:
            return "true" if value else "false"
        if self.labels and 0 <= value < len(self.labels):
            return self.labels[int(value)]
        return spell_number(value)

    def spell_range(self, low: float, high: float) -> str:
        return "bool" if self.type.sort is Sort.BOOL else f"{self.spell(low)}..{self.spell(high)}"


@dataclass(frozen=True)
class Moves:
    """Discrete actions, or a few points that stand for a Box of continuous ones."""

    names: tuple[str, ...]
    actions: np.ndarray  # [move, dimension]
    are_discrete: bool = True

    def __len__(self) -> int:
        return len(self.names)

    def nearest(self, actions: np.ndarray) -> np.ndarray:
        """The move for each action, or -1 for a discrete one that the spec may not use."""
        gaps = np.linalg.norm(actions.reshape(len(actions), 1, -1) - self.actions, axis=2)
        moves: np.ndarray = gaps.argmin(axis=1)
        return np.where(gaps.min(axis=1) > 0, -1, moves) if self.are_discrete else moves


def spell_number(value: float) -> str:
    return str(int(value)) if value == int(value) else repr(float(value))


def cells_of(spec: CheckedSpec) -> list[int]:
    """Where each factor lies in the machine's memory."""
    return [int(cell.value) for each in spec.world.variables for cell in each.cells.flat]


def factors_of(spec: CheckedSpec) -> list[Factor]:
    enums = spec.hierarchy.spec.all(syntax.Enum)
    labels = {each.name.id: tuple(member.id for member in each.members) for each in enums}
    numbers = {cell: number for number, cell in enumerate(cells_of(spec))}
    factors = []
    for variable in spec.world.variables:
        for index, cell in np.ndenumerate(variable.cells):
            read = reads([variable.later.item(index)], Form.STATE)
            sources = frozenset(numbers[x] for x in read if x in numbers and x != cell.value)
            names = labels.get(cell.type.enum or "", ())
            is_derived = bool(read) and len(sources) == len(read)
            factors.append(Factor(variable.name, index, cell.type, names, sources, is_derived))
    return factors


def moves_of(spec: CheckedSpec) -> Moves:
    world, spaces = spec.world, spec.world.spaces
    if not spaces.is_discrete:
        low, high = np.array([spaces.action_low, spaces.action_high])
        low, high = np.where(high - low < UNBOUNDED, [low, high], [[-1], [1]])
        axes = np.eye(len(low))
        grid = list(product((-1, 0, 1), repeat=min(len(low), MAX_GRID)))
        points = np.array(grid) if len(low) <= MAX_GRID else np.vstack([-axes, 0 * low, axes])
        actions = low + (points + 1) / 2 * (high - low)
        return Moves(tuple(str(each.tolist()) for each in actions), actions, are_discrete=False)
    names: dict[int, str] = {}
    for name, action in world.actions.items():
        for at, number in enumerate(action.numbers):
            names.setdefault(number, f"{name}[{at}]" if action.length else name)
    names = names or {each: f"{UNNAMED}[{at}]" for at, each in enumerate(world.action_numbers)}
    return Moves(tuple(names.values()), np.array(list(names))[:, None])
