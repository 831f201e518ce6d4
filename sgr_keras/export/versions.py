"""Says in a file which runtimes can run it, so that an older one refuses it and gives no wrong answer.

The converter does this for the float graph. The rules here are for the ops that export then adds or
quantises, and follow `op_version.cc` and `runtime_version.cc` in TensorFlow's `lite/tools/versioning`.
"""

import numpy as np

from sgr_keras.export.flatbuffer import FlatModel, Op

MIN_RUNTIME = "min_runtime_version"
_FIELD_BYTES = 16
# Every other version that `op_version` gives is known to the first runtime with int8.
_FIRST_WITH_INT8 = "1.14.0"
_FIRST_RUNTIMES = {
    ("BATCH_MATMUL", 2): "2.3.0",
    ("CONV_2D", 5): "2.4.0",
    ("DEPTH_TO_SPACE", 2): "2.5.0",
    ("DEQUANTIZE", 3): "1.15.0",
    ("FULLY_CONNECTED", 12): "2.17.0",
    ("LOG", 2): "2.15.0",
    ("MUL", 3): "1.15.0",
    ("RELU", 2): "2.1.0",
    ("RSQRT", 2): "2.5.0",
    ("SUM", 2): "1.15.0",
    ("TRANSPOSE", 4): "2.3.0",
    ("TRANSPOSE", 6): "2.12.0",
}
# The ops that export can write in int8, and the version that each then needs.
INT8_VERSIONS = {
    "ADD": 2,
    "ARG_MAX": 2,
    "AVERAGE_POOL_2D": 2,
    "BATCH_MATMUL": 2,
    "CONCATENATION": 2,
    "CONV_2D": 3,
    "DEPTHWISE_CONV_2D": 3,
    "DEPTH_TO_SPACE": 2,
    "DEQUANTIZE": 2,
    "FULLY_CONNECTED": 4,
    "HARD_SWISH": 1,
    "LEAKY_RELU": 1,
    "LOG": 2,
    "LOGISTIC": 2,
    "MAX_POOL_2D": 2,
    "MEAN": 2,
    "MUL": 2,
    "PAD": 2,
    "REDUCE_MAX": 2,
    "RELU": 2,
    "RELU6": 2,
    "RESHAPE": 1,
    "RESIZE_BILINEAR": 2,
    "RESIZE_NEAREST_NEIGHBOR": 2,
    "RSQRT": 2,
    "SLICE": 2,
    "SOFTMAX": 2,
    "STRIDED_SLICE": 2,
    "SUB": 2,
    "SUM": 2,
    "TANH": 2,
    "TRANSPOSE": 2,
}


def raise_versions(model: FlatModel) -> None:
    """Ops of one kind share a version, which is the highest that any of them needs."""
    runtimes = [_FIRST_WITH_INT8, min_runtime(model)]
    for op in model.ops:
        code = model.model.operatorCodes[op.opcodeIndex]
        code.version = max(code.version, op_version(model, op))
        runtimes.append(_FIRST_RUNTIMES.get((model.kind(op), code.version), _FIRST_WITH_INT8))
    newest = max(runtimes, key=lambda runtime: [int(part) for part in runtime.split(".")])
    model.set_metadata(MIN_RUNTIME, newest.encode().ljust(_FIELD_BYTES, b"\0"))


def min_runtime(model: FlatModel) -> str:
    """The oldest TensorFlow Lite that the file says can run it."""
    return model.metadata(MIN_RUNTIME).rstrip(b"\0").decode() or _FIRST_WITH_INT8


def op_version(model: FlatModel, op: Op) -> int:
    """The lowest version that the types of the op's inputs allow."""
    kind, source = model.kind(op), op.inputs[0]
    if model.dtype(source) == "int8":
        if kind == "MUL" and _enlarges(model, op):
            return 3
        return INT8_VERSIONS.get(kind, 1)
    if kind == "CONV_2D" and model.dtype(op.inputs[1]) == "int8":
        return 5  # Export gives each of its channels a scale.
    if kind == "FULLY_CONNECTED" and model.dtype(op.inputs[1]) == "int8":
        return 12 if len(model.scales(op.inputs[1])) > 1 else 3
    if kind == "DEQUANTIZE" and model.dtype(source) == "float16":
        return 3
    if kind == "TRANSPOSE" and len(model.shape(source)) > 4:
        return 4 if len(model.shape(source)) == 5 else 6
    return 1


def _enlarges(model: FlatModel, product: Op) -> bool:
    step = np.prod([model.scales(tensor) for tensor in product.inputs])
    return bool(step >= model.scales(product.outputs[0])[0])
