"""Segmenting photos whose tags are known."""

from collections.abc import Iterable, Sequence

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.graph.joining import covered_classes
from sgr_keras.graph.names import meant_by
from sgr_keras.inference.confidence import Confidences
from sgr_keras.inference.predictor import Prediction, Predictor
from sgr_keras.tasks.tags import Tagging

_MASKS_IF_UNKNOWN = 10  # of each class


class TaggedPredictor:
    """Makes a photo's mask from a model's scores and the photo's tags, as training does.

    Args:
        predictor: Of a segmenter, with no `level` and no `min_confidence`.
        vocabulary: Every tag that any photo has. A class that none of them covers may appear anywhere.

    Attributes:
        unknown: The tags that are none of the model's classes or groups.
    """

    def __init__(self, predictor: Predictor, vocabulary: Iterable[str]) -> None:
        if not predictor.task.has_masks:
            raise InputError("Tags guide a segmenter, and this model is a classifier.")
        if predictor.names != predictor.class_names:
            raise InputError("Tags choose among the model's classes. Leave out `level` and `min_confidence`.")
        graph, names = predictor.graph, predictor.names
        shown = np.array(predictor.description.shown or [_MASKS_IF_UNKNOWN] * len(names))
        tags = list(dict.fromkeys(vocabulary))
        known = [tag for tag, row in zip(tags, covered_classes(graph, names, tags), strict=True) if row.any()]
        self.unknown = set(tags) - set(known)
        for tag in sorted(self.unknown):
            if meant := meant_by(tag, names):
                raise InputError(f"The model has no class for the tag {tag!r}. Did you mean {meant!r}?")
        self._predictor = predictor
        self._tagging = Tagging(graph, names, known, shown, kinship=graph)

    def predict(self, photo: np.ndarray | PathLike, tags: Sequence[str] | None) -> Prediction:
        """`tags` is None for a photo that has none. Confidences are the model's own, without the tags."""
        if tags and not self.unknown.isdisjoint(tags):
            tags = None  # The other tags would rule out the class that the model takes this one for.
        predictor = self._predictor
        pixels = predictor.read(photo)
        tiles = predictor.tiles(pixels)
        maps = list(predictor.score_maps((pixels, tile) for tile in tiles))
        ids = self._tagging.mask(tiles, maps, tags)
        confidences = Confidences(len(predictor.names))
        for tile, scores in zip(tiles, maps, strict=True):
            confidences.add(tile, scores, ids[tile.window])
        findings = predictor.task.findings(confidences.shares, confidences.means, None)
        return Prediction(ids, predictor.names, findings=findings)
