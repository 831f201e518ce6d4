"""From 72 masks of clothing: how much better drafts with tags are than plain predictions.

Usage: drafts_from_tags.py CACHE [SEED ...]. The seed also chooses the masks.
"""

import sys
from dataclasses import replace

import numpy as np
from scarce import clothing, shown

import sgr_keras as sgr
from sgr_keras.inference.tagged import TaggedPredictor
from sgr_keras.metrics import ConfusionMatrix

MASKS = 72
dataset = clothing()


def trained(samples, seed, **settings):
    data = sgr.training.prepare(
        replace(dataset, splits={"train": samples, "val": dataset.splits["val"]}), sys.argv[1]
    )
    recipe = sgr.training.Settings(seed=seed, frozen={"validate_every": 1000}, **settings)
    result = sgr.training.train(data, recipe, quiet=True)
    return sgr.inference.load_predictor(result.model), result.metrics["miou"]


def drafts_miou(predictor):
    tagged, confusion = (
        TaggedPredictor(predictor, dataset.class_names[1:]),
        ConfusionMatrix(dataset.class_names),
    )
    for sample in dataset.splits["val"]:
        tags = [name for name in shown(dataset, sample) if name != "background"]
        confusion.update(sample.label(), tagged.predict(sample.image(), tags).ids)
    return confusion.miou


for seed in map(int, sys.argv[2:] or range(3)):
    order = [
        dataset.splits["train"][i]
        for i in np.random.default_rng(seed).permutation(len(dataset.splits["train"]))
    ]
    first = order[:MASKS]
    predictor, plain = trained(first, seed)
    print(
        f"seed {seed}, validation: plain {plain:.2%}, drafts with tags {drafts_miou(predictor):.2%}",
        flush=True,
    )
    teacher, _ = trained(first, seed, backbone="dinov2_small")
    print(f"  the teacher's drafts with tags {drafts_miou(teacher):.2%}", flush=True)
