"""Decoding each photo and label once, and keeping the little that checks and splits need."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras import tasks
from sgr_keras.data.depth import Depth, measure_depth
from sgr_keras.data.identity import photo_key
from sgr_keras.data.likeness import thumbnail
from sgr_keras.data.problems import Problem
from sgr_keras.errors import InputError
from sgr_keras.preprocessing import Size

if TYPE_CHECKING:
    from sgr_keras.data.dataset import Sample

_CHUNK = 32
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

    def read(share: Sequence[Sample]) -> dict[Sample, Reading]:
        return {sample: _read(sample, labels, quick) for sample in share}

    workers = min(16, os.cpu_count() or 1)
    readings: dict[Sample, Reading] = {}
    are_tiny = False
    with ThreadPoolExecutor(workers) as pool:
        # A round at a time lets Ctrl-C through.
        for start in range(0, len(samples), _CHUNK * workers):
            batch = samples[start : start + _CHUNK * workers]
            shares = [batch[i::workers] for i in range(workers)]
            for done in map(read, shares) if are_tiny else pool.map(read, shares):
                readings.update(done)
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
    if reading.size and label.shape != tasks.of_label(label).label_shape(reading.size):
        reading.problems += (_sizes_differ(sample.name, reading.size, label.shape),)
    reading.classes, reading.counts, reading.ignored = _count(label.ravel())
    return reading


def _sizes_differ(name: str, photo: Size, mask: tuple[int, ...]) -> Problem:
    message = (
        f"{name} is {photo[0]}x{photo[1]} and its mask is {mask[0]}x{mask[1]} (height x width): "
        "the sizes differ."
    )
    if mask[::-1] == photo:
        message += " Masks must match the photo once it is turned upright."
    return Problem("sizes differ", message)


def _count(ids: np.ndarray) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """The classes that occur, how often each does, and how many ids are ignored."""
    if ids.size == 1 and ids[0] >= 0:
        return (int(ids[0]),), (1,), 0
    # Masks are long runs of one id, and counting runs is several times quicker than counting pixels.
    starts = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [ids.size]])
    totals = np.bincount(ids[starts[:-1]] + 1, starts[1:] - starts[:-1]).astype(np.int64)
    classes = np.flatnonzero(totals[1:])
    return tuple(classes.tolist()), tuple(totals[1:][classes].tolist()), int(totals[0])
