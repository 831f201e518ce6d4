"""Turns a float32 TFLite graph into one with no float op or tensor, for accelerators that run only those."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from sgr_keras.errors import InputError
from sgr_keras.export.calibration import observe
from sgr_keras.export.flatbuffer import OUTPUT_AXIS, FlatModel, Op
from sgr_keras.export.int8_graph import Int8Graph
from sgr_keras.export.quantize import calibrate
from sgr_keras.export.versions import INT8_VERSIONS


def to_integer(model: FlatModel, photos: Sequence[np.ndarray]) -> None:
    """Runs every op in int8, with ranges measured on `photos`. The input becomes uint8."""
    _replace_divisions(model, photos)
    for op in model.ops:
        _check_has_int8_form(model, op)
    layers = [op for op in model.ops if model.has_weights(op)]
    Int8Graph(model, calibrate(model, layers, photos)).rewrite_all()


def integer_notes(model: FlatModel) -> list[str]:
    """How a program reads the file's output, if that is int8."""
    (result,) = model.graph.outputs
    if model.dtype(result) != "int8":
        return []
    (scale,), (zero,) = model.scales(result), model.tensors[result].quantization.zeroPoint
    return [f"The output is int8: a value q stands for {scale:.6g} × (q - z), where z is {zero}."]


def _check_has_int8_form(model: FlatModel, op: Op) -> None:
    kind = model.kind(op)
    is_known = model.has_weights(op) if kind in OUTPUT_AXIS else kind in INT8_VERSIONS
    on_floats = all(model.dtype(tensor) == "float32" for tensor in model.variable_inputs(op))
    if not is_known or not on_floats or kind == "DEQUANTIZE":
        raise _refusal(model, op, "export has no integer form of that op")


def _refusal(model: FlatModel, op: Op, reason: str) -> InputError:
    return InputError(
        f"The model cannot be written with integer ops only. It has {model.label(op)}, and {reason}. "
        "`--quantize int8` leaves such ops in float."
    )


def _replace_divisions(model: FlatModel, photos: Sequence[np.ndarray]) -> None:
    """Writes a / b as a * r * r, where r = 1 / sqrt(b). Most runtimes have no int8 DIV.

    Two products also suit int8 better than one, since r spans the square root of the range of 1 / b.
    """
    divisions = [op for op in model.ops if model.kind(op) == "DIV" and not model.is_constant(op.inputs[1])]
    divisors = observe(model, photos, [op.inputs[1] for op in divisions]) if divisions else {}
    for op in divisions:
        (dividend, divisor), result = op.inputs, op.outputs[0]
        if divisors[divisor].low.min() <= 0:
            raise _refusal(model, op, "its divisor is not always positive")
        root = model.add_tensor(model.shape(divisor), name=model.name(result))
        halfway = model.add_tensor(model.shape(result), name=model.name(result))
        options = schema.MulOptionsT()
        options.fusedActivationFunction = op.builtinOptions.fusedActivationFunction
        place = model.ops.index(op)
        model.ops[place : place + 1] = (
            model.new_op("RSQRT", [divisor], root),
            model.new_op("MUL", [dividend, root], halfway, schema.MulOptionsT()),
            model.new_op("MUL", [halfway, root], result, options),
        )
