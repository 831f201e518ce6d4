"""Graphs from Python objects. Where a builder is given `classes`, it keeps only those and their ancestors."""

import logging
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.draft import Draft, checked_weight
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.limits import MAX_DEPTH, MAX_HIERARCHY_ENTRIES
from sgr_keras.graph.names import name_key

log = logging.getLogger(__name__)

Classes = Iterable[str] | None
_IS_A = {"isa", "isan", "kindof", "isakindof", "typeof", "isatypeof", "subclassof", "rdfs:subclassof"}


def from_hierarchy(tree: Any, classes: Classes = None) -> KnowledgeGraph:
    """From nested dicts and lists: `{"vehicle": ["car", {"bike": ["bicycle", "moped"]}]}`."""
    draft = Draft()
    entries = 0

    def visit(branch: Any, path: tuple[str, ...], nesting: int) -> None:
        nonlocal entries
        entries += 1
        if nesting > 3 * MAX_DEPTH or entries > MAX_HIERARCHY_ENTRIES:
            raise InputError(
                f"The hierarchy contains itself, or has more than {MAX_DEPTH} levels "
                f"or {MAX_HIERARCHY_ENTRIES:,} entries."
            )
        if isinstance(branch, Mapping):
            for name, below in _groups(branch):
                visit(name, path, nesting + 1)
                visit(below, (*path, str(name)), nesting + 1)
        elif isinstance(branch, list | tuple):
            for item in branch:
                if isinstance(item, list | tuple):
                    raise InputError(f"A list inside a list needs a group's name: {reprlib.repr(item)}.")
                visit(item, path, nesting + 1)
        elif branch is not None and path:
            draft.is_a(branch, path[-1])
        elif branch is not None:
            draft.node(branch)

    visit(tree, (), 0)
    return draft.graph(classes)


def _groups(branch: Mapping[Any, Any]) -> Iterable[tuple[Any, Any]]:
    if isinstance(branch.get("name"), str):  # The other common layout: {"name": ..., "children": [...]}.
        return [(branch["name"], branch.get("children"))]
    only_children = [below for below in branch.values() if isinstance(below, str)]
    if len(only_children) == len(branch) > len(set(only_children)):
        child, parent = next(iter(branch.items()))
        raise InputError(
            f"The hierarchy seems to map each child to its parent ({child}: {parent}). "
            f"Put the parent first, with a list of children ({parent}: [{child}])."
        )
    return branch.items()


def from_parents(pairs: Iterable[Sequence[Any]], classes: Classes = None) -> KnowledgeGraph:
    """From (parent, child) pairs. A root's parent may be None or blank."""
    draft = Draft()
    for parent, child in pairs:
        if parent in (None, ""):
            draft.node(child)
        else:
            draft.is_a(child, parent)
    return draft.graph(classes)


def from_edges(
    edges: Iterable[Sequence[Any]], classes: Classes = None, *, directed: bool = False
) -> KnowledgeGraph:
    """From (source, target) or (source, target, weight). If `directed`, source gathers from target."""
    draft = Draft()
    for edge in edges:
        if isinstance(edge, str) or len(edge) not in (2, 3):
            raise InputError(f"An edge is (source, target) or (source, target, weight); got {edge!r}.")
        draft.link(*edge, directed=directed)
    return draft.graph(classes)


def from_triples(triples: Iterable[Sequence[Any]], classes: Classes = None) -> KnowledgeGraph:
    """From (subject, predicate, object) or (subject, predicate, object, count), as in a scene graph.

    "is a" and its like make the hierarchy. All other counts of a pair are added, then scaled so that each
    node's strongest relation weighs 1.
    """
    draft = Draft()
    counts: dict[tuple[int, int], float] = defaultdict(float)
    for triple in triples:
        if isinstance(triple, str) or len(triple) not in (3, 4):
            raise InputError(f"A triple is (subject, predicate, object), then any count; got {triple!r}.")
        subject, predicate, target, count = (*triple, 1)[:4]
        count = checked_weight(subject, target, count)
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


def from_networkx(network: Any, classes: Classes = None) -> KnowledgeGraph:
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
            draft.parents.setdefault(nodes[graph.index(child)], []).extend(
                nodes[i] for i in graph.indices(above)
            )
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
