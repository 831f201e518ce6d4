"""Scores a model on one split of a data set, leaving out the photos that it trained on."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sgr_keras import tasks
from sgr_keras.data import Dataset, Sample
from sgr_keras.data.identity import KnownPhotos
from sgr_keras.data.problems import raise_problems
from sgr_keras.errors import InputError, check_choice
from sgr_keras.graph.names import NameIndex, counted
from sgr_keras.inference.predictor import Predictor
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing.scores import regrouped
from sgr_keras.tasks.labels import Terms
from sgr_keras.tasks.scorer import Scorer


class Chosen(NamedTuple):
    split: str
    samples: Sequence[Sample]
    is_held_out: bool  # The data has no such split, so it was made as training makes it.


def evaluate(
    predictor: Predictor,
    dataset: Dataset,
    split: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Scores a model in the data's own classes, with each mask compared at its own size.

    Args:
        predictor: from `load_predictor`.
        dataset: from `sgr.data`.
        split: by default "val". Photos that the model trained on are left out, unless this is "train".
        on_progress: is told how many photos are done, and how many there are.

    Returns:
        The figures of `Scorer.result`, the "split", how many photos were "left_out", and "notes" to show.
    """
    if dataset.task != predictor.task.name:
        raise InputError(f"The model is for {predictor.task.name}, but the data is for {dataset.task}.")
    known = KnownPhotos.from_text(predictor.description.trained_on)
    chosen = choose_split(dataset.with_white(predictor.preprocessing.white), split, has_record=bool(known))
    left_out = []

    def unseen() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for done, (key, photo, label) in enumerate(in_parallel(_read, chosen.samples), 1):
            if key in known and split != "train":
                left_out.append(key)
            else:
                yield photo, label
            if on_progress:
                on_progress(done, len(chosen.samples))

    scorer = score(predictor, unseen(), dataset.class_names)
    if len(left_out) == len(chosen.samples):
        raise InputError(
            f"The model trained on every photo of the {chosen.split} split, which would flatter it. "
            "Score other photos, or ask for training photos with --split train."
        )
    notes = []
    if chosen.is_held_out:
        notes.append(
            f"The data has no val split, so these are the {len(chosen.samples):,} photos that `sgr train` "
            "holds out. For a model that never saw this data, --split train scores them all."
        )
    if left_out:
        notes.append(f"Left out {counted(len(left_out), 'photo')} that the model trained on.")
    if not known and split != "train":
        notes.append("The model does not record which photos it trained on, so none could be left out.")
    return {"split": chosen.split, **scorer.result(), "left_out": len(left_out), "notes": notes}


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
    samples, strata = dataset.splits["train"], defaultdict(list)
    for sample in sorted(
        samples, key=lambda sample: hashlib.sha256(ascii((0, sample.name)).encode()).digest()
    ):
        strata[tasks.named(dataset.task).stratum(sample.label)].append(sample)
    share = min(0.15, 2000 / len(samples))
    chosen = {
        s
        for group in strata.values()
        for s in group[: min(max(1, round(share * len(group))), len(group) - 1)]
    }
    if not chosen:
        raise InputError("Every class has one photo.")
    return [sample for sample in samples if sample in chosen]


def score(
    predictor: Predictor, photos: Iterable[tuple[np.ndarray, np.ndarray]], label_names: Sequence[str]
) -> Scorer:
    """Scores pairs of a photo and its label, whose ids count `label_names`."""
    if predictor.min_confidence is not None:
        raise InputError(
            "Answers that back off cannot be scored. Leave out `min_confidence`, or use `level`."
        )
    # With a level, the data may be labelled with the model's classes or with that level's concepts.
    places = map(NameIndex(predictor.class_names).find, label_names)
    names = [
        name if place is None else predictor.concepts[place]
        for name, place in zip(label_names, places, strict=True)
    ]
    terms = Terms.between(names, predictor.names, predictor.graph)
    scorer = Scorer(predictor.task.name, terms.names, predictor.graph)
    labels: deque[np.ndarray] = deque()

    def without_labels() -> Iterator[np.ndarray]:
        for photo, label in photos:
            labels.append(label)
            yield photo

    for tiles, maps in predictor.photo_maps(without_labels()):
        own = (regrouped(scores, terms.of_class) for scores in maps)
        scorer.update_tiles(tiles, own, np.asarray(terms.of_label[labels.popleft()]))
    return scorer


def _read(sample: Sample) -> tuple[bytes, np.ndarray, np.ndarray]:
    (key, photo), label = sample.key_and_image(), sample.label()
    if label.shape != photo.shape[: label.ndim]:
        raise InputError(
            f"{sample.name} has height and width {photo.shape[:2]}, and its mask {label.shape}. "
            "`sgr inspect` lists every problem."
        )
    return key, photo, label


def class_ids(data_names: Sequence[str], model_names: Sequence[str]) -> np.ndarray:
    return np.array([*NameIndex(model_names).require(data_names), -1], np.int32)
