"""What `sgr evaluate` and `sgr predict` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgr_keras.errors import InputError
from sgr_keras.sizes import parse_size

if TYPE_CHECKING:
    from sgr_keras.inference.predictor import PredictorSettings

Model = Annotated[
    Path, Argument(metavar="MODEL", help="A run folder, .keras or .tflite file, or SavedModel.")
]
Scales = Annotated[
    str, Option(metavar="S,S...", help="Average over multiples of the input size: 0.75,1,1.25.")
]
Flip = Annotated[bool, Option("--flip", help="Average in the mirror image.")]
Window = Annotated[str | None, Option(metavar="HxW", help="Segment in sliding windows of this many pixels.")]
Level = Annotated[int | None, Option(help="Answer at this level of the hierarchy; 1 is the broadest.")]


def predictor_settings(scales: str, flip: bool, window: str | None, level: int | None) -> "PredictorSettings":
    try:
        numbers = [float(scale) for scale in scales.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"`--scales` must be numbers, such as 0.75,1,1.25; got {scales!r}.") from None
    size = None if window is None else parse_size(window, "--window")
    return {"scales": numbers, "flip": flip, "window": size, "level": level}
