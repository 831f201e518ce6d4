"""Masks drawn over photos, with a legend."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sgr_keras.data.mask_files import palette
from sgr_keras.graph.names import is_background
from sgr_keras.reports.fonts import font_file
from sgr_keras.reports.text import printable

_MOST_LEGEND_ROWS = 48
_OPACITY = 0.55
_CLEAR = (255, 255, 255)
Colours = np.ndarray | None  # uint8 [classes, 3], or None for the usual ones


def tinted(
    image: np.ndarray, mask: np.ndarray, class_names: Sequence[str], colours: Colours = None
) -> np.ndarray:
    """The uint8 RGB photo tinted by class. The background, and ids that are no class, are left clear."""
    backgrounds = [i for i, name in enumerate(class_names) if is_background(name)]
    is_clear = np.isin(mask, backgrounds) | (mask < 0) | (mask >= len(class_names))
    painted = (palette(len(class_names)) if colours is None else colours).take(mask, axis=0, mode="clip")
    np.copyto(painted, image, where=is_clear[..., None])
    return np.asarray(Image.blend(Image.fromarray(image), Image.fromarray(painted), _OPACITY))


def with_legend(
    picture: np.ndarray, mask: np.ndarray, class_names: Sequence[str], colours: Colours = None
) -> np.ndarray:
    """`picture` with a panel to its right that lists the classes in `mask`, largest share first."""
    counts = np.bincount(mask[(mask >= 0) & (mask < len(class_names))], minlength=len(class_names))
    shares = {int(i): counts[i] / mask.size for i in np.flatnonzero(counts)}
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
