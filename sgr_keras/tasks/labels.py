"""What a data set's labels mean to a model. A label names a node of the graph, and so a set of classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sgr_keras.graph import KnowledgeGraph, label_classes
from sgr_keras.graph.joining import classes_below as classes_below
from sgr_keras.graph.names import NameIndex
from sgr_keras.preprocessing import IGNORE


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
        """Each class counts as the narrowest label that stands for it, or else as itself.

        A label whose classes all have narrower labels cannot be told right from wrong, and is ignored.
        """
        members = label_classes(graph, label_names, class_names)
        narrowest_first = np.argsort(members.sum(axis=1), kind="stable")
        owners = narrowest_first[members[narrowest_first].argmax(axis=0)]
        is_named: np.ndarray = np.any(members, axis=0)
        spelling = NameIndex(class_names)
        places = [spelling.find(name) for name in label_names]
        labels = [
            name if place is None else class_names[place]
            for name, place in zip(label_names, places, strict=True)
        ]
        counts_as = [
            labels[owner] if named else name
            for name, owner, named in zip(class_names, owners, is_named, strict=True)
        ]
        ids = {name: place for place, name in enumerate(dict.fromkeys(counts_as))}
        of_label = [*(ids.get(name, IGNORE) for name in labels), IGNORE]
        return cls(tuple(ids), np.array([ids[name] for name in counts_as]), np.array(of_label, np.int32))
