"""A graph under construction. It is sparse, so it may be far larger than the part that is kept."""

import logging
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.limits import check_node_count
from sgr_keras.graph.names import NameIndex, name_key
from sgr_keras.lists import listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

log = logging.getLogger(__name__)


class Draft:
    """Collects nodes and edges. Spellings that differ only in case and separators are one node."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.weights: dict[tuple[int, int], float] = {}
        self.parents: dict[int, list[int]] = {}
        self._by_spelling: dict[str, int] = {}
        self._by_key: dict[str, int] = {}
        self._conflicts: dict[tuple[int, int], None] = {}

    def node(self, name: object) -> int:
        if is_blank(name):
            raise InputError("A name is blank.")
        name = str(name).strip()
        if name not in self._by_spelling:
            self._by_spelling[name] = self._by_key.setdefault(name_key(name), len(self.names))
            if self._by_spelling[name] == len(self.names):
                self.names.append(name)
        return self._by_spelling[name]

    def link(self, source: object, target: object, weight: object = 1.0, *, directed: bool = False) -> None:
        i, j = self.node(source), self.node(target)
        weight = checked_weight(source, target, weight)
        if self.weights.get((i, j), weight) != weight:
            self._conflicts[i, j] = None
        self.strengthen(i, j, weight)
        if not directed:
            self.strengthen(j, i, weight)

    def strengthen(self, i: int, j: int, weight: float) -> None:
        if i != j:  # Every node gets its self-loop when the adjacency is normalised.
            self.weights[i, j] = max(weight, self.weights.get((i, j), 0.0))

    def is_a(self, child: object, parent: object) -> None:
        above, below = self.node(parent), self.node(child)
        self.parents.setdefault(below, []).append(above)
        self.strengthen(below, above, 1.0)
        self.strengthen(above, below, 1.0)

    def sparse_adjacency(self) -> "csr_array":
        from scipy import sparse

        self.report()
        ends = np.array(list(self.weights), dtype=np.int64).reshape(-1, 2).T
        weights = np.fromiter(self.weights.values(), np.float32)
        return sparse.csr_array((weights, tuple(ends)), shape=(len(self.names),) * 2)

    def graph(self, classes: Iterable[str] | None = None) -> KnowledgeGraph:
        """The whole graph, or only `classes` and their ancestors."""
        self.report()
        classes = None if classes is None else list(classes)
        kept = range(len(self.names)) if classes is None else sorted(self._with_ancestors(classes))
        check_node_count(len(kept))
        position = {node: i for i, node in enumerate(kept)}
        adjacency = np.zeros((len(kept), len(kept)))
        for (i, j), weight in self.weights.items():
            if i in position and j in position:
                adjacency[position[i], position[j]] = weight
        parents = {self.names[i]: [self.names[j] for j in self.parents.get(i, ())] for i in kept}
        graph = KnowledgeGraph([self.names[i] for i in kept], adjacency, parents=parents)
        return graph if classes is None else graph.subgraph(classes)

    def _with_ancestors(self, classes: list[str]) -> set[int]:
        found: set[int] = set()
        waiting = NameIndex(self.names).require(classes)
        while waiting:
            node = waiting.pop()
            if node not in found:
                found.add(node)
                waiting += self.parents.get(node, [])
        return found

    def report(self) -> None:
        """Logs what was read loosely."""
        if not self.names:
            raise InputError("There are no nodes.")
        if others := [name for name, node in self._by_spelling.items() if name != self.names[node]]:
            firsts = [self.names[self._by_spelling[name]] for name in others]
            log.warning("Read %s as other spellings of %s.", listed(others), listed(firsts))
        if self._conflicts:
            pairs = [f"{self.names[i]} to {self.names[j]}" for i, j in self._conflicts]
            log.warning("Kept the largest of the several weights given for %s.", listed(pairs))


def is_blank(value: object) -> bool:
    """None, empty text, or the NaN that pandas puts in an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value)) or not str(value).strip()


def checked_weight(source: object, target: object, weight: Json) -> float:
    try:
        if math.isfinite(value := float(weight)) and value >= 0:
            return value
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"The edge from {source!r} to {target!r} has weight {weight!r}; "
        "weights must be finite numbers, and not negative."
    )
