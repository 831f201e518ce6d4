"""Cuts a large photo into overlapping windows."""

import itertools
import math
from collections.abc import Callable

import numpy as np

OVERLAP = 1 / 4


def spans(length: int, window: int) -> list[tuple[slice, slice]]:
    """Evenly spaced windows along one axis, each with the part that is nearer its centre than another's."""
    window = min(window, length)
    count = 1 + math.ceil((length - window) / max(1, int(window * (1 - OVERLAP))))
    starts = np.linspace(0, length - window, count).round().astype(int).tolist()
    cuts = [
        0,
        *((start + window + following) // 2 for start, following in itertools.pairwise(starts)),
        length,
    ]
    return [(slice(start, start + window), slice(*cuts[i : i + 2])) for i, start in enumerate(starts)]


def by_windows(
    photo: np.ndarray, window: tuple[int, int], segment: Callable[[np.ndarray], np.ndarray], dtype: np.dtype
) -> np.ndarray:
    """Each pixel takes its id from the window that has it most central, so no scores outlive their window."""
    mask = np.empty(photo.shape[:2], dtype)
    for (rows, kept_rows), (columns, kept_columns) in itertools.product(*map(spans, mask.shape, window)):
        ids = segment(photo[rows, columns])[
            kept_rows.start - rows.start :, kept_columns.start - columns.start :
        ]
        kept = mask[kept_rows, kept_columns]
        kept[...] = ids[: kept.shape[0], : kept.shape[1]]
    return mask
