"""The training input pipeline: endless batches that depend only on the seed and the step."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf

from sgr_keras.data.augment import Augmentation
from sgr_keras.data.dataset import Sample
from sgr_keras.data.images import Size, resize_image, resize_mask
from sgr_keras.errors import InputError, check_positive_int

__all__ = ["Augmentation", "batches"]
CACHE_BYTES = 256 * 2**20


class Schedule:
    """Which samples make up a step. Epochs are shuffled and follow each other with no gap."""

    def __init__(self, count: int, batch_size: int, seed: int, shard: tuple[int, int]) -> None:
        check_positive_int("batch_size", batch_size)
        index, shards = shard
        if not count:
            raise InputError("There are no photos to train on.")
        if seed < 0:
            raise InputError(f"`seed` must not be negative; got {seed}.")
        if not 0 <= index < shards or batch_size % shards:
            raise InputError(
                f"A batch of {batch_size} cannot be cut into {shards} equal shards (shard {index})."
            )
        self.rows = batch_size // shards
        self._count, self._batch_size, self._first = count, batch_size, index * self.rows
        self._order = lru_cache(2)(lambda epoch: np.random.default_rng([seed, 0, epoch]).permutation(count))

    def __call__(self, step: int) -> list[tuple[int, int]]:
        """(epoch, sample index) for each row of this shard."""
        start = step * self._batch_size + self._first
        places = (divmod(position, self._count) for position in range(start, start + self.rows))
        return [(epoch, int(self._order(epoch)[place])) for epoch, place in places]


def stream(
    load: Callable[[int], list[np.ndarray]],
    specs: list[tf.TensorSpec],
    finish: Callable[..., Any],
    start: int,
) -> tf.data.Dataset:
    """`finish(*load(step))` for every step from `start` on. Arrays stay compact until `finish`."""

    def batch(step: tf.Tensor) -> Any:
        arrays = tf.numpy_function(lambda n: load(int(n)), [step], [spec.dtype for spec in specs])
        return finish(
            *(tf.ensure_shape(array, spec.shape) for array, spec in zip(arrays, specs, strict=True))
        )

    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    options.autotune.enabled = False  # it would fill spare memory with batches
    threads = min(8, (os.cpu_count() or 1) // 2)
    steps = tf.data.Dataset.counter(start).map(batch, threads if threads > 1 else None)
    return steps.prefetch(2).with_options(options)


def load(sample: Sample, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The photo and its label, shrunk to `size` only if that saves much: resampling twice would blur."""
    image, full_size = sample.reduced_image(size)
    label = sample.label()
    if label.ndim and label.shape != full_size:
        raise InputError(f"{sample.name} is {full_size} and its mask is {label.shape}: the sizes differ.")
    if full_size[0] * full_size[1] > 1.5 * size[0] * size[1]:
        image, label = plain(image, label, size)
    return image, label.astype(np.int8 if label.max() < 128 else np.int16)


def plain(image: np.ndarray, label: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    return resize_image(image, size), resize_mask(label, size) if label.ndim else label


class _Decoded:
    """Keeps the first samples that fit. Under shuffling, that hits as often as any rule for evicting."""

    def __init__(self, samples: Sequence[Sample], size: Size) -> None:
        self._samples, self._size, self._room = samples, size, CACHE_BYTES
        self._kept: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if index in self._kept:
            return self._kept[index]
        image, label = load(self._samples[index], self._size)
        if image.nbytes + label.nbytes <= self._room:
            self._room -= image.nbytes + label.nbytes
            self._kept[index] = image, label
        return image, label


def batches(
    samples: Sequence[Sample],
    size: Size,
    batch_size: int,
    *,
    augment: Augmentation | None = None,
    seed: int = 0,
    start_step: int = 0,
    shard: tuple[int, int] = (0, 1),
) -> tf.data.Dataset:
    """Endless (float32 images in 0–255, int32 labels).

    `batch_size` is global. Batch n depends only on the seed and n, and shard (index, count) is a slice of it.
    """
    schedule = Schedule(len(samples), batch_size, seed, shard)
    decoded = _Decoded(samples, size)
    shape = (schedule.rows, *(augment.crop if augment and augment.crop else size))
    label_shape = shape if decoded[0][1].ndim else shape[:1]

    def make(step: int) -> list[np.ndarray]:
        images, labels = np.empty((*shape, 3), np.uint8), np.empty(label_shape, np.int16)
        for row, (epoch, index) in enumerate(schedule(step)):
            if augment:
                rng = np.random.default_rng([seed, 1, epoch, index])
                images[row], labels[row] = augment.apply(*decoded[index], size, rng)
            else:
                images[row], labels[row] = plain(*decoded[index], size)
        return [images, labels]

    specs = [tf.TensorSpec((*shape, 3), tf.uint8), tf.TensorSpec(label_shape, tf.int16)]
    return stream(make, specs, lambda x, y: (tf.cast(x, tf.float32), tf.cast(y, tf.int32)), start_step)
