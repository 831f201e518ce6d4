"""The graph of a run, from the names that its data sets use."""

from collections.abc import Mapping, Sequence

import numpy as np

from sgr_keras.data import Sample
from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.graph import KnowledgeGraph, default_graph, graph_for_labels, label_classes
from sgr_keras.graph.default import extended
from sgr_keras.graph.joining import Joined, classes_below, is_below
from sgr_keras.graph.names import NameIndex, name_key
from sgr_keras.lists import listed
from sgr_keras.training.prepared import Prepared
from sgr_keras.training.settings import Settings

# A group that shares this many of its photos with its own kinds was meant to leave them out.
_SHARE_BESIDE_ITS_KINDS = 0.1


def tag_names(data: Prepared) -> list[str]:
    return list(dict.fromkeys(tag for sample in data.unmasked for tag in sample.tags or ()))


def _class_lists(data: Prepared) -> list[Sequence[str]]:
    return [summary.dataset.class_names for summary in data.teaching.values()]


def inherited_graph(
    data: Prepared, graph: KnowledgeGraph, run: str
) -> tuple[KnowledgeGraph | None, list[str]]:
    """An earlier run's graph with the names that it lacks, and notes. None if it lacks most labels."""
    labels = [name for names in _class_lists(data) for name in names]
    if 2 * sum(name in graph for name in labels) < len(labels):
        return None, []
    new = list({name_key(name): name for name in (*tag_names(data), *labels) if name not in graph}.values())
    notes = [f"No graph was given. Using the graph of {run}."]
    if new:
        graph = extended(graph, new)
        parents = graph.parents
        places = [f"{name!r} under {parents[name][0]!r}" if name in parents else repr(name) for name in new]
        notes.append(f"Added {listed(places, quoted=False)}. To choose other places, give --graph.")
    return graph, notes


def join(
    data: Prepared, settings: Settings, samples: Mapping[str, Sequence[Sample]], graph: KnowledgeGraph | None
) -> Joined:
    """The model's part of `graph`, or else a graph built from the names and the training labels."""
    lists, tags = _class_lists(data), tag_names(data)
    if settings.version == 1:
        masks = (sample.label() for chosen in samples.values() for sample in chosen)
        graph, how = (graph, "") if graph is not None else default_graph(lists[0], masks)
        return Joined(
            graph if graph.classes == list(lists[0]) else graph.subgraph(lists[0]), [how] if how else []
        )
    known = list(dict.fromkeys(name for names in lists for name in names))
    keys = set(map(name_key, known))
    if unknown := [name for name in settings.groups if name_key(name) not in keys]:
        raise InputError(
            f"`groups` names {listed(unknown)}, which no label does.{did_you_mean(unknown[0], known)}"
        )
    hierarchy = graph_for_labels(lists, tags, graph).graph
    inclusive = [inclusive_labels(data, settings, name, hierarchy) for name in data.teaching]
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
    kinds = is_below(graph.ancestry(), graph.indices(names)).T
    shown = [summary.classes_in[sample] for sample in summary.dataset.splits.get("train", ())]
    stated, meanings = NameIndex(settings.groups), list(settings.groups.values())
    found = []
    for label in np.flatnonzero(kinds.any(axis=1)).tolist():
        beside = [kinds[label, list(ids)].any() for ids in shown if label in ids]
        if (place := stated.find(names[label])) is not None:
            is_inclusive = meanings[place] == "inclusive"
        else:
            is_apart = sum(map(bool, beside)) <= _SHARE_BESIDE_ITS_KINDS * len(beside)
            is_inclusive = is_apart and int(kinds[label].sum()) > 1
        if is_inclusive:
            found.append(names[label])
    return found


def label_members(data: Prepared, settings: Settings, graph: KnowledgeGraph) -> dict[str, np.ndarray]:
    """For each teaching set, labels × classes: what each label may stand for."""
    if settings.version == 1:
        return {name: np.eye(len(graph.classes), dtype=bool) for name in data.teaching}
    labels = list(dict.fromkeys(name for names in _class_lists(data) for name in names))
    is_labelled = classes_below(graph, graph.classes, labels).any(axis=0)
    found = {}
    for name, names in zip(data.teaching, _class_lists(data), strict=True):
        # No background holds a class that only tags name, since no mask could then tell the two apart.
        found[name] = label_classes(graph, names) & is_labelled
        if inclusive := inclusive_labels(data, settings, name, graph):
            found[name][NameIndex(names).require(inclusive)] = classes_below(graph, graph.classes, inclusive)
    return found
