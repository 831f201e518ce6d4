"""Knowledge graphs: building, storing and embedding them. Needs no deep-learning framework."""

from sgr_keras.graph.adjacency import normalize_adjacency
from sgr_keras.graph.builders import (
    from_edges,
    from_networkx,
    from_parents,
    from_triples,
    merge,
)
from sgr_keras.graph.default import default_graph
from sgr_keras.graph.io.builtin import BUILTIN_GRAPHS
from sgr_keras.graph.io.loading import load_graph
from sgr_keras.graph.joining import graph_for_labels, label_classes
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.label_edges import from_labels
from sgr_keras.graph.placing import suggest_place
from sgr_keras.graph.trees import from_hierarchy
from sgr_keras.graph.vectors.walks import embed_nodes
from sgr_keras.graph.vectors.words import with_word_vectors
from sgr_keras.graph.wordnet.hierarchy import from_wordnet

# Set here, because the readers import the class.
KnowledgeGraph.load = staticmethod(load_graph)

__all__ = [
    "BUILTIN_GRAPHS",
    "KnowledgeGraph",
    "default_graph",
    "embed_nodes",
    "from_edges",
    "from_hierarchy",
    "from_labels",
    "from_networkx",
    "from_parents",
    "from_triples",
    "from_wordnet",
    "graph_for_labels",
    "label_classes",
    "load_graph",
    "merge",
    "normalize_adjacency",
    "suggest_place",
    "with_word_vectors",
]
