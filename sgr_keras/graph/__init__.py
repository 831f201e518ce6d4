"""Knowledge graphs: building, storing and embedding them. Needs no deep-learning framework."""

from sgr_keras.graph.adjacency import normalize_adjacency
from sgr_keras.graph.builders import (
    from_edges,
    from_hierarchy,
    from_networkx,
    from_parents,
    from_triples,
    merge,
)
from sgr_keras.graph.builtin import BUILTIN_GRAPHS
from sgr_keras.graph.default import default_graph
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.label_edges import from_labels

__all__ = [
    "BUILTIN_GRAPHS",
    "KnowledgeGraph",
    "default_graph",
    "from_edges",
    "from_hierarchy",
    "from_labels",
    "from_networkx",
    "from_parents",
    "from_triples",
    "merge",
    "normalize_adjacency",
]
