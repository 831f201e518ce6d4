"""Rewrites chosen ops of a float graph to run in int8."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from sgr_keras.export.calibration import Activity, Grid, best_grid, int8_grid
from sgr_keras.export.flatbuffer import OUTPUT_AXIS, FlatModel, Op

# These only move, pick or blend values, so their kernels want one grid for the input and the result.
KEEP_GRID = {
    "AVERAGE_POOL_2D",
    "DEPTH_TO_SPACE",
    "MAX_POOL_2D",
    "PAD",
    "REDUCE_MAX",
    "RESHAPE",
    "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR",
    "SLICE",
    "STRIDED_SLICE",
    "TRANSPOSE",
}
# The kernels of these take no other grid for their results.
_FIXED_GRIDS = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
_BYTES = (1.0, -128)  # Holds a photo's 0 to 255 exactly.


def round_kernel(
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


class Int8Graph:
    """Gives float tensors int8 twins, and converts between the two where float and int8 ops meet."""

    def __init__(self, model: FlatModel, activities: dict[int, Activity]) -> None:
        self.model, self.activities = model, activities
        self.twins: dict[int, int] = {}
        self.grids: dict[int, Grid] = {}
        self.ops: list[Op] = []

    def rewrite_all(self) -> None:
        """Leaves nothing in float. The file then takes uint8, and gives int8 or class ids."""
        model, (photo,), (result,) = self.model, self.model.graph.inputs, self.model.graph.outputs
        self.grids[photo] = _BYTES
        self._rewrite(set(model.ops), read_as_float=set())
        # The photo's QUANTIZE is in place, and reads bytes as well as it does floats.
        model.tensors[photo].type = schema.TensorType.UINT8
        model.set_scale(photo, 1.0)
        model.graph.outputs = [self.twins.get(result, result)]

    def rewrite(self, chosen: set[Op]) -> None:
        """Leaves the other ops in float, and the file's input and output too."""
        read_as_float = {tensor for op in self.model.ops if op not in chosen for tensor in op.inputs}
        self._rewrite(chosen, read_as_float | set(self.model.graph.outputs))

    def _rewrite(self, chosen: set[Op], read_as_float: set[int]) -> None:
        model = self.model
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
            if model.kind(op) == "CONCATENATION":
                op.inputs = [self._on_grid(tensor, self.grids[output]) for tensor in op.inputs]
            if model.kind(op) != "ARG_MAX":
                op.outputs = [self._twin(output)]
            self.ops.append(op)
            if output in read_as_float:
                self.ops.append(model.new_op("DEQUANTIZE", op.outputs, output))
        model.ops = self.ops

    def _operands(self, op: Op) -> list[int]:
        """The inputs that get one grid each. A layer's kernel and bias get a scale for each channel."""
        inputs = op.inputs[:1] if self.model.has_weights(op) else op.inputs
        return [tensor for tensor in inputs if self.model.dtype(tensor) == "float32"]

    def _pick_grids(self, op: Op) -> None:
        model, output = self.model, op.outputs[0]
        for tensor in self._operands(op):
            if model.is_constant(tensor):
                value = model.value(tensor)
                self.grids[tensor] = int8_grid(float(value.min()), float(value.max()))
            elif tensor not in self.grids:
                self.grids[tensor] = best_grid(self.activities[tensor])
        if model.kind(op) in KEEP_GRID:
            self.grids[output] = self.grids[op.inputs[0]]
        elif model.kind(op) in _FIXED_GRIDS:
            self.grids[output] = _FIXED_GRIDS[model.kind(op)]
        elif model.kind(op) != "ARG_MAX":
            scale, zero = best_grid(self.activities[output])
            self.grids[output] = max(scale, self._least_scale(op)), zero

    def _least_scale(self, op: Op) -> float:
        """The kernels cannot scale a result up 256 times, as a layer that gives next to nothing would ask."""
        model = self.model
        if model.has_weights(op):
            steps = [self.grids[op.inputs[0]][0], float(np.abs(model.value(op.inputs[1])).max()) / 127]
        else:
            steps = [self.grids[tensor][0] for tensor in self._operands(op)]
        multiplies = model.has_weights(op) or model.kind(op) in ("BATCH_MATMUL", "MUL")
        return (math.prod(steps) if multiplies else max(steps)) / 200

    def _on_grid(self, tensor: int, grid: Grid) -> int:
        """A copy of an int8 tensor on another grid."""
        model = self.model
        moved = model.add_tensor(model.shape(tensor), "int8", model.name(tensor))
        model.set_scale(moved, *grid)
        self.ops.append(model.new_op("QUANTIZE", [tensor], moved))
        return moved

    def _twin(self, tensor: int) -> int:
        model = self.model
        self.twins[tensor] = model.add_tensor(model.shape(tensor), "int8", model.name(tensor))
        model.set_scale(self.twins[tensor], *self.grids[tensor])
        return self.twins[tensor]

    def _input(self, tensor: int) -> int:
        model = self.model
        if model.is_constant(tensor):
            value, (scale, zero) = model.value(tensor), self.grids[tensor]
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
        scales, error = round_kernel(model, op, least)
        # Rounding the kernel shifts each output's mean. The bias takes the shift back.
        if model.kind(op) == "DEPTHWISE_CONV_2D" and len(mean) == len(bias):
            bias = bias - error.sum((0, 1, 2)) * mean
        elif error.shape[-2] == len(mean) and model.kind(op) != "DEPTHWISE_CONV_2D":
            bias = bias - mean @ error.reshape(-1, *error.shape[-2:]).sum(0)
        op.inputs[2:] = [model.add_constant(np.rint(bias / (input_scale * scales)).astype(np.int32))]
        model.set_scale(op.inputs[2], input_scale * scales)
