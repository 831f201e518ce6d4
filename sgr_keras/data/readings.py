"""Decoding each photo and label once, and keeping the little that checks and splits need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.data.depth import Depth, measure_depth
from sgr_keras.data.identity import photo_key
from sgr_keras.data.likeness import thumbnail
from sgr_keras.data.problems import Problem, check_mask_fits
from sgr_keras.errors import InputError
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import Size
from sgr_keras.run_lengths import equal_runs

if TYPE_CHECKING:
    from sgr_keras.data.dataset import Sample

_PHOTOS_IN_A_ROUND = 256
_TINY_SIDE = 64  # On such photos threads only wait for each other, and take twice as long as one.
_QUICK_SIZE = (128, 128)


@dataclass(slots=True)
class Reading:
    """One sample's facts. Those of a photo or label that cannot be read keep their defaults."""

    problems: tuple[Problem, ...] = ()
    size: Size | None = None
    key: bytes = b""
    reduced: bool = False  # The photo was decoded smaller, so `key` is not `Sample.key()`.
    thumbnail: bytes = b""
    depth: Depth | None = None
    has_extra_band: bool = False
    classes: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()  # of each of `classes`: its pixels, or 1 in classification
    ignored: int = 0


def read_samples(
    samples: Sequence[Sample], *, labels: bool = True, quick: bool = False
) -> dict[Sample, Reading]:
    """Reads the samples on all cores. If `quick`, large JPEGs are decoded at a fraction of their size."""
    read = partial(_read, labels=labels, quick=quick)
    readings: dict[Sample, Reading] = {}
    are_tiny = False
    for start in range(0, len(samples), _PHOTOS_IN_A_ROUND):
        batch = samples[start : start + _PHOTOS_IN_A_ROUND]
        readings.update(zip(batch, map(read, batch) if are_tiny else in_parallel(read, batch), strict=True))
        are_tiny = all(max(readings[sample].size or (0, 0)) <= _TINY_SIDE for sample in batch)
    return readings


def _read(sample: Sample, labels: bool, quick: bool) -> Reading:
    reading = Reading()
    try:
        values, reading.size, reading.has_extra_band = sample.stored(_QUICK_SIZE if quick else None)
    except InputError as error:
        reading.problems += (Problem("unreadable photo", str(error)),)
    else:
        reading.key, reading.reduced = photo_key(values), values.shape[:2] != reading.size
        reading.thumbnail, reading.depth = thumbnail(values), measure_depth(values)
    if not labels:
        return reading
    try:
        label = sample.label()
    except InputError as error:
        reading.problems += (Problem("unreadable label", str(error)),)
        return reading
    if reading.size:
        try:
            check_mask_fits(sample.name, reading.size, label)
        except InputError as error:
            reading.problems += (Problem("sizes differ", str(error)),)
    reading.classes, reading.counts, reading.ignored = _count(label.ravel())
    return reading


def _count(ids: np.ndarray) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """The classes that occur, how often each does, and how many ids are ignored."""
    if ids.size == 1 and ids[0] >= 0:
        return (int(ids[0]),), (1,), 0
    starts, lengths = equal_runs(ids)
    totals = np.bincount(ids[starts] + 1, lengths).astype(np.int64)  # IGNORE comes first.
    classes = np.flatnonzero(totals[1:])
    return tuple(classes.tolist()), tuple(totals[1:][classes].tolist()), int(totals[0])
