"""From a photo's tags and a model's scores to a mask, through the hierarchy."""

from collections.abc import Iterable, Sequence

import numpy as np

from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.names import is_background
from sgr_keras.preprocessing import Tile, stitch
from sgr_keras.preprocessing.scores import id_type, softmax, upsampled_argmax, without_padding
from sgr_keras.tasks.labels import classes_below

SHARE = 0.3
COUSIN = 0.3


class Tagging:
    def __init__(
        self,
        graph: KnowledgeGraph | None,
        class_names: Sequence[str],
        vocabulary: Iterable[str],
        shown: np.ndarray,
        kinship: KnowledgeGraph | None,
    ) -> None:
        tags, self.count = list(dict.fromkeys(vocabulary)), len(class_names)
        self._below = dict(zip(tags, classes_below(graph, class_names, tags), strict=True))
        self._is_background = np.array([is_background(name) for name in class_names])
        self._free = (
            ~np.any([np.zeros(self.count, bool), *self._below.values()], axis=0) | self._is_background
        )
        self._share = SHARE / (1 + shown)
        ancestry = kinship.ancestry()[kinship.indices(class_names)] if kinship else np.eye(self.count)
        self._ancestry = ancestry.astype(np.float32)

    def mask(
        self, tiles: Sequence[Tile], maps: Sequence[np.ndarray], tags: Sequence[str] | None
    ) -> np.ndarray:
        classes = np.arange(self.count)
        if tags is not None:
            classes, maps = self.scores(tiles, maps, tags)
        answers = (upsampled_argmax(s, t.window_size, t.extent) for t, s in zip(tiles, maps, strict=True))
        return classes.astype(id_type(self.count))[stitch(tiles, answers)]

    def scores(
        self, tiles: Sequence[Tile], maps: Sequence[np.ndarray], tags: Sequence[str]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        tagged = np.any([np.zeros(self.count, bool), *(self._below[tag] for tag in tags)], axis=0)
        classes = np.flatnonzero(tagged | self._free)
        common = self._ancestry @ self._ancestry[classes].T * tagged[classes]
        is_nearest = (common == common.max(axis=1, keepdims=True)) & (common > 0)
        is_sibling = common == self._ancestry.sum(axis=1, keepdims=True) - 1
        weights = is_nearest * np.where(is_sibling, 1, COUSIN) * self._share[classes]
        weights[classes] = np.eye(len(classes))
        scores = [softmax(s) @ weights.astype(np.float32) for s in maps]
        peaks = np.max(
            [without_padding(s, t.extent).max(axis=(0, 1)) for t, s in zip(tiles, scores, strict=True)],
            axis=0,
        )
        scale = np.ones(len(classes), np.float32)
        for tag in tags:
            below = self._below[tag][classes]
            scale[below] = np.maximum(scale[below], 1 / max(peaks[below].max(), 1e-12))
        return classes, [s * scale for s in scores]
