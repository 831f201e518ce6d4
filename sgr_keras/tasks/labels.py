"""What a data set's labels mean to a model. A label names a node of the graph, and so a set of classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.names import NameIndex, is_background
from sgr_keras.lists import listed
from sgr_keras.preprocessing import IGNORE


def classes_below(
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
    if missing := [name for name, row in zip(names, below, strict=True) if not row.any()]:
        hint = did_you_mean(missing[0], class_names) or f" Its classes are {listed(class_names)}."
        raise InputError(f"The data has classes that the model lacks: {listed(missing)}.{hint}")
    return below


@dataclass(frozen=True)
class Terms:
    """A data set's own classes, and how its labels and a model's classes both map to them."""

    names: tuple[str, ...]
    of_class: np.ndarray  # for each class of the model, its place in `names`
    of_label: np.ndarray  # likewise for each label, and last for IGNORE, so that `of_label[mask]` works

    @classmethod
    def between(
        cls, label_names: Sequence[str], class_names: Sequence[str], graph: KnowledgeGraph | None
    ) -> "Terms":
        """Each class counts as the narrowest label above it, or else as the background, or else as itself.

        A label whose classes all have narrower labels cannot be told right from wrong, and is ignored.
        """
        below = classes_below(graph, class_names, label_names)
        breadth = np.where(
            below, below.sum(axis=1, keepdims=True, dtype=np.int16), np.int16(len(class_names) + 1)
        )
        owners, is_named = breadth.argmin(axis=0).tolist(), below.any(axis=0).tolist()
        spelling = NameIndex(class_names)
        places = [spelling.find(name) for name in label_names]
        labels = [
            name if place is None else class_names[place]
            for name, place in zip(label_names, places, strict=True)
        ]
        background = next((place for place, name in enumerate(labels) if is_background(name)), None)
        counts_as = [
            labels[owner] if named else name if background is None else labels[background]
            for name, owner, named in zip(class_names, owners, is_named, strict=True)
        ]
        ids = {name: place for place, name in enumerate(dict.fromkeys(counts_as))}
        of_label = [*(ids.get(name, IGNORE) for name in labels), IGNORE]
        return cls(tuple(ids), np.array([ids[name] for name in counts_as]), np.array(of_label, np.int32))
