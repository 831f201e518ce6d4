"""Compares a model's answers with labels, one photo at a time."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.names import NameIndex
from sgr_keras.inference.predictor import Predictor
from sgr_keras.inference.regions import RegionMeter
from sgr_keras.preprocessing.scores import regrouped
from sgr_keras.tasks.labels import Terms
from sgr_keras.tasks.scorer import Scorer


class Answered(NamedTuple):
    """The ids are in the scorer's classes."""

    photo: np.ndarray
    label: np.ndarray
    answer: np.ndarray
    regions: np.ndarray | None


class Marking:
    """Brings a model's answers and the data's labels into the same classes, and counts them in `scorer`."""

    def __init__(self, predictor: Predictor, label_names: Sequence[str]) -> None:
        if predictor.min_confidence is not None:
            raise InputError(
                "Answers that back off cannot be scored. Leave out `min_confidence`, or use `level`."
            )
        # With a level, the data may be labelled with the model's classes or with that level's concepts.
        classes, names = NameIndex(predictor.class_names), []
        for name in label_names:
            place = classes.find(name)
            names.append(name if place is None else predictor.concepts[place])
        self._predictor = predictor
        self._terms = Terms.between(names, predictor.names, predictor.graph)
        self.scorer = Scorer(predictor.task.name, self._terms.names, predictor.graph)

    def mark(
        self, pairs: Iterable[tuple[np.ndarray, np.ndarray]], with_regions: bool = False
    ) -> Iterator[Answered]:
        waiting: deque[tuple[np.ndarray, np.ndarray]] = deque()

        def photos() -> Iterator[np.ndarray]:
            for photo, label in pairs:
                waiting.append((photo, label))
                yield photo

        for tiles, maps in self._predictor.photo_maps(photos()):
            photo, label = waiting.popleft()
            label = np.asarray(self._terms.of_label[label])
            own = (regrouped(scores, self._terms.of_class) for scores in maps)
            if with_regions:
                meter = RegionMeter(self.scorer.task, label, len(self._terms.names))
                answer = self.scorer.update_tiles(tiles, meter.watch(tiles, own), label)
                yield Answered(photo, label, answer, meter.regions(answer))
            else:
                yield Answered(photo, label, self.scorer.update_tiles(tiles, own, label), None)
