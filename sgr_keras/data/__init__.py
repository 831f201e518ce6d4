"""Data sets as users have them. Only `pipeline` and `features` import TensorFlow."""

from sgr_keras.data.arrays import from_arrays, from_tf_dataset, from_unmasked
from sgr_keras.data.augment import Augmentation
from sgr_keras.data.checks import check_dataset
from sgr_keras.data.dataset import Dataset, Sample
from sgr_keras.data.identity import KnownPhotos, photo_key
from sgr_keras.data.images import read_image
from sgr_keras.data.opening import FORMATS, open_dataset
from sgr_keras.data.photo_lists import read_tags
from sgr_keras.data.splits import prepare_splits, without_copies
from sgr_keras.data.summary import Summary
from sgr_keras.preprocessing import IGNORE, resize_image, resize_mask

__all__ = [
    "FORMATS",
    "IGNORE",
    "Augmentation",
    "Dataset",
    "KnownPhotos",
    "Sample",
    "Summary",
    "check_dataset",
    "from_arrays",
    "from_tf_dataset",
    "from_unmasked",
    "open_dataset",
    "photo_key",
    "prepare_splits",
    "read_image",
    "read_tags",
    "resize_image",
    "resize_mask",
    "without_copies",
]
