"""Scores a model on one split of a data set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from sgr_keras.data import IGNORE, Summary
from sgr_keras.errors import InputError, check_choice, did_you_mean
from sgr_keras.graph.names import NameIndex, listed
from sgr_keras.inference.scorer import Scorer

if TYPE_CHECKING:
    from sgr_keras.data import Dataset, Sample
    from sgr_keras.inference.predictor import Predictor

_PIXELS_IN_A_BATCH = 1 << 18


def class_ids(data_names: Sequence[str], model_names: Sequence[str]) -> np.ndarray:
    """`class_ids(...)[label]` is the label in the model's ids, matched by name. IGNORE stays IGNORE."""
    found = list(map(NameIndex(model_names).find, data_names))
    if missing := [name for name, i in zip(data_names, found, strict=True) if i is None]:
        hint = did_you_mean(missing[0], model_names) or f" Its classes are {listed(model_names)}."
        raise InputError(f"The data has classes that the model lacks: {listed(missing)}.{hint}")
    return np.array([*found, IGNORE], np.int32)


def choose_split(dataset: Dataset, split: str | None) -> tuple[str, Sequence[Sample]]:
    """By default "val". If the data has only "train" for it, the photos that `sgr train` holds out."""
    Summary(dataset, {}, list(dataset.problems), []).raise_problems()
    splits = dataset.splits
    if split in (None, "val") and "val" not in splits:
        with suppress(InputError):  # Too few photos to have been trained on.
            splits = dataset.with_validation(0).splits
    split = split or next((name for name in ("val", "test") if name in splits), "train")
    check_choice("split", split, splits)
    return split, splits[split]


def evaluate(
    predictor: Predictor,
    dataset: Dataset,
    split: str | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> dict[str, Any]:
    """The figures of `Scorer.result`, with each mask compared at its own size.

    `on_progress` is told how many more images are done.
    """
    if dataset.task != predictor.task:
        raise InputError(f"The model is for {predictor.task}, but the data is for {dataset.task}.")
    if predictor.min_confidence is not None:
        raise InputError(
            "Answers that back off cannot be scored. Leave out `min_confidence`, or use `level`."
        )
    split, samples = choose_split(dataset, split)
    # The data may be labelled with the model's classes, or with the concepts of the level asked for.
    known = {name: name for name in predictor.names} | dict(
        zip(predictor.class_names, predictor.concepts, strict=True)
    )
    ids = class_ids(list(known.values()), predictor.names)[class_ids(dataset.class_names, list(known))]

    scorer = Scorer(predictor.task, predictor.names, predictor.graph)
    size = None if predictor.window else predictor.input_size
    step = max(1, _PIXELS_IN_A_BATCH // (size[0] * size[1])) if size else 1
    for start in range(0, len(samples), step):
        labels = [sample.label() for sample in samples[start : start + step]]
        photos = map(_photo, samples[start : start + step], labels)
        if predictor.task == "segmentation" and not size:
            scorer.update_mask(predictor.predict(next(photos)).ids, ids[labels[0]])
        else:
            for scores, label in zip(predictor.photo_scores(photos), labels, strict=True):
                scorer.update(scores, ids[label])
        if on_progress:
            on_progress(len(labels))
    return {"split": split, **scorer.result()}


def _photo(sample: Sample, label: np.ndarray) -> np.ndarray:
    photo = sample.image()
    if label.ndim and label.shape != photo.shape[:2]:
        raise InputError(
            f"{sample.name} has height and width {photo.shape[:2]}, and its mask {label.shape}. "
            "`sgr inspect` lists every problem."
        )
    return photo
