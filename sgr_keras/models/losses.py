"""Losses on class labels, normalised over the global batch so that replicas agree with one device."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from sgr_keras.errors import InputError
from sgr_keras.models.blocks import Tensor
from sgr_keras.models.replicas import replica_mean

# A class weighs (its share of the labels + floor) ** -power. The floor caps the weight of the rarest.
_BALANCE_POWER, _BALANCE_FLOOR = 0.3, 3e-4
# This share of a photo's label is spread over all classes, a sibling getting so many times another's part.
_SMOOTHING, _SIBLING_ODDS = 0.2, 20.0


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
    for axis in (1, 2):
        have, want = ops.shape(labels)[axis], ops.shape(logits)[axis]
        labels = ops.take(labels, (2 * ops.arange(want) + 1) * have // (2 * want), axis=axis)
    return labels


def _slots(labels: Tensor, class_count: int) -> Tensor:
    """The labels, with every ignored one moved to an extra, last class."""
    return ops.where((labels >= 0) & (labels < class_count), labels, class_count)


def _mean_over_batch(losses: Tensor, weights: Tensor) -> Tensor:
    """One value for each image, whose mean over the global batch is the weighted mean of `losses`."""
    per_image = ops.mean(ops.reshape(losses * weights, (ops.shape(losses)[0], -1)), axis=1)
    return ops.divide_no_nan(per_image, replica_mean(ops.mean(weights)))


def _picked(values: Tensor, indices: Tensor) -> Tensor:
    """values[..., indices], one entry from each row."""
    width, flat = values.shape[-1], ops.reshape(indices, (-1,))
    positions = ops.arange(ops.shape(flat)[0]) * width + flat
    return ops.reshape(ops.take(ops.reshape(values, (-1,)), positions), ops.shape(indices))


@keras.saving.register_keras_serializable(package="sgr_keras")
class LabelLoss(keras.losses.Loss):
    """Cross-entropy between logits and class ids, with Dice for masks and label smoothing for photos.

    Ids outside the classes, such as 255 or -1, are ignored. Masks need not have the size of the logits.

    Args:
        class_counts: the pixels or images of each class in the training split. Rare classes then weigh more.
        groups: for each class, the number of its group, so that a mistake within a group costs less than one
            outside it: Dice is taken over the groups too, and smoothing favours the right class's siblings.
            `SGRModel.compile` fills this in from its graph.
        plain: True for cross-entropy alone.
    """

    def __init__(
        self,
        class_counts: Sequence[float] | None = None,
        groups: Sequence[int] | None = None,
        plain: bool = False,
        name: str = "labels",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.class_counts = None if class_counts is None else [float(count) for count in class_counts]
        self.groups, self.plain = None if groups is None else [int(group) for group in groups], plain

    def replace(self, **changes: Any) -> "LabelLoss":
        return LabelLoss(**self.get_config() | changes)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        count = y_pred.shape[-1]
        for argument in ("class_counts", "groups"):
            if (entries := getattr(self, argument)) is not None and len(entries) != count:
                raise InputError(f"`{argument}` has {len(entries)} entries for {count} classes.")
        slots = _slots(labels_at(class_ids(y_true, len(y_pred.shape) - 1), y_pred), count)
        labels, weights = ops.minimum(slots, count - 1), ops.take(self._weights(count), slots)
        log_probabilities, for_masks = ops.log_softmax(y_pred), len(slots.shape) > 1
        if not self.plain and not for_masks:
            log_probabilities = ops.matmul(log_probabilities, self._smoothed_labels(count).T)
        loss = _mean_over_batch(-_picked(log_probabilities, labels), weights)
        if self.plain or not for_masks:
            return loss
        # Row t sums the probabilities over the pixels of class t. Dice at any level follows from it.
        probabilities = ops.reshape(ops.exp(log_probabilities), (-1, count))
        confusion = replica_mean(ops.segment_sum(probabilities, ops.reshape(slots, (-1,)), count + 1)[:count])
        if self.groups is not None:
            members = np.eye(max(self.groups) + 1, dtype="float32")[self.groups]
            loss += _dice(ops.matmul(ops.matmul(members.T, confusion), members))
        return loss + _dice(confusion)

    def _weights(self, count: int) -> np.ndarray:
        """A weight for each class, and 0 for the ignored slot."""
        counts = np.array(self.class_counts or [1.0] * count)
        weights = (counts / max(counts.sum(), 1) + _BALANCE_FLOOR) ** -_BALANCE_POWER
        return np.append(weights, 0).astype("float32")

    def _smoothed_labels(self, count: int) -> np.ndarray:
        """Row t is the target for class t."""
        groups = np.array(self.groups or [0] * count)
        spread = np.where(groups[:, None] == groups, _SIBLING_ODDS, 1.0)
        spread /= spread.sum(axis=1, keepdims=True)
        return ((1 - _SMOOTHING) * np.eye(count) + _SMOOTHING * spread).astype("float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            name: getattr(self, name) for name in ("class_counts", "groups", "plain")
        }


def _dice(confusion: Tensor) -> Tensor:
    """1 - Dice, averaged over the classes that occur in the batch."""
    labelled, predicted = ops.sum(confusion, axis=1), ops.sum(confusion, axis=0)
    occurs = ops.cast(labelled > 0, confusion.dtype)
    overlap = ops.sum(confusion * ops.eye(confusion.shape[0], dtype=confusion.dtype), axis=1)
    losses = 1 - ops.divide_no_nan(2 * overlap, labelled + predicted)
    return ops.divide_no_nan(ops.sum(losses * occurs), ops.sum(occurs))


class PresenceLoss(keras.losses.Loss):
    """Binary cross-entropy between nodes' presence logits and the labels. `members` is classes × nodes."""

    def __init__(self, members: np.ndarray) -> None:
        super().__init__(name="presence")
        self.members = members

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        batch, count = ops.shape(y_pred)[0], len(self.members)
        slots = _slots(ops.reshape(ops.cast(y_true, "int32"), (batch, -1)), count)
        slots = ops.reshape(slots + (count + 1) * ops.arange(batch)[:, None], (-1,))
        pixels = ops.segment_sum(ops.ones_like(slots, dtype="float32"), slots, batch * (count + 1))
        present = ops.minimum(ops.reshape(pixels, (batch, count + 1))[:, :count], 1.0)
        targets = ops.minimum(ops.matmul(present, self.members), 1.0)
        # The labels say nothing of an image with no labels, nor of a node with no class below it.
        weights = ops.max(present, axis=1, keepdims=True) * self.members.max(axis=0)
        return _mean_over_batch(ops.binary_crossentropy(targets, y_pred, from_logits=True), weights)
