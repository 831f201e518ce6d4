"""Real data sets with some of their masks taken away, for the benchmarks of learning from tags."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from sgr_keras.data import open_dataset

DATA = Path(os.environ["SGR_TEST_DATA"])


def shown(dataset, sample):
    return [dataset.class_names[i] for i in np.unique(sample.label()) if i >= 0]


def with_tags_for(dataset, hidden):
    """The training photos in `hidden` lose their masks, and keep the names of the classes in them as tags."""
    train, hidden = dataset.splits["train"], set(hidden)
    tagged = [
        replace(sample, tags=tuple(name for name in shown(dataset, sample) if name != "background"))
        for sample in train
        if sample in hidden
    ]
    masked = [sample for sample in train if sample not in hidden]
    return replace(dataset, splits={**dataset.splits, "train": masked}, unmasked=tagged)


def without_classes(dataset, names):
    """No mask shows these classes: every training photo that has one keeps only its tags."""
    train = dataset.splits["train"]
    return with_tags_for(dataset, [sample for sample in train if set(shown(dataset, sample)) & set(names)])


def with_masks_for(dataset, count, seed):
    train = dataset.splits["train"]
    return with_tags_for(
        dataset, [train[i] for i in np.random.default_rng(seed).permutation(len(train))[count:]]
    )


def clothing():
    """Clothing Co-Parsing, with Fashionista as its test split."""
    dataset, test = open_dataset(DATA / "clothing"), open_dataset(DATA / "fashionista")
    assert dataset.class_names == test.class_names
    return replace(dataset, splits={**dataset.splits, "test": test.splits["test"]})


def car_parts():
    return open_dataset(DATA / "car-parts").with_validation()
