"""The training input pipeline: endless batches that depend only on the seed and the step."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
import tensorflow as tf

from sgr_keras import tasks
from sgr_keras.aliases import Tensor
from sgr_keras.data.augment import Augmentation, View
from sgr_keras.data.dataset import Sample
from sgr_keras.data.loading import Decoded, pick_focus
from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.parallel import core_count
from sgr_keras.preprocessing import Preprocessing, Size
from sgr_keras.preprocessing.photos import Placement

__all__ = ["Augmentation", "batches"]
UNCHANGED = Augmentation(scale=(1, 1), flip=False, colour=0)


class Hinting(Protocol):
    """Gives a float16 map that goes with each view of a photo, whose size at the model's scale is `seen`."""

    def shape(self, crop: Size) -> tuple[int, int, int]: ...

    def __call__(self, sample: Sample, seen: Size, view: View) -> np.ndarray: ...


class BatchOrder:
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
    finish: Callable[..., Tensor],
    start: int,
) -> tf.data.Dataset:
    """`finish(*load(step))` for every step from `start` on. Arrays stay compact until `finish`."""

    def batch(step: tf.Tensor) -> Tensor:
        arrays = tf.numpy_function(lambda n: load(int(n)), [step], [spec.dtype for spec in specs])
        return finish(
            *(tf.ensure_shape(array, spec.shape) for array, spec in zip(arrays, specs, strict=True))
        )

    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    options.autotune.enabled = False  # it would fill spare memory with batches
    steps = tf.data.Dataset.counter(start).map(batch, core_count())
    return steps.prefetch(2).with_options(options)


def plain_view(
    preprocessing: Preprocessing, seen: Size, points: np.ndarray, rng: np.random.Generator
) -> View:
    """The photo as inference shows it. For a tiled model, one tile from anywhere in it."""
    assert preprocessing.size
    if preprocessing.window:
        return UNCHANGED.view(seen, preprocessing.size, rng, pick_focus(points, rng))
    return View(Placement(preprocessing.size, seen))


def batches(
    samples: Sequence[Sample],
    size: Size | Preprocessing,
    batch_size: int,
    *,
    augment: Augmentation | None = None,
    seed: int = 0,
    start_step: int = 0,
    shard: tuple[int, int] = (0, 1),
) -> tf.data.Dataset:
    """Shuffled batches for `model.fit`. Batch n depends only on the seed and on n.

    Args:
        samples: the photos and labels, such as a data set's training split.
        size: the model's input size, or its `Preprocessing`.
        batch_size: the photos in a batch, over all the shards together.
        augment: how to vary the photos. Without it, they are shown as in inference.
        seed: decides the order and the augmentation.
        start_step: the number of the first batch, to resume from there.
        shard: (index, count), for a worker that takes only its own slice of each batch.

    Returns:
        An endless data set of float32 photos, from 0 to 255, and their int32 labels.

    Example:
        >>> from sgr_keras.data.pipeline import batches
        >>> samples = sgr.data.open_dataset("photos").splits["train"]
        >>> photos, masks = next(iter(batches(samples, (16, 24), batch_size=4)))
        >>> tuple(photos.shape), tuple(masks.shape)
        ((4, 16, 24, 3), (4, 16, 24))
    """
    decoded = Decoded(samples, Preprocessing.of(size))
    return decoded_batches(decoded, batch_size, augment, seed, start_step, shard)


def decoded_batches(
    decoded: Decoded,
    batch_size: int,
    augment: Augmentation | None,
    seed: int,
    start_step: int,
    shard: tuple[int, int],
    hints: Hinting | None = None,
) -> tf.data.Dataset:
    """`batches`, for several streams that share their decoded photos. With `hints`, y is (labels, hints)."""
    order, preprocessing = BatchOrder(len(decoded), batch_size, seed, shard), decoded.preprocessing
    input_size = preprocessing.size
    assert input_size
    crop = augment.crop if augment and augment.crop else input_size
    shape = (order.rows, *crop)
    label_shape = (order.rows, *tasks.of_label(decoded[0].label).label_shape(crop))

    def make(step: int) -> list[np.ndarray]:
        images, labels = np.empty((*shape, 3), np.uint8), np.empty(label_shape, np.int16)
        maps = []
        for row, (epoch, index) in enumerate(order(step)):
            photo, label, seen, points = decoded[index]
            rng = np.random.default_rng([seed, 1, epoch, index])
            if augment:
                view = augment.view(seen, input_size, rng, pick_focus(points, rng))
            else:
                view = plain_view(preprocessing, seen, points, rng)
            images[row], labels[row] = view.pixels(photo), view.label(label)
            if hints:
                maps.append(hints(decoded.samples[index], seen, view))
        return [images, labels, np.stack(maps)] if hints else [images, labels]

    def finish(images: tf.Tensor, labels: tf.Tensor, *maps: tf.Tensor) -> Tensor:
        labels = tf.cast(labels, tf.int32)
        return tf.cast(images, tf.float32), (labels, *maps) if maps else labels

    specs = [tf.TensorSpec((*shape, 3), tf.uint8), tf.TensorSpec(label_shape, tf.int16)]
    if hints:
        specs.append(tf.TensorSpec((order.rows, *hints.shape(crop)), tf.float16))
    return stream(make, specs, finish, start_step)
