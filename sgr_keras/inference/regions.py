"""What one photo says about each class in it. A few numbers for each are all that is kept of the photo."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sgr_keras.preprocessing import IGNORE, Size, Tile, resize_mask
from sgr_keras.preprocessing.scores import resize_scores, softmax
from sgr_keras.preprocessing.tiles import scaled
from sgr_keras.tasks import Task

_GUESSES = 3
# A region is all of a photo's pixels that have one label. A classifier's photo is one region of one pixel.
REGION = np.dtype(
    [
        ("label", np.int16),
        ("share", np.float32),  # of the photo's labelled pixels; 0 for a class that is only in the answer
        ("wrong", np.float32),  # the share in which only one of the label and the answer has this class
        ("score", np.float32),  # from `Task.region_scores`
        ("probability", np.float32),  # the mean, over the region, that the model gives the label
        ("guesses", np.int16, _GUESSES),  # the classes with the highest such means, the highest first
        ("confidences", np.float32, _GUESSES),  # their means
        ("is_part", np.bool_),  # only the part of a region that the label may have overlooked; no score
    ]
)
_MOST_POINTS = 1 << 13  # at which the probabilities of one tile are read
_MOST_PROBABILITIES = 1 << 22
_SMALLEST_PART = 0.001  # as a share of a tile
_PIXELS_AT_ONCE = 1 << 20


class RegionMeter:
    """Measures one photo's regions while its scores go by, a tile at a time."""

    def __init__(self, task: Task, label: np.ndarray, n_classes: int) -> None:
        self._task, self._n_classes = task, n_classes
        self._label = label.reshape(task.map_size(label.shape))
        self._sums: dict[int, np.ndarray] = {}  # by label: each class's probability, summed over the area
        self._part_sums: dict[tuple[int, int], np.ndarray] = {}  # likewise, by label and wrong answer

    def watch(self, tiles: Sequence[Tile], maps: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yields `maps` unchanged."""
        for tile, scores in zip(tiles, maps, strict=True):
            self._add(tile, scores)
            yield scores

    def _add(self, tile: Tile, scores: np.ndarray) -> None:
        size = self._task.map_size(tile.window_size)
        grid = self._grid(size)
        labels = resize_mask(self._label[tile.window], grid)
        # Tiles overlap, and each pixel counts in the one that answers for it.
        rows = _is_kept(tile.window[0], tile.kept[0], grid[0])
        columns = _is_kept(tile.window[1], tile.kept[1], grid[1])
        labels = np.where(rows[:, None] & columns, labels, IGNORE)
        probabilities = softmax(resize_scores(scores, grid, tile.extent))
        area = math.prod(size) / labels.size
        for label in np.unique(labels[labels != IGNORE]).tolist():
            self._sums[label] = self._sums.get(label, 0) + area * probabilities[labels == label].sum(0)
        guesses = probabilities.argmax(-1)
        wrong = (labels != IGNORE) & (labels != guesses)
        pairs = (labels * self._n_classes + guesses)[wrong]  # One number for each label and wrong answer.
        probabilities = probabilities[wrong]
        kinds, counts = np.unique(pairs, return_counts=True)
        for pair in kinds[counts >= _SMALLEST_PART * labels.size].tolist():
            key = divmod(pair, self._n_classes)
            self._part_sums[key] = self._part_sums.get(key, 0) + area * probabilities[pairs == pair].sum(0)

    def _grid(self, size: Size) -> Size:
        points = min(_MOST_POINTS, _MOST_PROBABILITIES / self._n_classes)
        return scaled(size, min(1, math.sqrt(points / math.prod(size))))

    def regions(self, answer: np.ndarray) -> np.ndarray:
        """A REGION for each class of the label or the answer, then the parts. Ignored pixels never count."""
        labelled, answered, right = _counts(self._label.ravel(), answer.ravel(), self._n_classes)
        classes = np.flatnonzero(labelled + answered)
        total = max(1, labelled.sum())
        either = (labelled + answered - right)[classes]
        regions = np.zeros(len(classes), REGION)
        regions["label"] = classes
        regions["guesses"] = classes[:, None]
        regions["share"] = labelled[classes] / total
        regions["wrong"] = (either - right[classes]) / total
        for region, label in zip(regions, classes.tolist(), strict=True):
            if label in self._sums:  # A speck can lie between the points, and then the model has no guess.
                _fill(region, self._sums[label])
        regions["score"] = self._task.region_scores(right[classes] / either, regions["probability"])
        return np.concatenate([regions, self._parts(labelled)])

    def _parts(self, labelled: np.ndarray) -> np.ndarray:
        """Where a region that is right on the whole holds a class that the label has nowhere."""
        found = [
            (label, sums)
            for (label, guess), sums in self._part_sums.items()
            if not labelled[guess] and self._sums[label].argmax() == label
        ]
        parts = np.zeros(len(found), REGION)
        for part, (label, sums) in zip(parts, found, strict=True):
            part["label"], part["is_part"] = label, True
            part["share"] = sums.sum() / labelled.sum()
            _fill(part, sums)
        return parts


def _fill(region: np.void, sums: np.ndarray) -> None:
    means = sums / sums.sum()
    best = np.argsort(-means, kind="stable")[:_GUESSES]
    region["probability"] = means[region["label"]]
    region["guesses"][: len(best)] = best
    region["confidences"][: len(best)] = means[best]


def photo_score(regions: np.ndarray) -> float | None:
    """The mean score of the label's classes, or None if the whole label is ignored."""
    scores = regions["score"][(regions["share"] > 0) & ~regions["is_part"]]
    return float(scores.mean()) if len(scores) else None


def _is_kept(window: slice, kept: slice, points: int) -> np.ndarray:
    centres = window.start + (np.arange(points) + 0.5) * (window.stop - window.start) / points
    return (kept.start <= centres) & (centres < kept.stop)


def _counts(label: np.ndarray, answer: np.ndarray, n_classes: int) -> np.ndarray:
    """For each class, the pixels that are labelled with it, answered with it, and both."""
    counts = np.zeros((3, n_classes), np.int64)
    for start in range(0, label.size, _PIXELS_AT_ONCE):
        labels, answers = label[start : start + _PIXELS_AT_ONCE], answer[start : start + _PIXELS_AT_ONCE]
        counted = labels != IGNORE
        for row, ids in enumerate((labels[counted], answers[counted], labels[labels == answers])):
            counts[row] += np.bincount(ids, minlength=n_classes)
    return counts
