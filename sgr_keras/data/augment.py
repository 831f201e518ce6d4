"""Random changes made to a photo and its mask together, with one resampling."""

import math
from dataclasses import dataclass

import numpy as np

from sgr_keras import tasks
from sgr_keras.errors import InputError
from sgr_keras.preprocessing import Size
from sgr_keras.preprocessing.photos import Placement

Focus = tuple[float, float]  # a point of the photo, as shares of its height and width
_LEVELS = np.arange(256, dtype=np.float32) / 255


@dataclass(frozen=True)
class View:
    """One way to show a photo to a model. `swaps[label]` is what a label becomes in a mirror."""

    placement: Placement
    tones: tuple[int, ...] | None = None
    swaps: tuple[int, ...] | None = None

    def pixels(self, photo: np.ndarray) -> np.ndarray:
        return self.placement.photo(photo, self.tones)

    def label(self, label: np.ndarray) -> np.ndarray:
        label = tasks.of_label(label).moved(label, self.placement.mask)
        if self.swaps is None or not self.placement.mirrored:
            return label
        return np.where(label < 0, label, np.array(self.swaps, np.int16)[label])


@dataclass(frozen=True)
class Augmentation:
    """The photo is resized to the model's size, scaled, and cropped; what the crop lacks is ignored.

    Args:
        crop: (height, width) of the result; the model's size if None.
        scale: the range of the zoom, drawn evenly in its logarithm.
        flip: mirror half of the photos, left to right.
        colour: how far brightness, contrast and gamma vary, from 0 to 1. White balance varies less.
        swaps: for each label id, the id of its mirror image, where classes tell left from right.

    Example:
        >>> sample = sgr.data.open_dataset("photos").splits["train"][0]
        >>> augment = sgr.data.Augmentation(crop=(16, 16))
        >>> photo, mask = augment.apply(sample.image(), sample.label(), (32, 48), np.random.default_rng(0))
        >>> photo.shape, mask.shape
        ((16, 16, 3), (16, 16))
    """

    crop: Size | None = None
    scale: tuple[float, float] = (0.75, 1.5)
    flip: bool = True
    colour: float = 0.2
    swaps: tuple[int, ...] | None = None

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
        view = self.view(size, size, rng)
        return view.pixels(image), view.label(label)

    def view(self, seen: Size, size: Size, rng: np.random.Generator, focus: Focus | None = None) -> View:
        """A random view for an input of `size`, of a photo that measures `seen` at the model's scale."""
        height, width = self.crop or size
        zoom = math.exp(rng.uniform(*np.log(self.scale)))
        y, rows, top, bottom = _window(seen[0] * zoom, height, rng, focus and focus[0])
        x, columns, left, right = _window(seen[1] * zoom, width, rng, focus and focus[1])
        mirrored = self.flip and rng.random() < 0.5
        placement = Placement((height, width), (rows, columns), (y, x), (left, top, right, bottom), mirrored)
        return View(placement, self._tones(rng), self.swaps)

    def _tones(self, rng: np.random.Generator) -> tuple[int, ...] | None:
        """All the colour changes as one lookup table."""
        if not self.colour:
            return None
        brightness, contrast, gamma = np.exp(rng.uniform(-self.colour, self.colour, 3))
        balance = np.exp(rng.uniform(-self.colour, self.colour, (3, 1)) / 4)
        tones = ((_LEVELS**gamma - 0.45) * contrast + 0.45) * brightness * balance
        return tuple((tones.clip(0, 1) * 255 + 0.5).astype(np.uint8).ravel().tolist())


def _window(
    scaled: float, crop: int, rng: np.random.Generator, focus: float | None
) -> tuple[int, int, float, float]:
    """Along one axis: where the photo starts in the crop, its length there, and which shares of it show."""
    length = max(1, round(scaled))
    offset = int(rng.integers(abs(length - crop) + 1))
    if length <= crop:
        return offset, length, 0.0, 1.0
    if focus is not None:
        offset = int(np.clip(focus * length - rng.uniform(0.1, 0.9) * crop, 0, length - crop))
    return 0, crop, offset / length, (offset + crop) / length
