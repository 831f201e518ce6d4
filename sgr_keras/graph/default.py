"""The graph for a user who has given none."""

from collections.abc import Iterable, Sequence

import numpy as np

from sgr_keras.graph.builtin import BUILTIN_GRAPHS, builtin_graph, builtin_hierarchy
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.label_edges import from_labels


def default_graph(class_names, labels=None):
    graph = KnowledgeGraph(class_names, np.zeros((len(class_names),) * 2))
    how = "the class names"
    for name in sorted(BUILTIN_GRAPHS, key=lambda n: len(builtin_hierarchy(n))):
        if all(c in builtin_hierarchy(name) for c in class_names):
            graph, how = builtin_graph(name).subgraph(class_names), f"the built-in graph {name}"
            break
    if labels is not None:
        a = graph.adjacency.copy()
        n = len(class_names)
        a[:n, :n] = np.maximum(a[:n, :n], from_labels(class_names, labels).adjacency)
        graph = graph.replace(adjacency=a)
    return graph, f"Built a graph from {how} and the labels."
