"""Opening a graph by its built-in name or its file."""

import json

from sgr_keras.files import PathLike, read_text
from sgr_keras.graph.builtin import BUILTIN_GRAPHS, builtin_graph
from sgr_keras.graph.knowledge_graph import KnowledgeGraph


def load_graph(name_or_path: PathLike) -> KnowledgeGraph:
    if name_or_path in BUILTIN_GRAPHS:
        return builtin_graph(str(name_or_path))
    return KnowledgeGraph.from_dict(json.loads(read_text(name_or_path)))
