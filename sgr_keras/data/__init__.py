"""Data sets as users have them. Only `pipeline` and `features` import TensorFlow."""

from sgr_keras.data.arrays import from_arrays, from_tf_dataset
from sgr_keras.data.augment import Augmentation
from sgr_keras.data.checks import Summary, check_dataset
from sgr_keras.data.dataset import IGNORE, Dataset, Sample
from sgr_keras.data.images import read_image, resize_image, resize_mask
from sgr_keras.data.opening import FORMATS, open_dataset

__all__ = [
    "FORMATS",
    "IGNORE",
    "Augmentation",
    "Dataset",
    "Sample",
    "Summary",
    "check_dataset",
    "from_arrays",
    "from_tf_dataset",
    "open_dataset",
    "read_image",
    "resize_image",
    "resize_mask",
]
