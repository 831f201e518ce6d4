"""The graphs that come with the package: one YAML hierarchy each, and one table of vectors for all."""

from functools import cache
from pathlib import Path

import numpy as np

from sgr_keras.errors import check_choice
from sgr_keras.files import read_text
from sgr_keras.graph.builders import merge
from sgr_keras.graph.io.hierarchies import parse_hierarchy
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import name_key

_UNIVERSAL = ("coco-stuff", "ade20k", "pascal-context")
_OTHERS = ("voc", "cityscapes", "camvid", "cifar100", "clothing", "car-parts", "camvid-32")
BUILTIN_GRAPHS = (*_UNIVERSAL, *_OTHERS, "universal")
"""The names of the graphs that come with the package. `load_graph` opens one."""
_FOLDER = Path(__file__).parents[1] / "builtin"
VECTORS_FILE = _FOLDER / "vectors.npz"


@cache
def builtin_hierarchy(name: str) -> KnowledgeGraph:
    """A built-in graph without its vectors."""
    check_choice("name", name, BUILTIN_GRAPHS)
    if name == "universal":
        return merge(*map(builtin_hierarchy, _UNIVERSAL))
    return parse_hierarchy(read_text(_FOLDER / f"{name}.yaml"))


@cache
def builtin_vectors() -> dict[str, np.ndarray]:
    """By `name_key`: all-MiniLM-L6-v2's vector of each built-in name, in one shared projection."""
    with np.load(VECTORS_FILE) as stored:
        return dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))


def builtin_graph(name: str) -> KnowledgeGraph:
    graph = builtin_hierarchy(name)
    return graph.replace(embeddings=[builtin_vectors()[name_key(node)] for node in graph.names])
