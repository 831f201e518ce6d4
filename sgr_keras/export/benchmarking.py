"""Times a model in whichever format it is stored."""

from pathlib import Path

from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.export.any_format import load_keras
from sgr_keras.export.profile import Timing, profile_savedmodel, profile_tflite
from sgr_keras.files import PathLike
from sgr_keras.inference.loading import locate_model
from sgr_keras.inference.runners import read_tflite
from sgr_keras.preprocessing import Size


def benchmark(model: PathLike, *, threads: int = 1, runs: int = 50, size: Size | None = None) -> Timing:
    """Times a model on this machine, one input at a time. This is all that `sgr benchmark` does.

    Args:
        model: a .tflite file or a SavedModel. A run folder or .keras file is timed as a float32 TFLite file.
        threads: how many the runtime may use. For a SavedModel, TensorFlow must not have run yet.
        runs: how many runs are timed.
        size: the input's (height, width); by default the model's own.

    Returns:
        A dict of the latency and the memory, and for a TFLite file the time of each op.

    Example:
        >>> timing = sgr.export.benchmark("model.tflite", threads=2, runs=5)
        >>> timing["input_shape"], timing["latency_ms"]["p50"] > 0
        ([1, 16, 24, 3], True)
    """
    check_positive_int("threads", threads)
    check_positive_int("runs", runs)
    path = locate_model(model)
    if path.is_dir():
        with native_logs_hidden():
            return profile_savedmodel(path, size, threads, runs)
    if path.suffix.lower() != ".tflite":
        return profile_tflite(_converted(path, size), threads, runs)
    if size:
        raise InputError("A .tflite file has one photo size. Export it again to time another.")
    return profile_tflite(read_tflite(path), threads, runs)


def _converted(path: Path, size: Size | None) -> bytes:
    model = load_keras(path)

    from sgr_keras.export.convert import logits_network, to_flat_model
    from sgr_keras.export.description import exported_description, required_size

    network = logits_network(model)
    size = required_size(exported_description(model, size, "none", "scores"))
    return to_flat_model(network, size, "scores").to_bytes()
