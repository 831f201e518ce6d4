"""Writes a TFLite file, once it has matched Keras."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import keras
import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.export.check import Sample, compare, fitted
from sgr_keras.export.convert import Size, check_exportable, to_flat_model
from sgr_keras.export.gpu import gpu_problems
from sgr_keras.export.metadata import with_metadata
from sgr_keras.export.options import check_tflite_options
from sgr_keras.export.quantize import to_dynamic, to_float16, to_int8
from sgr_keras.export.report import ExportReport, exported_description, required_size
from sgr_keras.export.rewrites import take_bytes
from sgr_keras.export.versions import raise_versions
from sgr_keras.files import PathLike, atomic_path
from sgr_keras.inference.runners import TFLiteModel, packed_description


def export_tflite(
    model: keras.Model,
    path: PathLike,
    *,
    quantize: str = "none",
    size: Size | None = None,
    samples: Iterable[Sample] | None = None,
    calibration: Iterable[np.ndarray] | None = None,
    input_type: str = "float32",
    output: str = "scores",
    max_drop: float | None = None,
    class_names: Sequence[str] | None = None,
) -> ExportReport:
    """Exports `model`, which takes RGB photos in 0–255. Raises `ExportRefused`, and writes nothing, if the
    result does not match it.

    Args:
        quantize: "none", "float16", "dynamic" or "int8".
        size: the file's fixed (height, width); by default the model's own.
        samples: (photo, label) pairs to judge the file on. A label is a mask, a class id or None.
            Without any, generated photos are used.
        calibration: for int8, a few dozen training photos.
        input_type: "float32" or "uint8".
        output: "scores" (logits at the decoder's resolution), "probabilities" (their softmax),
            "full-scores" (logits at the photo's size) or "classes" (ids at the photo's size).
        max_drop: the points of mIoU or accuracy that may be lost, or without labels the percent of answers
            that may change. The default depends on `quantize`.
        class_names: for a model that does not carry its own.
    """
    check_tflite_options(quantize, input_type, output)
    check_exportable(model)
    _check_destination(Path(path))
    size = required_size(model, size)
    description = exported_description(model, size, class_names, quantize, output)
    photos = [fitted(photo, size) for photo in calibration] if calibration is not None else []
    if quantize == "int8" and not photos:
        raise InputError("int8 needs training photos as `calibration`. 'dynamic' and 'float16' need none.")

    flat = to_flat_model(model, size, output)
    if quantize == "float16":
        to_float16(flat)
    elif quantize == "dynamic":
        to_dynamic(flat)
    elif quantize == "int8":
        to_int8(flat, photos)
    if input_type == "uint8":
        take_bytes(flat)
    raise_versions(flat)
    content = with_metadata(flat, description)
    with atomic_path(path) as draft:
        draft.write_bytes(content)
        check = compare(model, TFLiteModel(draft, threads=1), size, samples, description)
        check.enforce(quantize, max_drop)
    return ExportReport(Path(path), len(content), size, check, gpu_problems(content))


def _check_destination(path: Path) -> None:
    """Only an earlier export is replaced."""
    if path.suffix.lower() != ".tflite" or path.is_dir():
        raise InputError(f"The output must be a file whose name ends in .tflite; got {path}.")
    if path.exists() and path.stat().st_size and not packed_description(path.read_bytes()):
        raise InputError(f"{path} exists, and `sgr export` did not write it. Choose another name.")
