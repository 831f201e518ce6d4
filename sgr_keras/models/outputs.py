"""Which output of a Keras model holds its classes, and how that output becomes logits."""

import math
from collections.abc import Collection, Sequence
from typing import Literal

import keras
from keras import ops

from sgr_keras import tasks
from sgr_keras.aliases import Json, Tensor
from sgr_keras.internals import logits_behind, origin
from sgr_keras.layers.base import Shape

Activation = Literal["sigmoid", "softmax"] | None

_LEAST_PROBABILITY = 1e-7
# After these, probabilities are still probabilities.
_KEEP_VALUES = {
    *("Activation", "Average", "Cast", "CenterCrop", "Cropping2D", "Dropout", "Flatten", "Identity"),
    *("Reshape", "Resize", "ResizeLike", "Resizing", "UpSampling2D", "UpsampleLike"),
}


def task_of(scores_shape: Sequence[int | None]) -> tasks.Task:
    return tasks.of_rank(0 if len(scores_shape) <= 2 else 2)


def class_count(scores: Tensor) -> int:
    """One channel tells two classes apart."""
    return max(scores.shape[-1], 2)


def main_output(model: keras.Model, class_counts: Collection[int] = ()) -> int:
    """The place, in `model.outputs`, of the output that answers for the model.

    In order, that is one with a known number of classes, a map rather than a vector, one that is not
    named as auxiliary, the largest, and the first.
    """

    def merit(place: int) -> tuple[bool, int, bool, int]:
        output = model.outputs[place]
        return (
            class_count(output) in class_counts,
            len(output.shape),
            "aux" not in f"{keys[place]} {origin(output)[0].name}".lower(),
            math.prod(side or 1 for side in output.shape[1:-1]),
        )

    if len(model.outputs) == 1:
        return 0
    keys = [path for path, _ in keras.tree.flatten_with_path(model.output)]
    return max(range(len(model.outputs)), key=merit)


def final_activation(output: keras.KerasTensor) -> Activation:
    """What made an output probabilities, or None if it is taken to be logits."""
    operation, inputs, position = origin(output)
    if isinstance(operation, keras.Model) and getattr(operation, "outputs", None):
        return final_activation(operation.outputs[position])
    kind = type(operation).__name__
    function = getattr(getattr(operation, "activation", None), "__name__", "linear")
    if "sigmoid" in (kind.lower(), function):
        return "sigmoid"
    if "softmax" in (kind.lower(), function):
        return "softmax"
    return final_activation(inputs[0]) if kind in _KEEP_VALUES and function == "linear" else None


def as_logits(scores: Tensor, activation: Activation = None) -> Tensor:
    """Float32 logits with a channel for each class, from a model's output after `activation`."""
    if (kept := logits_behind(scores)) is not None:
        scores, activation = kept, None
    logits = ops.cast(scores, "float32")
    if activation:
        probabilities = logits
        logits = ops.log(probabilities + _LEAST_PROBABILITY)
        if activation == "sigmoid":
            logits -= ops.log(1 - probabilities + _LEAST_PROBABILITY)
    return ops.concatenate([-0.5 * logits, 0.5 * logits], axis=-1) if logits.shape[-1] == 1 else logits


@keras.saving.register_keras_serializable(package="sgr_keras")
class AsLogits(keras.layers.Layer):
    """`as_logits` as a layer."""

    def __init__(self, after: Activation = None, **kwargs: object) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.after = after

    def call(self, scores: Tensor) -> Tensor:
        return as_logits(scores, self.after)

    def compute_output_spec(self, scores: Tensor) -> Tensor:
        shape: Shape = (*scores.shape[:-1], class_count(scores))
        return keras.KerasTensor(shape, "float32")

    def get_config(self) -> dict[str, Json]:
        return super().get_config() | {"after": self.after}
