"""Backbones: models from a photo (RGB, 0-255) to a list of feature maps, finest first."""

import keras

from sgr_keras.errors import InputError, check_choice
from sgr_keras.models.backbones import densenet, mobilenetv3, resnet
from sgr_keras.models.pretrained import load_weights

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
BACKBONES = {
    "mobilenetv3_large": mobilenetv3.LARGE,
    "mobilenetv3_small": mobilenetv3.SMALL,
    "resnet18": resnet.RESNET18,
    "resnet50": resnet.RESNET50,
    "resnet101": resnet.RESNET101,
    "densenet100": densenet.DENSENET100,
}


def build_backbone(name: str, weights: str | None = "imagenet", output_stride: int = 16) -> keras.Model:
    """Gives the features at strides 4, 8, 16 and 32, with dilation in place of strides past `output_stride`.

    `weights` is "imagenet", None, or the path of a `.safetensors` file in timm's layout.
    """
    check_choice("backbone", name, BACKBONES)
    check_choice("output_stride", output_stride, (8, 16, 32))
    architecture = BACKBONES[name]
    if weights and not architecture.weights:
        raise InputError(f"{name} has no pretrained weights. Train it afresh with weights set to none.")
    photo = keras.Input((None, None, 3), name="photo")
    normalised = keras.layers.Rescaling(
        [1 / deviation for deviation in IMAGENET_DEVIATION],
        [-mean / deviation for mean, deviation in zip(IMAGENET_MEAN, IMAGENET_DEVIATION, strict=True)],
    )(photo)
    backbone = keras.Model(photo, architecture.build(normalised, output_stride), name="backbone")
    if weights and architecture.weights:
        load_weights(backbone, architecture.weights, None if weights == "imagenet" else weights)
    return backbone
