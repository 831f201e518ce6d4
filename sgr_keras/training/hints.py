"""A teacher's features of the training photos, made compact and moved along with each crop."""

import itertools
from collections.abc import Iterator, Sequence

import keras
import numpy as np

from sgr_keras.data import Sample
from sgr_keras.data.augment import View
from sgr_keras.data.feature_store import FeatureStore, Job, photo_digest
from sgr_keras.data.loading import MEMORY_BYTES
from sgr_keras.data.shelf import Shelf
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import Preprocessing, Size, resize_mask
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.logs import Log

COMPONENTS = 64
STRIDE = 8  # Half the student's, so that averaging down to it stands in for interpolation.
_PHOTOS_FOR_COMPONENTS = 64


class Hints:
    """The last features of the teacher's backbone are computed once, on each whole photo."""

    def __init__(
        self,
        backbone: keras.Model,
        samples: Sequence[Sample],
        preprocessing: Preprocessing,
        lessons: Lessons,
        log: Log,
    ) -> None:
        assert preprocessing.size
        self._size, self._shelf = preprocessing.size, Shelf(MEMORY_BYTES)
        samples, data = list(dict.fromkeys(samples)), lessons.data
        store = FeatureStore(backbone, preprocessing, folder=data.cache, shelf=data.shelf)
        jobs = list(
            in_parallel(lambda s: Job(s, photo_digest(s), preprocessing.tiles(lessons.size_of[s])), samples)
        )
        with log.bar("Computing the teacher's features", len(jobs)) as advance:
            store.fill(jobs, advance)

        def maps(chosen: Sequence[Job]) -> Iterator[np.ndarray]:
            return (store.read(job.keys())[-1][0].astype(np.float32) for job in chosen)

        spread = jobs[:: max(1, len(jobs) // _PHOTOS_FOR_COMPONENTS)]
        mean, axes = principal_axes(np.stack(list(itertools.islice(maps(spread), _PHOTOS_FOR_COMPONENTS))))
        self.channels = axes.shape[1] + 1
        for sample, features in zip(samples, maps(jobs), strict=True):
            self._shelf.put(sample, [((features - mean) @ axes).astype(np.float16)])

    def shape(self, crop: Size) -> tuple[int, int, int]:
        height, width = (len(range(STRIDE // 2, side, STRIDE)) for side in crop)
        return height, width, self.channels

    def __call__(self, sample: Sample, seen: Size, view: View) -> np.ndarray:
        return moved(self._shelf.get(sample)[0], self._size, seen, view)


def principal_axes(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features' mean, and a projection on their main components whose results have a mean variance of 1.

    The components are half whitened, or the first few would be all that the student learns.
    """
    rows = maps.reshape(-1, maps.shape[-1])
    mean = rows.mean(axis=0)
    centred = rows - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    deviations = np.sqrt(np.maximum(variances[-COMPONENTS:], 1e-12))
    axes = axes[:, -COMPONENTS:]
    # An axis's sign is arbitrary, and workers on different processors must agree on it.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return mean, axes / np.sqrt(deviations * deviations.mean())


def moved(features: np.ndarray, size: Size, seen: Size, view: View) -> np.ndarray:
    """A map of an input of `size`, whose photo fills `seen` of it, as it lies in `view`.

    One more channel is 1 on the photo. On padding, all channels are 0.
    """
    height, width, channels = features.shape
    table = np.zeros((height * width + 1, channels + 1), features.dtype)
    table[:-1, :-1], table[:-1, -1] = features.reshape(-1, channels), 1
    places = resize_mask(np.arange(height * width, dtype=np.int32).reshape(height, width), size)
    shown = view.placement.mask(places[: seen[0], : seen[1]])  # Padding gets -1, which is the last row.
    return table[shown[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]]
