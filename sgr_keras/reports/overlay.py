"""Masks drawn over photos, with a legend."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sgr_keras.data.mask_files import palette
from sgr_keras.errors import InputError
from sgr_keras.graph.names import is_background
from sgr_keras.reports.fonts import font_file
from sgr_keras.reports.text import printable

_MOST_LEGEND_ROWS = 48
_CLEAR = (255, 255, 255)
Colours = np.ndarray | None  # uint8 [classes, 3], or None for the usual ones


def blend(
    image: np.ndarray, mask: np.ndarray, n_classes: int, opacity: float = 0.55, colours: Colours = None
) -> np.ndarray:
    """The uint8 RGB photo tinted by class. Pixels with an id outside 0..n_classes-1 stay as they are."""
    if image.shape[:2] != mask.shape:
        raise InputError(f"The photo has height and width {image.shape[:2]}, but the mask {mask.shape}.")
    painted = (palette(n_classes) if colours is None else colours).take(mask, axis=0, mode="clip")
    np.copyto(painted, image, where=((mask < 0) | (mask >= n_classes))[..., None])
    return np.asarray(Image.blend(Image.fromarray(image), Image.fromarray(painted), opacity))


def tinted(
    image: np.ndarray, mask: np.ndarray, class_names: Sequence[str], colours: Colours = None
) -> np.ndarray:
    """`blend`, with the background left clear."""
    backgrounds = [i for i, name in enumerate(class_names) if is_background(name)]
    clear = np.isin(mask, backgrounds)[..., None]
    return np.where(clear, image, blend(image, mask, len(class_names), colours=colours))


def with_legend(
    picture: np.ndarray, mask: np.ndarray, class_names: Sequence[str], colours: Colours = None
) -> np.ndarray:
    """`picture` with a panel to its right that lists the classes in `mask`, largest share first."""
    counts = np.bincount(mask[(mask >= 0) & (mask < len(class_names))], minlength=len(class_names))
    shares = {int(i): counts[i] / mask.size for i in np.flatnonzero(counts)}
    return with_shares(picture, shares, class_names, colours)


def with_shares(
    picture: np.ndarray, shares: Mapping[int, float], class_names: Sequence[str], colours: Colours = None
) -> np.ndarray:
    """`picture` with a panel that gives each class id's colour, name and share, largest first."""
    ids = sorted(shares, key=lambda i: -shares[i])
    if not ids:
        return picture
    rgb = (palette(len(class_names)) if colours is None else colours).tolist()
    swatches = {i: _CLEAR if is_background(class_names[i]) else tuple(rgb[i]) for i in ids}
    rows = [(swatches[i], printable(class_names[i], 28), _percent(shares[i])) for i in ids]
    if len(rows) > _MOST_LEGEND_ROWS:
        rest = ids[_MOST_LEGEND_ROWS - 1 :]
        rows[-len(rest) :] = [(_CLEAR, f"{len(rest)} more", _percent(sum(shares[i] for i in rest)))]

    height, width = picture.shape[:2]
    em = max(12, min(height, width) // 36)
    font, line = legend_font(em), em * 3 // 2
    columns = math.ceil(len(rows) / max(16, (height - em) // line))
    per_column = math.ceil(len(rows) / columns)
    widths = (legend_font(em, name).getlength(name) + font.getlength(f"  {share}") for _, name, share in rows)
    column_width = line + math.ceil(max(widths)) + em
    canvas = Image.new(
        "RGB", (width + em + columns * column_width, max(height, per_column * line + em)), "white"
    )
    canvas.paste(Image.fromarray(picture))
    draw = ImageDraw.Draw(canvas)
    for row, (colour, name, share) in enumerate(rows):
        x, y = width + em + row // per_column * column_width, em + row % per_column * line
        draw.rectangle((x, y - em // 4, x + em, y + em * 3 // 4), fill=colour)
        draw.text((x + line, y + em // 4), name, "black", legend_font(em, name), anchor="lm")
        draw.text((x + column_width - em, y + em // 4), share, "dimgray", font, anchor="rm")
    return np.asarray(canvas)


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"


def legend_font(size: int, text: str = "") -> ImageFont.FreeTypeFont:
    """A font that can show `text`."""
    return _font(font_file(text), size)


@cache
def _font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)
