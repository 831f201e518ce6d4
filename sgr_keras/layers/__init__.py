"""Symbolic Graph Reasoning and its parts, as Keras layers for any backend."""

# First, so that the hook which registers this package with Keras finds no module half imported.
import keras  # noqa: F401

from sgr_keras.layers.graph_attention import GraphAttention
from sgr_keras.layers.graph_convolution import GraphConvolution
from sgr_keras.layers.mapping import SemanticToLocalMapping
from sgr_keras.layers.presence import ConceptPresence
from sgr_keras.layers.reasoning import GraphReasoning
from sgr_keras.layers.sgr import SymbolicGraphReasoning
from sgr_keras.layers.voting import LocalToSemanticVoting

__all__ = [
    "ConceptPresence",
    "GraphAttention",
    "GraphConvolution",
    "GraphReasoning",
    "LocalToSemanticVoting",
    "SemanticToLocalMapping",
    "SymbolicGraphReasoning",
]
