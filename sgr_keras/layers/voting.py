"""Local-to-semantic voting: from pixels to nodes."""

import keras
from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.errors import check_choice, check_positive_int
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import VARIANTS, GraphLayer, Shape, Variant, flatten_pixels, membership
from sgr_keras.layers.recording import record
from sgr_keras.matrices import ConstantMatrix

# A concept that gets less than about this share of the votes fades towards zero.
FAINT_SHARE = 1 / 1024


@keras.saving.register_keras_serializable(package="sgr_keras")
class LocalToSemanticVoting(GraphLayer):
    """Pixels vote for concepts, and each node gathers the features of its voters.

    Takes X, [B, ..., Dl], and returns `(nodes, votes)`: [B, M, node_dim] and a = softmax(X Wa), [B, ..., V].

    - In the paper's variant, pixels vote among all nodes (V = M), and nodes = aᵀ X Wps, a sum over pixels.
    - By default, pixels vote among the graph's classes, and a group holds the votes of all below it. With s
      a node's share of the votes, nodes = (aᵀ X / N) Wps / (s + ε) + log(1 + s / ε) w. Unlike a sum, that
      does not grow with the image.

    Args:
        graph: The concepts, and how they relate.
        node_dim: How many features each node has.
        variant: "default", or "paper" for the equations as published.

    Example:
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> nodes, votes = sgr.layers.LocalToSemanticVoting(graph, node_dim=16)(np.ones((2, 4, 6, 8)))
        >>> tuple(nodes.shape), tuple(votes.shape)
        ((2, 5, 16), (2, 4, 6, 3))
    """

    arguments = ("node_dim", "variant")

    def __init__(
        self, graph: KnowledgeGraph, node_dim: int = 256, variant: Variant = "default", **kwargs: object
    ) -> None:
        super().__init__(graph, **kwargs)
        check_positive_int("node_dim", node_dim)
        check_choice("variant", variant, VARIANTS)
        self.node_dim, self.variant = int(node_dim), variant
        self.candidates = self.graph.names if variant == "paper" else self.graph.classes

    def build(self, input_shape: Shape) -> None:
        channels = self.check_pixels(input_shape)
        self.vote_kernel = self.add_rows("vote_kernel", self.candidates, channels, "glorot_uniform")
        self.node_kernel = self.add_matrix("node_kernel", (channels, self.node_dim))
        if self.variant == "default":
            self.vote_bias = self.add_rows("vote_bias", self.candidates, 1, "zeros")
            self.share_kernel = self.add_matrix("share_kernel", (1, self.node_dim))
            self._groups = ConstantMatrix(membership(self.graph).T)

    def call(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = ops.cast(x, self.compute_dtype)
        logits = self._logits(x)
        if self.variant == "default":
            record("votes", self, logits)
        votes = ops.softmax(logits, axis=-1)
        weights, pixels = (ops.cast(flatten_pixels(tensor), self.variable_dtype) for tensor in (votes, x))
        # Pooling comes before the projection, so that nothing but the votes is computed for each pixel.
        sums = _weighted_sums(weights, pixels)
        if self.variant == "paper":
            return ops.matmul(sums, self.node_kernel), votes
        per_pixel = 1 / ops.cast(ops.shape(pixels)[1], sums.dtype)
        means = self._groups.mix_rows(sums * per_pixel)
        class_shares = ops.expand_dims(ops.sum(weights, axis=1) * per_pixel, -1)
        shares = self._groups.mix_rows(class_shares) + FAINT_SHARE
        sizes = ops.matmul(ops.log(shares * (1 / FAINT_SHARE)), self.share_kernel)
        return ops.matmul(means / shares, self.node_kernel) + sizes, votes

    def _logits(self, x: Tensor) -> Tensor:
        # In two dimensions, TensorFlow fuses the product with its bias.
        pixels = ops.reshape(x, (-1, x.shape[-1]))
        logits = ops.matmul(pixels, ops.cast(ops.transpose(self.vote_kernel), x.dtype))
        if self.variant == "default":
            logits = ops.add(logits, ops.cast(self.vote_bias[:, 0], x.dtype))
        return ops.reshape(logits, (*ops.shape(x)[:-1], len(self.candidates)))

    def compute_output_spec(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return (
            keras.KerasTensor((x.shape[0], len(self.graph), self.node_dim), self.variable_dtype),
            keras.KerasTensor((*x.shape[:-1], len(self.candidates)), self.compute_dtype),
        )


def _weighted_sums(weights: Tensor, pixels: Tensor) -> Tensor:
    """weightsᵀ pixels, for each image."""
    if keras.backend.backend() != "tensorflow":
        return ops.matmul(ops.swapaxes(weights, 1, 2), pixels)
    import tensorflow as tf

    # Keras has no such flag. Without it, TensorFlow makes transposed copies of the votes and their gradient.
    return tf.matmul(weights, pixels, transpose_a=True)
