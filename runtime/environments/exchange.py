"""Moves numbers between an environment and one lane of the machine."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from math import prod
from operator import getitem
from typing import Any

import numpy as np

from hierarq.compiler.spaces import Leaf, Spaces, path_text
from hierarq.compiler.types import Sort
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.sources import Span
from hierarq.runtime.environments.failures import old_interface
from hierarq.runtime.machine.state import ENV_REWARD, FIRST_INPUT, TERMINATED, TRUNCATED, Cells

# The inputs from a Discrete space, in one call. Its simulator is often as quick as the general way.
_pack_integer = struct.Struct("?7x?7xdq").pack_into


@dataclass(frozen=True)
class Wiring:
    """The leaves that a program reads, in the order of its inputs, and where it reads them."""

    spaces: Spaces
    reads: list[tuple[Leaf, Span]]
    image: tuple[Leaf, Span] | None


class Exchange:
    def __init__(self, wiring: Wiring, inputs: Cells, action: Cells) -> None:
        self._shape, self._dtype = wiring.spaces.action_shape, np.dtype(wiring.spaces.action_dtype)
        # Memory views take single numbers several times faster than arrays do.
        self._integers: Any = inputs.data
        self._reals: Any = inputs.view(np.float64).data
        self._action = action.data
        self._controls = action.view(np.float64)
        self._targets: list[tuple[Any, ...]] = []
        at = FIRST_INPUT
        for leaf, span in wiring.reads:
            is_real, size = leaf.sort >= Sort.NUMBER, prod(leaf.shape)
            cells = inputs[at : at + size].view(np.float64 if is_real else np.int64)
            target = cells.reshape(leaf.shape) if leaf.shape else cells.data
            present = at + size if leaf.path[0] == "info" else None
            convert = None if leaf.shape else float if is_real else int
            self._targets.append((leaf.path[1:], target, convert, present, leaf, span))
            at += size + (present is not None)
        self._image = wiring.image
        reads = [(leaf.path, leaf.shape, leaf.sort) for leaf, _ in wiring.reads]
        self._is_one_integer = reads == [(("obs",), (), Sort.INTEGER)] and not wiring.image
        if wiring.image:
            self._frame = frames_in(inputs[None], wiring.image[0])[0]

    def action(self) -> Any:
        if self._shape is None:
            return self._action[0]
        return self._controls.astype(self._dtype).reshape(self._shape)

    def step(self, env: Any) -> None:
        answer = env.step(self.action() if self._shape is not None else self._action[0])
        if len(answer) != 5:
            raise old_interface("step", "obs, reward, terminated, truncated, info")
        if self._is_one_integer:
            obs, reward, terminated, truncated, _ = answer
            try:
                return _pack_integer(self._integers, 0, terminated, truncated, reward, obs)
            except struct.error, TypeError:
                pass  # The general way converts more, or says what is wrong.
        return self.report(*answer)

    def reset(self, env: Any, seed: int | None) -> None:
        obs, info = env.reset(seed=seed)
        self.report(obs, 0.0, False, False, info)

    def report(self, obs: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> None:
        integers = self._integers
        integers[TERMINATED], integers[TRUNCATED] = bool(terminated), bool(truncated)
        self._reals[ENV_REWARD] = float(reward)
        for keys, target, convert, present, leaf, span in self._targets:
            value = obs if present is None else info
            try:
                for key in keys:
                    value = value[key]
                if convert:
                    target[0] = convert(value)
                elif (value.shape if type(value) is np.ndarray else np.shape(value)) == leaf.shape:
                    target[...] = value
                else:
                    raise ValueError
            except (LookupError, TypeError, ValueError, OverflowError) as error:
                if present is None or not isinstance(error, KeyError):
                    raise _misfit(leaf, span, value) from None
                integers[present] = False
            else:
                if present is not None:
                    integers[present] = True
        if self._image:
            self._frame[...] = _frame_of(obs, *self._image)


def frames_in(inputs: Cells, image: Leaf) -> np.ndarray:
    """A view of the bytes at the end of each lane's inputs, as [lane, height, width, channel]."""
    pixels = inputs.view(np.uint8)[:, -prod(image.frame_shape) :]
    return pixels.reshape(len(inputs), *image.frame_shape)


def _frame_of(obs: Any, leaf: Leaf, span: Span) -> np.ndarray:
    with suppress(LookupError, TypeError):
        obs = reduce(getitem, leaf.path[1:], obs)
    if np.shape(obs) != leaf.shape:
        raise _misfit(leaf, span, obs)
    frame = np.atleast_3d(np.asarray(obs, np.uint8))
    frame = frame.transpose(1, 2, 0) if leaf.has_channels_first else frame
    if frame.shape == leaf.frame_shape:
        return frame
    from PIL import Image  # Most runs see no image, and need not wait for this.

    size = leaf.frame_shape[1::-1]
    planes = map(Image.fromarray, frame.transpose(2, 0, 1))
    return np.dstack([np.asarray(plane.resize(size, Image.Resampling.BOX)) for plane in planes])


def _misfit(leaf: Leaf, span: Span, value: Any) -> SpecError:
    wanted = f"an array of shape {leaf.shape}" if leaf.shape else "a number"
    found = f"one of shape {value.shape}" if isinstance(value, np.ndarray) else f"{value!r:.60}"
    message = f"`{path_text(leaf.path)}` should be {wanted}, but the environment gave {found}"
    remedy = "an array that a reset does not give needs a default of its shape, in `info.get`"
    if leaf.path[0] == "obs":
        remedy = "mend the environment, so that its observations fit its `observation_space`"
    return SpecError(span, message, remedy)
