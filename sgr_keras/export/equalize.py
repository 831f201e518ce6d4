"""Evens out the ranges of each feature map's channels, without changing what the model computes.

An int8 feature map has one scale for all its channels, so a few wide channels leave the others with
almost no levels. Where a channel's factor passes unchanged from the convolutions that write it to those
that read it, the writers can multiply by it and the readers divide (Nagel et al., "Data-Free
Quantization", 2019). Here the factors come from measured ranges, and cover residual streams too.
"""

import networkx as nx
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from sgr_keras.export.calibration import Activity
from sgr_keras.export.flatbuffer import OUTPUT_AXIS, FlatModel, Op

_NO_ACTIVATION = schema.ActivationFunctionType.NONE
_SCALE_FREE = (_NO_ACTIVATION, schema.ActivationFunctionType.RELU)
_CHANNELWISE = {
    "AVERAGE_POOL_2D",
    "MAX_POOL_2D",
    "PAD",
    "RELU",
    "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR",
}
MAX_GAIN = 32.0  # A channel that is nearly silent on the calibration photos may not be on others.


def equalize(model: FlatModel, activities: dict[int, Activity]) -> None:
    """Rescales weights in `model`, and `activities` to match."""
    links = nx.Graph()
    links.add_nodes_from(activities)
    fixed = {*model.graph.inputs, *model.graph.outputs}
    for op in model.ops:
        carried = _carried(model, op)
        nx.add_path(links, carried)
        if not _has_plain_weights(model, op):
            fixed.update({*op.inputs, *op.outputs} - {*carried})
        elif not _is_scale_free(op):
            fixed.update(op.outputs)
    for group in nx.connected_components(links):
        if not group & fixed and group <= activities.keys():
            _rescale(model, group, activities)


def _is_scale_free(op: Op) -> bool:
    return getattr(op.builtinOptions, "fusedActivationFunction", _NO_ACTIVATION) in _SCALE_FREE


def _has_plain_weights(model: FlatModel, op: Op) -> bool:
    """Leaves out grouped convolutions and depth multipliers."""
    return model.has_weights(op) and model.shape(op.inputs[1])[-1] == model.shape(op.inputs[0])[-1]


def _carried(model: FlatModel, op: Op) -> list[int]:
    """The tensors of `op`, if any, that must all share one factor a channel."""
    kind, inputs, output = model.kind(op), model.variable_inputs(op), op.outputs[0]
    if not _is_scale_free(op) or len(model.shape(output)) != 4:
        return []
    if kind == "MUL":  # The factor goes with the feature map, and not with the gate that multiplies it.
        inputs = [tensor for tensor in inputs if model.shape(tensor) == model.shape(output)][:1]
        passes = op.inputs[0] != op.inputs[1]
    else:
        adds_maps = kind == "ADD" and len(inputs) == 2
        passes = kind in _CHANNELWISE or kind == "MEAN" or adds_maps or model.is_crop(op)
    same_channels = all(model.shape(tensor)[-1:] == model.shape(output)[-1:] for tensor in inputs)
    return [*inputs, output] if passes and inputs and same_channels else []


def _rescale(model: FlatModel, group: set[int], activities: dict[int, Activity]) -> None:
    layers = [op for op in model.ops if _has_plain_weights(model, op)]
    readers = [op for op in layers if op.inputs[0] in group]
    reach = np.max([activities[tensor].reach for tensor in group], axis=0)
    widest = max(float(reach.max()), 1e-12)
    factors = widest / np.maximum(reach, widest / MAX_GAIN)
    # A reader that mixes channels has one weight scale for them all, so it shares the unevenness.
    if any(model.kind(op) != "DEPTHWISE_CONV_2D" for op in readers):
        factors = np.sqrt(factors)
    for op in readers:
        op.inputs[1] = model.add_constant(model.value(op.inputs[1]) / factors)
    for op in layers:
        if op.outputs[0] in group:
            kernel, axis = model.value(op.inputs[1]), OUTPUT_AXIS[model.kind(op)]
            kernel = (kernel.swapaxes(axis, -1) * factors).swapaxes(axis, -1)
            op.inputs[1:] = model.add_constant(kernel), model.add_constant(model.bias(op) * factors)
    for tensor in group:
        activities[tensor] = activities[tensor].scaled(factors)
