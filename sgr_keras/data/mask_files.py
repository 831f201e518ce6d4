"""Masks as PNG files that any viewer shows in colour."""

import colorsys
import io
from functools import cache

import numpy as np
from PIL import Image, PngImagePlugin

_DISTINCT_COLOURS = 256


@cache
def _distinct_colours() -> np.ndarray:
    """Greedily, each colour is the one farthest from those before it, so a prefix is well spread too."""
    shades = [(0.85, 0.95), (0.45, 1.0), (0.95, 0.6), (1.0, 0.8), (0.6, 0.8), (0.5, 0.5), (0.25, 0.85)]
    pool = np.array([colorsys.hsv_to_rgb((0.58 + h / 60) % 1, s, v) for s, v in shades for h in range(60)])
    weighted = pool * np.sqrt([2, 4, 3])  # The eye is most sensitive to green.
    chosen, distance = [], np.full(len(pool), np.inf)
    for _ in range(_DISTINCT_COLOURS):
        chosen.append(distance.argmax())
        distance = np.minimum(distance, ((weighted - weighted[chosen[-1]]) ** 2).sum(1))
    return (pool[chosen] * 255).round().astype(np.uint8)


def palette(n: int) -> np.ndarray:
    """uint8 [n, 3]. An id has the same colour whatever `n` is; colours repeat after 256."""
    return _distinct_colours()[np.arange(n) % _DISTINCT_COLOURS]


def encode_mask(mask: np.ndarray, comment: str = "") -> bytes:
    """`mask` is uint8, or uint16 for more than 256 ids. A 16-bit PNG has no palette."""
    picture, text, png = Image.fromarray(mask), PngImagePlugin.PngInfo(), io.BytesIO()
    if mask.dtype == np.uint8:
        picture.putpalette(palette(256).tobytes())
    text.add_text("comment", comment)
    picture.save(png, "PNG", pnginfo=text, compress_level=3)
    return png.getvalue()
