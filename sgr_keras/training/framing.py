"""Chooses how photos reach the model: at what size, and whole or in tiles."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sgr_keras.data import Sample
from sgr_keras.lists import listed
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import Preprocessing, Size
from sgr_keras.preprocessing.plan import Fit
from sgr_keras.training.prepared import Prepared
from sgr_keras.training.settings import LONGEST_SIDE, Settings

SMALLEST_SIDE = 32
# In pixels of the model's input. The decoders answer at a stride of 4, so a thinner object is mostly lost.
_THINNEST_SEEN, _THICKNESS_WANTED = 2.5, 8
_LEAST_GAIN = 2  # Tiles must show objects this many times larger, since they cost passes and context.
_SHARE_OF_CLASSES_LOST = 1 / 5
_MASKS_MEASURED = 32
_MOST_TILES = 1000  # in an epoch, unless there are more photos than that


class Framing(NamedTuple):
    preprocessing: Preprocessing
    note: str  # what to tell the user, if anything


def choose_framing(data: Prepared, settings: Settings) -> Framing:
    """Whatever the settings leave open is chosen from the photos and masks."""
    height, width = np.median(data.photo_sizes, axis=0).astype(int).tolist()
    if len(set(data.photo_sizes)) > 1 and settings.version > 1:  # Adding photos then seldom changes it.
        height, width = (16 * max(1, round(side / 16)) for side in (height, width))
    window = None if settings.window == "none" else settings.window
    size = settings.size or _input_size(data, settings, window or (height, width))
    fit = settings.fit or ("pad" if window else _fit(data, settings))
    whole = Preprocessing(size, fit, window, data.white)
    if settings.size or settings.window or settings.version == 1 or not data.task.has_masks:
        return Framing(whole, "")

    scale = float(np.median([whole.seen_size(photo)[0] / photo[0] for photo in data.photo_sizes]))
    thickness = _thickness_by_class(data) if scale * _LEAST_GAIN <= 1 else {}
    lost = {name: pixels for name, pixels in thickness.items() if pixels * scale < _THINNEST_SEEN}
    if not lost:
        return Framing(whole, "")
    wanted = min(1.0, _THICKNESS_WANTED / float(np.median(list(lost.values()))))
    side = 32 * (math.isqrt(data.task.most_pixels) // 32)
    reach = round(side / wanted)
    cause = f"Objects of {listed(lost, 5)} would not survive shrinking the photos to {scale:.0%}"
    if len(lost) < _SHARE_OF_CLASSES_LOST * len(thickness):
        return Framing(whole, f"{cause}. If they matter most, train on tiles: --set window={reach}")
    tiled = Preprocessing((side, side), "pad", (reach, reach), data.white)
    return Framing(tiled, f"{cause}, so the model sees tiles, at {wanted:.0%}.")


def mentions(preprocessing: Preprocessing, size: Size, photos: int) -> int:
    """How often an epoch shows a photo of this size: about once for each tile that fits in it."""
    if not preprocessing.window:
        return 1
    tiles = math.prod(size) / math.prod(preprocessing.window)
    return max(1, min(round(tiles), _MOST_TILES // photos))


def _fit(data: Prepared, settings: Settings) -> Fit:
    """Cameras seldom take squares. Photos that all are have been stretched, so new ones must be too."""
    if settings.version == 1 or all(height == width for height, width in data.photo_sizes):
        return "stretch"
    return data.task.recipe.get("fit", "pad")


def _input_size(data: Prepared, settings: Settings, photo_size: Size) -> Size:
    pixels, task = math.prod(photo_size), data.task
    fewest = task.fewest_pixels_pretrained if settings.is_pretrained else 0
    wanted = min(max(pixels, fewest), task.most_pixels)
    sides = [16 * round(side * math.sqrt(wanted / pixels) / 16) for side in photo_size]
    height, width = np.clip(photo_size if wanted == pixels else sides, SMALLEST_SIDE, LONGEST_SIDE).tolist()
    return height, width


def _thickness_by_class(data: Prepared) -> dict[str, float]:
    """Twice a class's area over its outline, in the photos' pixels. For a line, that is its width."""
    thickness: dict[str, float] = {}
    for name, samples in data.training_samples().items():
        summary = data.labelled[name]
        names, chosen = summary.dataset.class_names, _showing_each_class(samples, summary.classes_in)
        measures = in_parallel(lambda sample: _areas_and_outlines(sample.label(), len(names)), chosen)  # noqa: B023
        areas, outlines = sum(measures, np.zeros((2, len(names))))
        thickness |= {names[i]: 2 * areas[i] / outlines[i] for i in np.flatnonzero(outlines).tolist()}
    return thickness


def _showing_each_class(
    samples: Sequence[Sample], classes_in: Mapping[Sample, Sequence[int]]
) -> list[Sample]:
    """An even spread of the samples, and one for each class."""
    spread = samples[:: max(1, len(samples) // _MASKS_MEASURED)]
    by_class = {class_id: sample for sample in (*samples, *spread) for class_id in classes_in[sample]}
    return list(dict.fromkeys([*spread, *by_class.values()]))


def _areas_and_outlines(mask: np.ndarray, count: int) -> np.ndarray:
    def tally(ids: np.ndarray) -> np.ndarray:
        return np.bincount(ids[ids >= 0], minlength=count)

    outlines = np.zeros(count)
    for before, after in ((mask[:-1], mask[1:]), (mask[:, :-1], mask[:, 1:])):
        differs = before != after
        outlines += tally(before[differs]) + tally(after[differs])
    # Steps along rows and columns overstate a slanted outline by 4/π on average.
    return np.stack([tally(mask.ravel()), outlines * math.pi / 4])
