"""Concept presence: is each node's concept in the image?"""

import keras
from keras import ops

from sgr_keras.layers.base import GraphLayer, Shape, Tensor
from sgr_keras.layers.recording import record


@keras.saving.register_keras_serializable(package="sgr_keras")
class ConceptPresence(GraphLayer):
    """From node features, [B, M, D], to the logit that each node's concept is in the image, [B, M]."""

    def build(self, input_shape: Shape) -> None:
        width = self.check_nodes(input_shape)
        initializer = keras.initializers.RandomNormal(stddev=0.01)
        self.kernel = self.add_rows("kernel", self.graph.names, width, initializer)
        self.bias = self.add_rows("bias", self.graph.names, 1, "zeros")

    def call(self, nodes: Tensor) -> Tensor:
        logits = ops.sum(ops.cast(nodes, self.variable_dtype) * self.kernel, axis=-1) + self.bias[:, 0]
        record("presence", self, logits)
        return logits

    def compute_output_spec(self, nodes: Tensor) -> Tensor:
        return keras.KerasTensor(nodes.shape[:2], self.variable_dtype)
