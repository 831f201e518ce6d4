"""Edits to a converted graph that change how it computes, and not what."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from sgr_keras.export.flatbuffer import FlatModel, Op
from sgr_keras.export.gpu import broadcasts_batch, broadcasts_both_sides, is_awkward_slice
from sgr_keras.inference.runners import run_once

MAX_WIDENED = 1 << 17  # Values. Past this, the constant would cost the file more than the op is worth.


def fold_constants(model: FlatModel) -> None:
    """Computes now whatever does not depend on the photo, and the converter left to be done each time."""
    live = model.from_photo()
    fixed = [op for op in model.ops if live.isdisjoint(op.outputs)]
    kept = [op for op in model.ops if op not in fixed]
    results = sorted({t for op in fixed for t in op.outputs} & {t for op in kept for t in op.inputs})
    if not results:
        return
    values = run_once(model.part(fixed, [], results))
    constants = dict(zip(results, map(model.add_constant, values), strict=True))
    for op in kept:
        op.inputs = [constants.get(tensor, tensor) for tensor in op.inputs]
    model.ops = kept


def drop_whole_crops(model: FlatModel) -> None:
    """The decoders crop each enlarged map, which at most sizes cuts nothing off."""
    for op in [op for op in model.ops if model.is_crop(op)]:
        source, result = op.inputs[0], op.outputs[0]
        if model.shape(source) == model.shape(result) and result not in model.graph.outputs:
            model.ops.remove(op)
            for reader in model.consumers(result):
                reader.inputs = [source if tensor == result else tensor for tensor in reader.inputs]


def fuse_normalisation(model: FlatModel) -> None:
    """Makes `photo * a + b` one 1 × 1 convolution. XNNPACK's MUL and ADD are slow on three channels."""
    if list(map(model.kind, model.ops[:2])) != ["MUL", "ADD"]:
        return
    times, plus = model.ops[:2]
    (photo, gain), (product, offset) = times.inputs, plus.inputs
    chained = (
        [photo] == model.graph.inputs and [product] == times.outputs and model.consumers(product) == [plus]
    )
    by_channel = all(model.is_constant(t) and math.prod(model.shape(t)[:-1]) == 1 for t in (gain, offset))
    if not chained or not by_channel or times.builtinOptions.fusedActivationFunction:
        return
    channels = model.shape(plus.outputs[0])[-1]
    if model.shape(photo)[-1] != channels:
        return
    gains, offsets = (np.broadcast_to(model.value(tensor).ravel(), channels) for tensor in (gain, offset))
    options = schema.Conv2DOptionsT()
    options.strideH = options.strideW = 1
    options.fusedActivationFunction = plus.builtinOptions.fusedActivationFunction
    weights = map(model.add_constant, (np.diag(gains)[:, None, None], offsets))
    model.ops[:2] = [model.new_op("CONV_2D", [photo, *weights], plus.outputs[0], options)]


def suit_gpu_delegate(model: FlatModel) -> None:
    _straighten_products(model)
    _flatten_products(model)
    _widen_outer_products(model)
    _slice_in_four_dimensions(model)


def _straighten_products(model: FlatModel) -> None:
    """Puts matrix products in the form that the GPU delegate runs: no flags, and no constant on the left.

    The converter brings these back however a layer is written, so they are taken out here.
    """
    ops: list[Op] = []

    def transposed(tensor: int, into: int | None = None) -> int:
        if model.is_constant(tensor):
            return model.add_constant(model.value(tensor).swapaxes(-1, -2))
        *batch, rows, columns = model.shape(tensor)
        if into is None:
            into = model.add_tensor((*batch, columns, rows), name=model.name(op.outputs[0]))
        order = np.array([*range(len(batch)), len(batch) + 1, len(batch)], np.int32)
        ops.append(model.new_op("TRANSPOSE", [tensor, model.add_constant(order)], into))
        return into

    for op in model.ops:
        if model.kind(op) != "BATCH_MATMUL":
            ops.append(op)
            continue
        (left, right), result, flags = op.inputs, op.outputs[0], op.builtinOptions
        if model.is_constant(left):  # A B = (Bᵀ Aᵀ)ᵀ
            *batch, rows, columns = model.shape(result)
            op.outputs = [model.add_tensor((*batch, columns, rows), name=model.name(result))]
            left, right = right, left
            flags.adjX, flags.adjY = not flags.adjY, not flags.adjX
        op.inputs = [transposed(left) if flags.adjX else left, transposed(right) if flags.adjY else right]
        flags.adjX = flags.adjY = False
        ops.append(op)
        if op.outputs != [result]:
            transposed(op.outputs[0], into=result)
    model.ops = ops


def _flatten_products(model: FlatModel) -> None:
    """Makes [1, H, W, K] @ [1, K, N], which the GPU delegate gets wrong, into [1, H W, K] @ [1, K, N]."""
    for op in [op for op in model.ops if broadcasts_batch(model, op)]:
        (left, right), result = op.inputs, op.outputs[0]
        *batch, inner, columns = model.shape(right)
        if model.is_constant(right) or math.prod(batch) > 1:
            continue
        rows = math.prod(model.shape(left)[:-1])
        flat_left = model.add_tensor((1, rows, inner), name=model.name(result))
        flat_right = model.add_tensor((1, inner, columns), name=model.name(result))
        product = model.add_tensor((1, rows, columns), name=model.name(result))
        op.inputs, op.outputs = [flat_left, flat_right], [product]
        place = model.ops.index(op)
        model.ops[place : place + 1] = (
            _reshape(model, left, flat_left),
            _reshape(model, right, flat_right),
            op,
            _reshape(model, product, result),
        )


def _reshape(model: FlatModel, source: int, result: int) -> Op:
    return model.new_op(
        "RESHAPE", [source, model.add_constant(np.array(model.shape(result), np.int32))], result
    )


def _widen_outer_products(model: FlatModel) -> None:
    """The GPU delegate broadcasts one side of an elementwise op, not both. Adding zeros widens the other."""
    for op in [op for op in model.ops if broadcasts_both_sides(model, op)]:
        shape, narrow = model.shape(op.outputs[0]), op.inputs[1]
        if math.prod(shape) > MAX_WIDENED:
            continue
        if model.is_constant(narrow):
            op.inputs[1] = model.add_constant(np.broadcast_to(model.value(narrow), shape))
        else:
            zeros = model.add_constant(np.zeros(shape, model.dtype(narrow)))
            op.inputs[1] = model.add_tensor(shape, model.dtype(narrow), model.name(op.outputs[0]))
            widening = model.new_op("ADD", [zeros, narrow], op.inputs[1], schema.AddOptionsT())
            model.ops.insert(model.ops.index(op), widening)


def _slice_in_four_dimensions(model: FlatModel) -> None:
    """Turns each slice that the GPU delegate refuses into a reshape, a plain SLICE and a reshape."""
    for op in [op for op in model.ops if is_awkward_slice(model, op)]:
        source, result, count = op.inputs[0], op.outputs[0], math.prod(model.shape(op.inputs[0]))
        if model.variable_inputs(op) != [source] or model.dtype(source) != "float32" or count > 1 << 24:
            continue
        # Slicing the positions themselves shows what is taken, whatever masks and signs the op uses.
        positions = np.arange(count, dtype=np.float32).reshape(model.shape(source))
        taken = run_once(model.part([op], [source], [result]), positions)[0].ravel().astype(int)
        shape = (1,) * (4 - positions.ndim) + positions.shape
        corners = np.unravel_index(taken, shape)
        begin, size = np.min(corners, 1), np.ptp(corners, 1) + 1
        if size.prod() != taken.size or (np.diff(taken) < 0).any():  # It has a step other than 1.
            continue
        whole, box = (model.add_tensor(sides, name=model.name(result)) for sides in (shape, size.tolist()))
        place = model.ops.index(op)
        model.ops[place : place + 1] = (
            _reshape(model, source, whole),
            model.new_op("SLICE", [whole, *map(model.add_constant, np.array([begin, size], np.int32))], box),
            _reshape(model, box, result),
        )


def take_bytes(model: FlatModel) -> None:
    """Makes the input uint8. DEQUANTIZE with a scale of 1 is the cast that every delegate runs."""
    (floats,) = model.graph.inputs
    photo = model.add_tensor(model.shape(floats), "uint8", model.name(floats))
    model.set_scale(photo, 1.0)
    model.tensors[floats].name = b"photo/float"
    model.ops.insert(0, model.new_op("DEQUANTIZE", [photo], floats))
    model.graph.inputs = [photo]


def split_hard_swish(model: FlatModel, layer: Op) -> bool:
    """Rewrites a hard_swish(x) after `layer` as u * relu6(6 u + 3), and makes `layer` give u = x / 6.

    The gate is a 1 × 1 depthwise convolution. So each channel of u can have its own scale, which
    HARD_SWISH would not allow, and XNNPACK, which has no int8 HARD_SWISH, runs it all.
    """
    (u,) = layer.outputs
    shape, readers = model.shape(u), model.consumers(u)
    if layer.builtinOptions.fusedActivationFunction or list(map(model.kind, readers)) != ["HARD_SWISH"]:
        return False
    layer.inputs[1:] = map(model.add_constant, (model.value(layer.inputs[1]) / 6, model.bias(layer) / 6))
    options = schema.DepthwiseConv2DOptionsT()
    options.strideH = options.strideW = options.depthMultiplier = 1
    options.fusedActivationFunction = schema.ActivationFunctionType.RELU6
    kernel = model.add_constant(np.full((1, 1, 1, shape[-1]), 6, np.float32))
    bias = model.add_constant(np.full(shape[-1], 3, np.float32))
    gate, place = model.add_tensor(shape, name=model.name(u)), model.ops.index(readers[0])
    model.ops[place : place + 1] = (
        model.new_op("DEPTHWISE_CONV_2D", [u, kernel, bias], gate, options),
        model.new_op("MUL", [u, gate], readers[0].outputs[0], schema.MulOptionsT()),
    )
    return True
