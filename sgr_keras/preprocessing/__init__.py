"""The only code that resizes a photo for a model, or maps its scores back. It needs no TensorFlow."""

from sgr_keras.preprocessing.photos import IGNORE, PADDING, Size, as_channels, resize_image, resize_mask
from sgr_keras.preprocessing.plan import Preprocessing
from sgr_keras.preprocessing.tiles import Tile, stitch

__all__ = [
    "IGNORE",
    "PADDING",
    "Preprocessing",
    "Size",
    "Tile",
    "as_channels",
    "resize_image",
    "resize_mask",
    "stitch",
]
