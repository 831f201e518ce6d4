"""Decoders: from a backbone's feature maps to the features that are classified.

Each calls `context` once, on coarse features. That is where SGR goes.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import keras

from sgr_keras.aliases import Tensor
from sgr_keras.layers.base import CHANNELS_LAST
from sgr_keras.models.blocks import ConvNorm, UpsampleLike

DecoderName = Literal["light", "aspp", "deeplabv3plus", "lraspp"]
Context = Callable[[Tensor], Tensor]


def _separable(x: Tensor, width: int, name: str, dilation: int = 1) -> Tensor:
    x = ConvNorm(None, 3, dilation=dilation, name=f"{name}_depthwise")(x)
    return ConvNorm(width, name=f"{name}_pointwise")(x)


def _merge(coarse: Tensor, fine: Tensor, width: int, name: str) -> Tensor:
    # Narrowing comes before upsampling, where there are fewer pixels.
    if coarse.shape[-1] != width:
        coarse = ConvNorm(width, activation=None, name=f"{name}_narrow")(coarse)
    lateral = ConvNorm(width, activation=None, name=f"{name}_lateral")(fine)
    merged = keras.layers.Add()([UpsampleLike()([coarse, lateral]), lateral])
    return _separable(keras.layers.ReLU()(merged), width, name)


def _light(features: Sequence[Tensor], width: int, context: Context, output_stride: int) -> Tensor:
    *finer, top = features
    x = ConvNorm(width, name="top")(top)
    if finer:
        x = _merge(x, finer.pop(), width, "merge_0")
    x = context(x)
    for level, fine in enumerate(reversed(finer), 1):
        x = _merge(x, fine, max(width >> level, 16), f"merge_{level}")
    return x


def _pyramid(x: Tensor, width: int, output_stride: int, separable: bool) -> Tensor:
    """Atrous spatial pyramid pooling (Chen et al. 2017)."""
    branches = [ConvNorm(width, name="aspp_point")(x)]
    for rate in (6, 12, 18):
        name, dilation = f"aspp_{rate}", rate * 16 // output_stride
        if separable:
            branches.append(_separable(x, width, name, dilation))
        else:
            branches.append(ConvNorm(width, 3, dilation=dilation, name=name)(x))
    pooled = keras.layers.GlobalAveragePooling2D(CHANNELS_LAST, keepdims=True)(x)
    pooled = keras.layers.Conv2D(width, 1, data_format=CHANNELS_LAST, activation="relu", name="aspp_image")(
        pooled
    )
    return ConvNorm(width, name="aspp_merge")(
        keras.layers.Concatenate()([*branches, UpsampleLike()([pooled, x])])
    )


def _aspp(features: Sequence[Tensor], width: int, context: Context, output_stride: int) -> Tensor:
    return context(_pyramid(features[-1], width, output_stride, separable=False))


def _deeplabv3plus(features: Sequence[Tensor], width: int, context: Context, output_stride: int) -> Tensor:
    """Chen et al. 2018, with separable convolutions throughout."""
    x = context(_pyramid(features[-1], width, output_stride, separable=True))
    detail = ConvNorm(48, name="detail")(features[0])
    x = keras.layers.Concatenate()([UpsampleLike()([x, detail]), detail])
    return _separable(_separable(x, width, "refine_0"), width, "refine_1")


def _lraspp(features: Sequence[Tensor], width: int, context: Context, output_stride: int) -> Tensor:
    """Howard et al. 2019. One classifier over both maps equals the published sum of two."""
    gate = keras.layers.GlobalAveragePooling2D(CHANNELS_LAST, keepdims=True)(features[-1])
    gate = keras.layers.Conv2D(width, 1, data_format=CHANNELS_LAST, activation="sigmoid", name="gate")(gate)
    x = context(keras.layers.Multiply()([ConvNorm(width, name="top")(features[-1]), gate]))
    return keras.layers.Concatenate()([UpsampleLike()([x, features[0]]), features[0]])


def _light_levels(class_count: int) -> tuple[int, ...]:
    # The stage at stride 4 has 32 channels: too few for many classes, and scores there are costly.
    return (3, 2, 1, 0) if class_count <= 32 else (2, 1, 0)


class Decoder(NamedTuple):
    build: Callable[[Sequence[Tensor], int, Context, int], Tensor]
    # For a number of classes, the feature maps that it reads, counted back from the backbone's last.
    levels: Callable[[int], tuple[int, ...]]
    width: int
    output_stride: int


DECODERS: dict[DecoderName, Decoder] = {
    "light": Decoder(_light, _light_levels, 128, 32),
    "aspp": Decoder(_aspp, lambda _: (0,), 256, 16),
    "deeplabv3plus": Decoder(_deeplabv3plus, lambda _: (3, 0), 256, 16),
    "lraspp": Decoder(_lraspp, lambda _: (2, 0), 128, 16),
}
