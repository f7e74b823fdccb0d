"""Gives memory cells to the variables, and to the parts of `obs` and `info` that a spec reads."""

from dataclasses import dataclass
from math import prod

import numpy as np

from hierarq.compiler import terms, vectors
from hierarq.compiler.bytecode import LAST_ACTION_CELL
from hierarq.compiler.spaces import Leaf, Path, Spaces, path_text
from hierarq.compiler.terms import Form, Term
from hierarq.compiler.types import BOOL, REAL, Sort, Type
from hierarq.compiler.vectors import Vector, vector
from hierarq.grammar.diagnostics import Diagnostic, SpecError, listing, suggest
from hierarq.grammar.sources import Span


@dataclass(frozen=True)
class Input:
    """A leaf that is copied into memory at each step, and the first place that reads it."""

    leaf: Leaf
    span: Span
    values: Vector
    present: Term | None  # For `info`: whether it had the key.


@dataclass(frozen=True)
class Picture:
    """The image that networks see. It stays outside memory, where its frame's `number` stands."""

    leaf: Leaf
    span: Span
    number: Term


class State:
    """The cells that describe one moment of an episode."""

    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        self.size = LAST_ACTION_CELL + len(spaces.action_low)
        self.inputs: dict[Leaf, Input] = {}
        self.controls: list[Term] = []  # Where a network's answer waits to fill real holes.
        self.image: Picture | None = None

    def cell(self, type: Type) -> Term:
        self.size += 1
        return terms.term(Form.STATE, type, value=self.size - 1)

    def control(self, number: int) -> Term:
        self.controls += [self.cell(REAL) for _ in range(len(self.controls), number + 1)]
        return self.controls[number]

    def watch(self, span: Span, leaf: Leaf) -> None:
        self.image = self.image or Picture(leaf, span, self.cell(REAL))
        if self.image.leaf != leaf:
            names = " and ".join(f"`{path_text(each.path)}`" for each in (self.image.leaf, leaf))
            raise SpecError(span, f"a spec may see one image, not {names}", "pick one in `sees`")

    def read(self, span: Span, leaf: Leaf) -> Input:
        if leaf not in self.inputs:
            size = prod(leaf.shape)
            types = [BOOL if leaf.sort is Sort.BOOL else Type(leaf.sort)] * size
            if leaf.low:
                lows, highs = (np.broadcast_to(end, size).tolist() for end in (leaf.low, leaf.high))
                types = [
                    Type(leaf.sort, low, high, categorical=leaf.categorical)
                    for low, high in zip(lows, highs, strict=True)
                ]
            values = vector([self.cell(type) for type in types]).reshape(leaf.shape)
            present = self.cell(BOOL) if leaf.path[0] == "info" else None
            self.inputs[leaf] = Input(leaf, span, values, present)
        return self.inputs[leaf]


@dataclass(frozen=True)
class Part:
    """`obs`, `info` or something inside them, which may still have keys of its own."""

    state: State
    path: Path

    @property
    def leaves(self) -> list[Leaf]:
        depth = len(self.path)
        return [leaf for leaf in self.state.spaces.leaves if leaf.path[:depth] == self.path]

    @property
    def keys(self) -> list[str | int]:
        depth = len(self.path)
        inside = (leaf.path[depth] for leaf in self.leaves if len(leaf.path) > depth)
        return list(dict.fromkeys(inside))

    @property
    def has_image(self) -> bool:
        return any(leaf.is_image for leaf in self.leaves)

    def watched(self, span: Span) -> list[Term]:
        """Shows its image to the networks, and gives its other numbers."""
        numbers: list[Term] = []
        for leaf in self.leaves:
            if leaf.is_image:
                self.state.watch(span, leaf)
            else:
                numbers += Part(self.state, leaf.path).numbers(span).flat
        return numbers

    def at(self, span: Span, key: str | int) -> Part:
        # `info` may gain keys after the reset, so any may be asked for.
        may_appear = self.path[0] == "info" and (self.keys or not self.leaves)
        if key not in self.keys and not may_appear:
            known = f"its keys are {listing(self.keys)}" if self.keys else "it has no keys"
            remedy = suggest(str(key), map(str, self.keys), known)
            raise SpecError(span, f"`{path_text(self.path)}` holds no numbers at {key!r}", remedy)
        return Part(self.state, (*self.path, key))

    def numbers(self, span: Span) -> Vector:
        """Its value. With keys, that is all the numbers inside it, as one vector."""
        if self.path == ("info",):
            raise SpecError(span, "`info` is not a number", 'pick a key, as in `info["lives"]`')
        if self.keys:
            return vector(vectors.flat(self.at(span, key).numbers(span) for key in self.keys))
        found = self._input(span, ())
        if found.present is None:
            return found.values
        remedy = f'give a default: `{path_text(self.path[:-1])}.get("{self.path[-1]}", 0)`'
        fault = Diagnostic(span, f"`{path_text(self.path)}` is missing at this step", remedy)
        present = terms.checked(found.present, terms.TRUE.type, fault)
        return vectors.elementwise(span, lambda x: terms.conditional(present, x, x), found.values)

    def or_default(self, span: Span, default: Vector) -> Vector:
        found = self._input(span, default.shape)
        present = vector(found.present or terms.TRUE)
        return vectors.elementwise(span, terms.conditional, present, found.values, default)

    def _input(self, span: Span, expected_shape: tuple[int, ...]) -> Input:
        if self.keys or (not self.leaves and self.path[0] == "obs"):
            remedy = f"pick one of {listing(self.keys)}" if self.keys else "wrap the environment"
            raise SpecError(span, f"`{path_text(self.path)}` is not a number or an array", remedy)
        leaves = self.leaves or [Leaf(self.path, expected_shape, Sort.NUMBER)]
        return self.state.read(span, leaves[0])
