"""Semantic-to-local mapping: from nodes back to pixels."""

import math
from collections.abc import Sequence

import keras
from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError, check_choice
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import VARIANTS, GraphLayer, Shape, Variant, flatten_pixels, membership
from sgr_keras.matrices import ConstantMatrix


@keras.saving.register_keras_serializable(package="sgr_keras")
class SemanticToLocalMapping(GraphLayer):
    """Adds what the nodes know to each pixel. Called on `[x, nodes, votes]`; returns the shape of `x`.

    - By default it gives X + a R H Wsp. A pixel reads the classes that it voted for (a), each averaged with
      its ancestors (R).
    - The paper's variant gives X + ReLU(softmax over pixels(Ws · [H[n], X[i]]) H Wsp), which needs no votes.
      The softmax cancels the node's half of the score, so all nodes share one weight p[i] for a pixel. The
      result is X + p ReLU(Σ H Wsp), and only the pixel's half of Ws is kept.

    Args:
        graph: The concepts, and how they relate.
        variant: "default", or "paper" for the equations as published.
        strength: A fixed factor on what is added. A small one makes the pixels slower to lean on the nodes.

    Example:
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> x, nodes, votes = np.ones((2, 4, 6, 8)), np.ones((2, 5, 16)), np.full((2, 4, 6, 3), 1 / 3)
        >>> tuple(sgr.layers.SemanticToLocalMapping(graph)([x, nodes, votes]).shape)
        (2, 4, 6, 8)
    """

    arguments = ("variant", "strength")

    def __init__(
        self, graph: KnowledgeGraph, variant: Variant = "default", strength: float = 1.0, **kwargs: object
    ) -> None:
        super().__init__(graph, **kwargs)
        check_choice("variant", variant, VARIANTS)
        if not 0 < strength < math.inf:
            raise InputError(f"`strength` must be a positive number; got {strength!r}.")
        self.variant, self.strength = variant, float(strength)

    def build(self, input_shape: Sequence[Shape]) -> None:
        counts = (2, 3) if self.variant == "paper" else (3,)
        if len(input_shape) not in counts or not isinstance(input_shape[0], tuple | list):
            raise InputError(
                f"SemanticToLocalMapping is called on [x, nodes, votes]; got shape {input_shape}."
            )
        channels, width = self.check_pixels(input_shape[0]), self.check_nodes(input_shape[1])
        # Small, so that the layer barely disturbs a trained model. Zero would stop the gradients.
        self.kernel = self.add_matrix("kernel", (width, channels), keras.initializers.VarianceScaling(1e-5))
        if self.variant == "paper":
            self.score_kernel = self.add_matrix("score_kernel", (channels, 1))
        elif input_shape[2][-1] != len(self.graph.classes):
            raise InputError(
                f"`votes` must have a channel for each of the graph's {len(self.graph.classes)} classes; "
                f"got shape {input_shape[2]}."
            )
        else:
            lineages = membership(self.graph)
            lineages /= lineages.sum(axis=1, keepdims=True)
            self._lineages = ConstantMatrix(lineages)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        x, nodes = ops.cast(inputs[0], self.compute_dtype), ops.cast(inputs[1], self.variable_dtype)
        kernel = self.kernel * self.strength
        if self.variant == "paper":
            scores = ops.matmul(flatten_pixels(x), ops.cast(self.score_kernel, x.dtype))
            weights = ops.expand_dims(ops.softmax(ops.cast(scores[..., 0], nodes.dtype), axis=-1), -1)
            messages = ops.relu(ops.matmul(ops.sum(nodes, axis=1, keepdims=True), kernel))
        else:
            weights = flatten_pixels(ops.cast(inputs[2], x.dtype))
            messages = ops.matmul(self._lineages.mix_rows(nodes), kernel)
        update = ops.matmul(weights, ops.cast(messages, weights.dtype))
        return x + ops.reshape(ops.cast(update, x.dtype), ops.shape(x))

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> Tensor:
        return keras.KerasTensor(inputs[0].shape, self.compute_dtype)
