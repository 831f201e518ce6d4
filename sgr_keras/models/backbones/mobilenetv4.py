"""MobileNetV4-Conv-Small (Qin et al. 2024), with layers named after the entries of timm's weight file."""

from typing import NamedTuple

import keras
import numpy as np

from sgr_keras.aliases import Tensor
from sgr_keras.models.backbones.architecture import Architecture, Stride
from sgr_keras.models.blocks import ConvNorm
from sgr_keras.models.pretrained import Entries, WeightFile, conv_norm_values


class _Block(NamedTuple):
    """A universal inverted bottleneck. A kernel of 0 leaves that depthwise convolution out."""

    first_kernel: int
    middle_kernel: int
    expanded: int
    filters: int
    strides: int = 1


_PLAIN_STAGES = [(32, 32), (96, 64)]  # The filters of a strided 3 × 3 convolution, and of a 1 × 1 after it.
_BOTTLENECK_STAGES = [
    [_Block(5, 5, 192, 96, 2), *[_Block(0, 3, 192, 96)] * 4, _Block(3, 0, 384, 96)],
    [
        _Block(3, 3, 576, 128, 2),
        _Block(5, 5, 512, 128),
        _Block(0, 5, 512, 128),
        _Block(0, 5, 384, 128),
        *[_Block(0, 3, 512, 128)] * 2,
    ],
]


def _bottleneck(x: Tensor, block: _Block, strides: int, dilation: int, name: str) -> Tensor:
    y = x
    if block.first_kernel:
        y = ConvNorm(None, block.first_kernel, 1, dilation, None, name=f"{name}.dw_start.conv")(y)
    y = ConvNorm(block.expanded, name=f"{name}.pw_exp.conv")(y)
    if block.middle_kernel:
        y = ConvNorm(None, block.middle_kernel, strides, dilation, name=f"{name}.dw_mid.conv")(y)
    y = ConvNorm(block.filters, activation=None, name=f"{name}.pw_proj.conv")(y)
    return keras.layers.Add()([x, y]) if block.strides == 1 else y


def _small(x: Tensor, output_stride: int) -> list[Tensor]:
    x, features = ConvNorm(32, 3, 2, name="conv_stem")(x), []
    for stage_index, (wide, narrow) in enumerate(_PLAIN_STAGES):
        x = ConvNorm(wide, 3, 2, name=f"blocks.{stage_index}.0.conv")(x)
        x = ConvNorm(narrow, name=f"blocks.{stage_index}.1.conv")(x)
        features.append(x)
    stride = Stride(8, output_stride)
    for stage_index, stage in enumerate(_BOTTLENECK_STAGES, len(_PLAIN_STAGES)):
        for index, block in enumerate(stage):
            x = _bottleneck(x, block, *stride.step(block.strides), f"blocks.{stage_index}.{index}")
        features.append(x)
    return [*features[:-1], ConvNorm(960, name="blocks.4.0.conv")(x)]


def _values(layer: ConvNorm, entries: Entries) -> list[np.ndarray]:
    owner = layer.name.partition("conv")[0]
    in_bottleneck = f"{owner}bn.weight" in entries
    return conv_norm_values(layer, entries, f"{owner}bn" if in_bottleneck else f"{owner}bn1")


SMALL = Architecture(
    _small,
    WeightFile(
        "timm/mobilenetv4_conv_small.e2400_r224_in1k", "331fb803779522b685cf942e15f914fb6741c1eb", _values
    ),
)
