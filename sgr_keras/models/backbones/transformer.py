"""The layers of a vision transformer that takes photos of any size. Tokens are `[batch, count, width]`."""

import keras
import numpy as np
from keras import ops

from sgr_keras.aliases import Json, Tensor
from sgr_keras.errors import InputError
from sgr_keras.layers.base import Shape
from sgr_keras.models.blocks import resize

PATCH = 14
MOST_TOKENS = 128 * 128  # Attention's memory grows with the square: 1 GB for each head and photo at this.
_POSITIONS_A_SIDE = 37
_EPSILON = 1e-6


@keras.saving.register_keras_serializable(package="sgr_keras")
class PatchTokens(keras.layers.Layer):
    """A class token, then one token for each `stride` × `stride` pixels, row by row, with its position.

    The photo is padded to whole cells, and then resized so that each cell is one patch. Stretching it
    instead would shift the tokens against a convolutional network's maps of the same photo.
    """

    def __init__(self, width: int, stride: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.stride = stride

    def build(self, input_shape: Shape) -> None:
        def weight(name: str, *shape: int | None) -> keras.Variable:
            initializer = keras.initializers.RandomNormal(stddev=0.02)
            return self.add_weight(name=name, shape=(*shape, self.width), initializer=initializer)

        self.kernel = weight("kernel", PATCH, PATCH, input_shape[-1])
        self.bias = weight("bias")
        self.class_token = weight("class_token")
        self.positions = weight("positions", _POSITIONS_A_SIDE, _POSITIONS_A_SIDE)

    def call(self, photo: Tensor) -> Tensor:
        batch, height, width, _ = ops.shape(photo)
        rows, columns = _grid(photo, self.stride)
        if isinstance(rows * columns, int) and rows * columns > MOST_TOKENS:
            raise InputError(
                f"A photo of {height}x{width} makes {rows * columns} tokens, and the transformer takes "
                f"{MOST_TOKENS} at most. Use a smaller size, or tiles."
            )
        margins = [(0, 0), (0, rows * self.stride - height), (0, columns * self.stride - width), (0, 0)]
        photo = resize(ops.pad(photo, margins), (rows * PATCH, columns * PATCH))
        patches = ops.conv(photo, self.kernel, PATCH, "valid", "channels_last")
        patches = patches + (self._positions(rows, columns) + self.bias)
        first = ops.broadcast_to(self.class_token, (batch, 1, self.width))
        return ops.concatenate([first, ops.reshape(patches, (batch, rows * columns, self.width))], axis=1)

    def _positions(self, rows: Tensor, columns: Tensor) -> Tensor:
        down, across = (ops.cast(_bicubic(side), self.compute_dtype) for side in (rows, columns))
        by_row = ops.matmul(down, ops.reshape(self.positions, (_POSITIONS_A_SIDE, -1)))
        return ops.matmul(across, ops.reshape(by_row, (rows, _POSITIONS_A_SIDE, self.width)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        rows, columns = _static_grid(input_shape, self.stride)
        return (input_shape[0], rows and columns and rows * columns + 1, self.width)

    def get_config(self) -> dict[str, Json]:
        return super().get_config() | {"width": self.width, "stride": self.stride}


@keras.saving.register_keras_serializable(package="sgr_keras")
class TransformerBlock(keras.layers.Layer):
    """Self-attention, then a perceptron. Each reads normalised tokens, and is scaled and added to them."""

    def __init__(self, heads: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def build(self, input_shape: tuple[int, int, int]) -> None:
        width = input_shape[-1]

        def dense(name: str, inputs: int, units: int) -> keras.Layer:
            layer = keras.layers.Dense(units, name=name, dtype=self.dtype_policy)
            layer.build((None, inputs))
            return layer

        self.attention_scale = self.add_weight(name="attention_scale", shape=(width,), initializer="ones")
        self.perceptron_scale = self.add_weight(name="perceptron_scale", shape=(width,), initializer="ones")
        self.attention_norm = _layer_norm(self, "attention_norm", width)
        self.query_key_value = dense("query_key_value", width, 3 * width)
        self.attention_output = dense("attention_output", width, width)
        self.perceptron_norm = _layer_norm(self, "perceptron_norm", width)
        self.expand = dense("expand", width, 4 * width)
        self.reduce = dense("reduce", 4 * width, width)

    def call(self, tokens: Tensor) -> Tensor:
        batch, count, width = ops.shape(tokens)
        # On a plain matrix, TensorFlow fuses each product with its bias.
        x = ops.reshape(tokens, (-1, width))
        x = x + self.attention_output(self._attend(self.attention_norm(x), count)) * self.attention_scale
        hidden = ops.gelu(self.expand(self.perceptron_norm(x)), approximate=False)
        x = x + self.reduce(hidden) * self.perceptron_scale
        return ops.reshape(x, (batch, count, width))

    def _attend(self, x: Tensor, count: Tensor) -> Tensor:
        width = x.shape[-1]
        depth = width // self.heads
        projected = ops.reshape(self.query_key_value(x), (-1, count, 3 * self.heads, depth))
        query, key, value = ops.split(ops.transpose(projected, (0, 2, 1, 3)), 3, axis=1)
        attention = ops.softmax(ops.matmul(query * depth**-0.5, ops.transpose(key, (0, 1, 3, 2))))
        return ops.reshape(ops.transpose(ops.matmul(attention, value), (0, 2, 1, 3)), (-1, width))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Json]:
        return super().get_config() | {"heads": self.heads}


@keras.saving.register_keras_serializable(package="sgr_keras")
class TokenMap(keras.layers.Layer):
    """From `[tokens, photo]` to a feature map: normalised, without the class token, laid out as the photo."""

    def __init__(self, stride: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.stride = stride

    def build(self, input_shapes: list[tuple[int, ...]]) -> None:
        self.norm = _layer_norm(self, "norm", input_shapes[0][-1])

    def call(self, inputs: list[Tensor]) -> Tensor:
        tokens, photo = inputs
        width = tokens.shape[-1]
        normalised = self.norm(ops.reshape(tokens[:, 1:], (-1, width)))
        return ops.reshape(normalised, (ops.shape(tokens)[0], *_grid(photo, self.stride), width))

    def compute_output_shape(self, input_shapes: list[Shape]) -> Shape:
        tokens, photo = input_shapes
        return (tokens[0], *_static_grid(photo, self.stride), tokens[-1])

    def get_config(self) -> dict[str, Json]:
        return super().get_config() | {"stride": self.stride}


def _layer_norm(owner: keras.Layer, name: str, width: int) -> keras.Layer:
    norm = keras.layers.LayerNormalization(epsilon=_EPSILON, name=name, dtype=owner.dtype_policy)
    norm.build((None, width))
    return norm


def _grid(photo: Tensor, stride: int) -> list[Tensor]:
    return [(side + stride - 1) // stride for side in ops.shape(photo)[1:3]]


def _static_grid(shape: Shape, stride: int) -> list[int | None]:
    return [side and (side + stride - 1) // stride for side in shape[1:3]]


def _bicubic(size: Tensor) -> Tensor:
    """The matrix that resamples one side of the positions to `size`, as PyTorch's bicubic mode does.

    Keras's own resizing has another kernel (a = -0.5) and other borders, and TFLite lacks it.
    """
    a, side = -0.75, _POSITIONS_A_SIDE
    centres = (ops.cast(ops.arange(size), "float32") + 0.5) * (side / ops.cast(size, "float32")) - 0.5
    taps = np.arange(-2, side + 2)
    distance = ops.minimum(ops.abs(centres[:, None] - taps.astype("float32")), 2.0)
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    # Taps past an edge read the position at that edge.
    source_of_tap = np.eye(side, dtype="float32")[np.clip(taps, 0, side - 1)]
    return ops.matmul(ops.where(distance <= 1, near, far), source_of_tap)
