"""What the is-a hierarchy says about answers: how far a mistake lands, and which broader concept to name."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.preprocessing.scores import Extent, id_type, taps, values_at

if TYPE_CHECKING:
    from sgr_keras.graph import KnowledgeGraph
    from sgr_keras.metrics import ConfusionMatrix

UNSURE = "(unsure)"
_PIXELS_AT_ONCE = 1 << 16


def _node_names(graph: KnowledgeGraph, class_names: Sequence[str]) -> list[str]:
    names = graph.names
    return [names[index] for index in graph.indices(class_names)]


def _links_to_ancestors(graph: KnowledgeGraph, class_names: Sequence[str]) -> list[dict[str, int]]:
    """For each class, the fewest is-a links up to each of its ancestors, itself first, nearest first."""
    parents, result = graph.parents, []
    for start in _node_names(graph, class_names):
        queue, links = [start], {start: 0}
        for node in queue:
            for parent in parents.get(node, ()):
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
    up, parents = _links_to_ancestors(graph, confusion.class_names), graph.parents
    to_root = [1 + min(n for node, n in links.items() if node not in parents) for links in up]
    distances = [
        min((n + up[j][node] for node, n in up[i].items() if node in up[j]), default=to_root[i] + to_root[j])
        for i, j in mistakes
    ]
    return float(np.average(distances, weights=[confusion.counts[pair] for pair in mistakes]))


def concepts_at_level(graph: KnowledgeGraph | None, class_names: Sequence[str], level: int) -> list[str]:
    """The concept that each class falls under at `level`, following first parents.

    Level 1 is the broadest that tells any classes apart. A class higher up than `level` stays itself.
    """
    check_positive_int("level", level)
    if graph is None or not graph.parents:
        raise InputError("`level` needs an is-a hierarchy, and this model's graph has none.")
    parents, nodes = graph.parents, _node_names(graph, class_names)
    paths = [[node] for node in nodes]
    for path in paths:
        while path[0] in parents:
            path.insert(0, parents[path[0]][0])
    shared_levels = sum(len(set(level_nodes)) == 1 for level_nodes in zip(*paths, strict=False))
    concepts = [path[: shared_levels + level][-1] for path in paths]
    spelling = dict(zip(nodes, class_names, strict=True))
    return [spelling.get(concept, concept) for concept in concepts]


class BackOff:
    """Replaces an unsure class with the narrowest concept above it that is likely enough.

    A concept's probability is the sum over the classes under it. `names` is the classes, with their ids
    unchanged, then the broader concepts, then UNSURE.
    """

    def __init__(
        self, graph: KnowledgeGraph | None, class_names: Sequence[str], min_confidence: float
    ) -> None:
        if not 0 < min_confidence < 1:
            raise InputError(f"`min_confidence` must lie between 0 and 1, such as 0.7; got {min_confidence}.")
        self._min_confidence = min_confidence
        upward = _links_to_ancestors(graph, class_names) if graph else [{name: 0} for name in class_names]
        breadth = Counter(node for links in upward for node in links)
        # A concept over every class, such as "entity", says nothing.
        chains = [
            sorted(
                (node for node, n in links.items() if not n or breadth[node] < len(upward)),
                key=breadth.__getitem__,
            )
            for links in upward
        ]
        nodes = list(dict.fromkeys([*(chain[0] for chain in chains), *itertools.chain(*chains)]))
        ids = {node: i for i, node in enumerate(nodes)}
        self.names = (*class_names, *nodes[len(chains) :], UNSURE)
        self._chains = np.full((len(chains), max(map(len, chains)) + 1), len(nodes), id_type(len(self.names)))
        self._members = np.zeros((len(chains), len(self.names)), np.float32)
        for i, chain in enumerate(chains):
            self._chains[i, : len(chain)] = [ids[node] for node in chain]
            self._members[i, self._chains[i]] = 1

    def probabilities(self, class_probabilities: np.ndarray) -> np.ndarray:
        """[..., C] to [..., len(names)]."""
        return class_probabilities @ self._members

    def answer(
        self, class_probabilities: np.ndarray, classes: np.ndarray, extent: Extent = (1, 1)
    ) -> np.ndarray:
        """Ids into `names` for a map of winning classes [H, W], given probabilities [h, w, C] of any size."""
        probabilities, answers = self.probabilities(class_probabilities), self._chains[:, 0][classes]
        rows, columns = map(taps, probabilities.shape[:2], classes.shape, extent)
        for start in range(0, classes.size, _PIXELS_AT_ONCE):
            y, x = np.divmod(np.arange(start, min(start + _PIXELS_AT_ONCE, classes.size)), classes.shape[1])
            for broader in self._chains.T[1:]:
                unsure = values_at(probabilities, rows, columns, y, x, answers[y, x]) < self._min_confidence
                y, x = y[unsure], x[unsure]
                answers[y, x] = broader[classes[y, x]]
        return answers
