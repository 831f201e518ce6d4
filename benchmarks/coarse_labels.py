"""CamVid's 32 classes from 40 fine masks: alone, joined with the 11-class set, and with a second head for it.

Every row takes the same number of steps.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import yaml
from keras import ops
from scarce import DATA

import sgr_keras as sgr

FINE_MASKS = 40
# The 11-class set uses these names more broadly than the 32-class one.
BROADER = {
    "building": "building or wall",
    "road": "roadway",
    "sidewalk": "pavement",
    "tree": "vegetation",
    "car": "motor vehicle",
    "bicyclist": "rider",
}


def fine_set():
    photos, masks = DATA / "camvid", DATA / "camvid-32-masks"
    description = {
        "photos": [str(photos / split) for split in ("train", "val", "test")],
        "labels": str(masks),
        "classes": str(masks / "classes.txt"),
        "only": str(masks),
    }
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "dataset.yaml").write_text(yaml.safe_dump(description))
        dataset = sgr.data.open_dataset(folder)
    train = dataset.splits["train"]
    chosen = [train[i] for i in sorted(np.random.default_rng(0).permutation(len(train))[:FINE_MASKS])]
    return replace(dataset, splits={**dataset.splits, "train": chosen})


def coarse_set(rename):
    dataset = sgr.data.open_dataset(DATA / "camvid")
    # Only the fine set is scored, so one photo is enough to validate this one.
    splits = {"train": dataset.splits["train"], "val": dataset.splits["val"][:1]}
    return replace(dataset, class_names=list(map(rename, dataset.class_names)), splits=splits)


def two_heads(fine_count):
    """A loss with a softmax of its own for each set's classes."""

    class TwoHeads(sgr.models.LabelLoss):
        def call(self, labels, logits):
            is_coarse = ops.max(labels, axis=(1, 2)) >= fine_count
            other = ops.not_equal(is_coarse[:, None], ops.arange(logits.shape[-1]) >= fine_count)
            return super().call(labels, logits - 1e4 * ops.cast(other, logits.dtype)[:, None, None])

    return TwoHeads


def with_second_head(data, settings):
    fine, coarse = (summary.dataset.class_names for summary in data.labelled.values())
    graph = sgr.KnowledgeGraph.unconnected([*fine, *coarse])
    with mock.patch.object(sgr.models, "LabelLoss", two_heads(len(fine))):
        model = sgr.training.train(data, settings.updated(variant="none"), graph=graph, quiet=True).model
    bias = model.head.get_layer("logits").bias
    bias.assign_sub(1e4 * (np.arange(len(graph)) >= len(fine))[:, None])  # Only the fine head answers.
    return model


def with_graph(data, settings):
    return sgr.training.train(data, settings.updated(graph="camvid-32"), quiet=True).model


def without_teacher(data, settings):
    return with_graph(data, settings.updated(teacher="none"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache")
    parser.add_argument("split", choices=["val", "test"])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    parser.add_argument("--rows", nargs="+")
    options = parser.parse_args()
    cache, split = options.cache, options.split
    fine = fine_set()
    rows = {
        "joined": (with_graph, [fine, coarse_set(lambda name: BROADER.get(name.lower(), name))]),
        "no teacher": (without_teacher, [fine, coarse_set(lambda name: BROADER.get(name.lower(), name))]),
        "second head": (with_second_head, [fine, coarse_set(lambda name: f"coarse {name}")]),
        "alone": (with_graph, [fine]),
    }
    rows = {row: rows[row] for row in options.rows or rows}
    prepared = {row: sgr.training.prepare(datasets, cache) for row, (_, datasets) in rows.items()}
    for seed in options.seeds:
        frozen = {"epochs": 12, "steps_per_epoch": 51, "validate_every": 12}
        settings = sgr.training.Settings(seed=seed, frozen=frozen, finetune={"enabled": False})
        for row, (train, _) in rows.items():
            predictor = sgr.inference.load_predictor(train(prepared[row], settings))
            print(
                f"seed {seed}, {row}: {sgr.inference.evaluate(predictor, fine, split)['miou']:.2%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
