"""DenseNet-BC with 100 layers and growth rate 12, for 32 × 32 photos (Huang et al. 2017)."""

from functools import partial

import keras

from sgr_keras.aliases import Tensor
from sgr_keras.models.backbones.architecture import Architecture
from sgr_keras.models.blocks import ConvNorm, batch_norm


def _densenet100(x: Tensor, output_stride: int) -> list[Tensor]:
    def activate(x: Tensor) -> Tensor:
        return keras.layers.ReLU()(batch_norm()(x))

    convolution = partial(
        keras.layers.Conv2D,
        padding="same",
        data_format="channels_last",
        use_bias=False,
        kernel_initializer="he_normal",
    )
    x = convolution(24, 3)(x)
    for stage in range(3):
        if stage:
            x = convolution(x.shape[-1] // 2, 1)(activate(x))
            x = keras.layers.AveragePooling2D(2, data_format="channels_last")(x)
        for _ in range(16):
            x = keras.layers.Concatenate()([x, convolution(12, 3)(ConvNorm(48)(activate(x)))])
    return [activate(x)]


DENSENET100 = Architecture(_densenet100)
