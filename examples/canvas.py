"""Draws the unit square, with y downward."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

SIDE = 320  # pixels


class Canvas:
    def __init__(self, colour: str) -> None:
        self._image = Image.new("RGB", (SIDE, SIDE), colour)
        self._pen = ImageDraw.Draw(self._image)

    def polygon(self, corners: Iterable[Iterable[float]], colour: str) -> None:
        self._pen.polygon([SIDE * value for each in corners for value in each], colour)

    def disc(self, centre: Iterable[float], radius: float, colour: str) -> None:
        self._pen.circle([SIDE * each for each in centre], SIDE * radius, colour)

    def ring(self, centre: Iterable[float], radius: float, colour: str) -> None:
        self._pen.circle([SIDE * each for each in centre], SIDE * radius, None, colour, 3)

    def pixels(self) -> np.ndarray:
        return np.array(self._image)
