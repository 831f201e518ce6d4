"""Batches of a frozen backbone's features, for training the head."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from sgr_keras import tasks
from sgr_keras.aliases import Tensor
from sgr_keras.data.augment import Augmentation, View
from sgr_keras.data.dataset import Sample
from sgr_keras.data.feature_store import FeatureStore, Job, photo_digest
from sgr_keras.data.loading import MEMORY_BYTES, load_label, photo_size, pick_focus
from sgr_keras.data.pipeline import BatchOrder, plain_view, stream
from sgr_keras.data.shelf import Shelf
from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.files import PathLike
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import Preprocessing, Size, resize_mask


class FeatureCache:
    """Features of each sample in several views: plain, mirrored, and then augmented.

    Args:
        backbone: a Keras model from photos to feature maps.
        samples: the photos and labels. For a tiled model, each mention of a sample gives another tile of it.
        size: the model's input size, or its `Preprocessing`.
        views: how many of each sample.
        augment, seed: how the views after the mirrored one are made.
        folder: keeps the features for later processes. Otherwise they last as long as `shelf`, or as this.
        shelf: where the features go if there is no `folder`, so that several caches can share them.
        size_of: a photo's full size, if that is known without decoding it.
        progress: is told how many more views are done.

    Example:
        >>> from sgr_keras.data.features import FeatureCache
        >>> model = sgr.models.load_model("run/model.keras")
        >>> samples = sgr.data.open_dataset("photos").splits["train"]
        >>> features, masks = next(iter(FeatureCache(model.backbone, samples, (16, 24)).batches(4)))
        >>> tuple(masks.shape)  # at half the size
        (4, 8, 12)
    """

    def __init__(
        self,
        backbone: keras.Model,
        samples: Sequence[Sample],
        size: Size | Preprocessing,
        *,
        views: int = 1,
        augment: Augmentation | None = None,
        seed: int = 0,
        folder: PathLike | None = None,
        shelf: Shelf | None = None,
        size_of: Callable[[Sample], Size] = photo_size,
        progress: Callable[[int], object] = lambda count: None,
    ) -> None:
        check_positive_int("views", views)
        if not samples:
            raise InputError("There are no photos to compute features of.")
        self.views, self._preprocessing, self._size_of = views, Preprocessing.of(size), size_of
        # Every view must give features of one shape, so crops are as large as the model's input.
        self._augment, self._seed = replace(augment or Augmentation(), crop=None), seed
        self._store = FeatureStore(backbone, self._preprocessing, folder=folder, shelf=shelf)
        self._labels, self._keys, jobs = Shelf(MEMORY_BYTES), list[str](), []
        for job, labels in in_parallel(lambda item: self._plan(*item), Counter(samples).items()):
            for key, label in zip(job.keys(), labels, strict=True):
                self._labels.put(len(self._keys), [label])
                self._keys.append(key)
            jobs.append(job)
        self._store.fill(jobs, progress)

    def __len__(self) -> int:
        return len(self._keys) // self.views

    def batches(
        self, batch_size: int, seed: int = 0, start_step: int = 0, shard: tuple[int, int] = (0, 1)
    ) -> tf.data.Dataset:
        """Endless (tuple of float32 features, int32 labels), as repeatable as `pipeline.batches`."""
        order = BatchOrder(len(self), batch_size, seed, shard)
        first_view = np.random.default_rng([seed, 2]).integers(self.views, size=len(self))

        def make(step: int) -> list[np.ndarray]:
            rows = [
                index * self.views + (first_view[index] + epoch) % self.views for epoch, index in order(step)
            ]
            labels = np.stack([self._labels.get(row)[0] for row in rows])
            return [*self._store.read([self._keys[row] for row in rows]), labels]

        def finish(*arrays: tf.Tensor) -> Tensor:
            return tuple(tf.cast(x, tf.float32) for x in arrays[:-1]), tf.cast(arrays[-1], tf.int32)

        layout = [*self._store.layout, (self._labels.get(0)[0].shape, np.dtype(np.int16))]
        return stream(
            make, [tf.TensorSpec((order.rows, *shape), kind) for shape, kind in layout], finish, start_step
        )

    def _plan(self, sample: Sample, mentions: int) -> tuple[Job, list[np.ndarray]]:
        """The sample's views, and their labels at half size, which no decoder's scores exceed."""
        size, digest = self._size_of(sample), photo_digest(sample)
        label, points = load_label(sample, size, self._preprocessing)
        views = []
        for mention in range(mentions):
            for number in range(self.views):
                # Seeded by the photo, so that its features are found again among other photos.
                rng = np.random.default_rng([self._seed, number, mention, int.from_bytes(digest[:8])])
                views.append(self._view(number, self._preprocessing.seen_size(size), points, rng))
        task = tasks.of_label(label)
        labels = [task.moved(view.label(label), _halved).astype(np.int16) for view in views]
        return Job(sample, digest, views), labels

    def _view(self, number: int, seen: Size, points: np.ndarray, rng: np.random.Generator) -> View:
        augment, size = self._augment, self._preprocessing.size
        assert size
        if number == 0:
            return plain_view(self._preprocessing, seen, points, rng)
        if number == 1 and augment.flip:
            plain = plain_view(self._preprocessing, seen, points, rng)
            return View(replace(plain.placement, mirrored=True), swaps=augment.swaps)
        return augment.view(seen, size, rng, pick_focus(points, rng))


def _halved(mask: np.ndarray) -> np.ndarray:
    return resize_mask(mask, (math.ceil(mask.shape[0] / 2), math.ceil(mask.shape[1] / 2)))
