"""The kinds of export and how far each may stray from Keras. Light, so that a typo is refused at once."""

from typing import Literal, NamedTuple, get_args

from sgr_keras.errors import InputError, check_choice

Format = Literal["tflite", "savedmodel"]
Quantize = Literal["none", "float16", "dynamic", "int8", "integer"]
InputType = Literal["float32", "uint8"]
Output = Literal["scores", "probabilities", "full-scores", "classes"]


class Bounds(NamedTuple):
    score_error: float
    drop: float  # Points of mIoU or top-1 accuracy, with labels.
    disagreement: float  # Percent of pixels or photos, without.


BOUNDS = {
    "none": Bounds(0.001, 0.1, 0.1),
    "float16": Bounds(0.02, 0.5, 1.0),
    "dynamic": Bounds(0.25, 2.0, 10.0),
    "int8": Bounds(0.25, 2.0, 10.0),
    "integer": Bounds(0.25, 2.0, 10.0),
}
CALIBRATED = ("int8", "integer")  # These measure their ranges on photos.


def check_tflite_options(quantize: str, input_type: str | None, output: str) -> None:
    check_choice("quantize", quantize, BOUNDS)
    if input_type is not None:
        check_choice("input_type", input_type, get_args(InputType))
    if quantize == "integer" and input_type == "float32":
        raise InputError("A file with integer ops only takes uint8. Leave out `--input float32`.")
    check_choice("output", output, get_args(Output))
