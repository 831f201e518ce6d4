"""Backbones: models from a photo (RGB, 0-255) to a list of feature maps, finest first.

To add one, describe it as an `Architecture` in its family's file, and name it in `BACKBONES`.
"""

import keras

from sgr_keras.errors import InputError, check_choice
from sgr_keras.models.backbones import densenet, dinov2, mobilenetv3, mobilenetv4, resnet

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
BACKBONES = {
    "mobilenetv3_large": mobilenetv3.LARGE,
    "mobilenetv3_small": mobilenetv3.SMALL,
    "mobilenetv4_small": mobilenetv4.SMALL,
    "resnet18": resnet.RESNET18,
    "resnet50": resnet.RESNET50,
    "resnet101": resnet.RESNET101,
    "densenet100": densenet.DENSENET100,
    "dinov2_small": dinov2.SMALL,
    "dinov2_base": dinov2.BASE,
}
"""The backbones by name, as `build_backbone` and the `backbone` and `teacher` settings take them."""


def build_backbone(name: str, weights: str | None = "imagenet", output_stride: int = 16) -> keras.Model:
    """A model from photos (RGB, 0-255, any size) to feature maps at strides 4, 8, 16 and 32.

    Args:
        name: one of `BACKBONES`.
        weights: "imagenet" for the published weights, None, or the path of a copy of their file.
        output_stride: 8, 16 or 32. Maps that would be coarser have this stride. DINOv2 stops at 16.

    Returns:
        A functional model whose outputs are `[batch, height, width, channels]`, finest first.

    Example:
        >>> backbone = sgr.models.build_backbone("mobilenetv4_small", weights=None)
        >>> [feature.shape[-1] for feature in backbone.outputs]
        [32, 64, 96, 960]
    """
    check_choice("backbone", name, BACKBONES)
    check_choice("output_stride", output_stride, (8, 16, 32))
    architecture = BACKBONES[name]
    if weights and not architecture.weights:
        raise InputError(f"{name} has no pretrained weights. Train it afresh with weights set to none.")
    photo = keras.Input((None, None, 3), name="photo")
    backbone = keras.Model(photo, architecture.build(_normalisation()(photo), output_stride), name="backbone")
    if weights and architecture.weights:
        path = None if weights == "imagenet" else weights
        architecture.load(architecture.weights, [layer for layer in backbone.layers if layer.weights], path)
    return backbone


def _normalisation() -> keras.Layer:
    scale = [1 / deviation for deviation in IMAGENET_DEVIATION]
    offset = [-mean / deviation for mean, deviation in zip(IMAGENET_MEAN, IMAGENET_DEVIATION, strict=True)]
    # Rescaling takes no data_format. It would turn a flat list to suit "channels_first" in keras.json.
    return keras.layers.Rescaling([[scale]], offset)
