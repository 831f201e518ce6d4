"""A metric for `compile`. It is public as `sgr.metrics.IoU`."""

import keras
from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.internals import logits_behind, mark_higher_as_better
from sgr_keras.models.blocks import resize
from sgr_keras.models.outputs import as_logits, class_count
from sgr_keras.tasks.label_sets import LabelSets
from sgr_keras.tasks.targets import Targets


@keras.saving.register_keras_serializable(package="sgr_keras")
class IoU(keras.metrics.Metric):
    """The mean IoU of the classes that are labelled or predicted, from a model's scores as they come.

    The scores are logits or probabilities, and are resized to the masks. One channel stands for two
    classes. Labels are ids or one-hot, and ids outside the classes, such as 255 or -1, are left out.

    Args:
        name: its key in the logs.

    Example:
        >>> logits = np.array([[2.0, 0.0], [2.0, 0.0], [0.0, 2.0], [0.0, 2.0]])
        >>> float(sgr.metrics.IoU()(np.array([0, 1, 1, 255]), logits))
        0.5
    """

    def __init__(self, name: str = "miou", **kwargs: object) -> None:
        super().__init__(name=name, **kwargs)
        mark_higher_as_better(self)
        self.counts: keras.Variable | None = None  # For each class: right, labelled and predicted.

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_pred = ops.convert_to_tensor(y_pred)
        count = class_count(y_pred)
        if self.counts is None:
            self.counts = self.add_variable((3, count), "zeros", name="counts")
        given = Targets(ops.convert_to_tensor(Targets.of(y_true).labels))
        labels = given.as_ids(len(y_pred.shape) - 1, LabelSets(count)).labels
        weights = ops.cast((labels >= 0) & (labels < count), self.dtype)
        if sample_weight is not None:
            weights *= _lined_up(ops.cast(sample_weight, self.dtype), labels)
        predicted = _winners(y_pred, labels)
        labels, predicted, weights = (ops.reshape(x, (-1,)) for x in (labels, predicted, weights))
        labels, right = ops.clip(labels, 0, count - 1), ops.cast(ops.equal(labels, predicted), self.dtype)
        tallies = ((weights * right, labels), (weights, labels), (weights, predicted))
        self.counts.assign_add(ops.stack([ops.segment_sum(*tally, num_segments=count) for tally in tallies]))

    def result(self) -> Tensor:
        if self.counts is None:
            return ops.zeros((), self.dtype)
        right, labelled, predicted = ops.unstack(ops.convert_to_tensor(self.counts))
        union = labelled + predicted - right
        classes = ops.sum(ops.cast(union > 0, self.dtype))
        return ops.divide_no_nan(ops.sum(ops.divide_no_nan(right, union)), classes)


def _winners(scores: Tensor, labels: Tensor) -> Tensor:
    """The predicted class at each label."""
    if scores.shape[-1] == 1 and logits_behind(scores) is None:
        # A trained model's logits are never all between 0 and 1.
        are_probabilities = ops.all((scores >= 0) & (scores <= 1))
        scores = scores - 0.5 * ops.cast(are_probabilities, scores.dtype)
    scores = as_logits(scores)
    if len(scores.shape) == 4 and (None in scores.shape[1:3] or scores.shape[1:3] != labels.shape[1:3]):
        scores = resize(scores, ops.shape(labels)[1:3])
    return ops.cast(ops.argmax(scores, axis=-1), "int32")


def _lined_up(weights: Tensor, labels: Tensor) -> Tensor:
    """Weights of photos or of pixels, with as many axes as the labels."""
    if len(weights.shape) > len(labels.shape):
        return weights[..., 0]
    return weights[(..., *[None] * (len(labels.shape) - len(weights.shape)))]
