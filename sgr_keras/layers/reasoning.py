"""Graph reasoning: nodes exchange features along the edges."""

from typing import Literal

import keras
from keras import ops
from scipy import sparse

from sgr_keras.aliases import Tensor
from sgr_keras.errors import check_choice, check_positive_int
from sgr_keras.graph import KnowledgeGraph, normalize_adjacency
from sgr_keras.graph.adjacency import Normalization
from sgr_keras.layers.base import VARIANTS, GraphLayer, Shape, Variant
from sgr_keras.layers.graph_attention import GraphAttention
from sgr_keras.layers.graph_convolution import GraphConvolution
from sgr_keras.matrices import ConstantMatrix

Propagation = Literal["convolution", "attention"]
PROPAGATIONS = {"convolution": GraphConvolution, "attention": GraphAttention}
LEARNED_EMBEDDING_DIM = 32


@keras.saving.register_keras_serializable(package="sgr_keras")
class GraphReasoning(GraphLayer):
    """Propagates node features H, [B, M, D], and the nodes' word vectors S over the graph.

    With Â the normalised adjacency, a step is ReLU(Â [ReLU(H), S] Wg) in the paper's variant. The default
    adds H to that, so that a node keeps its own evidence. S is learned if the graph has no vectors.

    Args:
        graph: The concepts, and how they relate.
        variant: "default", or "paper" for the equations as published.
        propagation: "convolution" or "attention", for steps of `GraphConvolution` or `GraphAttention`.
        normalization: "symmetric", "row" or "none", as in `normalize_adjacency`.
        depth: The number of steps. S joins the first.

    Example:
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> tuple(sgr.layers.GraphReasoning(graph, depth=2)(np.ones((2, 5, 16))).shape)
        (2, 5, 16)
    """

    arguments = ("variant", "propagation", "normalization", "depth")

    def __init__(
        self,
        graph: KnowledgeGraph,
        variant: Variant = "default",
        propagation: Propagation = "convolution",
        normalization: Normalization = "symmetric",
        depth: int = 1,
        **kwargs: object,
    ) -> None:
        super().__init__(graph, **kwargs)
        check_choice("variant", variant, VARIANTS)
        check_choice("propagation", propagation, PROPAGATIONS)
        check_positive_int("depth", depth)
        self.variant, self.propagation, self.normalization = variant, propagation, normalization
        self.depth = int(depth)
        edges = sparse.csr_array(self.graph.adjacency)
        self._adjacency = ConstantMatrix(normalize_adjacency(edges, normalization))

    def build(self, input_shape: Shape) -> None:
        width = self.check_nodes(input_shape)
        if self.graph.embeddings is None:
            initializer = keras.initializers.RandomNormal(stddev=LEARNED_EMBEDDING_DIM**-0.5)
            self.embeddings = self.add_rows(
                "embeddings", self.graph.names, LEARNED_EMBEDDING_DIM, initializer
            )
        else:
            self.embeddings = self.graph.embeddings
        self.word_kernel = self.add_matrix("word_kernel", (self.embeddings.shape[1], width))
        step_type = PROPAGATIONS[self.propagation]
        self.steps = [
            step_type(width, activation=None, dtype=self.variable_dtype, name=f"step_{index}")
            for index in range(self.depth)
        ]
        for step in self.steps:
            step.build([input_shape, self._adjacency.shape])

    def call(self, nodes: Tensor) -> Tensor:
        nodes = ops.cast(nodes, self.variable_dtype)
        adjacency = self._adjacency.dense(nodes.dtype) if self._adjacency.is_dense else self._adjacency
        # The rows of Wg that meet S are kept apart, so that product is made once and not for each image.
        words = ops.matmul(ops.cast(self.embeddings, nodes.dtype), self.word_kernel)
        for index, step in enumerate(self.steps):
            projected = ops.matmul(ops.relu(nodes), step.kernel)
            if index == 0:
                projected = projected + words
            gathered = ops.relu(step.propagate(projected, adjacency))
            nodes = gathered if self.variant == "paper" else nodes + gathered
        return nodes

    def compute_output_spec(self, nodes: Tensor) -> Tensor:
        return keras.KerasTensor(nodes.shape, self.variable_dtype)
