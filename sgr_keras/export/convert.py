"""From a Keras model to a float32 TFLite graph: builtin ops, batch 1, one size, no variables."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import keras
import tensorflow as tf

from sgr_keras import internals
from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError
from sgr_keras.export import rewrites
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.models.description import logits_model
from sgr_keras.preprocessing import Size


def logits_network(model: keras.Model) -> keras.Model:
    """The part of `model` that is exported: from photos to class logits, which may be coarser than they."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("Export needs Keras's TensorFlow backend. Save the model, and run `sgr export`.")
    inputs, outputs = getattr(model, "inputs", None), getattr(model, "outputs", None)
    if not inputs or not outputs:
        raise InputError(
            f"Export needs a functional Keras model; got {type(model).__name__}. Wrap a subclassed one: "
            "photo = keras.Input((height, width, 3)); keras.Model(photo, model(photo))."
        )
    takes = [x.shape for x in inputs]
    if len(takes) > 1 or len(takes[0]) != 4 or takes[0][-1] not in (1, 3, 4):
        raise InputError(
            f"The model must take one batch of photos, [B, H, W, C], where C is 1, 3 or 4; it takes {takes}."
        )
    return logits_model(model)


@contextmanager
def in_float32(model: keras.Model) -> Iterator[None]:
    """Lifts mixed precision for a while. Its weights are float32 already, and phones have other needs."""
    policies = [(layer, layer.dtype_policy) for layer in internals.all_layers(model)]
    mixed = [(layer, policy) for layer, policy in policies if policy.name.startswith("mixed")]
    try:
        for layer, _ in mixed:
            layer.dtype_policy = "float32"
        yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy


def infer(model: keras.Model, photos: tf.Tensor) -> tf.Tensor:
    """The model's one output, however its inputs and outputs are nested."""
    nesting = getattr(model, "input", model.inputs[0])  # A Sequential model has only `inputs`.
    output = model(keras.tree.pack_sequence_as(nesting, [photos]), training=False)
    return tf.cast(keras.tree.flatten(output)[0], tf.float32)


def to_flat_model(network: keras.Model, size: Size, output: str) -> FlatModel:
    """`network` is from `logits_network`."""
    spec = tf.TensorSpec((1, *size, network.inputs[0].shape[-1]))

    def serve(photo: tf.Tensor) -> tf.Tensor:
        scores = infer(network, photo)
        if output in ("full-scores", "classes") and len(scores.shape) == 4 and scores.shape[1:3] != size:
            scores = tf.image.resize(scores, size)
        if output == "classes":
            return tf.argmax(scores, -1, tf.int32)
        return tf.nn.softmax(scores) if output == "probabilities" else scores

    with in_float32(network):
        try:
            traced = tf.function(serve, autograph=False).get_concrete_function(spec)
        except ValueError as error:
            raise InputError(f"The model does not run at {size[0]}x{size[1]}: {_cause(error)}") from error
    flat = FlatModel(_convert(traced))
    if len(flat.model.subgraphs) > 1:
        raise InputError("The model has a loop or a branch that depends on the photo, which export lacks.")
    rewrites.fold_constants(flat)
    rewrites.drop_whole_crops(flat)
    rewrites.fuse_normalisation(flat)
    rewrites.suit_gpu_delegate(flat)
    flat.tensors[flat.graph.inputs[0]].name = b"photo"
    flat.tensors[flat.graph.outputs[0]].name = output.removeprefix("full-").encode()
    return flat


def _convert(traced: "tf.types.experimental.ConcreteFunction") -> bytes:
    with converter_logs_hidden():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([internals.with_constant_weights(traced)])
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        try:
            return converter.convert()
        except Exception as error:  # TensorFlow does not export its ConverterError.
            raise InputError(
                f"The model cannot be written in TFLite's builtin ops: {_cause(error)}"
            ) from error


@contextmanager
def converter_logs_hidden() -> Iterator[None]:
    logger = logging.getLogger("absl")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with native_logs_hidden(), redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.disabled = was_disabled


def _cause(error: Exception) -> str:
    """The line of TensorFlow's or Keras's long message that names what is wrong."""
    lines = [line for line in str(error).splitlines() if line.strip()]
    telling = [line for line in lines if line.startswith(("TF Select ops:", "Custom ops:"))]
    telling += [line for line in lines if not line.startswith("Exception encountered")]
    return (telling or [type(error).__name__])[0].replace("\x1b[1m", "").replace("\x1b[0m", "")[:300]
