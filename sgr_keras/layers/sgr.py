"""The Symbolic Graph Reasoning layer (Liang et al., NeurIPS 2018)."""

import keras
from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.adjacency import Normalization
from sgr_keras.layers.base import GraphLayer, Shape, Variant
from sgr_keras.layers.mapping import SemanticToLocalMapping
from sgr_keras.layers.presence import ConceptPresence
from sgr_keras.layers.reasoning import GraphReasoning, Propagation
from sgr_keras.layers.voting import LocalToSemanticVoting


@keras.saving.register_keras_serializable(package="sgr_keras")
class SymbolicGraphReasoning(GraphLayer):
    """Pixels vote for concepts, the graph reasons over them, and the result returns to the pixels.

    Takes a feature map, [B, H, W, Dl], and returns one of the same shape, at first almost unchanged.

    Args:
        graph: The concepts, and how they relate.
        node_dim: How many features each node has.
        variant: "default", or "paper" for the equations as published.
        propagation, normalization, depth: The reasoning step, as in `GraphReasoning`.
        return_presence: Whether to also return the logit that each node's concept is in the image, [B, M].
        strength: A fixed factor on what the nodes add to the pixels, as in `SemanticToLocalMapping`.

    Example:
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> layer = sgr.layers.SymbolicGraphReasoning(graph, node_dim=16)
        >>> tuple(layer(np.ones((2, 4, 6, 8))).shape)
        (2, 4, 6, 8)
    """

    arguments = (
        "node_dim",
        "variant",
        "propagation",
        "normalization",
        "depth",
        "return_presence",
        "strength",
    )

    def __init__(
        self,
        graph: KnowledgeGraph,
        node_dim: int = 256,
        variant: Variant = "default",
        propagation: Propagation = "convolution",
        normalization: Normalization = "symmetric",
        depth: int = 1,
        return_presence: bool = False,
        strength: float = 1.0,
        **kwargs: object,
    ) -> None:
        super().__init__(graph, **kwargs)
        if return_presence and variant == "paper":
            raise InputError(
                "The paper variant has no concept presence; `return_presence` needs the default."
            )
        graph, dtype = self.graph, self.dtype_policy
        self.voting = LocalToSemanticVoting(graph, node_dim, variant, dtype=dtype, name="voting")
        self.reasoning = GraphReasoning(
            graph, variant, propagation, normalization, depth, dtype=dtype, name="reasoning"
        )
        self.presence = ConceptPresence(graph, dtype=dtype, name="presence") if variant == "default" else None
        self.mapping = SemanticToLocalMapping(graph, variant, strength, dtype=dtype, name="mapping")
        self.strength = self.mapping.strength
        self.node_dim, self.variant, self.return_presence = int(node_dim), variant, return_presence
        self.propagation, self.normalization, self.depth = propagation, normalization, int(depth)

    def build(self, input_shape: Shape) -> None:
        self.input_spec = keras.InputSpec(min_ndim=3, axes={-1: self.check_pixels(input_shape)})
        nodes = (input_shape[0], len(self.graph), self.node_dim)
        self.voting.build(input_shape)
        self.reasoning.build(nodes)
        if self.presence:
            self.presence.build(nodes)
        self.mapping.build([input_shape, nodes, (*input_shape[:-1], len(self.voting.candidates))])

    def call(self, x: Tensor) -> Tensor:
        nodes, votes = self.voting(x)
        nodes = self.reasoning(nodes)
        if not self.presence:
            return self.mapping([x, nodes, votes])
        presence = self.presence(nodes)
        y = self.mapping([x, nodes * ops.expand_dims(ops.sigmoid(presence), -1), votes])
        return (y, presence) if self.return_presence else y

    def compute_output_spec(self, x: Tensor) -> Tensor:
        y = keras.KerasTensor(x.shape, self.compute_dtype)
        presence = keras.KerasTensor((x.shape[0], len(self.graph)), self.variable_dtype)
        return (y, presence) if self.return_presence else y
