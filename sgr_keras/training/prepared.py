"""Checked data sets, and the work on them that several runs can share."""

import copy
import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from sgr_keras import tasks
from sgr_keras.data import Dataset, Sample, Summary, open_dataset
from sgr_keras.data.shelf import Shelf
from sgr_keras.data.splits import prepare_splits, without_copies
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.preprocessing import Size

Datasets = Dataset | PathLike | Sequence[Dataset | PathLike] | Mapping[str, Dataset | PathLike]
FEATURE_MEMORY_BYTES = 512 * 2**20
_WIDEST_WHITES = 5  # Dim 12-bit photos pass for 10-bit ones. Scales further apart are of another kind.


class Prepared:
    """Checked data sets, with their splits settled. `prepare` makes this, from paths too.

    Args:
        named: the data sets, by the names that messages and scores use for them.
        cache: a folder that keeps frozen features.

    Attributes:
        sets: each data set's summary, by name.
        labelled: those of them that have splits.
        teaching: those of them that are more than a test split.

    Example:
        >>> list(sgr.training.Prepared({"streets": sgr.data.open_dataset("photos")}).labelled)
        ['streets']
    """

    def __init__(self, named: Mapping[str, Dataset], cache: PathLike | None = None) -> None:
        self.sets = dict(zip(named, without_copies(_settled(named)), strict=True))
        self.labelled = {name: summary for name, summary in self.sets.items() if summary.splits}
        self._check()
        self.teaching = {name: s for name, s in self.labelled.items() if not _is_only_tested(s.dataset)}
        self.summary = next(iter(self.teaching.values()))
        self.dataset, self.task = self.summary.dataset, tasks.named(self.summary.dataset.task)
        self.cache, self.shelf = cache, Shelf(FEATURE_MEMORY_BYTES)
        self.size_of = {s: size for summary in self.sets.values() for s, size in summary.size_of.items()}
        self.keys = {s: key for summary in self.sets.values() for s, key in summary.keys.items()}

    def _check(self) -> None:
        if not any("train" in summary.splits for summary in self.labelled.values()):
            has_drafts = any(sample.drafted for sample in self._given_unmasked)
            why = "Unedited drafts count as photos without masks. " if has_drafts else ""
            raise InputError(
                f"Some photos need masks or class folders, to learn from and to validate on. {why}"
                "Give their folder too: sgr train LABELLED OTHERS"
            )
        kinds = {summary.dataset.task: name for name, summary in self.labelled.items()}
        if len(kinds) > 1:
            found = " and ".join(f"{name} is for {task}" for task, name in kinds.items())
            raise InputError(f"One model cannot learn from both: {found}.")
        for name, summary in self.labelled.items():
            if "val" in summary.splits and not summary.splits["val"].class_counts.any():
                raise InputError(f"Every pixel of the validation split of {name} is ignored.")

    def about(self, name: str, sentence: str) -> str:
        """The sentence, with the set that it is about if there are several."""
        return f"In {name}: {sentence}" if len(self.sets) > 1 else sentence

    def warnings(self) -> list[str]:
        return [f"Warning: {self.about(name, w)}" for name, s in self.sets.items() for w in s.warnings]

    @cached_property
    def fingerprint(self) -> str:
        parts = [summary.dataset.fingerprint() for summary in self.sets.values()]
        parts += [ascii((self.keys[sample], sample.tags)) for sample in self._given_unmasked]
        return parts[0] if len(parts) == 1 else hashlib.sha256("".join(parts).encode()).hexdigest()[:32]

    @cached_property
    def unmasked(self) -> list[Sample]:
        """The photos that no set has a label for, each once. Drafts are often given beside their photos."""
        labelled = {self.keys[sample] for samples in self.training_samples().values() for sample in samples}
        copies = defaultdict(list)
        for sample in self._given_unmasked:
            copies[self.keys[sample]].append(sample)
        return [_best_tagged(samples) for key, samples in copies.items() if key not in labelled]

    def for_version(self, version: int) -> Self:
        """As a recipe of this version sees it. Before version 3, a photo given twice was taught twice."""
        if version >= 3:
            return self
        earlier = copy.copy(self)
        earlier.unmasked = self._given_unmasked
        return earlier

    @property
    def _given_unmasked(self) -> list[Sample]:
        return [sample for summary in self.sets.values() for sample in summary.dataset.unmasked]

    @property
    def white(self) -> float | None:
        return next((summary.white for summary in self.sets.values() if summary.white), None)

    def training_samples(
        self, limit: int | None = None, seed: int = 0, validation: bool = False
    ) -> dict[str, Sequence[Sample]]:
        """For each teaching set, at most `limit`: in all for masks, and of each class for class folders."""
        chosen = {}
        for name, summary in self.teaching.items():
            samples = summary.dataset.splits.get("train", ())
            if validation:
                samples = [*samples, *summary.dataset.splits.get("val", ())]
            chosen[name] = samples if limit is None else self._limited(summary, samples, limit, seed)
        return chosen

    def _limited(self, summary: Summary, samples: Sequence[Sample], limit: int, seed: int) -> list[Sample]:
        strata = defaultdict(list)
        for index in np.random.default_rng(seed).permutation(len(samples)).tolist():
            strata[self.task.stratum(summary.classes_in[samples[index]])].append(index)
        return [samples[index] for index in sorted(i for group in strata.values() for i in group[:limit])]

    @property
    def photo_sizes(self) -> list[Size]:
        """Of the photos that can be trained on."""
        labelled = [sample for samples in self.training_samples().values() for sample in samples]
        return [self.size_of[sample] for sample in (*labelled, *self.unmasked)]


def _best_tagged(copies: Sequence[Sample]) -> Sample:
    """The first with tags. Drafts come last, since their tags date from when they were made."""
    tagged = [sample for sample in copies if sample.tags is not None]
    return min(tagged, key=lambda sample: sample.drafted, default=copies[0])


def _is_only_tested(dataset: Dataset) -> bool:
    return {"test"}.issuperset(dataset.splits)


def _settled(named: Mapping[str, Dataset]) -> list[Summary]:
    """Each set's summary. A model has one scale for photos of more than 8 bits, so the sets share it."""

    def settle(name: str, dataset: Dataset) -> Summary:
        try:
            return prepare_splits(dataset, need_validation=not _is_only_tested(dataset))
        except InputError as error:
            raise InputError(f"In {name}: {error}" if len(named) > 1 else str(error)) from None

    summaries = {name: settle(name, dataset) for name, dataset in named.items()}
    whites = {name: summary.white for name, summary in summaries.items() if summary.white}
    white = max(whites.values(), default=0)
    for name in (name for name in whites if whites[name] != white):
        was_given = any(sample.white for sample in named[name].all_samples())
        if was_given or white > _WIDEST_WHITES * whites[name]:
            found = " and ".join(f"{value:,g} in {where}" for where, value in whites.items())
            raise InputError(f"White is {found}, and a model has one scale. Save the photos at one depth.")
        summaries[name] = settle(name, named[name].with_white(white))
    return list(summaries.values())


def _by_name(datasets: Datasets, format: str | None) -> dict[str, Dataset]:
    named: Mapping[str, object]
    if isinstance(datasets, Mapping):
        named = datasets
    else:
        several: Sequence[object] = datasets if isinstance(datasets, list | tuple) else [datasets]
        named = {
            os.fspath(each) if isinstance(each, str | os.PathLike) else f"set {number}": each
            for number, each in enumerate(several, 1)
        }
    opened = {}
    for name, each in named.items():
        if not isinstance(each, Dataset | str | os.PathLike):
            raise InputError(
                "`dataset` must be a path, or come from sgr.data.open_dataset, from_arrays or "
                f"from_tf_dataset; got a {type(each).__name__}."
            )
        opened[name] = each if isinstance(each, Dataset) else open_dataset(each, format)
    return opened


def prepare(dataset: Datasets, cache: PathLike | None = None, format: str | None = None) -> Prepared:
    """Checks the data and settles its validation splits, once for any number of `train` calls.

    Args:
        dataset: one data set or its path, or several as a list or as a dict by name.
        cache: a folder that keeps frozen features, where later processes find them too.
        format: that of the paths, in place of detecting it.

    Returns:
        What `train` takes in place of the data. Runs on it share their frozen features.

    Example:
        >>> data = sgr.training.prepare("photos")
        >>> data.task.name, list(data.dataset.splits)
        ('segmentation', ['train', 'val'])
    """
    return Prepared(_by_name(dataset, format), cache)
