"""Makes a page's data small."""

import base64
import io
from math import isfinite
from typing import Any

import numpy as np
from PIL import Image

DIGITS = 6
FEW_COLOURS = 256  # Such a picture is smaller without loss.


class Strings:
    """Gives each text a number, so that a page holds it once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __call__(self, text: str | None) -> int | None:
        return None if text is None else self.numbers.setdefault(text, len(self.numbers))


def short(value: float | None, digits: int = DIGITS) -> float | None:
    if value is None or not isfinite(value):
        return None
    return int(value) if value == int(value) else float(f"{value:.{digits}g}")


def shorts(values: Any, digits: int = DIGITS) -> list[float | None]:
    return [short(each, digits) for each in np.asarray(values, float).tolist()]


def data_url(image: Image.Image) -> str:
    file, is_plain = io.BytesIO(), image.getcolors(FEW_COLOURS) is not None
    image.save(file, "WEBP", lossless=is_plain, quality=25 if is_plain else 70, method=1)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def saliency_url(frame: np.ndarray, weights: np.ndarray) -> str:
    """The frame in grey, glowing where pixels count."""
    from scipy.ndimage import gaussian_filter

    glow = gaussian_filter(weights, 1.2)
    glow = np.sqrt(glow / max(glow.max(), 1e-12))[..., None] ** 1.5
    mixed = frame[..., None] * 0.75 * (1 - glow) + glow * [255, 110, 20]
    return data_url(Image.fromarray(mixed.astype(np.uint8)))
