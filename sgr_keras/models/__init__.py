"""Segmenters and classifiers with SGR inside, ready for `model.fit`."""

# First, so that the hook which registers this package with Keras finds no module half imported.
import keras  # noqa: F401

from sgr_keras.models.backbones import BACKBONES, build_backbone
from sgr_keras.models.builders import build_classifier, build_segmenter
from sgr_keras.models.losses import LabelLoss
from sgr_keras.models.metrics import IoU
from sgr_keras.models.model import SGRModel
from sgr_keras.models.opening import load_model, supervise
from sgr_keras.models.transfer import transfer_weights
from sgr_keras.tasks.label_sets import UNKNOWN

__all__ = [
    "BACKBONES",
    "UNKNOWN",
    "IoU",
    "LabelLoss",
    "SGRModel",
    "build_backbone",
    "build_classifier",
    "build_segmenter",
    "load_model",
    "supervise",
    "transfer_weights",
]
