"""The tasks' losses as Keras losses, which give on several replicas what they give on one device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import keras
from keras import ops
from scipy import sparse

from sgr_keras.aliases import Json, Tensor
from sgr_keras.errors import check_choice
from sgr_keras.models.outputs import Activation, as_logits, task_of
from sgr_keras.replicas import replica_count, replica_mean
from sgr_keras.tasks.label_sets import LabelSets
from sgr_keras.tasks.losses import presence_loss
from sgr_keras.tasks.targets import Targets


class _TargetsLoss(keras.losses.Loss):
    """`call` gives a value for each photo. Tags and pixels' weights reach it in a dict with the labels."""

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        targets = Targets.of(y_true)
        if sample_weight is not None and ops.ndim(sample_weight) > 2:
            targets, sample_weight = replace(targets, weights=sample_weight), None
        fields = targets.to_dict()
        loss = super().__call__(fields if len(fields) > 1 else targets.labels, y_pred, sample_weight)
        if replica_count() == 1 or self.reduction not in ("sum_over_batch_size", "mean"):
            return loss
        # Keras counts every replica alike, but the last batch may give them unequal shares, or none.
        photos = ops.cast(ops.shape(y_pred)[0], loss.dtype)
        totals = replica_mean(ops.stack([ops.sum(loss) * photos, photos]))
        return ops.divide_no_nan(totals[0], totals[1])


@keras.saving.register_keras_serializable(package="sgr_keras")
class LabelLoss(_TargetsLoss):
    """Cross-entropy between logits and labels, with Dice for masks and label smoothing for photos.

    Labels are ids or one-hot. Ids outside the labels, such as 255 or -1, are ignored. Masks need not have
    the size of the logits. One channel stands for two classes. `sample_weight` may weigh photos or pixels.

    The labels may also be `{"labels": ids, "tags": tags}`, where `tags` is [batch, labels] of 0 and 1.
    The id `UNKNOWN` then means one of the photo's tags.

    The `compile` of a built or supervised model fills in `groups`, `label_sets` and `activation`.

    Args:
        class_counts: the pixels or images of each class in the training split, and optionally of each of
            `label_sets` after them. Rare labels then weigh more.
        groups: for each class, the number of its group, so that a mistake within a group costs less than one
            outside it: Dice is taken over the groups too, and smoothing favours the right class's siblings.
        plain: True for cross-entropy alone.
        name: its key in the logs.
        label_sets: with C classes, the label C + k means any one of the classes `label_sets[k]`.
        activation: "sigmoid" or "softmax" if the model gives probabilities in place of logits.

    Example:
        >>> either = sgr.models.LabelLoss(plain=True, label_sets=[[0, 1]])
        >>> round(float(either(np.array([4]), np.zeros((1, 4), "float32"))), 3)  # -log(1/4 + 1/4)
        0.693
    """

    def __init__(
        self,
        class_counts: Sequence[float] | None = None,
        groups: Sequence[int] | None = None,
        plain: bool = False,
        name: str = "labels",
        *,
        label_sets: Sequence[Sequence[int]] | None = None,
        activation: Activation = None,
        **kwargs: object,
    ) -> None:
        super().__init__(name=name, **kwargs)
        check_choice("activation", activation, (None, "sigmoid", "softmax"))
        self.class_counts = None if class_counts is None else [float(count) for count in class_counts]
        self.groups = None if groups is None else [int(group) for group in groups]
        self.label_sets = None if label_sets is None else [list(map(int, ids)) for ids in label_sets]
        self.plain, self.activation = plain, activation

    def replace(self, **changes: object) -> Self:
        """A copy, of the same subclass, with these attributes changed."""
        # A subclass's constructor may take other arguments, and Keras's own copy goes through a saved file.
        changed = object.__new__(type(self))
        for name, value in {**vars(self), **changes}.items():
            setattr(changed, name, value)
        return changed

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        return super().__call__(y_true, as_logits(y_pred, self.activation), sample_weight)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        sets = LabelSets(y_pred.shape[-1], self.label_sets, self.class_counts, self.groups)
        targets = Targets.of(y_true).as_ids(len(y_pred.shape) - 1, sets)
        return task_of(y_pred.shape).label_loss(targets, y_pred, sets, self.plain)

    def get_config(self) -> dict[str, Json]:
        config = {name: getattr(self, name) for name in ("class_counts", "groups", "plain")}
        # Only if they are in use, since a subclass's constructor need not take them.
        config |= {name: value for name in ("label_sets", "activation") if (value := getattr(self, name))}
        return super().get_config() | config


class PresenceLoss(_TargetsLoss):
    """Between nodes' presence logits and labels with `rank` axes. `nodes` is classes × nodes."""

    def __init__(self, nodes: sparse.csr_array, sets: LabelSets, rank: int) -> None:
        super().__init__(name="presence")
        self.nodes, self.sets, self.rank = nodes, sets, rank

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return presence_loss(Targets.of(y_true).as_ids(self.rank, self.sets), y_pred, self.sets, self.nodes)
