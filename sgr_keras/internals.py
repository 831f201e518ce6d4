"""Every use of a private part of Keras, TensorFlow or LiteRT. Look here first after upgrading one of them.

Importing this file imports none of the three.
"""

from typing import TYPE_CHECKING

from sgr_keras.aliases import Tensor

if TYPE_CHECKING:
    import keras
    import tensorflow as tf


def all_layers(layer: "keras.Layer") -> "list[keras.Layer]":
    """The layer and every layer inside it, at any depth. A parent comes before its children."""
    return list(layer._flatten_layers())


def child_layers(layer: "keras.Layer") -> "list[keras.Layer]":
    """The layers directly inside a layer."""
    return list(layer._flatten_layers(include_self=False, recursive=False))


def own_weights(layer: "keras.Layer") -> "list[keras.Variable]":
    """A layer's weights, without those of the layers inside it."""
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def with_constant_weights(
    function: "tf.types.experimental.ConcreteFunction",
) -> "tf.types.experimental.ConcreteFunction":
    """The same function, with each variable replaced by its present value."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function)


def operator_names(interpreter: "tf.lite.Interpreter") -> list[str]:
    """The operators that a LiteRT interpreter runs. Each part that a delegate took over is a "DELEGATE"."""
    return [operator["op_name"] for operator in interpreter._get_ops_details()]


def attach(tensor: object, name: str, value: object) -> None:
    """Ties a value to a tensor of any backend for as long as the tensor lives, as Keras does its masks."""
    from keras.src.backend.common.tensor_attributes import set_tensor_attr

    set_tensor_attr(tensor, name, value)


def attached(tensor: object, name: str) -> Tensor:
    """What `attach` tied to this very tensor, or None."""
    from keras.src.backend.common.tensor_attributes import get_tensor_attr

    return get_tensor_attr(tensor, name)


def logits_behind(probabilities: Tensor) -> Tensor:
    """The input of the sigmoid or softmax that gave this tensor, where the backend keeps it, or None."""
    return getattr(probabilities, "_keras_logits", None)


def mark_higher_as_better(metric: "keras.Metric") -> None:
    """Tells EarlyStopping and ModelCheckpoint which way a metric improves."""
    metric._direction = "up"


def origin(tensor: "keras.KerasTensor") -> "tuple[keras.Operation, list[keras.KerasTensor], int]":
    """The layer or operation that gave a symbolic tensor, its inputs, and which of its outputs this is."""
    operation, node, position = tensor._keras_history
    return operation, operation._inbound_nodes[node].input_tensors, position
