"""How well each format of drafts keeps a prediction's pixels, and how many corners its polygons have.

    python benchmarks/drafts.py write MODEL PHOTOS OUT    predicts, and reads the drafts with our readers
    python benchmarks/drafts.py theirs OUT                reads them with other people's

The second needs labelme, pycocotools and datumaro (CVAT's importer), in an environment without sgr-keras.
"""

import json
import logging
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image


def report(reader, out, masks):
    """`masks` yields each photo's stem, its mask, and the names that the mask's ids count."""
    own = json.loads((out / "classes.json").read_text())
    shares, right, total = [], np.zeros(len(own)), np.zeros(len(own))
    for stem, mask, names in masks:
        predicted = np.asarray(Image.open(out / "plain" / f"{stem}.png"))
        same = np.array([*(own.index(n) if n in own else -1 for n in names), -1])[mask] == predicted
        shares.append(same.mean())
        right += np.bincount(predicted[same], minlength=len(own))
        total += np.bincount(predicted.ravel(), minlength=len(own))
    kept = np.where(total > 0, right / np.maximum(total, 1), 1)
    print(
        f"{reader:22} {len(shares)} photos, mean {np.mean(shares):.2%}, worst photo {min(shares):.2%}, "
        f"worst class {kept.min():.1%} ({own[kept.argmin()]})"
    )


def write(model, photos, out):
    import sgr_keras as sgr
    from sgr_keras.reports.predictions import predict_photos

    out.mkdir(parents=True)
    (out / "classes.json").write_text(json.dumps(sgr.inference.load_predictor(model).names))
    for format in (None, "masks", "labelme", "coco"):
        start = time.process_time()
        count = predict_photos(
            model, [photos], out / (format or "plain"), format=format, overlays=False
        ).predicted
        print(f"{format or 'plain':22} {1000 * (time.process_time() - start) / count:.0f} ms of CPU a photo")
        if format:
            data = sgr.data.open_dataset(out / format)
            masks = ((Path(s.name).stem, s.label(), data.class_names) for s in data.splits["train"])
            report(f"{format}, ours", out, masks)
    shapes = [json.loads(path.read_text())["shapes"] for path in (out / "labelme").glob("*.json")]
    corners = [len(shape["points"]) for own in shapes for shape in own]
    print(
        f"Each has {len(corners) / len(shapes):.0f} polygons and {sum(corners) / len(shapes):.0f} corners. "
        f"The median polygon has {np.median(corners):.0f}, and the largest {max(corners)}."
    )


def by_labelme(folder, names):
    from labelme import utils
    from labelme._label_file import read_label_file

    for path in folder.glob("*.json"):
        label = read_label_file(str(path))
        size = utils.img_data_to_arr(label.image_data).shape
        ids = {name: number for number, name in enumerate(names, 1)}
        yield path.stem, utils.shapes_to_label(size, label.shapes, ids)[0], ["background", *names]


def by_pycocotools(path):
    from pycocotools.coco import COCO

    coco = COCO(path)
    names = ["background", *(coco.cats[number]["name"] for number in sorted(coco.cats))]
    for number, image in coco.imgs.items():
        parts = (coco.annToMask(item) * item["category_id"] for item in coco.imgToAnns[number])
        yield (
            Path(image["file_name"]).stem,
            sum(parts, np.zeros((image["height"], image["width"]), int)),
            names,
        )


def by_datumaro(path, format):
    import datumaro

    data = datumaro.Dataset.import_from(str(path), format)
    names = ["background", *(label.name for label in data.categories()[datumaro.AnnotationType.label])]
    for item in data:
        masks = [part for part in item.annotations if part.type == datumaro.AnnotationType.mask]
        yield item.id, sum(part.image.astype(int) * (int(part.label) + 1) for part in masks), names


def theirs(out):
    from loguru import logger

    logger.remove()
    logging.disable()
    names = json.loads((out / "classes.json").read_text())
    report("labelme, LabelMe", out, by_labelme(out / "labelme", names))
    report("coco, pycocotools", out, by_pycocotools(out / "coco/annotations/instances_default.json"))
    report(
        "coco, Datumaro", out, by_datumaro(out / "coco/annotations/instances_default.json", "coco_instances")
    )
    report("masks, Datumaro", out, by_datumaro(out / "masks", "voc_segmentation"))


if __name__ == "__main__":
    {"write": write, "theirs": theirs}[sys.argv[1]](*map(Path, sys.argv[2:]))
