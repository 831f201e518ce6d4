"""From a photo's tags and a model's scores to a mask, through the hierarchy.

A model that has never seen boots calls them shoes. If the photo is tagged with boots and not with shoes,
that region must be the boots. docs/few-masks.md has the method.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.names import is_background
from sgr_keras.preprocessing import Tile, stitch
from sgr_keras.preprocessing.scores import id_type, softmax, upsampled_argmax, without_padding
from sgr_keras.tasks.labels import classes_below

# The part of an absent class's probability that goes to a tagged sibling, or to a farther relative.
_SIBLING_SHARE, _RELATIVE_SHARE = 0.1, 0.005
_BORROWED_SHARE = 1e-3
_TINY = 1e-30


class Tagging:
    """Infers masks for photos that share a vocabulary of tags.

    Args:
        graph: says which classes a tag that names a group covers.
        class_names: the model's classes.
        vocabulary: every tag in use. A class that none covers may be in any photo, as the background may.
        shown: for each class, how many masks showed it to the model.
        kinship: the hierarchy through which classes hand their regions to each other.
    """

    def __init__(
        self,
        graph: KnowledgeGraph | None,
        class_names: Sequence[str],
        vocabulary: Iterable[str],
        shown: np.ndarray,
        kinship: KnowledgeGraph | None,
    ) -> None:
        tags, count = list(dict.fromkeys(vocabulary)), len(class_names)
        below = classes_below(graph, class_names, tags)
        self._below, self._is_new = dict(zip(tags, below, strict=True)), np.asarray(shown) == 0
        self._is_free = np.array([is_background(name) for name in class_names]) | ~below.any(axis=0)
        ancestry = kinship.ancestry()[kinship.indices(class_names)] if kinship else np.eye(count, dtype=bool)
        self._ancestry, self._depths = ancestry, ancestry.sum(axis=1, keepdims=True)

    def mask(
        self, tiles: Sequence[Tile], maps: Sequence[np.ndarray], tags: Sequence[str] | None
    ) -> np.ndarray:
        """Class ids at the photo's size, from the logits of its tiles. `tags` is None if they are unknown."""
        classes = np.arange(len(self._is_free))
        if tags is not None:
            classes, maps = self.scores(tiles, maps, tags)
        answers = (
            upsampled_argmax(scores, tile.window_size, tile.extent)
            for tile, scores in zip(tiles, maps, strict=True)
        )
        return classes.astype(id_type(len(self._is_free)))[stitch(tiles, answers)]

    def scores(
        self, tiles: Sequence[Tile], maps: Sequence[np.ndarray], tags: Sequence[str]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The classes that the photo may show, and for each tile their scores, [h, w, those classes]."""
        is_tagged = np.any([np.zeros_like(self._is_free), *(self._below[tag] for tag in tags)], axis=0)
        # A photo with no tags and no free class still needs an answer.
        is_allowed = is_tagged | self._is_free if (is_tagged | self._is_free).any() else ~is_tagged
        classes, heirs = np.flatnonzero(is_allowed), np.flatnonzero(is_tagged)
        shares, scores = self._shares(heirs, is_allowed), []
        for logits in maps:
            probabilities = softmax(logits)
            scores.append(probabilities[..., classes])
            scores[-1][..., is_tagged[classes]] += probabilities @ shares
        # Each tag is somewhere, so its map is scaled to peak at 1, where no other class can beat it.
        pairs = zip(tiles, scores, strict=True)
        peaks = np.max([without_padding(own, tile.extent).max(axis=(0, 1)) for tile, own in pairs], axis=0)
        scale = np.ones(len(classes), np.float32)
        for tag in tags:
            covered = self._below[tag][classes]
            scale[covered] = np.maximum(scale[covered], 1 / max(peaks[covered].max(), _TINY))
        return classes, [own * scale for own in scores]

    def _shares(self, heirs: np.ndarray, is_allowed: np.ndarray) -> np.ndarray:
        """classes × heirs: each class hands a part of its probability to its nearest tagged relatives."""
        lineages = self._ancestry[heirs]
        relevant = lineages.any(axis=0)
        common = self._ancestry[:, relevant].astype(np.float32) @ lineages[:, relevant].T
        common[heirs, np.arange(len(heirs))] = 0
        is_nearest = (common == common.max(axis=1, keepdims=True, initial=0)) & (common > 0)
        is_sibling = common >= np.maximum(self._depths, self._depths[heirs].T) - 1
        shares = is_nearest * np.where(is_sibling, _SIBLING_SHARE, _RELATIVE_SHARE)
        # A class that may be in the photo lends only to one that has no masks, and little if it surely is.
        shares[is_allowed] *= self._is_new[heirs]
        shares[heirs] *= _BORROWED_SHARE
        return shares.astype(np.float32)
