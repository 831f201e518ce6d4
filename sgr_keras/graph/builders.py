"""Graphs from Python objects: hierarchies, edges, triples and other graphs."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.limits import check_node_count
from sgr_keras.graph.names import NameIndex


def from_hierarchy(tree: Any, classes: Iterable[str] | None = None) -> KnowledgeGraph:
    """From nested dicts and lists: `{"vehicle": ["car", {"bike": ["bicycle", "moped"]}]}`."""
    parents: dict[str, list[str]] = {}

    def visit(branch: Any, parent: str | None) -> None:
        if isinstance(branch, Mapping):
            for name, below in branch.items():
                visit(str(name), parent)
                visit(below, str(name))
        elif isinstance(branch, list | tuple):
            for item in branch:
                visit(item, parent)
        elif branch is not None:
            parents.setdefault(str(branch), []).extend([parent] if parent else [])

    visit(tree, None)
    if not parents:
        raise InputError("The hierarchy is empty.")
    check_node_count(len(parents))
    index = NameIndex(parents)
    adjacency = np.zeros((len(parents), len(parents)))
    for child, above in parents.items():
        i, *js = index.require([child, *above])
        adjacency[i, js] = adjacency[js, i] = 1
    return KnowledgeGraph(parents, adjacency, parents=parents, classes=classes)
