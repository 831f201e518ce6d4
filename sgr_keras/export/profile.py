"""Times a TFLite file, whole and op by op, without TensorFlow."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.export.runtime import start_interpreter

WARM_UP_RUNS = 3
RUNS_AN_OP = 7


class OpTime(NamedTuple):
    kind: str
    layer: str  # The Keras name scope of the op's result.
    ms: float


def time_ms(call: Callable[[], object], runs: int) -> np.ndarray:
    times = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times[WARM_UP_RUNS:])


def ready_interpreter(content: bytes, threads: int) -> Interpreter:
    """With its inputs filled, since what lies in fresh memory can be slow to compute with."""
    interpreter = start_interpreter(content, threads)
    random = np.random.default_rng(0)
    for details in interpreter.get_input_details():
        highest = 1 if details["dtype"] in (np.int32, np.int64) else 100  # Those may be indices.
        values = random.uniform(0, highest, details["shape"])
        interpreter.set_tensor(details["index"], np.asarray(values, details["dtype"]))
    return interpreter


def xnnpack_partitions(interpreter: Interpreter) -> int:
    """Into how many pieces XNNPACK has cut the graph. LiteRT's slower kernels run what lies between them."""
    return sum(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details())


def time_by_op(content: bytes, threads: int) -> list[OpTime]:
    """Times each op as a file of its own, since LiteRT's Python interface has no profiler."""
    model = FlatModel(content)
    live = model.from_photo()
    widening = {op.outputs[0]: op for op in model.ops if op.outputs[0] not in live}
    times = []
    for op in model.ops:
        if op.outputs[0] in live:
            ops = [*(widening[tensor] for tensor in op.inputs if tensor in widening), op]
            alone = model.part(ops, sorted(live.intersection(op.inputs)), op.outputs)
            ms = np.median(time_ms(ready_interpreter(alone, threads).invoke, RUNS_AN_OP))
            layer = model.name(op.outputs[0]).split(";")[0].rsplit("/", 1)[0]
            times.append(OpTime(model.kind(op), layer, float(ms)))
    return times
