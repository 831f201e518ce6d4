"""MobileNetV3, with layers named after the entries of timm's weight files."""

from functools import partial
from typing import NamedTuple

import keras
import numpy as np

from sgr_keras.aliases import Tensor
from sgr_keras.models.backbones.architecture import Architecture, Stride
from sgr_keras.models.blocks import ConvNorm
from sgr_keras.models.pretrained import Entries, WeightFile, conv_norm_values


class _Block(NamedTuple):
    kernel: int
    expanded: int
    filters: int
    squeezed: int  # 0 for no squeeze-and-excitation
    activation: str
    strides: int = 1


_R, _H = "relu", "hard_silu"
# Howard et al., "Searching for MobileNetV3", 2019, tables 1 and 2.
_LARGE = [
    [_Block(3, 16, 16, 0, _R)],
    [_Block(3, 64, 24, 0, _R, 2), _Block(3, 72, 24, 0, _R)],
    [_Block(5, 72, 40, 24, _R, 2), *[_Block(5, 120, 40, 32, _R)] * 2],
    [_Block(3, 240, 80, 0, _H, 2), _Block(3, 200, 80, 0, _H), *[_Block(3, 184, 80, 0, _H)] * 2],
    [_Block(3, 480, 112, 120, _H), _Block(3, 672, 112, 168, _H)],
    [_Block(5, 672, 160, 168, _H, 2), *[_Block(5, 960, 160, 240, _H)] * 2],
]
_SMALL = [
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
        gate = keras.layers.GlobalAveragePooling2D("channels_last", keepdims=True)(y)
        pointwise = partial(keras.layers.Conv2D, kernel_size=1, data_format="channels_last")
        gate = pointwise(block.squeezed, activation="relu", name=f"{name}.se.conv_reduce")(gate)
        gate = pointwise(block.expanded, activation="hard_sigmoid", name=f"{name}.se.conv_expand")(gate)
        y = keras.layers.Multiply()([y, gate])
    y = ConvNorm(block.filters, activation=None, name=f"{name}.conv_pwl" if expands else f"{name}.conv_pw")(y)
    return keras.layers.Add()([x, y]) if block.strides == 1 and x.shape[-1] == block.filters else y


def _mobilenet(stages: list[list[_Block]], x: Tensor, output_stride: int) -> list[Tensor]:
    x = ConvNorm(16, 3, 2, activation=_H, name="conv_stem")(x)
    stride, features = Stride(2, output_stride), []
    for stage_index, stage in enumerate(stages):
        if stage[0].strides == 2 and stride.current >= 4:
            features.append(x)
        for index, block in enumerate(stage):
            x = _inverted_residual(x, block, *stride.step(block.strides), f"blocks.{stage_index}.{index}")
    return [*features, ConvNorm(6 * x.shape[-1], activation=_H, name=f"blocks.{len(stages)}.0.conv")(x)]


def _values(layer: keras.Layer, entries: Entries) -> list[np.ndarray]:
    if not isinstance(layer, ConvNorm):
        return [entries[f"{layer.name}.weight"].transpose(2, 3, 1, 0), entries[f"{layer.name}.bias"]]
    # A block's normalisations are numbered in the order of its convolutions.
    block, kind = layer.name.split("conv")
    order = ("_pw", "_dw", "_pwl") if f"{block}conv_pwl.weight" in entries else ("_dw", "_pw")
    return conv_norm_values(layer, entries, f"{block}bn{order.index(kind) + 1 if kind in order else 1}")


LARGE_FILE = WeightFile(
    "timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7", _values
)
_SMALL_FILE = WeightFile(
    "timm/mobilenetv3_small_100.lamb_in1k", "76b303ec28c466e9df37f4745dfb7aef20ab87ae", _values
)
LARGE = Architecture(partial(_mobilenet, _LARGE), LARGE_FILE)
SMALL = Architecture(partial(_mobilenet, _SMALL), _SMALL_FILE)
