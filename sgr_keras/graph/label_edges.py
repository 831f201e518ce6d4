"""Edges learned from a data set's labels: which classes share images, and which touch in masks."""

from collections.abc import Iterable, Sequence

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.run_lengths import equal_runs

_NEIGHBOURS = 4  # Edges of each kind that a class keeps; more would only blur the nodes together.
_WEAKEST = 0.05
_OUTLINE = 8  # Classes still touch across an ignored outline this many pixels wide, as VOC draws them.
_IGNORED, _ROW_END = -1, -2


def from_labels(
    class_names: Sequence[str],
    labels: Iterable[np.ndarray],
    *,
    cooccurrence: bool = True,
    touching: bool = True,
) -> KnowledgeGraph:
    """A graph whose edges link the classes that share photos, or that touch in masks.

    Both kinds of edge weigh between 0 and 1, and the larger counts.

    Args:
        class_names: The classes, in id order.
        labels: Masks, or lists of the class ids in each photo. Negative ids are ignored.
        cooccurrence: Whether to weigh a pair by its normalised pointwise mutual information over photos.
            A class that is everywhere gets no edge from that.
        touching: Whether to weigh a pair by the length of its border, over the geometric mean of the two
            classes' whole borders.

    Returns:
        The graph, which has no hierarchy.

    Example:
        >>> graph = sgr.graph.from_labels(["sky", "road", "car"], [np.array([[0, 1, 2]])])
        >>> (graph.adjacency[0] > 0).tolist()  # The sky touches only the road.
        [False, True, False]
    """
    graph = KnowledgeGraph.unconnected(class_names)
    together, borders = np.zeros((2, len(graph), len(graph)), dtype=np.float64)
    images = 0
    for label in map(np.asarray, labels):
        if label.dtype.kind not in "iu" or label.ndim > 2:
            raise InputError(f"Labels must be masks or lists of class ids; got {label.dtype} {label.shape}.")
        if label.size and label.max() >= len(graph):
            raise InputError(f"A label holds class id {label.max()}, but there are {len(graph)} classes.")
        scans = [_runs(label), _runs(label.T)] if label.ndim == 2 else []
        present = np.unique(scans[0] if scans else label)
        present = present[present >= 0]
        together[np.ix_(present, present)] += 1
        images += 1
        for ids in scans:
            meet = (ids[:-1] >= 0) & (ids[1:] >= 0)
            np.add.at(borders, (ids[:-1][meet], ids[1:][meet]), 1)
    adjacency = graph.adjacency
    if cooccurrence:
        adjacency = np.maximum(adjacency, _strongest(_association(together, images)))
    if touching:
        adjacency = np.maximum(adjacency, _strongest(_border_shares(borders)))
    return graph.replace(adjacency=adjacency)


def _runs(mask: np.ndarray) -> np.ndarray:
    """The id of each run of equal pixels, row after row, leaving out thin ignored runs."""
    rows = np.full((mask.shape[0], mask.shape[1] + 1), _ROW_END, dtype=np.int16)
    rows[:, :-1] = np.maximum(mask, _IGNORED) if mask.dtype.kind == "i" else mask
    flat = rows.ravel()
    starts, lengths = equal_runs(flat)
    ids = flat[starts]
    return ids[(ids != _IGNORED) | (lengths > _OUTLINE)]


def _association(together: np.ndarray, images: int) -> np.ndarray:
    i, j = np.nonzero((together > 1) & (together < images))
    both = together[i, j]
    information = np.log(both * images / (together[i, i] * together[j, j])) / np.log(images / both)
    weights = np.zeros_like(together)
    weights[i, j] = information * (both - 1) / (both + 1)  # A pair seen a few times may be chance.
    return weights


def _border_shares(borders: np.ndarray) -> np.ndarray:
    borders = borders + borders.T
    np.fill_diagonal(borders, 0)
    whole = np.maximum(borders.sum(axis=1), 1)
    return borders / np.sqrt(np.outer(whole, whole))


def _strongest(weights: np.ndarray) -> np.ndarray:
    np.fill_diagonal(weights, 0)
    weights = weights.round(3)
    strongest = np.sort(weights, axis=1)[:, -_NEIGHBOURS:]
    kept = weights >= np.maximum(strongest.min(axis=1, keepdims=True), _WEAKEST)
    return weights * (kept | kept.T)
