"""Writes a TFLite file, once it has matched Keras."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import keras
import numpy as np

from sgr_keras.data import Dataset
from sgr_keras.errors import InputError
from sgr_keras.export.convert import to_flat_model
from sgr_keras.export.description import required_size
from sgr_keras.export.gpu import gpu_problems
from sgr_keras.export.integer import integer_notes, to_integer
from sgr_keras.export.job import Job
from sgr_keras.export.metadata import mediapipe_notes, with_metadata
from sgr_keras.export.options import CALIBRATED, InputType, Output, Quantize, check_tflite_options
from sgr_keras.export.photos import Example, calibration_inputs
from sgr_keras.export.quantize import to_dynamic, to_float16, to_int8, unrounded_notes
from sgr_keras.export.report import ExportReport
from sgr_keras.export.rewrites import take_bytes
from sgr_keras.export.versions import min_runtime, raise_versions
from sgr_keras.files import PathLike, atomic_path
from sgr_keras.inference.runners import TFLiteModel, packed_description
from sgr_keras.preprocessing import Size


def export_tflite(
    model: keras.Model,
    path: PathLike,
    *,
    quantize: Quantize = "none",
    size: Size | None = None,
    data: Dataset | PathLike | None = None,
    samples: Iterable[Example] | None = None,
    calibration: Iterable[np.ndarray] | None = None,
    input_type: InputType | None = None,
    output: Output = "scores",
    max_drop: float | None = None,
    class_names: Sequence[str] | None = None,
) -> ExportReport:
    """Writes a TFLite file. Raises `ExportRefused`, and writes nothing, if it does not match the model.

    Args:
        model: a functional Keras model that takes photos in 0–255.
        path: the .tflite file to write.
        quantize: "none", "float16", "dynamic", "int8", or "integer" for a file with no float op.
        size: the file's fixed (height, width); by default the model's own. Tiles keep their scale.
        data: a data set or its folder. The file is calibrated on its train split, and checked on val.
        samples: (photo, label) pairs to check the file on instead. A label is a mask, a class id or None.
            Without either, generated photos are used.
        calibration: a few dozen training photos to calibrate "int8" or "integer" on instead.
        input_type: "float32" or "uint8". The default is float32, but an "integer" file always takes uint8.
        output: "scores" (logits at the decoder's resolution), "probabilities" (their softmax),
            "full-scores" (logits at the input's size) or "classes" (ids at the input's size).
        max_drop: the points of mIoU or accuracy that may be lost, or without labels the percent of answers
            that may change. The default depends on `quantize`.
        class_names: for a model that does not carry its own.

    Returns:
        The file's size, and how it compares with the model.

    Example:
        >>> import keras
        >>> model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(2, 1)])
        >>> report = sgr.export.export_tflite(model, "own.tflite", class_names=["sky", "road"])
        >>> report.check.score_error < 0.001
        True
    """
    check_tflite_options(quantize, input_type, output)
    _check_destination(Path(path))
    job = Job(model, size, data, class_names, quantize, output)
    size = required_size(job.stored)
    inputs = calibration_inputs(calibration, job.dataset, job.described) if quantize in CALIBRATED else []

    flat = to_flat_model(job.network, size, output)
    if quantize == "float16":
        to_float16(flat)
    elif quantize == "dynamic":
        to_dynamic(flat)
    elif quantize == "int8":
        to_int8(flat, inputs)
    if quantize == "integer":
        to_integer(flat, inputs)
    elif input_type == "uint8":
        take_bytes(flat)
    raise_versions(flat)
    content = with_metadata(flat, job.stored)
    with atomic_path(path) as draft:
        draft.write_bytes(content)
        check = job.checked(TFLiteModel(draft, threads=1), samples, max_drop)
    notes = job.notes() + mediapipe_notes(job.described) + integer_notes(flat)
    notes += unrounded_notes(flat, quantize)
    return ExportReport(
        Path(path), len(content), size, check, notes, gpu_problems(content), min_runtime(flat)
    )


def _check_destination(path: Path) -> None:
    """Only an earlier export is replaced."""
    if path.suffix.lower() != ".tflite" or path.is_dir():
        raise InputError(f"The output must be a file whose name ends in .tflite; got {path}.")
    if path.exists() and path.stat().st_size and not packed_description(path.read_bytes()):
        raise InputError(f"{path} exists, and `sgr export` did not write it. Choose another name.")
