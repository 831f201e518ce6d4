"""The building blocks that backbones and decoders share."""

from collections.abc import Sequence

import keras
from keras import ops

from sgr_keras.aliases import Json, Tensor
from sgr_keras.layers.base import Shape
from sgr_keras.replicas import replica_count


@keras.saving.register_keras_serializable(package="sgr_keras")
class ConvNorm(keras.layers.Layer):
    """Convolution, batch normalisation and activation. `filters=None` makes it depthwise.

    Whenever the normalisation uses its stored statistics (in inference, or with `norm.trainable = False`)
    it is folded into the kernel, which saves several passes over the feature map in each direction.
    Padding is symmetric at every stride, as the pretrained weights expect.
    """

    def __init__(
        self,
        filters: int | None,
        kernel_size: int = 1,
        strides: int = 1,
        dilation: int = 1,
        activation: str | None = "relu",
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = kernel_size
        self.strides = strides
        self.dilation = dilation
        self.activation = activation

    def build(self, input_shape: Shape) -> None:
        channels, size = input_shape[-1], self.kernel_size
        fan_in = size * size * (channels if self.filters and channels else 1)
        self.kernel = self.add_weight(
            name="kernel",
            shape=(size, size, channels, self.filters or 1),
            initializer=keras.initializers.RandomNormal(stddev=fan_in**-0.5),
            autocast=False,
        )
        self.norm = batch_norm(name="norm", dtype=self.dtype_policy)
        self.norm.build((*input_shape[:-1], self.filters or channels))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        norm = self.norm
        if training and norm.trainable:
            y = norm(self._convolve(x, self.kernel), training=True)
        else:
            scale = norm.gamma * ops.rsqrt(norm.moving_variance + norm.epsilon)
            y = self._convolve(x, self.kernel * (scale if self.filters else scale[:, None]))
            y = ops.add(y, ops.cast(norm.beta - norm.moving_mean * scale, y.dtype))
        return keras.activations.get(self.activation)(y)

    def _convolve(self, x: Tensor, kernel: Tensor) -> Tensor:
        convolve = ops.conv if self.filters else ops.depthwise_conv
        padding, margin = "same", self.kernel_size // 2
        if self.strides > 1 and margin:
            x, padding = ops.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)]), "valid"
        return convolve(x, ops.cast(kernel, x.dtype), self.strides, padding, "channels_last", self.dilation)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *size, channels = input_shape
        return (batch, *(side and -(-side // self.strides) for side in size), self.filters or channels)

    def get_config(self) -> dict[str, Json]:
        names = ("filters", "kernel_size", "strides", "dilation", "activation")
        return super().get_config() | {name: getattr(self, name) for name in names}


@keras.saving.register_keras_serializable(package="sgr_keras")
class ResizeLike(keras.layers.Layer):
    """Resizes the first input, bilinearly with half-pixel centres, to the height and width of the second."""

    def call(self, inputs: list[Tensor]) -> Tensor:
        x, like = inputs
        return resize(x, ops.shape(like)[1:3])

    def compute_output_shape(self, input_shapes: list[Shape]) -> Shape:
        return (*input_shapes[1][:3], input_shapes[0][-1])


@keras.saving.register_keras_serializable(package="sgr_keras")
class UpsampleLike(ResizeLike):
    """Brings a coarse feature map to the size of a finer one: enlarged a whole number of times, then cut.

    A strided layer rounds an odd size up. Stretching 12 rows to 23 would shift the lower rows against the
    finer map, by an amount that changes with the photo's size.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        x, like = inputs
        height, width = ops.shape(like)[1:3]
        size = (_whole_multiple(ops.shape(x)[1], height), _whole_multiple(ops.shape(x)[2], width))
        return resize(x, size)[:, :height, :width]


def _whole_multiple(side: Tensor, wanted: Tensor) -> Tensor:
    """The multiple of `side` nearest to `wanted`, or `wanted` if that is more. Plain ints stay ints."""
    excess = (2 * wanted + side) // (2 * side) * side - wanted
    return wanted + (excess + abs(excess)) // 2


def resize(x: Tensor, size: Sequence[Tensor]) -> Tensor:
    if keras.backend.backend() != "tensorflow":
        return ops.cast(ops.image.resize(x, tuple(size), data_format="channels_last"), x.dtype)
    import tensorflow as tf

    # Keras 3.15 cannot trace a size that is known only at run time.
    return ops.cast(tf.image.resize(x, size), x.dtype)


def batch_norm(**kwargs: object) -> keras.layers.BatchNormalization:
    """Batch normalisation that pools its statistics over the replicas of the current strategy."""
    return keras.layers.BatchNormalization(
        momentum=0.9, epsilon=1e-5, synchronized=replica_count() > 1, **kwargs
    )
