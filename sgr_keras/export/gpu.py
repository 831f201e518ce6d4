"""Checks a TFLite file against the GPU delegate's rules. An op that breaks one falls back to the CPU.

The rules follow TensorFlow's `lite/tools/versioning/gpu_compatibility.cc` and the delegate's documentation.
The one on batch axes comes from running LiteRT's GPU accelerator on a software driver.
TensorFlow's own analyzer is no substitute: it passes even Flex ops.
"""

import math
from collections.abc import Iterator

from sgr_keras.export.flatbuffer import NO_TENSOR, OUTPUT_AXIS, FlatModel, Op

_BINARY = set("ADD DIV MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB".split())  # noqa: SIM905
_SUPPORTED = _BINARY | set(
    """ABS AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION CONV_2D COS DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
    ELU EXP FLOOR FULLY_CONNECTED HARD_SWISH LEAKY_RELU LOG LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD NEG PACK PAD
    PADV2 PRELU QUANTIZE REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR RSQRT SIN SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE STRIDED_SLICE SUM
    TANH TILE TRANSPOSE TRANSPOSE_CONV""".split()  # noqa: SIM905
)


def gpu_problems(content: bytes) -> list[str]:
    """Lists the ops of a TFLite file that the GPU delegate would leave to the CPU, or compute wrongly.

    Args:
        content: the file's bytes.

    Returns:
        One line for each rule that an op breaks. It is empty if the whole file suits the delegate.

    Example:
        >>> sgr.export.gpu_problems(Path("model.tflite").read_bytes())
        []
    """
    model = FlatModel(content)
    live = model.from_photo()
    return [f"{model.label(op)}: {problem}" for op in model.ops for problem in _problems(model, op, live)]


def _problems(model: FlatModel, op: Op, live: set[int]) -> Iterator[str]:
    kind, options = model.kind(op), op.builtinOptions
    tensors = [tensor for tensor in (*op.inputs, *op.outputs) if tensor != NO_TENSOR]
    shapes = [model.shape(tensor) for tensor in tensors]
    if kind not in _SUPPORTED:
        yield "the delegate has no such op"
    if max(map(len, shapes)) > 4:
        yield "more than four dimensions"
    signatures = [model.tensors[tensor].shapeSignature for tensor in tensors]
    if any(signature is not None and -1 in signature for signature in signatures):
        yield "a shape that is not static"
    if (kind == "BATCH_MATMUL" or kind in OUTPUT_AXIS) and op.inputs[0] not in live:
        yield "a constant on the left of a product"
    if kind == "BATCH_MATMUL" and (options.adjX or options.adjY):
        yield "adj_x or adj_y, which the delegate is reported to compute wrongly"
    if broadcasts_batch(model, op) and op.inputs[1] in live:
        yield "a product that broadcasts over its batch axes, which the delegate computes wrongly"
    if broadcasts_both_sides(model, op):
        yield "both sides are broadcast"
    if is_awkward_slice(model, op):
        yield "a slice of fewer than three dimensions, or one that adds or drops an axis"


def is_awkward_slice(model: FlatModel, op: Op) -> bool:
    kind, options = model.kind(op), op.builtinOptions
    if kind == "STRIDED_SLICE" and (options.ellipsisMask or options.newAxisMask or options.shrinkAxisMask):
        return True
    return kind in ("SLICE", "STRIDED_SLICE") and len(model.shape(op.inputs[0])) < 3


def broadcasts_batch(model: FlatModel, op: Op) -> bool:
    return model.kind(op) == "BATCH_MATMUL" and len({model.shape(tensor)[:-2] for tensor in op.inputs}) > 1


def broadcasts_both_sides(model: FlatModel, op: Op) -> bool:
    if model.kind(op) not in _BINARY:
        return False
    return max(math.prod(model.shape(tensor)) for tensor in op.inputs) < math.prod(model.shape(op.outputs[0]))
