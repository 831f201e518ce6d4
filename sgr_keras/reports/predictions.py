"""What `sgr predict` does."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Unpack

from sgr_keras import inference
from sgr_keras.console import progress_bar
from sgr_keras.data.colours import run_colours
from sgr_keras.data.drafting import DraftFolder, DraftFormat, check_folder
from sgr_keras.data.drafts import LEDGER
from sgr_keras.data.listing import Listing
from sgr_keras.data.photo_lists import read_tags
from sgr_keras.data.selecting import Selection
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.inference import Predictor
from sgr_keras.inference.predictor import PredictorSettings
from sgr_keras.inference.tagged import TaggedPredictor
from sgr_keras.reports.prediction_folder import TABLE, DraftedFolder, PredictionFolder, is_prediction
from sgr_keras.training.folder import MODEL, RECORD, TEACHER


class Predicted(NamedTuple):
    table: Path
    predicted: int
    failures: list[str]
    renamed: dict[Path, Path]  # The mask of each photo whose own name was taken.
    kept: list[Path]  # The photos whose labels someone has edited.
    untagged: list[Path]  # The photos that the table of tags lacks.
    unknown_tags: list[str]  # Those that the model lacks, whose photos were predicted without tags.


def predict_photos(
    model: PathLike,
    images: PathLike | Iterable[PathLike],
    folder: PathLike,
    *,
    format: DraftFormat | None = None,
    tags: PathLike | None = None,
    teacher: bool = False,
    overlays: bool = True,
    on_answer: Callable[[Path, str], None] | None = None,
    **settings: Unpack[PredictorSettings],
) -> Predicted:
    """Predicts photos and writes the results. A photo that cannot be read does not stop the others.

    Args:
        model: A run folder, a .keras or .tflite file, or a SavedModel.
        images: A photo or a folder of photos, or a list of them.
        folder: Where the masks, the overlays and the table go.
        format: Makes `folder` a data set of drafts in this format.
        tags: A table with the columns `photo` and `tags`.
        teacher: Whether to use the run's teacher in place of its model.
        overlays: Whether to draw each mask over its photo too.
        on_answer: Called with each photo and a classifier's answer.
        settings: As for `load_predictor`.

    Returns:
        The `table`'s path, how many photos were `predicted`, the `failures` to read one, and the photos
        that were `renamed`, `kept` as someone edited them, or `untagged`. Photos with `unknown_tags`, which
        the model lacks, were predicted without tags.

    Example:
        >>> from sgr_keras.reports.predictions import predict_photos
        >>> predict_photos("model.tflite", "street.jpg", "predictions").predicted
        1
        >>> Path("predictions/street.png").exists()
        True
    """
    # Mistakes in the arguments are found before the wait for TensorFlow.
    run, folder = _run_of(Path(model)), Path(folder)
    model = _teacher_of(run, Path(model)) if teacher else inference.locate_model(model)
    colours = run_colours(run) if run else {}
    if format:
        check_folder(folder, format)
    results = PredictionFolder(folder, overlays, colours)
    photos = find_photos(map(Path, [images] if isinstance(images, str | os.PathLike) else images))
    all_tags = read_tags(tags) if tags else {}
    tags_of = {photo: all_tags[photo.resolve()] for photo in photos if photo.resolve() in all_tags}
    if tags and not tags_of:
        raise InputError(f"{tags} lists none of these photos. Its paths start from its own folder.")

    predictor = inference.load_predictor(model, **settings)
    tagged = TaggedPredictor(predictor, [tag for own in all_tags.values() for tag in own]) if tags else None
    failures, predicted = [], []
    with ExitStack() as stack:
        if format:
            _check_can_draft(predictor)
            drafts = stack.enter_context(DraftFolder(folder, format, predictor.names, colours))
            results = DraftedFolder(drafts, overlays)
        stack.enter_context(results)
        photos = {photo: stem for photo, stem in photos.items() if results.wants(photo, stem)}
        advance = stack.enter_context(progress_bar("Predicting", len(photos)))
        for photo, stem in photos.items():
            advance(1)
            try:
                pixels = predictor.read(photo)
            except InputError as error:
                failures.append(str(error))
                continue
            prediction = tagged.predict(pixels, tags_of.get(photo)) if tagged else predictor.predict(pixels)
            predicted.append(photo)
            if predictor.task.has_masks:
                results.add(photo, stem, pixels, prediction, tags_of.get(photo))
            else:
                results.add_rows(photo, prediction)
            if on_answer and (caption := predictor.task.caption(prediction.findings, prediction.names)):
                on_answer(photo, caption)

    untagged = [photo for photo in predicted if tags and photo not in tags_of]
    used = {tag for photo in predicted for tag in tags_of.get(photo, ())}
    unknown = sorted(used & tagged.unknown) if tagged else []
    return Predicted(
        folder / TABLE, len(predicted), failures, results.renamed, results.kept, untagged, unknown
    )


def _run_of(model: Path) -> Path | None:
    return next((folder for folder in (model, model.parent) if (folder / RECORD).is_file()), None)


def _teacher_of(run: Path | None, model: Path) -> Path:
    if run is None:
        raise InputError(f"--teacher needs a run folder, and {model} is not one.")
    if not (run / TEACHER / MODEL).is_file():
        raise InputError(
            f"The run in {run} has no trained teacher. `sgr train` makes one only when some photos have no "
            "masks, and it is not given another run as its teacher. Leave out --teacher."
        )
    return run / TEACHER / MODEL


def _check_can_draft(predictor: Predictor) -> None:
    if not predictor.task.has_masks:
        raise InputError("--format writes masks, and this model is a classifier.")
    if predictor.min_confidence is not None:
        raise InputError("A draft needs a class for every pixel. Leave out --min-confidence.")


def find_photos(paths: Iterable[Path]) -> dict[Path, Path]:
    """Each photo once, with the relative path, less the suffix, that its results should have."""
    photos: dict[Path, tuple[Path, Path]] = {}
    for path in paths:
        if path.is_dir():
            listing = Listing(path)
            drafts = Selection(str(file.parent) for file in listing.files if file.name == LEDGER)
            pictures = [file for file in listing.pictures if file not in drafts]
            found = [(path / file, Path(file)) for file in pictures if not is_prediction(path / file)]
            if not found:
                raise InputError(f"{path} holds no photos.")
        elif path.exists():
            found = [(path, Path(path.name))]
        else:
            raise InputError(f"There is no photo or folder at {path}.")
        for photo, relative in found:
            photos.setdefault(photo.absolute(), (photo, relative.with_suffix("")))
    return dict(photos.values())
