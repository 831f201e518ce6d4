"""Graph convolution (Kipf and Welling, ICLR 2017): the one piece of propagation code."""

from collections.abc import Callable, Sequence

import keras
from keras import ops

from sgr_keras.aliases import Json, Tensor
from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.layers.base import Initializer, Shape
from sgr_keras.matrices import ConstantMatrix, dense_product, sum_over_edges


def sparse_entries(matrix: Tensor, dtype: str) -> tuple[Tensor, Tensor, Tensor] | None:
    """Rows, columns and values of a sparse matrix, TensorFlow's, JAX's or ours; None for a dense one."""
    if isinstance(matrix, ConstantMatrix):
        return matrix.entries(dtype)
    if hasattr(matrix, "dense_shape"):
        return matrix.indices[:, 0], matrix.indices[:, 1], matrix.values
    if hasattr(matrix, "nse"):
        return matrix.indices[:, 0], matrix.indices[:, 1], matrix.data
    return None


@keras.saving.register_keras_serializable(package="sgr_keras")
class GraphConvolution(keras.layers.Layer):
    """H' = activation(P H W + b), called as `layer([features, p])`.

    `features` is [M, D] or [B, M, D], and the result [M, units] or [B, M, units]. `p` is [M, M], dense
    or sparse, and comes from `normalize_adjacency`, whose `method` picks the propagation rule.

    Args:
        units: How many features each node has in the result.
        activation: A Keras activation or its name, or None.
        use_bias: Whether to add b.
        kernel_initializer, kernel_regularizer: For W, as in `keras.layers.Dense`.

    Example:
        >>> p = sgr.graph.normalize_adjacency([[0, 1], [1, 0]])
        >>> tuple(sgr.layers.GraphConvolution(8)([np.ones((2, 4)), p]).shape)
        (2, 8)
    """

    def __init__(
        self,
        units: int,
        activation: str | Callable[[Tensor], Tensor] | None = "relu",
        use_bias: bool = False,
        kernel_initializer: Initializer = "glorot_uniform",
        kernel_regularizer: str | keras.Regularizer | None = None,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_int("units", units)
        self.units = int(units)
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)

    def build(self, input_shape: Sequence[Shape]) -> None:
        self.compute_output_shape(input_shape)
        self.kernel = self.add_weight(
            name="kernel",
            shape=(input_shape[0][-1], self.units),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
        )
        if self.use_bias:
            self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, p = inputs
        gathered = self.propagate(ops.matmul(features, self.kernel), p)
        return self.activation(gathered + self.bias if self.use_bias else gathered)

    def propagate(self, features: Tensor, p: Tensor) -> Tensor:
        if entries := sparse_entries(p, features.dtype):
            return sum_over_edges(*entries, features, ops.shape(features)[-2])
        return dense_product(p, features)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        name = type(self).__name__
        if len(input_shape) != 2 or not all(isinstance(shape, list | tuple) for shape in input_shape):
            raise InputError(f"{name} is called on a list, [features, p]; got shape {input_shape}.")
        features, p = map(tuple, input_shape)
        if len(features) not in (2, 3) or features[-1] is None:
            raise InputError(f"{name} needs features of shape [M, D] or [B, M, D]; got {features}.")
        if len(p) != 2 or len({features[-2], *p} - {None}) > 1:
            raise InputError(f"{name} needs `p` of shape [M, M] for features {features}; got {p}.")
        return (*features[:-1], self.units)

    def get_config(self) -> dict[str, Json]:
        return super().get_config() | {
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
        }
