"""A checked data set, and the work on it that several runs can share."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sgr_keras.data import Dataset, Sample, check_dataset
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.graph import KnowledgeGraph, default_graph

# Not the run's seed: runs that differ in seed must be scored on the same photos, by `sgr evaluate` too.
SPLIT_SEED = 0


class Prepared:
    """Made by `prepare`. Its feature caches last as long as it does, or until `features.clear()`."""

    def __init__(self, dataset: Dataset, cache: PathLike | None = None) -> None:
        if dataset.problems:  # They may be why there is nothing to split.
            check_dataset(dataset).raise_problems()
        self.dataset = dataset.with_validation(SPLIT_SEED)
        self.summary = check_dataset(self.dataset)
        self.summary.raise_problems()
        if not self.summary.splits["val"].class_counts.any():
            raise InputError("Every pixel of the validation split is ignored, so nothing could be scored.")
        self.cache = cache
        self.features: dict[Hashable, Any] = {}
        self._graphs: dict[tuple[Sample, ...], tuple[KnowledgeGraph, str]] = {}

    @cached_property
    def fingerprint(self) -> str:
        return self.dataset.fingerprint()

    @property
    def photo_size(self) -> tuple[int, int]:
        """The median height and width of the training photos."""
        height, width = np.median(list(self.summary.splits["train"].sizes.elements()), axis=0)
        return int(height), int(width)

    def training_samples(
        self, limit: int | None = None, seed: int = 0, validation: bool = False
    ) -> Sequence[Sample]:
        """At most `limit` in all for segmentation, or of each class for classification."""
        samples = self.dataset.splits["train"]
        if validation:
            samples = [*samples, *self.dataset.splits["val"]]
        if limit is None:
            return samples
        groups = defaultdict(list)
        for index in np.random.default_rng(seed).permutation(len(samples)).tolist():
            groups[int(samples[index].label()) if self.dataset.task == "classification" else 0].append(index)
        return [samples[index] for index in sorted(i for group in groups.values() for i in group[:limit])]

    def class_counts(self, samples: Sequence[Sample]) -> np.ndarray:
        counts = self.summary.splits["train"].class_counts
        if samples is self.dataset.splits["train"]:
            return counts
        labels = (sample.label() for sample in samples)
        return np.sum([np.bincount(label[label >= 0], minlength=len(counts)) for label in labels], axis=0)

    def default_graph(self, samples: Sequence[Sample]) -> tuple[KnowledgeGraph, str]:
        """Built from the labels of `samples` alone, with a sentence that says how."""
        key = tuple(samples)
        if key not in self._graphs:
            self._graphs[key] = default_graph(self.dataset.class_names, (sample.label() for sample in key))
        return self._graphs[key]


def prepare(dataset: Dataset, cache: PathLike | None = None) -> Prepared:
    """Checks the data and settles its validation split, once for any number of `train` calls.

    With `cache`, frozen features are kept in that folder, where later processes find them too.
    """
    return Prepared(dataset, cache)
