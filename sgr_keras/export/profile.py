"""Times exported models. TFLite files are also timed op by op, and need no TensorFlow."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import psutil
from ai_edge_litert.interpreter import Interpreter

from sgr_keras import internals
from sgr_keras.errors import InputError
from sgr_keras.export.flatbuffer import FlatModel, Op
from sgr_keras.inference.runners import SavedModel, litert_errors, start_interpreter
from sgr_keras.preprocessing import Size

WARM_UP_RUNS = 3
RUNS_AN_OP = 7


class OpTime(TypedDict):
    kind: str
    layer: str  # The Keras name scope of the op's result.
    ms: float


class Timing(TypedDict):
    """What `benchmark` measured. The last three keys are only there for a TFLite file.

    Attributes:
        runtime: "LiteRT" or "TensorFlow".
        input_shape: the shape of the one input that was timed.
        threads, runs: as they were asked for.
        latency_ms: the percentiles "p50", "p90" and "p99".
        memory_mb: what loading and running the model took.
        file_mb: the file's size.
        xnnpack_partitions: into how many pieces XNNPACK cut the graph. One is the fastest.
        ops: each op's `kind`, the Keras `layer` that it came from, and its time in `ms`.

    Example:
        >>> list(sgr.export.benchmark("model.tflite", runs=1)["latency_ms"])
        ['p50', 'p90', 'p99']
    """

    runtime: str
    input_shape: list[int]
    threads: int
    runs: int
    latency_ms: dict[str, float]
    memory_mb: float
    file_mb: NotRequired[float]
    xnnpack_partitions: NotRequired[int]
    ops: NotRequired[list[OpTime]]


def profile_tflite(content: bytes, threads: int, runs: int) -> Timing:
    """Works on any TFLite file that LiteRT loads, whoever wrote it."""
    with litert_errors("the file"):
        interpreter = ready_interpreter(content, threads)
        shape = interpreter.get_input_details()[0]["shape"].tolist()
        times = time_ms(interpreter.invoke, runs)
        partitions, ops = xnnpack_partitions(interpreter), time_by_op(content, threads)
    return _summary("LiteRT", shape, threads, times, memory_mb(content, threads)) | {
        "file_mb": len(content) / 1e6,
        "xnnpack_partitions": partitions,
        "ops": ops,
    }


def profile_savedmodel(path: Path, size: Size | None, threads: int, runs: int) -> Timing:
    """For a process in which TensorFlow has not run yet, since its threads can be set only then."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    before = resident_mb()
    model = SavedModel(path)
    if not (size := size or model.description["input_size"]):
        raise InputError("This model names no photo size. Give one: --size 360x480.")
    shape = (1, *size, model.description.get("channels", 3))
    photo = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
    times = time_ms(lambda: model(photo), runs)
    return _summary("TensorFlow", list(photo.shape), threads, times, resident_mb() - before)


def _summary(runtime: str, shape: list[int], threads: int, times: np.ndarray, memory: float) -> Timing:
    latency = {f"p{rank}": float(np.percentile(times, rank)) for rank in (50, 90, 99)}
    return {
        "runtime": runtime,
        "input_shape": shape,
        "threads": threads,
        "runs": len(times),
        "latency_ms": latency,
        "memory_mb": memory,
    }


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
    return internals.operator_names(interpreter).count("DELEGATE")


def time_by_op(content: bytes, threads: int) -> list[OpTime]:
    """Times each op as a file of its own, since LiteRT's Python interface has no profiler."""
    model = FlatModel(content)
    live = model.from_photo()
    # These cost nothing in the whole file: XNNPACK widens weights as it loads, and pads as it convolves.
    free = {
        op.outputs[0]: op for op in model.ops if op.outputs[0] not in live or _pads_convolution(model, op)
    }
    times = []
    for op in model.ops:
        if op.outputs[0] not in free:
            ops = [*(free[tensor] for tensor in op.inputs if tensor in free), op]
            inputs = {tensor for part in ops for tensor in part.inputs} & (live - free.keys())
            alone = model.part(ops, sorted(inputs), op.outputs)
            ms = np.median(time_ms(ready_interpreter(alone, threads).invoke, RUNS_AN_OP))
            layer = model.name(op.outputs[0]).split(";")[0].rsplit("/", 1)[0]
            times.append(OpTime(kind=model.kind(op), layer=layer, ms=float(ms)))
    return times


def _pads_convolution(model: FlatModel, op: Op) -> bool:
    return model.kind(op) == "PAD" and all("CONV" in model.kind(r) for r in model.consumers(op.outputs[0]))


def resident_mb() -> float:
    return psutil.Process().memory_info().rss / 1e6


def memory_mb(content: bytes, threads: int) -> float:
    """The memory that the file and its interpreter hold after a run.

    It is measured in a new process, since this one would reuse memory that it has freed.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return len(content) / 1e6 + pool.submit(_interpreter_mb, content, threads).result()


def _interpreter_mb(content: bytes, threads: int) -> float:
    before = resident_mb()
    interpreter = ready_interpreter(content, threads)
    interpreter.invoke()
    return resident_mb() - before
