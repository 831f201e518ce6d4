"""Resizing photos and masks, whole or in part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sgr_keras.errors import InputError

Size = tuple[int, int]
"""A height and a width, in pixels."""
Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the photo's sides
IGNORE = -1
"""The label, -1, of a pixel that says nothing, such as padding."""
PADDING = (124, 116, 104)
"""The colour of padding. It is ImageNet's mean, which the built models normalise to zero."""


def resize_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Resizes a photo bilinearly, with antialiasing when it shrinks.

    Args:
        image: uint8, [H, W, 3].
        size: The new height and width.

    Returns:
        The resized photo, or `image` itself if it has that size.

    Example:
        >>> sgr.preprocessing.resize_image(sgr.data.read_image("street.jpg"), (16, 24)).shape
        (16, 24, 3)
    """
    if image.shape[:2] == tuple(size):
        return image
    return np.asarray(Image.fromarray(image).resize((size[1], size[0]), Image.Resampling.BILINEAR))


def resize_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    """Resizes a mask by its nearest pixels, so that no new id appears.

    Args:
        mask: Class ids, [H, W].
        size: The new height and width.

    Returns:
        The resized mask, or `mask` itself if it has that size.

    Example:
        >>> sgr.preprocessing.resize_mask(np.array([[0, 2]]), (1, 4)).tolist()
        [[0, 0, 2, 2]]
    """
    if mask.shape[:2] == tuple(size):
        return mask
    return mask.take(_nearest(0, mask.shape[0], size[0]), 0).take(_nearest(0, mask.shape[1], size[1]), 1)


def as_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Gives RGB pixels the number of channels that a model takes.

    Args:
        pixels: uint8, [..., 3].
        channels: 1 for grey, 3 for RGB, or 4 for RGB with an opaque alpha.

    Returns:
        uint8, [..., channels].

    Example:
        >>> sgr.preprocessing.as_channels(np.uint8([[255, 0, 0]]), 1).tolist()
        [[76]]
    """
    if pixels.shape[-1] == channels:
        return pixels
    if channels == 1:
        return np.rint(pixels @ np.array([[0.299], [0.587], [0.114]], np.float32)).astype(np.uint8)
    if channels == 4:
        return np.concatenate([pixels, np.full_like(pixels[..., :1], 255)], axis=-1)
    raise InputError(f"The model takes {channels} channels. Photos can be given as 1, 3 or 4.")


def _nearest(start: float, stop: float, count: int) -> np.ndarray:
    """The source pixels under the centres of `count` pixels that span `start` to `stop`."""
    return (start + (np.arange(count) + 0.5) * (stop - start) / count).astype(np.intp)


@dataclass(frozen=True)
class Placement:
    """The part `box` of a photo, resized to `shown` and laid at `corner` on a padded canvas of `size`."""

    size: Size
    shown: Size
    corner: tuple[int, int] = (0, 0)  # top, left
    box: Box = (0.0, 0.0, 1.0, 1.0)
    mirrored: bool = False

    def photo(self, image: np.ndarray, tones: Sequence[int] | None = None) -> np.ndarray:
        """`tones` is a lookup table for the three channels, which spares the padding."""
        if image.shape[2] != 3:  # Pillow would take a fourth channel for opacity.
            planes = [self.photo(image[..., [channel] * 3])[..., 0] for channel in range(image.shape[2])]
            return np.stack(planes, axis=-1)
        height, width = image.shape[:2]
        left, top, right, bottom = np.multiply(self.box, (width, height, width, height)).round(6).tolist()
        # The box is cut out first, with a margin for the filter, so that no unseen pixel is worked on.
        x, y = max(0, int(left) - 2), max(0, int(top) - 2)
        picture = Image.fromarray(image[y : int(bottom) + 3, x : int(right) + 3])
        inner_box = (left - x, top - y, right - x, bottom - y)
        picture = picture.resize(self.shown[::-1], Image.Resampling.BILINEAR, inner_box)
        if tones:
            picture = picture.point(tones)
        if self.mirrored:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if self.shown == self.size:
            return np.asarray(picture)
        canvas = Image.new("RGB", self.size[::-1], PADDING)
        canvas.paste(picture, self.corner[::-1])
        return np.asarray(canvas)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        left, top, right, bottom = self.box
        y, x = self.corner
        rows = _nearest(top * mask.shape[0], bottom * mask.shape[0], self.shown[0])
        columns = _nearest(left * mask.shape[1], right * mask.shape[1], self.shown[1])
        if self.mirrored:
            columns = columns[::-1]
        canvas = np.full(self.size, IGNORE, np.promote_types(mask.dtype, np.int8))
        canvas[y : y + len(rows), x : x + len(columns)] = mask.take(rows, 0).take(columns, 1)
        return canvas
