"""`sgr predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgr_keras.cli.inference_options import (
    Flip,
    Level,
    Model,
    Scales,
    Window,
    predictor_settings,
)
from sgr_keras.console import err, out, progress_bar
from sgr_keras.errors import InputError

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
    from sgr_keras import inference
    from sgr_keras.data import read_image
    from sgr_keras.reports.predictions import TABLE, PredictionFolder, find_photos
    from sgr_keras.reports.text import printable

    # Mistakes in the arguments are found before the wait for TensorFlow.
    settings, model = predictor_settings(scales, flip, window, level), inference.locate_model(model)
    results = PredictionFolder(folder, overlay)
    photos = find_photos(images)
    predictor = inference.load_predictor(model, min_confidence=min_confidence, **settings)

    failures = []
    with results, progress_bar("Predicting", len(photos)) as advance:
        for photo, stem in photos.items():
            advance(1)
            try:
                pixels = read_image(photo)
            except InputError as error:
                failures.append(printable(str(error)))
                continue
            prediction = predictor.predict(pixels)
            if prediction.probabilities is not None:
                results.add_classes(photo, prediction)
                name, probability = prediction.names[prediction.ids], prediction.probabilities[prediction.ids]
                out.print(printable(f"{photo}: {name} ({probability:.0%})"))
            elif (mask := results.add_mask(photo, stem, pixels, prediction)).stem != stem.name:
                err.print(printable(f"{stem}.png is taken, so the mask of {photo} is {mask}."))
    if done := len(photos) - len(failures):
        out.print(f"Predicted {done:,} photo{'s' * (done > 1)}; the results are listed in {folder / TABLE}.")
    if failures:
        heading = f"{len(failures):,} of {len(photos):,} photos could not be read:"
        raise InputError("\n  ".join([heading, *failures[:_FAILURES_SHOWN]]))
