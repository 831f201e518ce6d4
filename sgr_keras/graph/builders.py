"""Graphs from Python objects."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.draft import Draft, checked_weight, is_blank
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import name_key

if TYPE_CHECKING:
    import networkx

log = logging.getLogger(__name__)

Classes = Iterable[str] | None
_IS_A = {"isa", "isan", "kindof", "isakindof", "typeof", "isatypeof", "subclassof", "rdfs:subclassof"}


def from_parents(pairs: Iterable[Sequence[object]], classes: Classes = None) -> KnowledgeGraph:
    """A hierarchy from pairs of a parent and its child.

    Args:
        pairs: Each is (parent, child). A root's parent may be None, NaN or blank.
        classes: Keep only these classes and their ancestors.

    Returns:
        The graph, with an edge between each node and its parents.

    Example:
        >>> sgr.graph.from_parents([("vehicle", "car"), ("vehicle", "bus"), (None, "sky")]).classes
        ['car', 'bus', 'sky']
    """
    draft = Draft()
    for parent, child in pairs:
        if is_blank(parent):
            draft.node(child)
        else:
            draft.is_a(child, parent)
    return draft.graph(classes)


def from_edges(
    edges: Iterable[Sequence[object]], classes: Classes = None, *, directed: bool = False
) -> KnowledgeGraph:
    """A graph from a list of edges.

    Args:
        edges: Each is (source, target) or (source, target, weight). The weight is 1 by default.
        classes: Keep only these classes and their ancestors.
        directed: Whether only the source gathers from the target. Otherwise edges run both ways.

    Returns:
        The graph, which has no hierarchy.

    Example:
        >>> sgr.graph.from_edges([("car", "road", 0.5)]).adjacency.tolist()
        [[0.0, 0.5], [0.5, 0.0]]
    """
    draft = Draft()
    for edge in edges:
        if isinstance(edge, str) or len(edge) not in (2, 3):
            raise InputError(f"An edge is (source, target) or (source, target, weight); got {edge!r}.")
        draft.link(*edge, directed=directed)
    return draft.graph(classes)


def from_triples(triples: Iterable[Sequence[object]], classes: Classes = None) -> KnowledgeGraph:
    """A graph from relations, as in a scene graph.

    "is a" and its like make the hierarchy. All other counts of a pair are added, and then scaled so that
    each node's strongest relation weighs 1.

    Args:
        triples: Each is (subject, predicate, object) or (subject, predicate, object, count).
        classes: Keep only these classes and their ancestors.

    Returns:
        The graph.

    Example:
        >>> sgr.graph.from_triples([("car", "is a", "vehicle"), ("car", "on", "road", 12)])
        <KnowledgeGraph: 3 nodes (2 classes), 2 edges, no vectors>
    """
    draft = Draft()
    counts: dict[tuple[int, int], float] = defaultdict(float)
    for triple in triples:
        if isinstance(triple, str) or len(triple) not in (3, 4):
            raise InputError(f"A triple is (subject, predicate, object), then any count; got {triple!r}.")
        subject, predicate, target = triple[:3]
        count = checked_weight(subject, target, triple[3] if len(triple) == 4 else 1)
        i, j = draft.node(subject), draft.node(target)
        if count and name_key(str(predicate)) in _IS_A:
            draft.is_a(subject, target)
        elif count and i != j:
            counts[i, j] += count
            counts[j, i] += count
    strongest: dict[int, float] = defaultdict(float)
    for (i, _), count in counts.items():
        strongest[i] = max(strongest[i], count)
    for (i, j), count in counts.items():
        draft.strengthen(i, j, count / min(strongest[i], strongest[j]))
    return draft.graph(classes)


def from_networkx(network: "networkx.Graph", classes: Classes = None) -> KnowledgeGraph:
    """A graph from one of networkx's.

    Args:
        network: Its edges may have a `weight`. Nodes go by their `label` or `name` if each has its own.
        classes: Keep only these classes and their ancestors.

    Returns:
        The graph, which has no hierarchy.

    Example:
        >>> import networkx
        >>> sgr.graph.from_networkx(networkx.path_graph(["sky", "car", "road"]))
        <KnowledgeGraph: 3 nodes (3 classes), 2 edges, no vectors>
    """
    names = {node: node for node in network}
    for attribute in ("name", "label"):
        values = {node: value for node, value in network.nodes(data=attribute) if value}
        if len(set(values.values())) == len(network):
            names = values
    draft = Draft()
    for name in names.values():
        draft.node(name)
    default = network.graph.get("edge_default", {}).get("weight", 1.0)
    for source, target, data in network.edges(data=True):
        weight = data.get("weight", data.get("Weight", default))
        draft.link(names[source], names[target], weight, directed=network.is_directed())
    return draft.graph(classes)


def merge(*graphs: KnowledgeGraph) -> KnowledgeGraph:
    """Joins graphs by their nodes' names.

    Args:
        graphs: An edge keeps its largest weight among them, and a node its first spelling and vector.

    Returns:
        A graph with the classes of all. It has vectors only if every node had one of the same size.

    Example:
        >>> tree = sgr.graph.from_hierarchy({"vehicle": ["car", "bus"]})
        >>> sgr.graph.merge(tree, sgr.graph.from_edges([("Car", "road")])).classes
        ['car', 'bus', 'road']
    """
    draft = Draft()
    spelling: dict[str, str] = {}
    vectors: dict[int, np.ndarray] = {}
    classes: list[int] = []
    for graph in graphs:
        names = [spelling.setdefault(name_key(name), name) for name in graph.names]
        nodes = [draft.node(name) for name in names]
        for i, j in zip(*np.nonzero(graph.adjacency), strict=True):
            draft.strengthen(nodes[i], nodes[j], graph.adjacency[i, j])
        for child, above in graph.parents.items():
            parents = [nodes[i] for i in graph.indices(above)]
            draft.parents.setdefault(nodes[graph.index(child)], []).extend(parents)
        if graph.embeddings is not None:
            vectors = dict(zip(nodes, graph.embeddings, strict=True)) | vectors
        classes += [nodes[i] for i in graph.indices(graph.classes)]
    complete = len(vectors) == len(draft.names) and len({len(vector) for vector in vectors.values()}) == 1
    if vectors and not complete:
        log.warning("The merged graph has no vectors: some nodes had none, or their sizes differed.")
    return draft.graph().replace(
        embeddings=[vectors[node] for node in range(len(vectors))] if complete else None,
        classes=[draft.names[node] for node in dict.fromkeys(classes)],
        source=" ".join(dict.fromkeys(graph.source for graph in graphs if graph.source)),
    )
