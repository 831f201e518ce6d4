"""The graph of a run, from the names that its data sets use."""

from collections.abc import Mapping, Sequence

import numpy as np

from sgr_keras.data import Sample
from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph, default_graph, graph_for_labels, label_classes
from sgr_keras.graph.joining import Joined
from sgr_keras.graph.names import NameIndex
from sgr_keras.lists import listed
from sgr_keras.tasks.labels import classes_below
from sgr_keras.training.prepared import Prepared
from sgr_keras.training.settings import Settings

# A group that shares this many of its photos with its own kinds was meant to leave them out.
_SHARE_BESIDE_ITS_KINDS = 0.1


def tag_names(data: Prepared) -> list[str]:
    return list(dict.fromkeys(tag for sample in data.unmasked for tag in sample.tags or ()))


def join(
    data: Prepared, settings: Settings, samples: Mapping[str, Sequence[Sample]], graph: KnowledgeGraph | None
) -> Joined:
    """The model's part of `graph`, or else a graph built from the names and the training labels."""
    lists, tags = [summary.dataset.class_names for summary in data.labelled.values()], tag_names(data)
    if settings.version == 1:
        masks = (sample.label() for chosen in samples.values() for sample in chosen)
        graph, how = (graph, "") if graph is not None else default_graph(lists[0], masks)
        return Joined(
            graph if graph.classes == list(lists[0]) else graph.subgraph(lists[0]), [how] if how else []
        )
    hierarchy = graph_for_labels(lists, tags, graph).graph
    if unknown := [name for name in settings.groups if name not in hierarchy]:
        raise InputError(f"`groups` names {listed(unknown)}, which no label does.")
    inclusive = [inclusive_labels(data, settings, name, hierarchy) for name in data.labelled]
    # As far as the classes go, a label that includes its kinds might as well come from a set of its own.
    apart = [[name] for groups in inclusive for name in groups]
    kept = [
        [name for name in names if name not in groups] for names, groups in zip(lists, inclusive, strict=True)
    ]
    labels = []
    for own, names, chosen in zip(kept, lists, samples.values(), strict=True):
        places = {name: place for place, name in enumerate(own)}
        ids = np.array([*(places.get(name, -1) for name in names), -1], np.int16)
        labels.append(map(ids.take, (sample.label() for sample in chosen)))
    return graph_for_labels([*kept, *apart], tags, graph, [*labels, *([] for _ in apart)])


def inclusive_labels(data: Prepared, settings: Settings, name: str, graph: KnowledgeGraph) -> list[str]:
    """The labels of one set that name a group of its other labels, and may stand for any of those too.

    Where "vehicle" and "car" are drawn in the same photos, a vehicle is no car. Where some photos say
    "vehicle" and others "car" and "bus", it is a coarser way to label the same things.
    """
    summary = data.labelled[name]
    names = summary.dataset.class_names
    nodes = graph.indices(names)
    kinds = graph.ancestry()[np.ix_(nodes, nodes)].T & ~np.eye(len(nodes), dtype=bool)
    stated, meanings = NameIndex(settings.groups), list(settings.groups.values())
    found = []
    for label in np.flatnonzero(kinds.any(axis=1)).tolist():
        shown = [summary.classes_in[sample] for sample in summary.dataset.splits.get("train", ())]
        beside = [kinds[label, list(ids)].any() for ids in shown if label in ids]
        if (place := stated.find(names[label])) is not None:
            is_inclusive = meanings[place] == "inclusive"
        else:
            is_inclusive = kinds[label].sum() > 1 and sum(beside) <= _SHARE_BESIDE_ITS_KINDS * len(beside)
        if is_inclusive:
            found.append(names[label])
    return found


def label_members(data: Prepared, settings: Settings, name: str, graph: KnowledgeGraph) -> np.ndarray:
    """labels × classes: what each label of one set may stand for."""
    names = data.labelled[name].dataset.class_names
    if settings.version == 1:
        return np.eye(len(names), dtype=bool)
    members = label_classes(graph, names)
    if inclusive := inclusive_labels(data, settings, name, graph):
        members[NameIndex(names).require(inclusive)] = classes_below(graph, graph.classes, inclusive)
    return members
