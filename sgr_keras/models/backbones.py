"""Backbones: models from a photo (RGB, 0-255) to a list of feature maps, finest first.

Layers are named after the entries of timm's weight files, so that `pretrained.py` can fill them.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import keras

from sgr_keras.errors import InputError, check_choice
from sgr_keras.models.blocks import ConvNorm, Tensor, batch_norm
from sgr_keras.models.pretrained import load_imagenet_weights

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)


class _Stride:
    """Tracks the stride of a network as it is built, and swaps striding for dilation at the limit."""

    def __init__(self, current: int, limit: int) -> None:
        self.current, self.limit, self.dilation = current, limit, 1

    def step(self, strides: int) -> tuple[int, int]:
        """The strides and dilation for a block that was designed with `strides`."""
        dilation = self.dilation
        if self.current * strides > self.limit:
            self.dilation *= strides
            return 1, dilation
        self.current *= strides
        return strides, dilation


class _Block(NamedTuple):
    kernel: int
    expanded: int
    filters: int
    squeezed: int  # 0 for no squeeze-and-excitation
    activation: str
    strides: int = 1


_R, _H = "relu", "hard_silu"
# Howard et al., "Searching for MobileNetV3", 2019, tables 1 and 2.
_MOBILENET_LARGE = [
    [_Block(3, 16, 16, 0, _R)],
    [_Block(3, 64, 24, 0, _R, 2), _Block(3, 72, 24, 0, _R)],
    [_Block(5, 72, 40, 24, _R, 2), *[_Block(5, 120, 40, 32, _R)] * 2],
    [_Block(3, 240, 80, 0, _H, 2), _Block(3, 200, 80, 0, _H), *[_Block(3, 184, 80, 0, _H)] * 2],
    [_Block(3, 480, 112, 120, _H), _Block(3, 672, 112, 168, _H)],
    [_Block(5, 672, 160, 168, _H, 2), *[_Block(5, 960, 160, 240, _H)] * 2],
]
_MOBILENET_SMALL = [
    [_Block(3, 16, 16, 8, _R, 2)],
    [_Block(3, 72, 24, 0, _R, 2), _Block(3, 88, 24, 0, _R)],
    [_Block(5, 96, 40, 24, _H, 2), *[_Block(5, 240, 40, 64, _H)] * 2],
    [_Block(5, 120, 48, 32, _H), _Block(5, 144, 48, 40, _H)],
    [_Block(5, 288, 96, 72, _H, 2), *[_Block(5, 576, 96, 144, _H)] * 2],
]


def _inverted_residual(x: Tensor, block: _Block, strides: int, dilation: int, name: str) -> Tensor:
    y, expands = x, block.expanded != x.shape[-1]
    if expands:
        y = ConvNorm(block.expanded, activation=block.activation, name=f"{name}.conv_pw")(y)
    y = ConvNorm(None, block.kernel, strides, dilation, block.activation, name=f"{name}.conv_dw")(y)
    if block.squeezed:
        gate = keras.layers.GlobalAveragePooling2D(keepdims=True)(y)
        gate = keras.layers.Conv2D(block.squeezed, 1, activation="relu", name=f"{name}.se.conv_reduce")(gate)
        gate = keras.layers.Conv2D(
            block.expanded, 1, activation="hard_sigmoid", name=f"{name}.se.conv_expand"
        )(gate)
        y = keras.layers.Multiply()([y, gate])
    y = ConvNorm(block.filters, activation=None, name=f"{name}.conv_pwl" if expands else f"{name}.conv_pw")(y)
    return keras.layers.Add()([x, y]) if block.strides == 1 and x.shape[-1] == block.filters else y


def _mobilenet(stages: list[list[_Block]], x: Tensor, output_stride: int) -> list[Tensor]:
    x = ConvNorm(16, 3, 2, activation=_H, name="conv_stem")(x)
    stride, features = _Stride(2, output_stride), []
    for stage_index, stage in enumerate(stages):
        if stage[0].strides == 2 and stride.current >= 4:
            features.append(x)
        for index, block in enumerate(stage):
            x = _inverted_residual(x, block, *stride.step(block.strides), f"blocks.{stage_index}.{index}")
    return [*features, ConvNorm(6 * x.shape[-1], activation=_H, name=f"blocks.{len(stages)}.0.conv")(x)]


def _residual(
    x: Tensor, width: int, bottleneck: bool, strides: int, dilations: tuple[int, int], name: str
) -> Tensor:
    if bottleneck:
        y = ConvNorm(width, name=f"{name}.conv1")(x)
        y = ConvNorm(width, 3, strides, dilations[0], name=f"{name}.conv2")(y)
        y = ConvNorm(4 * width, activation=None, name=f"{name}.conv3")(y)
    else:
        y = ConvNorm(width, 3, strides, dilations[0], name=f"{name}.conv1")(x)
        y = ConvNorm(width, 3, 1, dilations[1], None, name=f"{name}.conv2")(y)
    if x.shape[-1] != y.shape[-1]:
        x = ConvNorm(y.shape[-1], 1, strides, activation=None, name=f"{name}.downsample.0")(x)
    return keras.layers.ReLU()(keras.layers.Add()([x, y]))


def _resnet(depths: tuple[int, ...], bottleneck: bool, x: Tensor, output_stride: int) -> list[Tensor]:
    x = ConvNorm(64, 7, 2, name="conv1")(x)
    x = keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
    stride, features = _Stride(4, output_stride), []
    for stage, depth in enumerate(depths):
        for index in range(depth):
            strides, dilation = stride.step(2 if stage and not index else 1)
            name = f"layer{stage + 1}.{index}"
            x = _residual(x, 64 << stage, bottleneck, strides, (dilation, stride.dilation), name)
        features.append(x)
    return features


def _densenet100(x: Tensor, output_stride: int) -> list[Tensor]:
    """DenseNet-BC with 100 layers and growth rate 12, for 32 × 32 photos (Huang et al. 2017)."""

    def activate(x: Tensor) -> Tensor:
        return keras.layers.ReLU()(batch_norm()(x))

    convolution = partial(keras.layers.Conv2D, padding="same", use_bias=False, kernel_initializer="he_normal")
    x = convolution(24, 3)(x)
    for stage in range(3):
        if stage:
            x = keras.layers.AveragePooling2D(2)(convolution(x.shape[-1] // 2, 1)(activate(x)))
        for _ in range(16):
            x = keras.layers.Concatenate()([x, convolution(12, 3)(ConvNorm(48)(activate(x)))])
    return [activate(x)]


class _Architecture(NamedTuple):
    build: Callable[[Tensor, int], list[Tensor]]
    imagenet: str | None


BACKBONES = {
    "mobilenetv3_large": _Architecture(
        partial(_mobilenet, _MOBILENET_LARGE), "timm/mobilenetv3_large_100.ra_in1k"
    ),
    "mobilenetv3_small": _Architecture(
        partial(_mobilenet, _MOBILENET_SMALL), "timm/mobilenetv3_small_100.lamb_in1k"
    ),
    "resnet18": _Architecture(partial(_resnet, (2, 2, 2, 2), False), "timm/resnet18.a1_in1k"),
    "resnet50": _Architecture(partial(_resnet, (3, 4, 6, 3), True), "timm/resnet50.a1_in1k"),
    "resnet101": _Architecture(partial(_resnet, (3, 4, 23, 3), True), "timm/resnet101.a1_in1k"),
    "densenet100": _Architecture(_densenet100, None),
}


def build_backbone(name: str, weights: str | None = "imagenet", output_stride: int = 16) -> keras.Model:
    """Gives the features at strides 4, 8, 16 and 32, with dilation in place of strides past `output_stride`.

    `weights` is "imagenet", None, or the path of a `.safetensors` file in timm's layout.
    """
    check_choice("backbone", name, BACKBONES)
    check_choice("output_stride", output_stride, (8, 16, 32))
    architecture = BACKBONES[name]
    if weights and not architecture.imagenet:
        raise InputError(f"{name} has no pretrained weights. Train it afresh with weights set to none.")
    photo = keras.Input((None, None, 3), name="photo")
    normalised = keras.layers.Rescaling(
        [1 / deviation for deviation in IMAGENET_DEVIATION],
        [-mean / deviation for mean, deviation in zip(IMAGENET_MEAN, IMAGENET_DEVIATION, strict=True)],
    )(photo)
    backbone = keras.Model(photo, architecture.build(normalised, output_stride), name="backbone")
    if weights and architecture.imagenet:
        load_imagenet_weights(backbone, architecture.imagenet, None if weights == "imagenet" else weights)
    return backbone
