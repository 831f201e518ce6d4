"""The graph for a user who has given none."""

from collections.abc import Iterable

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.builders import merge
from sgr_keras.graph.io.builtin import BUILTIN_GRAPHS, builtin_graph, builtin_hierarchy, builtin_vectors
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.label_edges import from_labels
from sgr_keras.graph.names import name_key
from sgr_keras.graph.vectors.words import look_up
from sgr_keras.graph.wordnet.hierarchy import from_wordnet
from sgr_keras.lists import listed


def default_graph(
    class_names: Iterable[str], labels: Iterable[np.ndarray] | None = None
) -> tuple[KnowledgeGraph, str]:
    """A graph made offline, and a sentence saying how. `labels` are masks or class ids; negative is ignored.

    The hierarchy is that of a built-in graph that has all the classes, or else WordNet's if it is installed.
    """
    plain = KnowledgeGraph.unconnected(class_names)
    graph, hierarchy = _from_builtin(plain.classes) or _from_wordnet(plain)
    parts = [hierarchy]
    if labels is not None:
        learned = from_labels(plain.classes, labels).adjacency
        if learned.any():
            padded = np.pad(learned, (0, len(graph) - len(plain)))  # The classes come first.
            graph = graph.replace(adjacency=np.maximum(graph.adjacency, padded))
            parts.append("edges between classes that share images or touch in the labels")
    vectors = [look_up(name, builtin_vectors()) for name in graph.names]
    if graph.embeddings is None and all(vector is not None for vector in vectors):
        graph = graph.replace(embeddings=vectors)
    parts.append("node vectors to be learned" if graph.embeddings is None else "built-in word vectors")
    return graph, f"Built a graph of {len(graph)} nodes with {'; '.join(parts)}."


def _from_builtin(classes: list[str]) -> tuple[KnowledgeGraph, str] | None:
    keys = set(map(name_key, classes))
    if len(keys) < len(classes):
        return None
    spare = {}
    for name in BUILTIN_GRAPHS:
        known = set(map(name_key, builtin_hierarchy(name).classes))
        if keys & known and keys - known <= {"background"}:
            spare[name] = len(known ^ keys)
    if not spare:
        return None
    name = min(spare, key=spare.__getitem__)
    graph = builtin_graph(name)
    if "background" not in graph:
        graph = merge(graph, KnowledgeGraph(["background"], [[0]], [builtin_vectors()["background"]]))
    return graph.subgraph(classes), f"the hierarchy of the built-in graph {name}"


def _from_wordnet(plain: KnowledgeGraph) -> tuple[KnowledgeGraph, str]:
    try:
        graph, senses = from_wordnet(plain.classes)
    except InputError as error:
        return plain, f"no hierarchy ({str(error).rstrip('.')})"
    if not graph.parents:
        return plain, "no hierarchy (WordNet relates none of the names)"
    unknown = [sense.name for sense in senses if sense.synset is None]
    left_out = f", leaving out {listed(unknown, 5)}" if unknown else ""
    return graph, f"a hierarchy from WordNet (check its senses with `sgr graph wordnet`){left_out}"
