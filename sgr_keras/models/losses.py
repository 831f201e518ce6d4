"""Losses on class labels, normalised over the global batch so that replicas agree with one device."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from sgr_keras.errors import InputError
from sgr_keras.models.blocks import Tensor
from sgr_keras.models.replicas import replica_mean


def class_ids(labels: Tensor, rank: int) -> Tensor:
    """Integer labels of the given rank (1 for photos, 3 for masks), which may come with a last axis of 1."""
    if len(labels.shape) == rank + 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    if len(labels.shape) != rank:
        expected = "[batch]" if rank == 1 else "[batch, height, width]"
        raise InputError(
            f"Labels must be class ids of shape {expected}, not one-hot or colours; got {labels.shape}."
        )
    return ops.cast(labels, "int32")


def labels_at(labels: Tensor, logits: Tensor) -> Tensor:
    """For each position of `logits`, the label at its centre."""
    if len(labels.shape) == 1:
        return labels
    size = tuple(ops.shape(logits)[1:3])
    sampled = ops.image.resize(
        ops.cast(labels[..., None], "float32"), size, "nearest", data_format="channels_last"
    )
    return ops.cast(sampled[..., 0], "int32")


def classes_present(labels: Tensor, class_count: int) -> Tensor:
    """[B, classes]: 1 for each class that occurs in an image's labels."""
    batch = ops.shape(labels)[0]
    labels = ops.reshape(labels, (batch, -1))
    slots = ops.where((labels >= 0) & (labels < class_count), labels, class_count)
    slots = ops.reshape(slots + (class_count + 1) * ops.arange(batch)[:, None], (-1,))
    counts = ops.segment_sum(ops.ones_like(slots, dtype="float32"), slots, batch * (class_count + 1))
    return ops.minimum(ops.reshape(counts, (batch, class_count + 1))[:, :class_count], 1.0)


def weighted_over_batch(losses: Tensor, weights: Tensor) -> Tensor:
    """One value for each image, whose mean over the global batch is the weighted mean of `losses`."""
    per_image = ops.mean(ops.reshape(losses * weights, (ops.shape(losses)[0], -1)), axis=1)
    return ops.divide_no_nan(per_image, replica_mean(ops.mean(weights)))


@keras.saving.register_keras_serializable(package="sgr_keras")
class LabelLoss(keras.losses.Loss):
    """Cross-entropy between logits and class ids. Ids outside the classes, such as 255 or -1, are ignored.

    Masks need not have the size of the logits. With `class_counts`, the pixels or images of each class in
    the training split, rare classes weigh more.
    """

    def __init__(
        self, class_counts: Sequence[float] | None = None, name: str = "labels", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.class_counts = None if class_counts is None else [float(count) for count in class_counts]

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        class_count = y_pred.shape[-1]
        labels = labels_at(class_ids(y_true, len(y_pred.shape) - 1), y_pred)
        known = (labels >= 0) & (labels < class_count)
        labels = ops.where(known, labels, 0)
        weights = ops.cast(known, y_pred.dtype) * ops.take(self._class_weights(class_count), labels)
        return weighted_over_batch(
            ops.sparse_categorical_crossentropy(labels, y_pred, from_logits=True), weights
        )

    def _class_weights(self, class_count: int) -> np.ndarray:
        if self.class_counts is None:
            return np.ones(class_count, "float32")
        if len(self.class_counts) != class_count:
            raise InputError(
                f"`class_counts` has {len(self.class_counts)} entries for {class_count} classes."
            )
        shares = np.array(self.class_counts) / max(sum(self.class_counts), 1)
        return ((shares + 1e-3) ** -0.3).astype("float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"class_counts": self.class_counts}


class PresenceLoss(keras.losses.Loss):
    """Binary cross-entropy between nodes' presence logits and the labels. `members` is classes × nodes."""

    def __init__(self, members: np.ndarray) -> None:
        super().__init__(name="presence")
        self.members = members

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        present = classes_present(ops.cast(y_true, "int32"), len(self.members))
        targets = ops.minimum(ops.matmul(present, self.members), 1.0)
        # The labels say nothing of an image with no labels, nor of a node with no class below it.
        weights = ops.max(present, axis=1, keepdims=True) * self.members.max(axis=0)
        return weighted_over_batch(ops.binary_crossentropy(targets, y_pred, from_logits=True), weights)
