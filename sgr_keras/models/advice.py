"""Stock losses and metrics that cannot read a model's output, refused with the line to write instead."""

import keras

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError


def check_metrics(metrics: object, channels: int) -> None:
    """`metrics` are those of an output with a score for each class."""
    for metric in keras.tree.flatten(metrics):
        if channels > 1 and isinstance(metric, keras.metrics.IoU) and metric.sparse_y_pred:
            name = type(metric).__name__
            raise InputError(
                f"keras.metrics.{name} expects class ids from the model, which gives {channels} scores. "
                f"Write metrics=[sgr.metrics.IoU()], or give {name} sparse_y_pred=False and ignore_class=255."
            )


def check_overlap_loss(loss: object, labels: Tensor, scores: Tensor, surely_logits: bool) -> None:
    """Keras's Dice and Tversky compare probabilities with labels of the same shape."""
    if not isinstance(loss, keras.losses.Dice | keras.losses.Tversky) and loss not in ("dice", "tversky"):
        return
    channels = scores.shape[-1]
    is_one_hot = len(labels.shape) == len(scores.shape) and labels.shape[-1] in (channels, None)
    if surely_logits or (channels > 1 and not is_one_hot):
        raise InputError(
            "Keras's Dice and Tversky losses need one-hot labels and a model that ends in a softmax. "
            "For logits or class ids, write model.compile(loss=sgr.models.LabelLoss()), which includes Dice."
        )
