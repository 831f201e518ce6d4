"""From a photo of any size to an answer, for either task and any model format."""

import itertools
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sgr_keras.data import read_image
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.inference.confidence import Confidences
from sgr_keras.inference.description import Description
from sgr_keras.inference.loading import open_runner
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
    ids: np.ndarray  # Into `names`: [H, W] at the photo's size, or 0-d for a classifier.
    names: tuple[str, ...]
    probabilities: np.ndarray | None = None  # A classifier's, one for each of `names`.
    findings: Sequence[Finding] = ()  # A mask's classes, largest first; or the answer and its runners-up.


class Predictor:
    """A trained model, and how to run it. Photos are resized, padded or tiled as they were in training.

    Args:
        model: a run folder, a .keras or .tflite file, a SavedModel, or a Keras model.
        scales: average the probabilities over these multiples of the model's input size.
        flip: average in the mirror image too, with the classes of each mirror pair swapped back.
        window: segment in tiles of this (height, width), measured in the photo's pixels.
        level: answer with the concepts at this level of the hierarchy; 1 is the broadest.
        min_confidence: where the likeliest class is less probable than this, name a broader concept.

    `class_names` are the model's, and `names` the answers that it can give with these settings.
    """

    def __init__(
        self,
        model: Any,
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
        self.scales, self.min_confidence = sorted(set(scales), reverse=True), min_confidence

        self._logits, stored, only_size = open_runner(model, own_size_only=self.scales == [1])
        self.description = described = Description.from_dict(stored)
        self.task, self.class_names, self.graph = described.task, described.class_names, described.graph
        own = described.preprocessing
        self.preprocessing = replace(own, size=only_size or own.size, window=window or own.window)
        if only_size and self.scales != [1]:
            raise InputError(
                "This model takes only {}x{} photos, so it cannot use `scales`.".format(*only_size)
            )
        if window and not self.task.has_masks:
            raise InputError("`window` is for segmenters, and this model is a classifier.")
        if stored.get("export", {}).get("output") == "classes" and (flip or min_confidence is not None):
            raise InputError(
                "This file gives classes without probabilities, so it cannot average or back off."
            )
        self._mirror_order = _mirror_order(described) if flip else None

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
        """A path or an array as uint8 pixels. A deep photo gets the scale of the training photos."""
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
        """`photo` is a path, or a uint8 RGB array [H, W, 3]."""
        pixels = self.read(photo)
        tiles = self.tiles(pixels)
        maps = self.score_maps((pixels, tile) for tile in tiles)
        first = next(maps)
        confidences = Confidences(len(self.names), self._back_off.probabilities if self._back_off else None)
        ids = stitch(tiles, map(partial(self._answer, confidences), tiles, itertools.chain([first], maps)))
        probabilities = self.task.photo_probabilities(first)
        if self._back_off and probabilities is not None:
            probabilities = self._back_off.probabilities(probabilities)
        findings = self.task.findings(confidences.shares, confidences.means, probabilities)
        return Prediction(ids.reshape(self.task.label_shape(ids.shape)), self.names, probabilities, findings)

    def photo_maps(self, photos: Iterable[np.ndarray]) -> Iterator[tuple[list[Tile], Iterator[np.ndarray]]]:
        """Each photo's tiles and their `score_maps`, which must be used up before the next photo's."""
        waiting: deque[list[Tile]] = deque()  # The model runs ahead, by as many photos as fill a batch.

        def inputs() -> Iterator[tuple[np.ndarray, Tile]]:
            for photo in photos:
                waiting.append(tiles := self.tiles(photo))
                yield from ((photo, tile) for tile in tiles)

        maps = self.score_maps(inputs())
        for first in maps:
            tiles = waiting.popleft()
            yield tiles, itertools.chain([first], itertools.islice(maps, len(tiles) - 1))

    def score_maps(self, inputs: Iterable[tuple[np.ndarray, Tile]]) -> Iterator[np.ndarray]:
        """For each tile of a photo, logits [h, w, C], averaged and grouped by level, padding included."""
        views = ((tile.size, [tile.pixels(photo, scale) for scale in self.scales]) for photo, tile in inputs)
        for size, alike in itertools.groupby(views, key=lambda view: view[0]):
            batch_size = max(1, _PIXELS_IN_A_BATCH // math.prod(size))
            while batch := [scaled for _, scaled in itertools.islice(alike, batch_size)]:
                averaged = self._averaged([np.stack(scale) for scale in zip(*batch, strict=True)])
                yield from regrouped(averaged, self._concept_ids)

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
        return np.log(np.maximum(total, np.finfo(np.float32).tiny, out=total), out=total)

    def _views(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        for batch in batches:
            yield self._maps(batch)
            if self._mirror_order is not None:
                yield self._maps(batch[:, :, ::-1])[:, :, ::-1, self._mirror_order]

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


def load_predictor(model: Any, **settings: Any) -> Predictor:
    """Opens a run folder, a .keras or .tflite file, a SavedModel or a Keras model. See `Predictor`."""
    return Predictor(model, **settings)
