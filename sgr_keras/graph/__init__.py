"""Knowledge graphs: building, storing and embedding them. Needs no deep-learning framework."""

from sgr_keras.graph.adjacency import normalize_adjacency
from sgr_keras.graph.builders import from_hierarchy
from sgr_keras.graph.knowledge_graph import KnowledgeGraph

__all__ = ["KnowledgeGraph", "from_hierarchy", "normalize_adjacency"]
