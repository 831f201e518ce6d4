"""Turns a float32 TFLite graph into a float16, dynamic-range or int8 one."""

import math
from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from sgr_keras.export.calibration import Activity, best_grid, int8_grid, observe
from sgr_keras.export.equalize import equalize
from sgr_keras.export.flatbuffer import NO_TENSOR, OUTPUT_AXIS, FlatModel, Op
from sgr_keras.export.rewrites import split_hard_swish

MIN_WEIGHTS = 1024  # Smaller constants stay float32: shrinking them saves nothing.
NARROW = 16  # With so few channels int8 is no faster, and its errors do not average out.
MAX_SCALE_RATIO = 128  # Between a dense layer's channels, so that its sums fit in a GPU's float16.
_KEEP_GRID = {"AVERAGE_POOL_2D", "MAX_POOL_2D", "PAD", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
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


def to_dynamic(model: FlatModel) -> None:
    """Stores float convolutions' and dense layers' kernels as int8. Their inputs are scaled as they run."""
    for op in list(model.ops):
        if not model.has_weights(op) or model.kind(op) == "DEPTHWISE_CONV_2D" or _is_stem(model, op):
            continue
        kernel = op.inputs[1]
        if model.dtype(kernel) != "float32" or model.value(kernel).size < MIN_WEIGHTS:
            continue
        if model.kind(op) == "FULLY_CONNECTED":
            _round_dense_kernel(model, op)
        else:
            _round_kernel(model, op)


def _round_dense_kernel(model: FlatModel, layer: Op) -> None:
    """Keeps a scale for each output channel, but applies it in a MUL after the layer.

    Inside a dense layer on floats, such scales need TensorFlow Lite 2.17. This form is as exact, and old.
    """
    widest = max(float(np.abs(model.value(layer.inputs[1])).max()) / 127, 1e-12)
    scales, _ = _round_kernel(model, layer, least=widest / MAX_SCALE_RATIO)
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
    gated = [layer.outputs[0] for layer in layers if split_hard_swish(model, layer)]
    activities = observe(model, photos)
    for tensor in gated:
        activities[tensor] = activities[tensor].above(-0.5)  # The gate is shut from there down.
    equalize(model, activities)
    _Int8Graph(model, activities).rewrite(_int8_ops(model))
    to_dynamic(model)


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
        else:
            wanted = model.kind(op) in _KEEP_GRID | _NEW_GRID and not int8_maps.isdisjoint(inputs)
        if wanted:
            chosen.add(op)
            if model.is_map(output):
                int8_maps.add(output)
    return chosen


def _starts_int8(model: FlatModel, layer: Op) -> bool:
    reads, writes = model.shape(layer.inputs[0])[-1], model.shape(layer.outputs[0])[-1]
    return model.is_map(layer.inputs[0]) and not _is_stem(model, layer) and max(reads, writes) > NARROW


def _is_stem(model: FlatModel, layer: Op) -> bool:
    """The layer that reads the photo finds faint edges on bright ground, which rounding would drown."""
    return model.shape(layer.inputs[0])[-1] == model.shape(model.graph.inputs[0])[-1]


def _round_kernel(
    model: FlatModel, op: Op, least: np.ndarray | float = 1e-12
) -> tuple[np.ndarray, np.ndarray]:
    """Gives `op` an int8 kernel. Returns each output channel's scale, and the error [..., outputs]."""
    axis = OUTPUT_AXIS[model.kind(op)]
    kernel = np.moveaxis(model.value(op.inputs[1]), axis, -1)
    scales = np.maximum(np.abs(kernel).reshape(-1, kernel.shape[-1]).max(0) / 127, least)
    levels = np.rint(kernel / scales)
    op.inputs[1] = model.add_constant(np.moveaxis(levels, -1, axis).astype(np.int8))
    model.set_scale(op.inputs[1], scales, axis=axis)
    return scales, levels * scales - kernel


class _Int8Graph:
    """Gives float tensors int8 twins, and converts between the two where float and int8 ops meet."""

    def __init__(self, model: FlatModel, activities: dict[int, Activity]) -> None:
        self.model, self.activities = model, activities
        self.twins: dict[int, int] = {}
        self.grids: dict[int, tuple[float, int]] = {}
        self.ops: list[Op] = []

    def rewrite(self, chosen: set[Op]) -> None:
        model = self.model
        read_as_float = {tensor for op in model.ops if op not in chosen for tensor in op.inputs}
        # Grids are picked first, while each op still names its float tensors.
        for op in model.ops:
            if op in chosen:
                self._pick_grids(op)
        for op in model.ops:
            if op not in chosen:
                self.ops.append(op)
                continue
            output = op.outputs[0]
            if model.has_weights(op):
                self._quantize_weights(op)
            op.inputs = [self._input(t) if model.dtype(t) == "float32" else t for t in op.inputs]
            op.outputs = [self._twin(output)]
            self.ops.append(op)
            if output in read_as_float or output in model.graph.outputs:
                self.ops.append(model.new_op("DEQUANTIZE", op.outputs, output))
        model.ops = self.ops

    def _pick_grids(self, op: Op) -> None:
        model, output = self.model, op.outputs[0]
        for tensor in model.variable_inputs(op):
            if tensor not in self.grids:
                self.grids[tensor] = best_grid(self.activities[tensor])
        if model.kind(op) in _KEEP_GRID:
            self.grids[output] = self.grids[op.inputs[0]]
            return
        steps = [self.grids[tensor][0] for tensor in model.variable_inputs(op)]
        if model.has_weights(op):
            steps.append(float(np.abs(model.value(op.inputs[1])).max()) / 127)
        # The kernels cannot scale a result up 256 times, as a layer that gives next to nothing would ask.
        step = max(steps) if model.kind(op) in ("ADD", "MEAN") else math.prod(steps)
        scale, zero = best_grid(self.activities[output])
        self.grids[output] = max(scale, step / 200), zero

    def _twin(self, tensor: int) -> int:
        model = self.model
        self.twins[tensor] = model.add_tensor(model.shape(tensor), "int8", model.name(tensor))
        model.set_scale(self.twins[tensor], *self.grids[tensor])
        return self.twins[tensor]

    def _input(self, tensor: int) -> int:
        model = self.model
        if model.is_constant(tensor):
            value = model.value(tensor)
            scale, zero = int8_grid(float(value.min()), float(value.max()))
            constant = model.add_constant((np.rint(value / scale) + zero).clip(-128, 127).astype(np.int8))
            model.set_scale(constant, scale, zero)
            return constant
        if tensor not in self.twins:
            self.ops.append(model.new_op("QUANTIZE", [tensor], self._twin(tensor)))
        return self.twins[tensor]

    def _quantize_weights(self, op: Op) -> None:
        model, source = self.model, op.inputs[0]
        input_scale, bias, mean = self.grids[source][0], model.bias(op), self.activities[source].mean
        # A dead channel has a vanishing kernel, whose scale would overflow the 32-bit bias.
        least = np.maximum(np.abs(bias) / 2**29, self.grids[op.outputs[0]][0] / 2**30) / input_scale
        scales, error = _round_kernel(model, op, least)
        # Rounding the kernel shifts each output's mean. The bias takes the shift back.
        if model.kind(op) == "DEPTHWISE_CONV_2D" and len(mean) == len(bias):
            bias = bias - error.sum((0, 1, 2)) * mean
        elif error.shape[-2] == len(mean) and model.kind(op) != "DEPTHWISE_CONV_2D":
            bias = bias - mean @ error.reshape(-1, *error.shape[-2:]).sum(0)
        op.inputs[2:] = [model.add_constant(np.rint(bias / (input_scale * scales)).astype(np.int32))]
        model.set_scale(op.inputs[2], input_scale * scales)
