"""Photos, and the see-through masks that lie over them, as data URLs."""

import base64
import io

import numpy as np
from PIL import Image

from sgr_keras.preprocessing import IGNORE
from sgr_keras.reports.page.markup import Legend

_OPACITY = 170
_RIGHT, _WRONG, _STRIPE = (255, 255, 255, 150), (225, 29, 72, 225), (40, 40, 40, 190)


def photo_url(photo: np.ndarray) -> str:
    return _url(photo, lossless=False, quality=65)


def mask_url(mask: np.ndarray, shown: np.ndarray, legend: Legend) -> str:
    """The classes' colours, where `shown` is true."""
    colours = np.column_stack([legend.colours, np.where(legend.is_clear, 0, _OPACITY)]).astype(np.uint8)
    return _overlay_url(colours[mask] * shown[..., None], mask == IGNORE)


def difference_url(wrong: np.ndarray, ignored: np.ndarray) -> str:
    return _overlay_url(np.array([_RIGHT, _WRONG], np.uint8)[wrong.astype(np.intp)], ignored)


def _overlay_url(pixels: np.ndarray, ignored: np.ndarray) -> str:
    pixels[ignored] = 0
    diagonals = np.add.outer(np.arange(ignored.shape[0]), np.arange(ignored.shape[1]))
    pixels[ignored & (diagonals % 8 < 2)] = _STRIPE
    return _url(pixels, lossless=True, quality=20)


def _url(pixels: np.ndarray, lossless: bool, quality: int) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "WEBP", lossless=lossless, quality=quality, method=1)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
