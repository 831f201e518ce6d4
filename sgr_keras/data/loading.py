"""Photos and labels, decoded no larger than a model needs them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sgr_keras import tasks
from sgr_keras.data.augment import Focus
from sgr_keras.data.dataset import Sample
from sgr_keras.data.problems import check_mask_fits
from sgr_keras.data.shelf import NoRoom, Shelf
from sgr_keras.preprocessing import Preprocessing, Size, resize_image, resize_mask
from sgr_keras.run_lengths import equal_runs

MEMORY_BYTES = 256 * 2**20
_FOCUS_POINTS = 256
_FOCUSED_SHARE = 2 / 3  # of the tiles; the others fall anywhere, so that plain background is seen too


class Loaded(NamedTuple):
    photo: np.ndarray
    label: np.ndarray
    seen: Size  # the photo's size at the model's scale
    points: np.ndarray  # [n, 2]: where to aim tiles


def photo_size(sample: Sample) -> Size:
    return sample.stored((1, 1)).size


def load_photo(sample: Sample, preprocessing: Preprocessing) -> tuple[np.ndarray, Size]:
    """The photo and its full size. It is shrunk only if that saves much: resampling twice would blur."""
    # Only a tiled photo can be needed at more than the input's size.
    photo, size = sample.reduced_image(None if preprocessing.window else preprocessing.size)
    seen = preprocessing.seen_size(size)
    return resize_image(photo, seen) if _is_much_larger(size, seen) else photo, size


def _is_much_larger(size: Size, seen: Size) -> bool:
    return math.prod(size) > 1.5 * math.prod(seen)


def load_label(sample: Sample, size: Size, preprocessing: Preprocessing) -> tuple[np.ndarray, np.ndarray]:
    """The label, shrunk as its photo is, and the points at which to aim tiles."""
    label, seen = sample.label(), preprocessing.seen_size(size)
    check_mask_fits(sample.name, size, label)
    if _is_much_larger(size, seen):
        label = tasks.of_label(label).moved(label, lambda mask: resize_mask(mask, seen))
    label = label.astype(np.int8 if label.max() < 128 else np.int16)
    return label, _rare_points(label) if preprocessing.window else np.empty((0, 2))


def _rare_points(mask: np.ndarray) -> np.ndarray:
    """Points of the mask, of which each class has more the smaller it is."""
    flat, rng = mask.ravel(), np.random.default_rng(0)
    starts, lengths = equal_runs(flat)
    is_labelled = flat[starts] >= 0
    if not is_labelled.any():
        return np.empty((0, 2))
    starts, lengths = starts[is_labelled], lengths[is_labelled]
    chances = lengths * np.bincount(flat[starts], lengths)[flat[starts]] ** -1.5
    runs = rng.choice(len(starts), _FOCUS_POINTS, p=chances / chances.sum())
    places = starts[runs] + rng.integers(lengths[runs])
    return (np.column_stack(np.unravel_index(places, mask.shape)) + 0.5) / mask.shape


def pick_focus(points: np.ndarray, rng: np.random.Generator) -> Focus | None:
    if not len(points) or rng.random() > _FOCUSED_SHARE:
        return None
    down, across = points[rng.integers(len(points))].tolist()
    return down, across


class Decoded:
    """Decodes each sample once. What does not fit in memory goes to a temporary file, if there is room."""

    def __init__(self, samples: Sequence[Sample], preprocessing: Preprocessing) -> None:
        self.samples, self.preprocessing, self._shelf = samples, preprocessing, Shelf(MEMORY_BYTES)
        self._sizes: dict[Sample, Size] = {}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Loaded:
        sample = self.samples[index]
        if sample in self._shelf:
            photo, label, points = self._shelf.get(sample)
        else:
            photo, self._sizes[sample] = load_photo(sample, self.preprocessing)
            label, points = load_label(sample, self._sizes[sample], self.preprocessing)
            with suppress(NoRoom):  # It is then decoded each time.
                self._shelf.put(sample, [photo, label, points])
        return Loaded(photo, label, self.preprocessing.seen_size(self._sizes[sample]), points)
