"""Graphs from Python objects. Where a builder is given `classes`, it keeps only those and their ancestors."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.draft import Draft, checked_weight
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import name_key

if TYPE_CHECKING:
    import networkx

log = logging.getLogger(__name__)

Classes = Iterable[str] | None
_IS_A = {"isa", "isan", "kindof", "isakindof", "typeof", "isatypeof", "subclassof", "rdfs:subclassof"}


def from_parents(pairs: Iterable[Sequence[object]], classes: Classes = None) -> KnowledgeGraph:
    """From (parent, child) pairs. A root's parent may be None or blank."""
    draft = Draft()
    for parent, child in pairs:
        if parent in (None, ""):
            draft.node(child)
        else:
            draft.is_a(child, parent)
    return draft.graph(classes)


def from_edges(
    edges: Iterable[Sequence[object]], classes: Classes = None, *, directed: bool = False
) -> KnowledgeGraph:
    """From (source, target) or (source, target, weight). If `directed`, source gathers from target."""
    draft = Draft()
    for edge in edges:
        if isinstance(edge, str) or len(edge) not in (2, 3):
            raise InputError(f"An edge is (source, target) or (source, target, weight); got {edge!r}.")
        draft.link(*edge, directed=directed)
    return draft.graph(classes)


def from_triples(triples: Iterable[Sequence[object]], classes: Classes = None) -> KnowledgeGraph:
    """From (subject, predicate, object) or (subject, predicate, object, count), as in a scene graph.

    "is a" and its like make the hierarchy. All other counts of a pair are added, then scaled so that each
    node's strongest relation weighs 1.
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
    """From a networkx graph, with its `weight`s. Nodes go by `label` or `name` where all have their own."""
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
    """Joins graphs by name. An edge keeps its largest weight, and a node its first spelling and vector."""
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
