"""Exports a stored model in either format. Bad options are refused before TensorFlow is imported."""

import os
from typing import TYPE_CHECKING, get_args

from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError, check_choice
from sgr_keras.export.options import CALIBRATED, Format, InputType, Output, Quantize, check_tflite_options
from sgr_keras.files import PathLike
from sgr_keras.inference.loading import locate_model
from sgr_keras.preprocessing import Size

if TYPE_CHECKING:
    import keras

    from sgr_keras.data import Dataset
    from sgr_keras.export.report import ExportReport


def export_model(
    model: "keras.Model | PathLike",
    path: PathLike,
    *,
    format: Format = "tflite",
    quantize: Quantize = "none",
    size: Size | None = None,
    data: "Dataset | PathLike | None" = None,
    input_type: InputType | None = None,
    output: Output = "scores",
    max_drop: float | None = None,
) -> "ExportReport":
    """Exports a stored model and checks the result against Keras. This is all that `sgr export` does.

    Args:
        model: a run folder, a .keras file or a Keras model.
        path: the .tflite file or SavedModel folder to write.
        format: "tflite" or "savedmodel".
        quantize, size, data, input_type, output, max_drop: as in `export_tflite`.

    Returns:
        What was written, and how it compares with the model.

    Example:
        >>> report = sgr.export.export_model("run", "small.tflite", quantize="float16")
        >>> report.path.name, report.input_size
        ('small.tflite', (16, 24))
    """
    check_choice("format", format, get_args(Format))
    check_tflite_options(quantize, input_type, output)
    if format == "savedmodel" and (quantize != "none" or input_type == "uint8" or output != "scores"):
        raise InputError("--quantize, --input and --output are for --format tflite.")
    if quantize in CALIBRATED and data is None:
        raise InputError(
            f"{quantize} measures ranges on your photos, so it needs --data. float16 and dynamic do not."
        )
    if isinstance(model, str | os.PathLike):
        model = load_keras(model)

    from sgr_keras.export.savedmodel import export_savedmodel
    from sgr_keras.export.tflite import export_tflite

    if format == "savedmodel":
        return export_savedmodel(model, path, size=size, data=data, max_drop=max_drop)
    return export_tflite(
        model,
        path,
        quantize=quantize,
        size=size,
        data=data,
        input_type=input_type,
        output=output,
        max_drop=max_drop,
    )


def load_keras(model: PathLike) -> "keras.Model":
    path = locate_model(model)
    if path.suffix.lower() != ".keras":
        raise InputError(f"{model} is already exported. Give a run folder or a .keras file.")
    with native_logs_hidden():
        from sgr_keras.models import load_model

        return load_model(path)
