"""Concept presence: is each node's concept in the image?"""

import keras
from keras import ops
from scipy import sparse

from sgr_keras.aliases import Tensor
from sgr_keras.layers.base import GraphLayer, Shape
from sgr_keras.layers.recording import record
from sgr_keras.matrices import ConstantMatrix


@keras.saving.register_keras_serializable(package="sgr_keras")
class ConceptPresence(GraphLayer):
    """From node features, [B, M, D], to the logit that each node's concept is in the image, [B, M].

    A node judges from its own features and the mean of its parents'. A parent has pooled the whole region
    that its children compete for, so "boots" gets to look at all the footwear.

    Args:
        graph: The concepts, and how they relate.

    Example:
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> tuple(sgr.layers.ConceptPresence(graph)(np.ones((2, 5, 16))).shape)
        (2, 5)
    """

    def build(self, input_shape: Shape) -> None:
        graph, width = self.graph, self.check_nodes(input_shape)
        self.kernel = self.add_rows(
            "kernel", graph.names, width, keras.initializers.RandomNormal(stddev=0.01)
        )
        self.bias = self.add_rows("bias", graph.names, 1, "zeros")
        if graph.parents:
            self.parent_kernel = self.add_rows("parent_kernel", graph.names, width, "zeros")
            means = sparse.lil_array((len(graph), len(graph)), dtype="float32")
            for child, parents in graph.parents.items():
                means[graph.index(child), graph.indices(parents)] = 1 / len(parents)
            self._parents = ConstantMatrix(means)

    def call(self, nodes: Tensor) -> Tensor:
        nodes = ops.cast(nodes, self.variable_dtype)
        evidence = nodes * self.kernel
        if self.graph.parents:
            evidence += self._parents.mix_rows(nodes) * self.parent_kernel
        logits = ops.sum(evidence, axis=-1) + self.bias[:, 0]
        record("presence", self, logits)
        return logits

    def compute_output_spec(self, nodes: Tensor) -> Tensor:
        return keras.KerasTensor(nodes.shape[:2], self.variable_dtype)
