"""One graph for several data sets, whose labels may name its nodes at any level."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.graph.default import default_hierarchy, with_labels_and_vectors
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import NameIndex, is_background, name_key
from sgr_keras.graph.placing import suggest_place, with_nodes
from sgr_keras.lists import listed

_PLACES_SUGGESTED = 3


class Joined(NamedTuple):
    """The model's graph, and sentences for the user about what was chosen."""

    graph: KnowledgeGraph
    notes: list[str]


def graph_for_labels(
    class_lists: Sequence[Sequence[str]],
    tags: Iterable[str] = (),
    graph: KnowledgeGraph | None = None,
    labels: Sequence[Iterable[np.ndarray]] | None = None,
) -> Joined:
    """The graph of a model that learns from all these labels. Its classes are the finest that are named.

    A label above another label or a tag is coarse: it is a node, and no class. If one set has both, as
    with "vehicle" and "car", its other vehicles get the class "vehicle (other)". So they do if cars are the
    only vehicles that anything names, and the graph knows of others. Classes come in the order and spelling
    of their first mention. What nothing names is left out, since it could not be learned.

    Args:
        class_lists: The label names of each data set that has masks or class folders.
        tags: The names that are used as tags.
        graph: Has a node for every name but `background`. By default it is a built-in graph, or WordNet's.
        labels: For each class list, its masks or class ids. They add edges to a default graph.

    Returns:
        The graph, and notes to show.

    Example:
        >>> sets = [["sky", "human"], ["Sky", "bicyclist", "pedestrian"]]
        >>> graph, notes = sgr.graph.graph_for_labels(sets, graph=sgr.graph.load_graph("camvid"))
        >>> graph.classes
        ['sky', 'bicyclist', 'pedestrian']
    """
    spellings: dict[str, str] = {}
    tags = list(dict.fromkeys(spellings.setdefault(name_key(tag), tag) for tag in tags))
    names = _union([*class_lists, tags])
    if graph is not None:
        # LabelMe, YOLO and COCO make this class themselves, so a user has no reason to list it.
        unlisted = [name for name in names if is_background(name) and name not in graph]
        graph = with_nodes(graph, dict.fromkeys(unlisted[:1])) if unlisted else graph
        _require_nodes(names, graph)
        return _cut(graph, names, class_lists)
    hierarchy, origin = default_hierarchy(names, [*class_lists, tags])
    graph, notes = _cut(hierarchy, names, class_lists)
    class_ids = None if labels is None else _as_class_ids(graph, class_lists, labels)
    graph, sentence = with_labels_and_vectors(graph, origin, class_ids)
    return Joined(graph, [sentence, *notes])


def covered_classes(
    graph: KnowledgeGraph | None, class_names: Sequence[str], names: Sequence[str]
) -> np.ndarray:
    """names × classes: true where the class is the named node, or lies below it."""
    below, index = np.zeros((len(names), len(class_names)), bool), NameIndex(class_names)
    ancestry = graph.ancestry()[graph.indices(class_names)] if graph else None
    for row, name in enumerate(names):
        if graph and ancestry is not None and name in graph:
            below[row] = ancestry[:, graph.index(name)]
        elif (found := index.find(name)) is not None:
            below[row, found] = True
    return below


def classes_below(
    graph: KnowledgeGraph | None, class_names: Sequence[str], names: Sequence[str]
) -> np.ndarray:
    """As `covered_classes`, but refuses a name that covers no class."""
    below = covered_classes(graph, class_names, names)
    if missing := [name for name, row in zip(names, below, strict=True) if not row.any()]:
        hint = did_you_mean(missing[0], class_names) or f" Its classes are {listed(class_names)}."
        raise InputError(f"The data has classes that the model lacks: {listed(missing)}.{hint}")
    return below


def label_classes(
    graph: KnowledgeGraph | None, labels: Sequence[str], class_names: Sequence[str] | None = None
) -> np.ndarray:
    """Which of the graph's classes each label of one data set stands for.

    A label stands for the classes at or below it, less those that a finer label of the same set covers.
    The set's background also holds every class that none of its labels covers.

    Args:
        graph: The model's graph, if it has one.
        labels: All the label names of one set.
        class_names: The model's classes, if they are not the graph's.

    Returns:
        Booleans, labels × classes.

    Example:
        >>> graph = sgr.graph.from_hierarchy({"vehicle": ["car", "bus", "van"]})
        >>> sgr.graph.label_classes(graph, ["vehicle", "car"]).tolist()
        [[False, True, True], [True, False, False]]
    """
    below = classes_below(graph, class_names or (graph.classes if graph else ()), labels)
    members = below.copy()
    if graph:
        finer = is_below(graph.ancestry(), graph.indices(labels))
        for label in np.flatnonzero(finer.any(axis=0)).tolist():
            members[label] &= ~below[finer[:, label]].any(axis=0)
    for label, name in enumerate(labels):
        if is_background(name):
            members[label] |= ~below.any(axis=0)
    return members


def _union(name_lists: Iterable[Sequence[str]]) -> list[str]:
    names: list[str] = []
    for more in name_lists:
        earlier = NameIndex(names)
        names += [name for name in more if earlier.find(name) is None]
    return names


def _require_nodes(names: list[str], graph: KnowledgeGraph) -> None:
    try:
        graph.indices(names)
    except InputError as error:
        message = str(error)
        for name in [name for name in names if name not in graph][:_PLACES_SUGGESTED]:
            if place := suggest_place(name, graph):
                message += f" A likely place for {name!r} is under {place!r}."
        raise InputError(message) from None


def is_below(ancestry: np.ndarray, nodes: list[int]) -> np.ndarray:
    """[i, j] is true if the j-th of `nodes` is an ancestor of the i-th."""
    return ancestry[np.ix_(nodes, nodes)] & np.not_equal.outer(nodes, nodes)


def _cut(whole: KnowledgeGraph, names: list[str], class_lists: Sequence[Sequence[str]]) -> Joined:
    graph = whole.subgraph(names)  # The names come first, so a name's position is its node.
    ancestry = graph.ancestry()
    finer = is_below(ancestry, list(range(len(names))))
    is_coarse: np.ndarray = np.any(finer, axis=0)
    has_one_kind = finer[~is_coarse].sum(axis=0) == 1
    has_rest: set[int] = set()
    for nodes in map(graph.indices, class_lists):
        has_rest.update(np.compress(is_below(ancestry, nodes).any(axis=0), nodes).tolist())
        lone = [node for node in nodes if has_one_kind[node]]
        has_rest.update(np.compress(_class_counts(whole, [names[node] for node in lone]) > 1, lone).tolist())
    classes, rests, notes = [], {}, []
    for node, name in enumerate(names):
        rest = f"{name} (other)"
        if not is_coarse[node]:
            classes.append(name)
        elif node in has_rest and rest not in graph:
            classes.append(rest)
            rests[rest] = name
            notes.append(f"Both {name!r} and kinds of it are named. The rest is the class {rest!r}.")
    if rests:  # A run's own graph has these nodes already, with edges that must stay.
        graph = whole.subgraph([*names, *(rest for rest in rests if rest in whole)])
        graph = with_nodes(graph, {rest: name for rest, name in rests.items() if rest not in whole})
    graph = graph.subgraph(classes)
    coarse = [name for node, name in enumerate(names) if is_coarse[node]]
    if coarse:
        notes.append(f"Groups of classes, and so coarse labels: {listed(coarse)}.")
    unnamed = _unnamed_below(whole, graph, [name for name in coarse if f"{name} (other)" not in graph])
    if unnamed:
        notes.append(f"No label or tag names {listed(unnamed)}, so the model will take them for relatives.")
    return Joined(graph, notes)


def _class_counts(graph: KnowledgeGraph, names: list[str]) -> np.ndarray:
    """How many of the graph's classes each name is, or is above."""
    ancestry = graph.ancestry()[np.ix_(graph.indices(graph.classes), graph.indices(names))]
    return np.count_nonzero(ancestry, axis=0)


def _unnamed_below(whole: KnowledgeGraph, graph: KnowledgeGraph, coarse: list[str]) -> list[str]:
    """The classes of `whole` that a coarse label covers and no class of `graph` does."""
    ancestry = whole.ancestry()[whole.indices(whole.classes)]
    named = whole.indices(name for name in graph.classes if name in whole)
    lost = ancestry[:, whole.indices(coarse)].any(axis=1) & ~ancestry[:, named].any(axis=1)
    return [name for name in np.compress(lost, whole.classes).tolist() if name not in graph]


def _as_class_ids(
    graph: KnowledgeGraph, class_lists: Sequence[Sequence[str]], labels: Sequence[Iterable[np.ndarray]]
) -> Iterator[np.ndarray]:
    """Each set's labels as ids of the graph's classes. A label that stands for several is ignored."""
    for names, own_labels in zip(class_lists, labels, strict=True):
        members = label_classes(graph, names)
        class_ids = np.where(members.sum(axis=1) == 1, members.argmax(axis=1), -1).astype(np.int16)
        for label in map(np.asarray, own_labels):
            yield np.where(label < 0, -1, class_ids[np.maximum(label, 0)])
