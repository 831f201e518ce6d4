"""What a batch's `y` says, read from any of the forms that `fit` takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError
from sgr_keras.preprocessing import IGNORE
from sgr_keras.tasks.label_sets import LabelSets


@dataclass(frozen=True)
class Targets:
    labels: Tensor  # [batch] or [batch, height, width]
    tags: Tensor = None  # [batch, labels], 0 or 1
    weights: Tensor = None  # one for each pixel

    @classmethod
    def of(cls, y: Tensor) -> Self:
        """From itself, from a dict of its fields, or from bare labels."""
        if isinstance(y, cls):
            return y
        if not isinstance(y, Mapping):
            return cls(y)
        if "labels" not in y or not set(y) <= {"labels", "tags", "weights"}:
            raise InputError(f'A dict of targets needs "labels", and may have "tags"; got {list(y)}.')
        return cls(**y)

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Keras names this when it passes on an error of a loss."""
        return tuple(self.labels.shape)

    def to_dict(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def as_ids(self, rank: int, sets: LabelSets) -> Self:
        """With integer labels of this rank, which may have come one-hot or with a last axis of 1."""
        labels = _without_unit_axis(self.labels, rank)
        if len(labels.shape) == rank + 1 and labels.shape[-1] in (sets.class_count, sets.label_count):
            labels = ops.where(
                ops.max(ops.cast(labels, "float32"), axis=-1) > 0, ops.argmax(labels, axis=-1), IGNORE
            )
        if len(labels.shape) != rank:
            expected = "[batch]" if rank == 1 else "[batch, height, width]"
            raise InputError(
                f"Labels must be class ids of shape {expected}, or one-hot with {sets.class_count} "
                f"channels; got {tuple(labels.shape)}."
            )
        if self.tags is not None and tuple(self.tags.shape[1:]) not in ((sets.label_count,), (None,)):
            raise InputError(
                f"Tags must have shape [batch, {sets.label_count}], a 0 or 1 for each label; "
                f"got {tuple(self.tags.shape)}."
            )
        ids = ops.cast(labels, "int32")
        if self.weights is None:
            return replace(self, labels=ids)
        weights = ops.broadcast_to(_without_unit_axis(self.weights, rank), ops.shape(ids))
        return replace(self, labels=ops.where(weights > 0, ids, IGNORE), weights=weights)

    def at(self, logits: Tensor) -> Self:
        """For each position of `logits`, the label and weight at its centre."""
        weights = None if self.weights is None else _at_centres(self.weights, logits)
        return replace(self, labels=_at_centres(self.labels, logits), weights=weights)


def _without_unit_axis(x: Tensor, rank: int) -> Tensor:
    return x[..., 0] if len(x.shape) == rank + 1 and x.shape[-1] == 1 else x


def _at_centres(x: Tensor, logits: Tensor) -> Tensor:
    for axis in range(1, len(x.shape)):
        have, want = ops.shape(x)[axis], ops.shape(logits)[axis]
        x = ops.take(x, (2 * ops.arange(want) + 1) * have // (2 * want), axis=axis)
    return x
