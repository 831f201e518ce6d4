"""A photo's way into an exported model and back, as the model's `sgr.json` describes it.

The three examples share this file. It needs only numpy and pillow, and is meant to be ported to your app.
Sizes are (height, width).
"""

import itertools
import json
import math
import zipfile

import numpy as np
from PIL import Image, ImageOps

BILINEAR = Image.Resampling.BILINEAR


def packed_description(tflite_path):
    with zipfile.ZipFile(tflite_path) as archive:
        return json.loads(archive.read("sgr.json"))


def setting(description, name):
    """`size`, `fit`, `window` or `white`. Version 1 files have only a size, and stretch."""
    return description.get("preprocessing", {"size": description["input_size"]}).get(name)


def read_photo(path, description):
    photo = ImageOps.exif_transpose(Image.open(path))
    if photo.mode[0] in "IF":  # Grey, in more than 8 bits. Pillow cannot read such photos in colour.
        levels = np.asarray(photo, np.float32) * (255 / (setting(description, "white") or 65535))
        photo = Image.fromarray(levels.clip(0, 255).round().astype(np.uint8))
    return photo.convert("RGB")


def model_input(photo, description):
    """A photo or tile as uint8 pixels, and the shares of their height and width that are not padding."""
    height, width = shown = setting(description, "size") or (photo.height, photo.width)
    canvas = Image.new("RGB", (width, height))
    if setting(description, "fit") == "pad":
        # A tile that is smaller than the window keeps the window's scale.
        reach = setting(description, "window") or (photo.height, photo.width)
        scale = min(height / reach[0], width / reach[1])
        shown = max(1, round(photo.height * scale)), max(1, round(photo.width * scale))
        canvas = Image.new("RGB", (width, height), tuple(description["export"]["padding"]))
    canvas.paste(photo.resize((shown[1], shown[0]), BILINEAR), (0, 0))
    channels = description.get("channels", 3)
    pixels = np.atleast_3d(canvas.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels]))
    return pixels, (shown[0] / height, shown[1] / width)


def spans(length, window, overlap):
    """Along one side, each tile's start and stop, and those of the part whose answers are kept."""
    window = min(window, length)
    count = 1 + math.ceil((length - window) / max(1, int(window * (1 - overlap))))
    starts = [round(start) for start in np.linspace(0, length - window, count)]
    cuts = [
        0,
        *((start + window + following) // 2 for start, following in itertools.pairwise(starts)),
        length,
    ]
    return [(start, start + window, cuts[i], cuts[i + 1]) for i, start in enumerate(starts)]


def best_classes(scores, covered, size):
    """Enlarges the covered part of scores [h, w, C] to `size`, and takes the best class for each pixel."""
    box = (0, 0, scores.shape[1] * covered[1], scores.shape[0] * covered[0])
    classes, best = np.zeros(size, np.uint16), np.full(size, -np.inf, np.float32)
    for index in range(scores.shape[-1]):
        plane = Image.fromarray(scores[..., index].astype(np.float32))
        plane = np.asarray(plane.transform((size[1], size[0]), Image.Transform.EXTENT, box, BILINEAR))
        classes[plane > best] = index
        best = np.maximum(best, plane)
    return classes


def segment(photo, description, run):
    """The photo's mask. `run` takes the pixels of one input, and gives its logits [h, w, C]."""
    window = setting(description, "window") or (photo.height, photo.width)
    overlap = description["export"].get("overlap", 0)
    mask = np.zeros((photo.height, photo.width), np.uint16)
    for top, bottom, first_row, end_row in spans(photo.height, window[0], overlap):
        for left, right, first_column, end_column in spans(photo.width, window[1], overlap):
            pixels, covered = model_input(photo.crop((left, top, right, bottom)), description)
            classes = best_classes(run(pixels), covered, (bottom - top, right - left))
            kept = classes[first_row - top : end_row - top, first_column - left : end_column - left]
            mask[first_row:end_row, first_column:end_column] = kept
    return mask


def answer(photo, description, run):
    """A segmenter's mask, or a classifier's class."""
    if description["task"] == "segmentation":
        return segment(photo, description, run)
    return run(model_input(photo, description)[0]).argmax()


def as_logits(probabilities):
    return np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))


def show(classes, description, mask_path=None):
    for index, count in zip(*np.unique(classes, return_counts=True), strict=True):
        print(f"{description['class_names'][index]}\t{count / classes.size:.1%}")
    if mask_path:
        Image.fromarray(np.atleast_2d(classes).astype(np.uint16)).save(mask_path)
