"""`sgr predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgr_keras.cli.inference_options import (
    Flip,
    Level,
    Model,
    Scales,
    Window,
    predictor_settings,
)
from sgr_keras.console import err, out
from sgr_keras.errors import InputError
from sgr_keras.reports.text import printable

if TYPE_CHECKING:
    from sgr_keras.inference import Prediction

_FAILURES_SHOWN = 10


def predict(
    model: Model,
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Photos, or folders of photos.")],
    folder: Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")] = Path(
        "predictions"
    ),
    scales: Scales = "1",
    flip: Flip = False,
    window: Window = None,
    level: Level = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help='Below this probability, name a broader concept: "vehicle".')
    ] = None,
    overlay: Annotated[bool, Option(help="Also draw each mask over its photo.")] = True,
) -> None:
    """Segment or classify photos. Writes masks, overlays and a table, and never replaces a file of yours."""
    from sgr_keras.reports.predictions import predict_photos

    settings = predictor_settings(scales, flip, window, level) | {"min_confidence": min_confidence}
    summary = predict_photos(model, images, folder, overlays=overlay, on_photo=_print_answer, **settings)
    for photo, mask in summary.renamed.items():
        err.print(printable(f"{photo.stem}.png is taken, so the mask of {photo} is {mask}."))
    if summary.predicted:
        photos = "1 photo" if summary.predicted == 1 else f"{summary.predicted:,} photos"
        out.print(f"Predicted {photos}; the results are listed in {summary.table}.")
    if failures := summary.failures:
        heading = f"{len(failures):,} of {len(failures) + summary.predicted:,} photos could not be read:"
        raise InputError("\n  ".join([heading, *map(printable, failures[:_FAILURES_SHOWN])]))


def _print_answer(photo: Path, prediction: "Prediction") -> None:
    if prediction.probabilities is not None:
        name, probability = prediction.names[prediction.ids], prediction.probabilities[prediction.ids]
        out.print(printable(f"{photo}: {name} ({probability:.0%})"))
