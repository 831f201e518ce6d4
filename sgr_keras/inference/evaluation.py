"""Scores a model on one split of a data set, leaving out drafted labels and the photos that it trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sgr_keras import tasks
from sgr_keras.aliases import Json
from sgr_keras.data import Dataset, Sample
from sgr_keras.data.identity import KnownPhotos
from sgr_keras.data.problems import check_mask_fits, raise_problems
from sgr_keras.errors import InputError, check_choice
from sgr_keras.inference.marking import Answered, Marking
from sgr_keras.inference.predictor import Predictor
from sgr_keras.inference.regions import photo_score
from sgr_keras.inference.suspects import Suspect, find_suspects
from sgr_keras.lists import counted
from sgr_keras.metrics import ConfusionMatrix
from sgr_keras.parallel import in_parallel
from sgr_keras.tasks.scorer import Scorer

Progress = Callable[[int, int], None]


class Chosen(NamedTuple):
    split: str
    samples: Sequence[Sample]
    is_held_out: bool  # The data has no such split, so it was made as training makes it.


class ScoredPhoto(NamedTuple):
    sample: Sample
    score: float | None
    regions: np.ndarray
    suspect: Suspect


@dataclass(frozen=True)
class Evaluation:
    """`figures` are those of `evaluate`. The rest is what a report is made from."""

    figures: dict[str, Json]
    confusion: ConfusionMatrix
    photos: Sequence[ScoredPhoto]
    predictor: Predictor
    label_names: Sequence[str]

    def answers(self, photos: Iterable[ScoredPhoto]) -> Iterator[Answered]:
        """Runs the model on these photos again, since no answer is kept."""
        read = in_parallel(_read, (photo.sample for photo in photos))
        return Marking(self.predictor, self.label_names).mark((photo, label) for _, photo, label in read)


def evaluate(
    predictor: Predictor,
    dataset: Dataset,
    split: str | None = None,
    on_progress: Progress | None = None,
    *,
    score_drafts: bool = False,
    by_photo: bool = False,
) -> dict[str, Json]:
    """Scores a model in the data's own classes, with each mask compared at its own size.

    Args:
        predictor: from `load_predictor`.
        dataset: from `sgr.data`.
        split: by default "val". Photos that the model trained on are left out, unless this is "train".
        on_progress: is told how many photos are done, and how many there are.
        score_drafts: also score against labels that a model drafted and nobody has edited.
        by_photo: add "photos", with each photo's score and how suspect its label is.

    Returns:
        The figures of `Scorer.result`, the "split", how many trained-on photos were "left_out", the
        numbers of "drafts_left_out" and "drafts_scored", and "notes" to show.

    Example:
        >>> predictor = sgr.inference.load_predictor("model.tflite")
        >>> figures = sgr.inference.evaluate(predictor, sgr.data.open_dataset("photos"), "train")
        >>> figures["images"], list(figures["per_class_iou"])
        (10, ['sky', 'road', 'car'])
    """
    return examine(
        predictor, dataset, split, on_progress, score_drafts=score_drafts, by_photo=by_photo
    ).figures


def examine(
    predictor: Predictor,
    dataset: Dataset,
    split: str | None = None,
    on_progress: Progress | None = None,
    *,
    score_drafts: bool = False,
    by_photo: bool = True,
) -> Evaluation:
    """Does what `evaluate` does, and also keeps what `write_report` needs.

    Args:
        predictor, dataset, split, on_progress, score_drafts: as for `evaluate`.
        by_photo: measure each photo too. A report needs this.

    Returns:
        The `figures` of `evaluate`, the `confusion` matrix, and the scored `photos`.

    Example:
        >>> predictor = sgr.inference.load_predictor("model.tflite")
        >>> evaluation = sgr.inference.examine(predictor, sgr.data.open_dataset("photos"), "train")
        >>> len(evaluation.photos), evaluation.confusion.counts.shape
        (10, (3, 3))
    """
    if dataset.task != predictor.task.name:
        raise InputError(f"The model is for {predictor.task.name}, but the data is for {dataset.task}.")
    known = KnownPhotos.from_text(predictor.description.trained_on)
    dataset = dataset.with_white(predictor.preprocessing.white)
    chosen = choose_split(dataset, split, has_record=bool(known))
    samples = list(chosen.samples)
    if chosen.is_held_out:  # No draft is ever held out, but each must be counted.
        samples += [sample for sample in dataset.splits["train"] if sample.drafted]
    candidates = [sample for sample in samples if score_drafts or not sample.drafted]
    scored: list[Sample] = []

    def unseen() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for done, (key, photo, label) in enumerate(in_parallel(_read, candidates), 1):
            if split == "train" or key not in known:
                scored.append(candidates[done - 1])
                yield photo, label
            if on_progress:
                on_progress(done, len(candidates))

    marking = Marking(predictor, dataset.class_names)
    regions = [found.regions for found in marking.mark(unseen(), by_photo) if found.regions is not None]
    counts = {
        "left_out": len(candidates) - len(scored),
        "drafts_left_out": len(samples) - len(candidates),
        "drafts_scored": sum(sample.drafted for sample in scored),
    }
    if not scored:
        raise InputError(_why_none_is_left(chosen, counts["left_out"], counts["drafts_left_out"]))
    notes = _notes(chosen, **counts)
    if not known and split != "train":
        notes.append("The model does not record which photos it trained on, so none could be left out.")
    figures = {"split": chosen.split, **marking.scorer.result(), **counts, "notes": notes}
    confusion = marking.scorer.confusion
    photos: list[ScoredPhoto] = []
    if by_photo:
        suspects = find_suspects(regions, len(confusion.class_names))
        for sample, own_regions, suspect in zip(scored, regions, suspects, strict=True):
            photos.append(ScoredPhoto(sample, photo_score(own_regions), own_regions, suspect))
        figures["photos"] = [_photo_figures(photo, confusion.class_names) for photo in photos]
    return Evaluation(figures, confusion, photos, predictor, dataset.class_names)


def _why_none_is_left(chosen: Chosen, trained_on: int, drafts: int) -> str:
    if not drafts:
        return (
            f"The model trained on every photo of the {chosen.split} split, which would flatter it. "
            "Score other photos, or ask for training photos with --split train."
        )
    others = f", and the model trained on the other {trained_on:,}" if trained_on else ""
    return (
        f"Nothing is left to score: {counted(drafts, 'photo has', 'photos have')} only a model's draft for a "
        f"label{others}. Correct some drafts, or see how far the model agrees with them with --score-drafts."
    )


def _notes(chosen: Chosen, left_out: int, drafts_left_out: int, drafts_scored: int) -> list[str]:
    notes = []
    if chosen.is_held_out:
        notes.append(
            f"The data has no val split, so these are the {len(chosen.samples):,} photos that `sgr train` "
            "holds out. For a model that never saw this data, --split train scores them all."
        )
    if left_out:
        notes.append(f"Left out {counted(left_out, 'photo')} that the model trained on.")
    if drafts_left_out:
        notes.append(
            f"Left out {counted(drafts_left_out, 'photo')} whose label is a model's draft that nobody has "
            "edited. --score-drafts includes drafts."
        )
    if drafts_scored:
        notes.append(
            f"Scored {counted(drafts_scored, 'photo')} against a model's unedited draft, "
            "which measures agreement and not accuracy."
        )
    return notes


def _photo_figures(photo: ScoredPhoto, names: Sequence[str]) -> dict[str, Json]:
    return {
        "name": photo.sample.name,
        "score": None if photo.score is None else round(photo.score, 6),
        "suspicion": round(photo.suspect.suspicion, 6),
        "doubted": [
            {"label": names[region["label"]], "looks_like": names[region["guesses"][0]]}
            for region in photo.suspect.doubted
        ],
    }


def choose_split(dataset: Dataset, split: str | None, has_record: bool = True) -> Chosen:
    """By default "val". If the data has only "train" for it, the photos that `sgr train` holds out."""
    raise_problems(dataset.problems)
    splits = dataset.splits
    if not splits:
        raise InputError("None of these photos has a mask or a class, so there is nothing to score.")
    if split in (None, "val") and "val" not in splits and len(splits.get("train", ())) > 1:
        with suppress(InputError):  # Too few photos to have been trained on.
            held_out = dataset.with_validation().splits["val"] if has_record else _held_out_by_name(dataset)
            return Chosen("val", held_out, is_held_out=True)
    split = split or next((name for name in ("val", "test") if name in splits), "train")
    check_choice("split", split, splits)
    return Chosen(split, splits[split], is_held_out=False)


def _held_out_by_name(dataset: Dataset) -> list[Sample]:
    """The hold-out of version 1 runs. Their models have no record, and trained on all the other photos."""
    task = tasks.named(dataset.task)
    samples = [sample for sample in dataset.splits["train"] if not sample.drafted]
    strata = defaultdict(list)
    for sample in sorted(samples, key=_name_digest):
        classes = tuple(np.unique(sample.label()))
        strata[task.stratum(classes)].append(sample)
    share = min(0.15, 2000 / max(1, len(samples)))
    chosen: set[Sample] = set()
    for group in strata.values():
        wanted = max(1, round(share * len(group)))
        chosen.update(group[: min(wanted, len(group) - 1)])  # One always stays for training.
    if not chosen:
        raise InputError("Every class has one photo.")
    return [sample for sample in samples if sample in chosen]


def _name_digest(sample: Sample) -> bytes:
    return hashlib.sha256(ascii((0, sample.name)).encode()).digest()


def score(
    predictor: Predictor, photos: Iterable[tuple[np.ndarray, np.ndarray]], label_names: Sequence[str]
) -> Scorer:
    """Scores pairs of a photo and its label, whose ids count `label_names`."""
    marking = Marking(predictor, label_names)
    for _ in marking.mark(photos):
        pass
    return marking.scorer


def _read(sample: Sample) -> tuple[bytes, np.ndarray, np.ndarray]:
    key, photo = sample.key_and_image()
    label = sample.label()
    check_mask_fits(sample.name, photo.shape[:2], label)
    return key, photo, label
