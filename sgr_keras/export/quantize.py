"""Turns a float32 TFLite graph into a float16, dynamic-range or int8 one."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from sgr_keras.export.calibration import Activity, observe
from sgr_keras.export.equalize import equalize
from sgr_keras.export.flatbuffer import NO_TENSOR, FlatModel, Op
from sgr_keras.export.int8_graph import KEEP_GRID, Int8Graph, round_kernel
from sgr_keras.export.rewrites import split_hard_swish

MIN_WEIGHTS = 1024  # Smaller constants stay float32: shrinking them saves nothing.
NARROW = 16  # A layer that reads so few channels is slower in int8, and its errors do not average out.
MAX_SCALE_RATIO = 128  # Between a dense layer's channels, so that its sums fit in a GPU's float16.
_NEW_GRID = {"ADD", "MEAN", "MUL"}


def to_float16(model: FlatModel) -> None:
    """Stores large constants as float16. LiteRT widens them once, as it loads the file."""
    widened: dict[int, Op] = {}
    for op in model.ops:
        for place, tensor in enumerate(op.inputs):
            if tensor == NO_TENSOR or not model.is_constant(tensor) or model.dtype(tensor) != "float32":
                continue
            value = model.value(tensor)
            if value.size >= MIN_WEIGHTS and np.abs(value).max() <= np.finfo(np.float16).max:
                if tensor not in widened:
                    half = model.add_constant(value.astype(np.float16))
                    widened[tensor] = model.new_op("DEQUANTIZE", [half], model.add_tensor(value.shape))
                op.inputs[place] = widened[tensor].outputs[0]
    model.ops[:0] = widened.values()


def to_dynamic(model: FlatModel, fewest_channels: int = 1) -> None:
    """Stores float convolutions' and dense layers' kernels as int8. Their inputs are scaled as they run."""
    for op in list(model.ops):
        if not model.has_weights(op) or model.kind(op) == "DEPTHWISE_CONV_2D" or _is_stem(model, op):
            continue
        kernel = op.inputs[1]
        if model.dtype(kernel) != "float32" or model.value(kernel).size < MIN_WEIGHTS:
            continue
        if model.shape(kernel)[-1] < fewest_channels:
            continue
        if model.kind(op) == "FULLY_CONNECTED":
            _round_dense_kernel(model, op)
        else:
            round_kernel(model, op)


def _round_dense_kernel(model: FlatModel, layer: Op) -> None:
    """Keeps a scale for each output channel, but applies it in a MUL after the layer.

    Inside a dense layer on floats, such scales need TensorFlow Lite 2.17. This form is as exact, and old.
    """
    widest = max(float(np.abs(model.value(layer.inputs[1])).max()) / 127, 1e-12)
    scales, _ = round_kernel(model, layer, least=widest / MAX_SCALE_RATIO)
    model.set_scale(layer.inputs[1], widest)
    shares, result = (scales / widest).astype(np.float32), layer.outputs[0]
    layer.inputs[2:] = [model.add_constant(model.bias(layer) / shares)]
    layer.outputs = [model.add_tensor(model.shape(result), name=model.name(result))]
    options = schema.MulOptionsT()
    options.fusedActivationFunction = layer.builtinOptions.fusedActivationFunction
    layer.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.NONE
    product = model.new_op("MUL", [layer.outputs[0], model.add_constant(shares)], result, options)
    model.ops.insert(model.ops.index(layer) + 1, product)


def to_int8(model: FlatModel, photos: Sequence[np.ndarray]) -> None:
    """Runs the feature maps in int8, with ranges measured on `photos`."""
    layers = [op for op in model.ops if model.has_weights(op) and _starts_int8(model, op)]
    activities = calibrate(model, layers, photos)
    Int8Graph(model, activities).rewrite(_int8_ops(model))
    to_dynamic(model, fewest_channels=NARROW + 1)


def unrounded_notes(model: FlatModel, quantize: str) -> list[str]:
    """Says so if a model was too small for anything in it to be quantised."""
    types = {model.dtype(tensor) for op in model.ops for tensor in op.inputs if tensor != NO_TENSOR}
    if quantize == "none" or types & {"int8", "float16"}:
        return []
    return [f"The file is all float32: its layers are too small to gain from {quantize}."]


def calibrate(model: FlatModel, layers: list[Op], photos: Sequence[np.ndarray]) -> dict[int, Activity]:
    """Prepares `layers` for int8, and returns what each tensor holds on `photos`."""
    gated = [layer.outputs[0] for layer in layers if split_hard_swish(model, layer)]
    activities = observe(model, photos)
    for tensor in gated:
        activities[tensor] = activities[tensor].above(-0.5)  # The gate is shut from there down.
    equalize(model, activities)
    return activities


def _int8_ops(model: FlatModel) -> set[Op]:
    """Convolutions over feature maps, and the cheap ops between them.

    The rest stays float, where it costs little and int8 would cost much: everything computed once a photo
    (squeeze-and-excitation, the graph's nodes), softmax and pooling by votes, and the final scores.
    """
    leads_to_convolution: set[int] = set()
    for op in reversed(model.ops):
        if model.has_weights(op) or leads_to_convolution.intersection(op.outputs):
            leads_to_convolution.update(op.inputs)
    chosen: set[Op] = set()
    int8_maps: set[int] = set()
    for op in model.ops:
        inputs, output = model.variable_inputs(op), op.outputs[0]
        if output not in leads_to_convolution:
            continue
        if model.has_weights(op):
            wanted = inputs[0] in int8_maps or _starts_int8(model, op)
        elif model.kind(op) == "PAD" and inputs[0] not in int8_maps:
            # XNNPACK pads for nothing inside a convolution, unless a QUANTIZE stands between the two.
            readers = model.consumers(output)
            wanted = all(model.has_weights(reader) and _starts_int8(model, reader) for reader in readers)
        else:
            wanted = model.kind(op) in KEEP_GRID | _NEW_GRID and not int8_maps.isdisjoint(inputs)
        if wanted:
            chosen.add(op)
            if model.is_map(output):
                int8_maps.add(output)
    return chosen


def _starts_int8(model: FlatModel, layer: Op) -> bool:
    source = layer.inputs[0]
    return model.is_map(source) and model.shape(source)[-1] > NARROW


def _is_stem(model: FlatModel, layer: Op) -> bool:
    """The layer that reads the photo finds faint edges on bright ground, which rounding would drown."""
    return model.shape(layer.inputs[0])[-1] == model.shape(model.graph.inputs[0])[-1]
