"""What a model's graph says about its labels."""

from collections.abc import Sequence

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.lists import listed


def checked_groups(
    graph: KnowledgeGraph, class_names: Sequence[str], groups: Sequence[str]
) -> tuple[str, ...]:
    """`groups`, each of which must lie above some of the classes."""
    if isinstance(groups, str):
        raise InputError(f"`coarse_labels` must be a list of names; got {groups!r}.")
    if groups:
        classes = graph.indices(class_names)
        is_group = graph.ancestry()[classes].sum(axis=0) > 0
        is_group[classes] = False
        for name in groups:
            if name not in graph or not is_group[graph.index(name)]:
                known = listed([graph.names[node] for node in np.flatnonzero(is_group)]) or "none"
                raise InputError(
                    f"`coarse_labels` has {name!r}, but the groups above the classes are: {known}."
                )
    return tuple(groups)


def sibling_groups(graph: KnowledgeGraph, class_names: Sequence[str]) -> list[int] | None:
    """For each class, a number that it shares with the classes of the same first parent. None if none do."""
    names, parents, numbers = graph.names, graph.parents, dict[str, int]()
    classes = [names[node] for node in graph.indices(class_names)]
    groups = [numbers.setdefault(parents.get(name, (name,))[0], len(numbers)) for name in classes]
    return groups if 1 < len(numbers) < len(groups) else None
