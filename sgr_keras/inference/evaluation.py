"""Scores a model on one split of a data set."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sgr_keras.data import Dataset, Sample, Summary
from sgr_keras.errors import InputError, check_choice
from sgr_keras.graph.names import NameIndex
from sgr_keras.inference.predictor import Predictor
from sgr_keras.preprocessing import Tile
from sgr_keras.preprocessing.scores import regrouped
from sgr_keras.tasks.labels import Terms
from sgr_keras.tasks.scorer import Scorer


def class_ids(data_names: Sequence[str], model_names: Sequence[str]) -> np.ndarray:
    return np.array([*NameIndex(model_names).require(data_names), -1], np.int32)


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
    """The figures of `Scorer.result`, in the data's own classes, with each mask compared at its own size.

    `on_progress` is told how many more images are done.
    """
    if dataset.task != predictor.task.name:
        raise InputError(f"The model is for {predictor.task.name}, but the data is for {dataset.task}.")
    split, samples = choose_split(dataset, split)
    scorer = score(predictor, map(_labelled, samples), dataset.class_names, on_progress)
    return {"split": split, **scorer.result()}


class Labelled(NamedTuple):
    photo: np.ndarray
    label: np.ndarray


def score(
    predictor: Predictor,
    photos: Iterable[tuple[np.ndarray, np.ndarray]],
    label_names: Sequence[str],
    on_progress: Callable[[int], None] | None = None,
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

    # The model runs ahead of the scoring, by as many photos as fill a batch.
    waiting: list[tuple[list[Tile], np.ndarray]] = []

    def inputs() -> Iterator[tuple[np.ndarray, Tile]]:
        for photo, label in photos:
            waiting.append((predictor.tiles(photo), label))
            yield from ((photo, tile) for tile in waiting[-1][0])

    maps = (regrouped(scores, terms.of_class) for scores in predictor.score_maps(inputs()))
    for first in maps:
        tiles, label = waiting.pop(0)
        own = itertools.chain([first], itertools.islice(maps, len(tiles) - 1))
        scorer.update_tiles(tiles, own, terms.of_label[label])
        if on_progress:
            on_progress(1)
    return scorer


def _labelled(sample: Sample) -> Labelled:
    photo, label = sample.image(), sample.label()
    if label.shape != photo.shape[: label.ndim]:
        raise InputError(
            f"{sample.name} has height and width {photo.shape[:2]}, and its mask {label.shape}. "
            "`sgr inspect` lists every problem."
        )
    return Labelled(photo, label)
