"""Pixel counts of published samples, against decodings that share no code with the readers."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools.coco import COCO

from sgr_keras.data import check_dataset, open_dataset
from sgr_keras.data.formats.published import CITYSCAPES_IDS


def counted(folder, format):
    """Pixels by class name, with None for the ignored."""
    summary = check_dataset(open_dataset(folder))
    assert (summary.dataset.format, summary.problems) == (format, [])
    counts = Counter()
    for split in summary.to_dict()["splits"].values():
        counts.update({**split["pixels"], None: split["ignored_pixels"]})
    return +counts


def histogram(paths, names):
    counts = Counter()
    for path in paths:
        for value, count in enumerate(Image.open(path).histogram()):
            counts[names.get(value)] += count
    return +counts


def test_voc(real_data):
    names = dict(enumerate((real_data / "labels/voc2012_names.txt").read_text().split()))
    folder = real_data / "formats/voc"
    assert counted(folder, "voc") == histogram(folder.glob("SegmentationClass/*"), names)


def test_ade20k(real_data):
    folder = real_data / "formats/ade20k"
    rows = csv.DictReader((folder / "objectInfo150.txt").read_text().splitlines(), delimiter="\t")
    names = {int(row["Idx"]): row["Name"].split(",")[0].strip() for row in rows}
    assert counted(folder, "ade20k") == histogram(folder.glob("annotations/*/*"), names)


def test_coco_stuff(real_data):
    lines = (real_data / "labels/cocostuff_labels.txt").read_text().splitlines()
    names = dict(enumerate(line.split(": ")[1] for line in lines[1:]))
    folder = real_data / "formats/cocostuff"
    assert counted(folder, "coco-stuff") == histogram(folder.glob("annotations/*/*"), names)


def test_colour_masks(real_data):
    folder = real_data / "formats/colour-masks"
    rows = map(str.split, (folder / "label_colors.txt").read_text().splitlines())
    names = {tuple(map(int, row[:3])): row[3] for row in rows if row[3] != "Void"}
    expected = Counter()
    for path in folder.glob("labels/*"):
        for count, colour in Image.open(path).convert("RGB").getcolors():
            expected[names.get(colour)] += count
    assert counted(folder, "colour-masks") == expected


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco(real_data):
    folder = real_data / "formats/coco"
    things, stuff = (COCO(folder / f"annotations/{kind}_train2017.json") for kind in ("instances", "stuff"))
    expected = Counter()
    for number, image in things.imgs.items():
        free = np.ones((image["height"], image["width"]), bool)
        for coco in (things, stuff):  # from the top down: a pixel goes to the first mask that claims it
            masks = [
                (coco.annToMask(a) > 0, coco.cats[a["category_id"]]["name"]) for a in coco.imgToAnns[number]
            ]
            for inside, name in sorted(masks[::-1], key=lambda mask: mask[0].sum()):
                expected[None if name == "other" else name] += int((inside & free).sum())
                free &= ~inside
        expected[None] += int(free.sum())
    assert counted(folder, "coco") == +expected


def test_labelme(real_data):
    folder, expected = real_data / "formats/labelme", Counter()
    for path in folder.glob("*.json"):
        document = json.loads(path.read_text())
        names = np.full((document["imageHeight"], document["imageWidth"]), "background", object)
        for shape in document["shapes"]:
            inside = Image.new("1", names.shape[::-1])
            ImageDraw.Draw(inside).polygon(list(map(tuple, shape["points"])), fill=1, outline=1)
            names[np.asarray(inside)] = None if shape["label"] == "__ignore__" else shape["label"]
        expected.update(names.ravel().tolist())
    assert counted(folder, "labelme") == expected


def test_cityscapes_ids_match_the_published_table(real_data):
    rows = csv.DictReader((real_data / "labels/cityscapes_labels.csv").read_text().splitlines())
    scored = {int(row["train_id"]): int(row["id"]) for row in rows if row["ignore_in_eval"] == "False"}
    assert dict(enumerate(CITYSCAPES_IDS)) == scored
