"""Photos of more than 8 bits, and the one scale that brings a data set's into 0–255."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_USUAL_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_FULL_16_BITS = 65535
_FEW = 0.01  # of a photo's values


class Depth(NamedTuple):
    """What one photo of more than 8 bits holds."""

    peak: float
    is_float: bool
    has_negatives: bool


def measure_depth(values: np.ndarray) -> Depth | None:
    """None for an 8-bit photo."""
    if values.dtype == np.uint8:
        return None
    usable = np.isfinite(values)
    # A few values of 65,535 are stuck pixels or "no data", and say nothing of the sensor's range.
    stuck = values == _FULL_16_BITS
    if stuck.mean() < _FEW:
        usable &= ~stuck
    peak = float(values.max(where=usable, initial=0))
    return Depth(peak, values.dtype.kind == "f", bool((values < 0).mean() > _FEW))


def choose_white(depths: Sequence[Depth]) -> float | None:
    """The value that becomes 255 in all of these photos. None if there are none."""
    if not depths:
        return None
    peak = max(depth.peak for depth in depths)
    if all(depth.is_float for depth in depths) and peak < 64:  # too dark to mean 0–255
        return max(1.0, float(f"{peak:.6g}"))
    return float(next((white for white in _USUAL_WHITES if peak <= white), peak))


def to_rgb(values: np.ndarray, white: float | None = None) -> np.ndarray:
    """Stored values as uint8 RGB. Without `white`, the file's type and this photo alone set the scale."""
    if values.dtype == np.uint8:
        return values
    if white is None and values.ndim == 3:
        return (values >> 8).astype(np.uint8)
    levels = np.nan_to_num(values.astype(np.float32))
    if white is None:
        peak = levels.max() if values.dtype.kind == "f" else _FULL_16_BITS
        white = next((usual for usual in (1, 255) if peak <= usual), _FULL_16_BITS)
    pixels: np.ndarray = (levels.clip(0, white) * (255 / white)).round().astype(np.uint8)
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
