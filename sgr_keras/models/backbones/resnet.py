"""ResNet, with layers named after the entries of timm's weight files."""

from functools import partial

import keras
import numpy as np

from sgr_keras.aliases import Tensor
from sgr_keras.models.backbones.architecture import Architecture, Stride
from sgr_keras.models.blocks import ConvNorm
from sgr_keras.models.pretrained import Entries, WeightFile, conv_norm_values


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
    x = keras.layers.ZeroPadding2D(1, data_format="channels_last")(x)
    x = keras.layers.MaxPooling2D(3, 2, data_format="channels_last")(x)
    stride, features = Stride(4, output_stride), []
    for stage, depth in enumerate(depths):
        for index in range(depth):
            strides, dilation = stride.step(2 if stage and not index else 1)
            name = f"layer{stage + 1}.{index}"
            x = _residual(x, 64 << stage, bottleneck, strides, (dilation, stride.dilation), name)
        features.append(x)
    return features


def _values(layer: ConvNorm, entries: Entries) -> list[np.ndarray]:
    norm = layer.name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    return conv_norm_values(layer, entries, norm)


RESNET18 = Architecture(
    partial(_resnet, (2, 2, 2, 2), False),
    WeightFile("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", _values),
)
RESNET50 = Architecture(
    partial(_resnet, (3, 4, 6, 3), True),
    WeightFile("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", _values),
)
# The one file that is not pinned: none of its commits has been checked, and a wrong one would fail for all.
RESNET101 = Architecture(
    partial(_resnet, (3, 4, 23, 3), True), WeightFile("timm/resnet101.a1_in1k", "main", _values)
)
