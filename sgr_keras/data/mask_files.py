"""Masks as PNG files that any viewer shows in colour."""

import colorsys
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, PngImagePlugin

from sgr_keras.data.images import Readable, opened

_DISTINCT_COLOURS = 256
_NAMES = "sgr-keras classes"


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


def as_rgb(colours: Sequence[int]) -> np.ndarray:
    """From 0xRRGGBB to uint8 [n, 3]."""
    return np.array([list(colour.to_bytes(3)) for colour in colours], np.uint8)


def encode_mask(
    mask: np.ndarray, colours: np.ndarray | None = None, names: Sequence[str] = (), **texts: str
) -> bytes:
    """A PNG of uint8 ids with a palette, of uint16 ids, or of RGB. It carries `names` and `texts`."""
    picture, chunks, png = Image.fromarray(mask), PngImagePlugin.PngInfo(), io.BytesIO()
    if picture.mode == "L":
        entries = palette(_DISTINCT_COLOURS)
        if colours is not None:
            entries[: len(colours)] = colours
        picture.putpalette(entries.tobytes())
    for key, text in texts.items():
        chunks.add_text(key, text)
    if names:
        chunks.add_text(_NAMES, json.dumps(list(names)), zip=True)
    picture.save(png, "PNG", pnginfo=chunks, compress_level=3)
    return png.getvalue()


def stored_names(mask: Readable) -> tuple[str, ...]:
    """The `names` that `encode_mask` was given, if it wrote this file."""
    with suppress(ValueError, TypeError, RecursionError), opened(mask) as picture:
        return tuple(map(str, json.loads(picture.info.get(_NAMES, "[]"))))
    return ()
