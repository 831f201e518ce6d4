"""`sgr predict`."""

from enum import StrEnum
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
from sgr_keras.console import err, out
from sgr_keras.errors import InputError
from sgr_keras.lists import listed
from sgr_keras.reports.text import printable

_FAILURES_SHOWN = 10


class Format(StrEnum):
    masks = "masks"
    labelme = "labelme"
    coco = "coco"


def predict(
    model: Model,
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Photos, or folders of photos.")],
    folder: Annotated[
        Path | None,
        Option("--out", metavar="DIR", help="The folder to write: predictions, or drafts with --format."),
    ] = None,
    format: Annotated[
        Format | None, Option(help="Write a data set of drafts to correct, in this format.")
    ] = None,
    tags: Annotated[
        Path | None, Option(metavar="FILE", help="Use what this table says that each photo shows.")
    ] = None,
    teacher: Annotated[bool, Option("--teacher", help="Use the run's teacher: slower, and better.")] = False,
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
    from sgr_keras.cli.quick_start import keep_copy
    from sgr_keras.reports.predictions import predict_photos

    settings = predictor_settings(scales, flip, window, level)
    settings["min_confidence"] = min_confidence
    folder = folder or Path("drafts" if format else "predictions")
    summary = predict_photos(
        model,
        images,
        folder,
        format=format.value if format else None,
        tags=tags,
        teacher=teacher,
        overlays=overlay,
        on_answer=lambda photo, answer: out.print(printable(f"{photo}: {answer}")),
        **settings,
    )
    for photo, mask in summary.renamed.items():
        err.print(printable(f"The name {photo.stem} is taken, so the mask of {photo} is {mask}."))
    if summary.untagged:
        err.print(printable(f"Predicted without tags, as {tags} lacks them: {_some(summary.untagged)}."))
    if summary.unknown_tags:
        lacking = f"The model has no class for {listed(summary.unknown_tags)}"
        err.print(printable(f"{lacking}, so photos with such a tag were predicted without their tags."))
    if summary.kept:
        out.print(printable(f"Kept the edited labels of {_some(summary.kept)}."))
    if summary.predicted:
        photos = "1 photo" if summary.predicted == 1 else f"{summary.predicted:,} photos"
        out.print(f"Predicted {photos}; the results are listed in {summary.table}.")
        if format:
            out.print(f"{folder} is a data set. Its labels count as model-labelled until they are edited.")
    if summary.predicted and not teacher:
        keep_copy(model)
    if failures := summary.failures:
        heading = f"{len(failures):,} of {len(failures) + summary.predicted:,} photos could not be read:"
        raise InputError("\n  ".join([heading, *map(printable, failures[:_FAILURES_SHOWN])]))


def _some(photos: list[Path]) -> str:
    return listed(photos, 3, quoted=False)
