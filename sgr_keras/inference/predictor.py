"""From a photo of any size to an answer, for either task and any model format."""

import itertools
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

import numpy as np

from sgr_keras.data import read_image
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.inference.confidence import Confidences
from sgr_keras.inference.description import Description
from sgr_keras.inference.loading import ModelSource, open_runner
from sgr_keras.mirror import Mirror
from sgr_keras.preprocessing import Size, Tile, as_channels, stitch
from sgr_keras.preprocessing.scores import id_type, regrouped, resize_scores, softmax, upsampled_argmax
from sgr_keras.tasks.base import Finding
from sgr_keras.tasks.hierarchy import BackOff, concepts_at_level
from sgr_keras.tasks.scorer import check_finite

MIN_SCALE, MAX_SCALE = 0.25, 4.0
MIN_WINDOW = 16
_PIXELS_IN_A_BATCH = 1 << 18
# For one tile. A model that returns more, many classes at full size, is averaged on a coarser grid.
_MOST_AVERAGED_SCORES = 1 << 24


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one photo.

    Attributes:
        ids: places in `names`. A segmenter gives an array of the photo's height and width, and a
            classifier gives a single id.
        names: what each id means.
        probabilities: a classifier's probability for each of `names`. None for a segmenter.
        findings: the classes in a mask, largest first, or a classifier's answer and its runners-up. Each
            has an `id`, a `probability` and, in a mask, its `share` of the pixels.

    Example:
        >>> prediction = sgr.inference.load_predictor("model.tflite").predict("street.jpg")
        >>> prediction.ids.shape, prediction.names
        ((32, 48), ('sky', 'road', 'car'))
        >>> round(sum(finding.share for finding in prediction.findings), 6)
        1.0
    """

    ids: np.ndarray
    names: tuple[str, ...]
    probabilities: np.ndarray | None = None
    findings: Sequence[Finding] = ()


class PredictorSettings(TypedDict, total=False):
    """The keyword arguments of `Predictor`."""

    scales: Sequence[float]
    flip: bool
    window: Size | None
    level: int | None
    min_confidence: float | None


class Predictor:
    """A trained model, and how to run it. Photos are resized, padded or tiled as they were in training.

    Args:
        model: a run folder, a .keras or .tflite file, a SavedModel, or a Keras model.
        scales: average the probabilities over these multiples of the model's input size.
        flip: average in the mirror image too, with the classes of each mirror pair swapped back.
        window: segment in tiles of this (height, width), measured in the photo's pixels.
        level: answer with the concepts at this level of the hierarchy; 1 is the broadest.
        min_confidence: where the likeliest class is less probable than this, name a broader concept.

    Attributes:
        class_names: the model's own classes.
        names: the answers that it can give with these settings.

    Example:
        >>> predictor = sgr.inference.Predictor("model.tflite", flip=True)
        >>> predictor.predict(np.zeros((100, 150, 3), np.uint8)).ids.shape
        (100, 150)
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        scales: Sequence[float] = (1.0,),
        flip: bool = False,
        window: Size | None = None,
        level: int | None = None,
        min_confidence: float | None = None,
    ) -> None:
        if not scales or not all(MIN_SCALE <= scale <= MAX_SCALE for scale in scales):
            raise InputError(f"`scales` must lie between {MIN_SCALE} and {MAX_SCALE}; got {list(scales)}.")
        if window is not None and (np.shape(window) != (2,) or min(window) < MIN_WINDOW):
            raise InputError(f"`window` must be a height and a width of at least {MIN_WINDOW}; got {window}.")
        self.scales = sorted(set(scales), reverse=True)
        self.min_confidence = min_confidence

        self._logits, stored, only_size = open_runner(model, own_size_only=self.scales == [1])
        self.description = Description.from_dict(stored)
        self.task = self.description.task
        self.class_names = self.description.class_names
        self.graph = self.description.graph
        own = self.description.preprocessing
        self.preprocessing = replace(own, size=only_size or own.size, window=window or own.window)
        if only_size and self.scales != [1]:
            height, width = only_size
            raise InputError(f"This model takes only {height}x{width} photos, so it cannot use `scales`.")
        if window and not self.task.has_masks:
            raise InputError("`window` is for segmenters, and this model is a classifier.")
        if stored.get("export", {}).get("output") == "classes" and (flip or min_confidence is not None):
            raise InputError(
                "This file gives classes without probabilities, so it cannot average or back off."
            )
        self._mirror_order = _mirror_order(self.description) if flip else None

        self.concepts = self.class_names  # What each class counts as.
        if level is not None:
            self.concepts = tuple(concepts_at_level(self.graph, self.class_names, level))
        self.names = tuple(dict.fromkeys(self.concepts))
        places = {name: place for place, name in enumerate(self.names)}
        self._concept_ids = np.array([places[concept] for concept in self.concepts])
        self._back_off = None if min_confidence is None else BackOff(self.graph, self.names, min_confidence)
        if self._back_off:
            self.names = self._back_off.names

    def read(self, photo: np.ndarray | PathLike) -> np.ndarray:
        """Reads a photo upright. One of more than 8 bits gets the scale of the training photos.

        Args:
            photo: a path, or an array, which is only checked.

        Returns:
            uint8 pixels, [height, width, 3].
        """
        if isinstance(photo, str | os.PathLike):
            return read_image(photo, self.preprocessing.white)
        pixels = np.asarray(photo)
        channels = (3, self.description.channels)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in channels or not pixels.size:
            raise InputError(f"`photo` must be uint8 RGB, [H, W, 3]; got {pixels.dtype} {pixels.shape}.")
        return pixels

    def tiles(self, photo: np.ndarray) -> list[Tile]:
        return self.task.tiles(self.preprocessing, photo.shape[:2])

    def predict(self, photo: np.ndarray | PathLike) -> Prediction:
        """Segments or classifies one photo of any size.

        Args:
            photo: a path, or a uint8 RGB array, [height, width, 3].

        Returns:
            The answer, at the photo's own size.
        """
        pixels = self.read(photo)
        tiles = self.tiles(pixels)
        maps = self.score_maps((pixels, tile) for tile in tiles)
        first = next(maps)  # A classifier has no other.
        confidences = Confidences(len(self.names), self._back_off.probabilities if self._back_off else None)
        scored_tiles = zip(tiles, itertools.chain([first], maps), strict=True)
        ids = stitch(tiles, (self._answer(confidences, tile, scores) for tile, scores in scored_tiles))
        probabilities = self.task.photo_probabilities(first)
        if self._back_off and probabilities is not None:
            probabilities = self._back_off.probabilities(probabilities)
        findings = self.task.findings(confidences.shares, confidences.means, probabilities)
        return Prediction(ids.reshape(self.task.label_shape(ids.shape)), self.names, probabilities, findings)

    def photo_maps(self, photos: Iterable[np.ndarray]) -> Iterator[tuple[list[Tile], Iterator[np.ndarray]]]:
        """Runs the model on many photos, in batches.

        Args:
            photos: uint8 RGB arrays.

        Yields:
            Each photo's tiles and their `score_maps`. Use up one photo's maps before asking for the next.
        """
        waiting: deque[list[Tile]] = deque()  # The model runs ahead, by as many photos as fill a batch.

        def inputs() -> Iterator[tuple[np.ndarray, Tile]]:
            for photo in photos:
                tiles = self.tiles(photo)
                waiting.append(tiles)
                for tile in tiles:
                    yield photo, tile

        maps = self.score_maps(inputs())
        for first in maps:
            tiles = waiting.popleft()
            yield tiles, itertools.chain([first], itertools.islice(maps, len(tiles) - 1))

    def score_maps(self, inputs: Iterable[tuple[np.ndarray, Tile]]) -> Iterator[np.ndarray]:
        """Runs the model on tiles, in batches.

        Args:
            inputs: pairs of a photo and one of its tiles.

        Yields:
            Each tile's logits, [h, w, classes], averaged and grouped by level. They cover its padding too.
        """
        views = ((tile.size, [tile.pixels(photo, scale) for scale in self.scales]) for photo, tile in inputs)
        for size, alike in itertools.groupby(views, key=lambda view: view[0]):
            batch_size = max(1, _PIXELS_IN_A_BATCH // math.prod(size))
            while by_tile := [at_each_scale for _, at_each_scale in itertools.islice(alike, batch_size)]:
                by_scale = [np.stack(same_scale) for same_scale in zip(*by_tile, strict=True)]
                yield from regrouped(self._averaged(by_scale), self._concept_ids)

    def _averaged(self, batches: list[np.ndarray]) -> np.ndarray:
        """One batch for each scale, largest first."""
        views = self._views(batches)
        logits = next(views)
        if len(batches) == 1 and self._mirror_order is None:
            return logits
        shrink = min(1, math.sqrt(_MOST_AVERAGED_SCORES / logits[0].size))
        grid = tuple(math.ceil(side * shrink) for side in logits.shape[1:3])
        total = softmax(resize_scores(logits, grid))
        for logits in views:
            total += softmax(resize_scores(logits, grid))
        np.maximum(total, np.finfo(np.float32).tiny, out=total)  # In place, since it can be large.
        return np.log(total, out=total)

    def _views(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        for batch in batches:
            yield self._maps(batch)
            if self._mirror_order is not None:
                mirrored = self._maps(np.flip(batch, axis=2))
                yield np.flip(mirrored, axis=2)[..., self._mirror_order]

    def _maps(self, batch: np.ndarray) -> np.ndarray:
        batch = as_channels(batch, self.description.channels)
        logits = np.asarray(self._logits(batch.astype(np.float32)), np.float32)
        check_finite(logits)
        return self.task.as_map(logits)

    def _answer(self, confidences: Confidences, tile: Tile, scores: np.ndarray) -> np.ndarray:
        classes = upsampled_argmax(scores, self.task.map_size(tile.window_size), tile.extent)
        if self._back_off:
            classes = self._back_off.answer(softmax(scores), classes, tile.extent)
        confidences.add(tile, scores, classes)
        return classes.astype(id_type(len(self.names)), copy=False)


def _mirror_order(description: Description) -> list[int]:
    mirror = Mirror.find(description.class_names, description.mirror_pairs)
    if mirror.unpaired:
        raise InputError(f"This model cannot use `flip`. {mirror.sentence()}")
    return mirror.order(description.class_names)


def load_predictor(model: ModelSource, **settings: Unpack[PredictorSettings]) -> Predictor:
    """Opens a trained model in any of its formats, ready to predict.

    Args:
        model: a run folder, a .keras or .tflite file, a SavedModel, or a Keras model.
        **settings: `scales`, `flip`, `window`, `level` and `min_confidence`, as for `Predictor`.

    Returns:
        The predictor. Keep it for many photos, because opening a model takes longer than running it.

    Example:
        >>> sgr.inference.load_predictor("model.tflite").class_names
        ('sky', 'road', 'car')
    """
    return Predictor(model, **settings)
