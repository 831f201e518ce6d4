"""Chooses the photos that an export is calibrated and checked on. Test photos are never among them."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from sgr_keras.data import Dataset, Sample, open_dataset
from sgr_keras.data.identity import KnownPhotos
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.inference.description import Description
from sgr_keras.inference.evaluation import choose_split
from sgr_keras.preprocessing import Size, Tile, as_channels, resize_mask
from sgr_keras.tasks.labels import Terms

Example = tuple[np.ndarray, ArrayLike | None]  # A photo, and its mask, its class id or None.

UNSIZED_CHECK = (224, 224)  # For a model that names no size.
GENERATED_PHOTOS = 4
# The fewest and the most inputs. Inputs of this many pixels or more get the fewest.
CALIBRATION_INPUTS, CHECK_INPUTS = (64, 256), (200, 1000)
_LARGE_INPUT = 360 * 480


@dataclass(frozen=True)
class CheckPhotos:
    examples: Iterable[Example]
    generated: bool = False
    terms: Terms | None = None  # What the labels' ids mean, if not the model's classes.
    names_assumed: bool = False  # The model names no classes, and was given the data's.


def opened(data: Dataset | PathLike, described: Description) -> Dataset:
    """The data without its test split, and with the validation split that `sgr evaluate` would score."""
    dataset = open_dataset(data) if isinstance(data, str | os.PathLike) else data
    if dataset.task != described.task.name:
        raise InputError(f"The model is for {described.task.name}, but the data is for {dataset.task}.")
    dataset = dataset.with_white(described.preprocessing.white)
    chosen = choose_split(dataset, None, has_record=bool(described.trained_on))
    if chosen.split != "val":
        raise InputError(
            "The data has no validation photos, and too few training photos to hold some out. "
            "Test photos are never used to tune an export."
        )
    held_out = set(chosen.samples)
    train = [sample for sample in dataset.splits.get("train", ()) if sample not in held_out]
    return replace(dataset, splits={"train": train, "val": chosen.samples})


def check_photos(
    samples: Iterable[Example] | None, dataset: Dataset | None, described: Description
) -> CheckPhotos:
    """The caller's own samples, or else some of the validation split, or else generated pictures."""
    if samples is not None:
        return CheckPhotos(_cleaned(photo, label, described) for photo, label in samples)
    if dataset is None:
        size = described.preprocessing.window or described.preprocessing.size or UNSIZED_CHECK
        return CheckPhotos(((photo, None) for photo in _generated(size, described.channels)), generated=True)
    terms, val = (
        Terms.between(dataset.class_names, described.class_names, described.graph),
        dataset.splits["val"],
    )
    tiles_a_photo = len(_tiles(val[0].image(), described))
    chosen = _spread(val, max(GENERATED_PHOTOS, _input_count(CHECK_INPUTS, described) // tiles_a_photo))
    trained_on = KnownPhotos.from_text(described.trained_on)

    def example(sample: Sample) -> Example:
        key, photo = sample.key_and_image()
        # A photo that the model trained on, or a draft, can show a difference, but its score would flatter.
        is_fair = key not in trained_on and not sample.drafted
        return _cleaned(photo, terms.of_label[sample.label()] if is_fair else None, described)

    return CheckPhotos(map(example, chosen), terms=terms)


def calibration_inputs(
    photos: Iterable[np.ndarray] | None, dataset: Dataset | None, described: Description
) -> list[np.ndarray]:
    """Inputs as the file will get them, from the caller's own photos or else from the training split."""
    wanted = _input_count(CALIBRATION_INPUTS, described)
    examples: Iterable[Example]
    if photos is not None:
        examples = [(photo, None) for photo in photos]
        count = len(examples)
    else:
        chosen: Sequence[Sample] = _spread(dataset.splits.get("train", ()), wanted) if dataset else ()
        examples, count = ((sample.image(), sample.label()) for sample in chosen), len(chosen)
    if not count:
        raise InputError(
            "This kind of file needs training photos to measure ranges on. dynamic and float16 do not."
        )
    inputs, random = [], np.random.default_rng(0)
    for given_photo, given_label in examples:
        photo, label = _cleaned(given_photo, given_label, described)
        if photo.shape[-1] < described.channels:
            raise InputError(
                "Calibration must see all four channels. In Python, give such photos as `calibration`."
            )
        tiles = _tiles(photo, described)
        tiles = [tiles[index] for index in random.permutation(len(tiles))]
        if label is not None and len(tiles) > 1:
            # Most tiles show only background, and ranges measured on those would clip the objects.
            class_counts = [len(np.unique(tile.mask(label))) for tile in tiles]
            tiles = [tiles[index] for index in np.argsort(class_counts)[::-1]]
        taken = tiles[: math.ceil(wanted / count)]
        inputs += [as_channels(tile.pixels(photo), described.channels) for tile in taken]
    return inputs


def _tiles(photo: np.ndarray, described: Description) -> list[Tile]:
    return described.task.tiles(described.preprocessing, photo.shape[:2])


def _input_count(limits: tuple[int, int], described: Description) -> int:
    fewest, most = limits
    pixels = math.prod(described.preprocessing.size or UNSIZED_CHECK)
    return min(most, max(fewest, fewest * _LARGE_INPUT // pixels))


def _spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spaced, since data sets are sorted by class or by scene."""
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]


def _cleaned(
    photo: ArrayLike, label: ArrayLike | None, described: Description
) -> tuple[np.ndarray, np.ndarray | None]:
    """The photo in whole numbers, as a camera gives them, and the label at the photo's size."""
    pixels = np.asarray(photo)
    if pixels.ndim != 3 or pixels.shape[-1] not in (3, described.channels):
        raise InputError(
            f"Each photo must have shape [height, width, {described.channels}]; got {pixels.shape}."
        )
    if pixels.dtype != np.uint8:
        if 0 < pixels.max() <= 1:
            raise InputError(
                "Photos must be in 0–255, and one is in 0–1. Put a Rescaling layer in the model."
            )
        pixels = np.rint(pixels).clip(0, 255).astype(np.uint8)
    if pixels.shape[-1] == 1:
        pixels = pixels.repeat(3, axis=-1)
    if label is None:
        return pixels, None
    label = np.asarray(label)
    if label.ndim != described.task.label_rank:
        raise InputError(f"Each label must have {described.task.label_rank} axes; got shape {label.shape}.")
    return pixels, described.task.moved(label, lambda mask: resize_mask(mask, pixels.shape[:2]))


def _generated(size: Size, channels: int) -> Iterator[np.ndarray]:
    """Overlapping shapes of all sizes under grain: the "dead leaves" model of a photo's statistics."""
    random, (height, width) = np.random.default_rng(0), size
    for _ in range(GENERATED_PHOTOS):
        picture = Image.new("RGB", (width, height), (128, 128, 128))
        pen = ImageDraw.Draw(picture)
        for radius in max(size) * np.geomspace(0.5, 0.01, 120):
            x, y = random.uniform(0, width), random.uniform(0, height)
            colour = (random.uniform(20, 235) + random.normal(0, 25, 3)).clip(0, 255).astype(int)
            shape = pen.ellipse if random.random() < 0.5 else pen.rectangle
            shape((x - radius, y - radius, x + radius, y + radius), tuple(colour))
        grainy = np.asarray(picture) + random.normal(0, 3, (height, width, 3))
        photo = np.rint(grainy).clip(0, 255).astype(np.uint8)
        yield np.dstack([photo, photo[::-1, :, 0]]) if channels == 4 else photo
