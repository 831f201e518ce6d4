"""The graph that SGR reasons over."""

import graphlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from sgr_keras.aliases import Json, Matrix
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, write_text
from sgr_keras.graph import storage
from sgr_keras.graph.adjacency import checked_adjacency, is_sparse
from sgr_keras.graph.limits import MAX_DEPTH, check_node_count
from sgr_keras.graph.names import NameIndex
from sgr_keras.lists import counted, listed


class KnowledgeGraph:
    """Named concepts, weighted edges between them, and optionally a vector for each. Immutable.

    Each argument is also an attribute. `len(graph)` counts the nodes, and `name in graph` looks for one.

    Args:
        names: One for each of the M nodes.
        adjacency: M × M weights. Row i gathers from column j. Self-loops are added when it is normalised.
        embeddings: M × K word vectors, or None to have them learned.
        parents: The is-a hierarchy, from a name to its parents' names.
        classes: The label set, in id order. By default, the nodes that are nobody's parent.
        source: Where the graph comes from, and whom to credit.

    Example:
        >>> graph = sgr.KnowledgeGraph(["car", "road"], [[0, 1], [1, 0]])
        >>> graph.save("graph.json")
        >>> sgr.KnowledgeGraph.load("graph.json")
        <KnowledgeGraph: 2 nodes (2 classes), 1 edge, no vectors>
    """

    load: ClassVar[Callable[[PathLike], "KnowledgeGraph"]]
    """The same as `sgr.graph.load_graph`."""

    def __init__(
        self,
        names: Iterable[str],
        adjacency: Matrix,
        embeddings: ArrayLike | None = None,
        *,
        parents: Mapping[str, Iterable[str]] | None = None,
        classes: Iterable[str] | None = None,
        source: str = "",
    ) -> None:
        self._names = _checked_names("names", names)
        self._index = NameIndex(self._names)
        matrix = checked_adjacency(adjacency, self._names)
        self._adjacency = matrix.toarray() if is_sparse(matrix) else matrix
        self._adjacency.flags.writeable = False
        self._embeddings = None if embeddings is None else _checked_embeddings(embeddings, self._names)
        self._parents: dict[str, tuple[str, ...]] = {}
        for child, above in (parents or {}).items():
            above = [above] if isinstance(above, str) else above
            child, *above = self._spelled([child, *above])
            if above:
                self._parents[child] = tuple(dict.fromkeys([*self._parents.get(child, ()), *above]))
        self._top_down = _top_down(self._parents)
        if classes is None:
            groups = {parent for above in self._parents.values() for parent in above}
            classes = [name for name in self._names if name not in groups]
        self._classes = _checked_names("classes", self._spelled(_checked_names("classes", classes)))
        _check_characters(source)
        self._source = source

    @classmethod
    def unconnected(cls, names: Iterable[str]) -> Self:
        """A graph of these names, with no edges."""
        names = _checked_names("names", names)
        return cls(names, np.zeros((len(names), len(names)), dtype=np.float32))

    @property
    def names(self) -> list[str]:
        return list(self._names)

    @property
    def adjacency(self) -> np.ndarray:
        return self._adjacency

    @property
    def embeddings(self) -> np.ndarray | None:
        return self._embeddings

    @property
    def parents(self) -> dict[str, tuple[str, ...]]:
        return dict(self._parents)

    @property
    def classes(self) -> list[str]:
        return list(self._classes)

    @property
    def source(self) -> str:
        return self._source

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: str) -> bool:
        return self._index.find(name) is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KnowledgeGraph) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self._names)

    def __repr__(self) -> str:
        return f"<KnowledgeGraph: {self.summary()}>"

    def summary(self) -> str:
        """One line that counts the nodes, classes and edges."""
        edges = np.count_nonzero(np.triu(self._adjacency + self._adjacency.T))
        vectors = "no vectors" if self._embeddings is None else f"vectors of {self._embeddings.shape[1]}"
        nodes, classes = counted(len(self), "node"), counted(len(self._classes), "class", "classes")
        return f"{nodes} ({classes}), {counted(int(edges), 'edge')}, {vectors}"

    def index(self, name: str) -> int:
        """The node with this name: spelt exactly so, or else ignoring case and separators."""
        return self._index.require([name])[0]

    def indices(self, names: Iterable[str]) -> list[int]:
        """The node of each name, found as `index` finds it."""
        return self._index.require(names)

    def ancestry(self) -> np.ndarray:
        """M × M booleans: [i, j] is true if j is i or an ancestor of i."""
        reach = np.eye(len(self), dtype=bool)
        for name in self._top_down:
            for parent in self.indices(self._parents.get(name, ())):
                reach[self.index(name)] |= reach[parent]
        return reach

    def replace(self, **changes: object) -> Self:
        """A copy with some of the constructor's arguments changed, such as `embeddings`."""
        arguments = self._arguments()
        arguments.update(changes)
        return type(self)(**arguments)

    def subgraph(self, class_names: Iterable[str]) -> Self:
        """A graph of these classes, first and in this order and spelling, and then their ancestors."""
        classes = _checked_names("class_names", class_names)
        chosen = self.indices(classes)
        spelling: dict[int, str] = {}
        for node, name in zip(chosen, classes, strict=True):
            if spelling.setdefault(node, name) != name:
                raise InputError(f"{spelling[node]!r} and {name!r} both name the node {self._names[node]!r}.")
        for node in np.flatnonzero(self.ancestry()[chosen].any(axis=0)).tolist():
            spelling.setdefault(node, self._names[node])
        kept = list(spelling)
        return self.replace(
            names=spelling.values(),
            adjacency=self._adjacency[np.ix_(kept, kept)],
            embeddings=None if self._embeddings is None else self._embeddings[kept],
            parents=self._renamed_parents({self._names[node]: name for node, name in spelling.items()}),
            classes=classes,
        )

    def without_edges(self) -> Self:
        """The same nodes, classes and vectors, with no edges and no hierarchy."""
        return self.replace(adjacency=np.zeros_like(self._adjacency), parents=None)

    def shuffled(self, seed: int = 0) -> Self:
        """The same structure, in which the classes, each keeping its vector, trade places at random."""
        classes = self.indices(self._classes)
        place = np.arange(len(self))
        place[classes] = np.random.default_rng(seed).permutation(classes)
        occupant = {self._names[old]: name for old, name in zip(place, self._names, strict=True)}
        return self.replace(
            adjacency=self._adjacency[np.ix_(place, place)], parents=self._renamed_parents(occupant)
        )

    def to_dict(self) -> dict[str, Json]:
        """Plain lists and numbers, with a format version: what `save` writes and layer configs hold."""
        return storage.encode(**self._arguments())

    @classmethod
    def from_dict(cls, stored: Mapping[str, Json]) -> Self:
        """The inverse of `to_dict`."""
        return cls(**storage.decode(stored))

    def save(self, path: PathLike) -> None:
        """Writes the graph as JSON, which `load_graph` reads."""
        write_text(path, storage.to_json(self.to_dict()))

    def _arguments(self) -> dict[str, Json]:
        fields = ("names", "adjacency", "embeddings", "parents", "classes", "source")
        return {field: getattr(self, field) for field in fields}

    def _spelled(self, names: Iterable[str]) -> list[str]:
        return [self._names[node] for node in self.indices(names)]

    def _renamed_parents(self, renamed: Mapping[str, str]) -> dict[str, list[str]]:
        return {
            renamed[child]: [renamed[parent] for parent in above]
            for child, above in self._parents.items()
            if child in renamed
        }


def _checked_names(argument: str, names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"`{argument}` must be a list of names; got {names!r}.")
    names = tuple(names)
    check_node_count(len(names))
    if not names:
        raise InputError(f"`{argument}` is empty; a graph needs at least one.")
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"`{argument}` must hold text that is not blank; got {name!r}.")
        _check_characters(name)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"`{argument}` repeats {listed(repeated)}.")
    return tuple(map(str, names))


def _check_characters(text: str) -> None:
    if re.search(r"[\ud800-\udfff]", text):
        raise InputError(f"{text!r:.80} holds a code that is no character (a lone surrogate).")


def _checked_embeddings(embeddings: ArrayLike, names: tuple[str, ...]) -> np.ndarray:
    try:
        vectors = np.array(embeddings, dtype=np.float32)
    except (TypeError, ValueError):
        raise InputError("`embeddings` must hold numbers, equally many for each node.") from None
    if vectors.ndim != 2 or len(vectors) != len(names) or not vectors.size:
        raise InputError(f"`embeddings` must have shape ({len(names)}, K); got {vectors.shape}.")
    if bad := [names[node] for node in np.flatnonzero(~np.isfinite(vectors).all(axis=1))]:
        raise InputError(f"`embeddings` holds NaN or infinity for {listed(bad)}.")
    vectors.flags.writeable = False
    return vectors


def _top_down(parents: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The hierarchy's nodes, each after its parents."""
    try:
        order = list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"The hierarchy has a cycle: {' > '.join(map(repr, error.args[1]))}.") from None
    depth: dict[str, int] = {}
    for name in order:
        depth[name] = 1 + max((depth[parent] for parent in parents.get(name, ())), default=0)
        if depth[name] > MAX_DEPTH:
            raise InputError(f"The hierarchy is more than {MAX_DEPTH} levels deep at {name!r}.")
    return order
