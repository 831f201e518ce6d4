"""The graph for a user who has given none."""

from collections.abc import Iterable, Sequence

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.builders import merge
from sgr_keras.graph.io.builtin import BUILTIN_GRAPHS, builtin_graph, builtin_hierarchy, builtin_vectors
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.label_edges import from_labels
from sgr_keras.graph.names import name_key
from sgr_keras.graph.placing import suggest_place, with_nodes
from sgr_keras.graph.vectors.words import look_up
from sgr_keras.graph.wordnet.hierarchy import from_wordnet
from sgr_keras.lists import listed


def default_graph(
    class_names: Iterable[str], labels: Iterable[np.ndarray] | None = None
) -> tuple[KnowledgeGraph, str]:
    """A graph made offline, with the hierarchy of a built-in graph that has all the names, or else WordNet's.

    Args:
        class_names: The classes, in id order.
        labels: Masks or class ids, from which edges are added. Negative ids are ignored.

    Returns:
        The graph, and a sentence that says how it was made.

    Example:
        >>> graph, how = sgr.graph.default_graph(["car", "sky", "road"])
        >>> graph.parents["road"]
        ('ground',)
    """
    classes = KnowledgeGraph.unconnected(class_names).classes
    hierarchy, origin = default_hierarchy(classes)
    return with_labels_and_vectors(hierarchy.subgraph(classes), origin, labels)


def default_hierarchy(
    names: list[str], label_sets: Sequence[Sequence[str]] = ()
) -> tuple[KnowledgeGraph, str]:
    """A graph with a node for each name, and where it comes from. `label_sets` is as in `from_wordnet`."""
    plain = KnowledgeGraph.unconnected(names)
    builtin = _closest_builtin(names)
    if builtin is None:
        return _from_wordnet(plain, label_sets)
    graph = builtin_graph(builtin)
    if "background" not in graph:
        graph = merge(graph, KnowledgeGraph(["background"], [[0]], [builtin_vectors()["background"]]))
    return graph, f"the hierarchy of the built-in graph {builtin}"


def with_labels_and_vectors(
    graph: KnowledgeGraph, origin: str, labels: Iterable[np.ndarray] | None
) -> tuple[KnowledgeGraph, str]:
    """Adds edges from labels, and built-in vectors, to a graph whose classes come first."""
    parts = [origin]
    if labels is not None:
        learned = from_labels(graph.classes, labels).adjacency
        if learned.any():
            padded = np.pad(learned, (0, len(graph) - len(learned)))
            graph = graph.replace(adjacency=np.maximum(graph.adjacency, padded))
            parts.append("edges between classes that share images or touch in the labels")
    vectors = [look_up(name, builtin_vectors()) for name in graph.names]
    if graph.embeddings is None and all(vector is not None for vector in vectors):
        graph = graph.replace(embeddings=vectors)
    parts.append("node vectors to be learned" if graph.embeddings is None else "built-in word vectors")
    return graph, f"Built a graph of {len(graph)} nodes with {'; '.join(parts)}."


def extended(graph: KnowledgeGraph, new_names: list[str]) -> KnowledgeGraph:
    """The graph with more classes, each where a built-in graph has it, or else beside its relatives."""
    named = [name for name in graph.classes if not name.endswith(" (other)")]
    builtin = _closest_builtin([*named, *new_names])
    hierarchy = builtin_hierarchy(builtin) if builtin else None
    parent_of = {
        name: _nearest_ancestor(name, hierarchy, graph) or suggest_place(name, graph) for name in new_names
    }
    larger = with_nodes(graph, parent_of).replace(classes=[*graph.classes, *new_names])
    if larger.embeddings is None or not _has_builtin_vectors(graph):
        return larger
    vectors = larger.embeddings.copy()
    for node, name in enumerate(new_names, len(graph)):
        if (vector := look_up(name, builtin_vectors())) is not None:
            vectors[node] = vector
    return larger.replace(embeddings=vectors)


def _nearest_ancestor(name: str, hierarchy: KnowledgeGraph | None, graph: KnowledgeGraph) -> str | None:
    """Of the name's ancestors in `hierarchy`, the lowest that `graph` has."""
    if hierarchy is None or name not in hierarchy:
        return None
    ancestry, names = hierarchy.ancestry(), hierarchy.names
    above = [node for node in np.flatnonzero(ancestry[hierarchy.index(name)]) if names[node] in graph]
    return names[max(above, key=lambda node: ancestry[node].sum())] if above else None


def _has_builtin_vectors(graph: KnowledgeGraph) -> bool:
    assert graph.embeddings is not None
    pairs = zip((look_up(name, builtin_vectors()) for name in graph.names), graph.embeddings, strict=True)
    return any(a is not None and a.shape == b.shape and np.allclose(a, b, atol=1e-3) for a, b in pairs)


def _closest_builtin(names: list[str]) -> str | None:
    """Of those that have every name, the one that needs the fewest groups for it, then the smallest."""
    keys = set(map(name_key, names))
    if len(keys) < len(names):
        return None
    distances = {}
    for builtin in BUILTIN_GRAPHS:
        graph = builtin_hierarchy(builtin)
        nodes, classes = set(map(name_key, graph.names)), set(map(name_key, graph.classes))
        if keys & nodes and keys - nodes <= {"background"}:
            distances[builtin] = (len(keys & nodes - classes), len(classes ^ keys))
    return min(distances, key=distances.__getitem__, default=None)


def _from_wordnet(plain: KnowledgeGraph, label_sets: Sequence[Sequence[str]]) -> tuple[KnowledgeGraph, str]:
    try:
        graph, senses = from_wordnet(plain.classes, label_sets=label_sets)
    except InputError as error:
        return plain, f"no hierarchy ({str(error).rstrip('.')})"
    if not graph.parents:
        return plain, "no hierarchy (WordNet relates none of the names)"
    unknown = [sense.name for sense in senses if sense.synset is None]
    left_out = f", leaving out {listed(unknown, 5)}" if unknown else ""
    return graph, f"a hierarchy from WordNet (check its senses with `sgr graph wordnet`){left_out}"
