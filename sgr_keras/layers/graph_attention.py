"""Graph attention (Veličković et al., ICLR 2018), with one head and soft edge weights."""

from collections.abc import Callable, Sequence

import keras
from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.layers.base import Shape
from sgr_keras.layers.graph_convolution import GraphConvolution, sparse_entries
from sgr_keras.matrices import sum_over_edges

_NO_EDGE = -1e4  # Vanishes in a softmax, and still fits float16.


@keras.saving.register_keras_serializable(package="sgr_keras")
class GraphAttention(GraphConvolution):
    """A graph convolution that weighs each edge by the features at its ends. It is called in the same way.

    With Z = H W, it gives H'[i] = activation(Σⱼ w[i, j] Z[j] + b), where each row of w sums to 1 and
    w[i, j] ∝ p[i, j] · exp(LeakyReLU(u · Z[i] + v · Z[j])). With p = A + I, that is the published layer.

    Args:
        units, activation, use_bias, kernel_initializer, kernel_regularizer: As in `GraphConvolution`.

    Example:
        >>> p = sgr.graph.normalize_adjacency([[0, 1], [1, 0]], "none")
        >>> tuple(sgr.layers.GraphAttention(8)([np.ones((2, 4)), p]).shape)
        (2, 8)
    """

    def build(self, input_shape: Sequence[Shape]) -> None:
        super().build(input_shape)
        self.own_attention = self.add_weight(name="own_attention", shape=(self.units, 1))
        self.neighbour_attention = self.add_weight(name="neighbour_attention", shape=(self.units, 1))

    def propagate(self, features: Tensor, p: Tensor) -> Tensor:
        own = ops.matmul(features, self.own_attention)
        neighbour = ops.matmul(features, self.neighbour_attention)
        if entries := sparse_entries(p, features.dtype):
            return _attend_over_edges(*entries, features, own, neighbour)
        # A product spreads `own` along the rows: TFLite's GPU delegate refuses a two-way broadcast.
        scores = ops.matmul(own, ops.ones_like(p[:1])) + ops.swapaxes(neighbour, -1, -2)
        weights = ops.softmax(_logits(scores, p), axis=-1)
        return ops.matmul(weights * ops.cast(p > 0, weights.dtype), features)


def _logits(scores: Tensor, p: Tensor) -> Tensor:
    prior = ops.where(p > 0, ops.log(ops.where(p > 0, p, ops.ones_like(p))), ops.full_like(p, _NO_EDGE))
    return ops.leaky_relu(scores, negative_slope=0.2) + prior


def _attend_over_edges(
    rows: Tensor, columns: Tensor, p: Tensor, features: Tensor, own: Tensor, neighbour: Tensor
) -> Tensor:
    def over_row(reduce: Callable[..., Tensor], values: Tensor) -> Tensor:
        reduced = reduce(ops.transpose(values), rows, num_segments=ops.shape(features)[-2])
        return ops.transpose(ops.take(reduced, rows, axis=0))

    logits = _logits(ops.take(own[..., 0], rows, axis=-1) + ops.take(neighbour[..., 0], columns, axis=-1), p)
    weights = ops.exp(logits - ops.stop_gradient(over_row(ops.segment_max, logits)))
    weights = weights / over_row(ops.segment_sum, weights) * ops.cast(p > 0, weights.dtype)
    return sum_over_edges(rows, columns, weights, features, ops.shape(features)[-2])
