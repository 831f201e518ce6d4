"""What the is-a hierarchy says about answers: how far a mistake lands, and which broader concept to name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from sgr_keras.graph import KnowledgeGraph
    from sgr_keras.metrics import ConfusionMatrix


def _links_to_ancestors(graph: KnowledgeGraph, class_names: Sequence[str]) -> list[dict[str, int]]:
    """For each class, the fewest is-a links up to each of its ancestors, itself first, nearest first."""
    result = []
    for index in graph.indices(class_names):
        queue = [graph.names[index]]
        links = {queue[0]: 0}
        for node in queue:
            for parent in graph.parents.get(node, ()):
                if parent not in links:
                    links[parent] = links[node] + 1
                    queue.append(parent)
        result.append(links)
    return result


def mistake_distance(confusion: ConfusionMatrix, graph: KnowledgeGraph | None) -> float | None:
    """The mean number of is-a links from the right class to the wrong answer, through a common ancestor.

    Siblings are 2 apart. Separate trees are joined under one root. None without a hierarchy or a mistake.
    """
    mistakes = [(i, j) for i, j in np.argwhere(confusion.counts).tolist() if i != j]
    if graph is None or not graph.parents or not mistakes:
        return None
    up = _links_to_ancestors(graph, confusion.class_names)
    to_root = [1 + min(n for node, n in links.items() if not graph.parents.get(node)) for links in up]
    distances = [
        min((n + up[j][node] for node, n in up[i].items() if node in up[j]), default=to_root[i] + to_root[j])
        for i, j in mistakes
    ]
    return float(np.average(distances, weights=[confusion.counts[pair] for pair in mistakes]))
