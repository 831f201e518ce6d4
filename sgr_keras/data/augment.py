"""Random changes made to a photo and its mask together, with one resampling."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sgr_keras.data.dataset import IGNORE
from sgr_keras.data.images import Size, nearest
from sgr_keras.errors import InputError

PADDING = (124, 116, 104)  # ImageNet's mean, which the models normalise to zero
_LEVELS = np.arange(256, dtype=np.float32) / 255


@dataclass(frozen=True)
class Augmentation:
    """The photo is resized to the model's size, scaled, and cropped; what the crop lacks is ignored.

    crop: (height, width) of the result; the model's size if None.
    scale: the range of the zoom, drawn evenly in its logarithm.
    flip: mirror half of the photos, left to right.
    colour: how far brightness, contrast and gamma vary, from 0 to 1; white balance varies a quarter as far.
    """

    crop: Size | None = None
    scale: tuple[float, float] = (0.75, 1.5)
    flip: bool = True
    colour: float = 0.2

    def __post_init__(self) -> None:
        if self.crop is not None and (len(self.crop) != 2 or min(self.crop) < 1):
            raise InputError(f"`crop` must be a positive (height, width); got {self.crop!r}.")
        if len(self.scale) != 2 or not 0 < self.scale[0] <= self.scale[1] < math.inf:
            raise InputError(f"`scale` must be (low, high) with 0 < low <= high; got {self.scale!r}.")
        if not 0 <= self.colour <= 1:
            raise InputError(f"`colour` must lie between 0 and 1; got {self.colour!r}.")

    def apply(
        self, image: np.ndarray, label: np.ndarray, size: Size, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`image` and `label` may have any size: both stand for the whole photo at `size`."""
        height, width = self.crop or size
        zoom = math.exp(rng.uniform(*np.log(self.scale)))
        rows, top, bottom = _window(size[0] * zoom, height, rng)
        columns, left, right = _window(size[1] * zoom, width, rng)
        shown = (columns.stop - columns.start, rows.stop - rows.start)
        flip = self.flip and rng.random() < 0.5

        picture = _resampled(image, (left, top, right, bottom), shown, self._tones(rng), flip)
        if shown != (width, height):
            canvas = Image.new("RGB", (width, height), PADDING)
            canvas.paste(picture, (columns.start, rows.start))
            picture = canvas
        if label.ndim:
            ys = nearest(top * label.shape[0], bottom * label.shape[0], shown[1])
            xs = nearest(left * label.shape[1], right * label.shape[1], shown[0])
            mask = np.full((height, width), IGNORE, label.dtype)
            mask[rows, columns] = label.take(ys, 0).take(xs[::-1] if flip else xs, 1)
            label = mask
        return np.asarray(picture), label

    def _tones(self, rng: np.random.Generator) -> list[int] | None:
        """All the colour changes as one lookup table."""
        if not self.colour:
            return None
        brightness, contrast, gamma = np.exp(rng.uniform(-self.colour, self.colour, 3))
        balance = np.exp(rng.uniform(-self.colour, self.colour, (3, 1)) / 4)
        tones = ((_LEVELS**gamma - 0.45) * contrast + 0.45) * brightness * balance
        return (tones.clip(0, 1) * 255 + 0.5).astype(np.uint8).ravel().tolist()


def _window(scaled: float, crop: int, rng: np.random.Generator) -> tuple[slice, float, float]:
    """Along one axis: where the photo lands in the crop, and which part of it, in fractions, shows."""
    length = max(1, round(scaled))
    offset = int(rng.integers(abs(length - crop) + 1))
    if length <= crop:
        return slice(offset, offset + length), 0.0, 1.0
    return slice(0, crop), offset / length, (offset + crop) / length


def _resampled(
    image: np.ndarray, box: tuple[float, ...], shown: tuple[int, int], tones: list[int] | None, flip: bool
) -> Image.Image:
    """Cuts `box` out first, with a margin for the filter, so that no unseen pixel is worked on."""
    height, width = image.shape[:2]
    left, top, right, bottom = np.multiply(box, (width, height, width, height)).round(6).tolist()
    x, y = max(0, int(left) - 2), max(0, int(top) - 2)
    picture = Image.fromarray(image[y : int(bottom) + 3, x : int(right) + 3])
    left, right = left - x, right - x
    if tones:
        picture = picture.point(tones)
    if flip:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        left, right = picture.width - right, picture.width - left
    return picture.resize(shown, Image.Resampling.BILINEAR, (left, top - y, right, bottom - y))
