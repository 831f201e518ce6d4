"""Where in a hierarchy a new class belongs, and putting it there."""

from collections.abc import Mapping

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.io.builtin import builtin_vectors
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import name_key, split_words
from sgr_keras.graph.vectors.words import look_up
from sgr_keras.graph.wordnet.database import WordNet
from sgr_keras.graph.wordnet.senses import choose_senses

_FEWEST_SHARED = 7  # A bottle and a bus share six ancestors, down to "instrumentality".
_LEAST_COSINE = 0.4


def suggest_place(name: str, graph: KnowledgeGraph) -> str | None:
    """A group of the graph that `name` could join: the one that holds its closest relatives.

    Relatives are found in WordNet if it is installed, and otherwise by the names' vectors.

    Args:
        name: A class, which need not be in the graph.
        graph: The hierarchy.

    Returns:
        The group's name, or None if nothing in the hierarchy is close.

    Example:
        >>> sgr.graph.suggest_place("van", sgr.graph.load_graph("cityscapes"))
        'vehicle'
    """
    parents = graph.parents
    placed = [other for other in graph.classes if other in parents and name_key(other) != name_key(name)]
    if not placed:
        return None
    relatives = _closest_in_wordnet(name, placed) or _closest_by_vector(name, placed, graph)
    words = set(split_words(name))
    relatives = _highest({other: len(words.intersection(split_words(other))) for other in relatives}, 0)
    return _lowest_group_of_most([parents[other][0] for other in relatives], graph) if relatives else None


def with_nodes(graph: KnowledgeGraph, parent_of: Mapping[str, str | None]) -> KnowledgeGraph:
    """The graph with new nodes, each under its parent if it has one. The classes stay as they are."""
    placed = {name: parent for name, parent in parent_of.items() if parent is not None}
    children = [node for node, name in enumerate(parent_of, len(graph)) if name in placed]
    parents = graph.indices(placed.values())
    adjacency = np.pad(graph.adjacency, (0, len(parent_of)))
    adjacency[children, parents] = adjacency[parents, children] = 1
    vectors = graph.embeddings
    if vectors is not None:  # A new node starts as its parent, or else as an average node.
        vectors = np.concatenate([vectors, np.tile(vectors.mean(axis=0), (len(parent_of), 1))])
        vectors[children] = vectors[parents]
    return graph.replace(
        names=[*graph.names, *parent_of],
        adjacency=adjacency,
        embeddings=vectors,
        parents={**graph.parents, **placed},
    )


def _lowest_group_of_most(groups: list[str], graph: KnowledgeGraph) -> str | None:
    """The lowest node that is, or is above, more than half of `groups`."""
    ancestry = graph.ancestry()
    candidates = np.flatnonzero(ancestry[graph.indices(groups)].mean(axis=0) > 0.5)
    depths = ancestry[candidates].sum(axis=1)
    return graph.names[candidates[depths.argmax()]] if candidates.size else None


def _closest_in_wordnet(name: str, others: list[str]) -> list[str]:
    try:
        wordnet = WordNet()
    except InputError:
        return []
    lineages = {}
    # In alphabetical order, so that no sense is chosen by what happens to be listed beside it.
    for sense in choose_senses(sorted([name, *others], key=str.lower), wordnet, {}):
        lineages[sense.name] = set(wordnet.lineage(sense.synset))
    return _highest({other: len(lineages[name] & lineages[other]) for other in others}, _FEWEST_SHARED)


def _closest_by_vector(name: str, others: list[str], graph: KnowledgeGraph) -> list[str]:
    if graph.embeddings is not None and name in graph:
        found = {each: graph.embeddings[graph.index(each)] for each in [name, *others]}
    else:
        found = {each: look_up(each, builtin_vectors()) for each in [name, *others]}
    units = {each: v / np.linalg.norm(v) for each, v in found.items() if v is not None and v.any()}
    if name not in units:
        return []
    cosines = {other: float(units[name] @ units[other]) for other in others if other in units}
    return _highest(cosines, _LEAST_COSINE)


def _highest(scores: dict[str, float], least: float) -> list[str]:
    best = max([least, *scores.values()])
    return [name for name, score in scores.items() if score == best]
