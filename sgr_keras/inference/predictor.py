"""From a photo of any size to an answer, for either task and any model format."""

import itertools
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sgr_keras.data import read_image, resize_image
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.inference.hierarchy import BackOff, concepts_at_level
from sgr_keras.inference.loading import open_runner
from sgr_keras.inference.resampling import id_type, resize_scores, upsampled_argmax
from sgr_keras.inference.scorer import check_finite
from sgr_keras.inference.windows import by_windows

MIN_SCALE, MAX_SCALE = 0.25, 4.0
MIN_WINDOW = 16
# A model with no input size sees photos at their own, up to this many pixels at a time.
MAX_NATIVE_PIXELS = 2048 * 1024
NATIVE_WINDOW = (768, 768)
# For one photo. A model that returns more, many classes at full size, is averaged on a coarser grid.
_MOST_AVERAGED_SCORES = 1 << 24


@dataclass(frozen=True)
class Prediction:
    ids: np.ndarray  # Into `names`: [H, W] at the photo's size, or 0-d for a classifier.
    names: tuple[str, ...]
    probabilities: np.ndarray | None = None  # A classifier's, one for each of `names`.


class Predictor:
    """A trained model, and how to run it.

    Args:
        model: a run folder, a .keras or .tflite file, a SavedModel, or a Keras model.
        scales: average the probabilities over these multiples of the model's input size.
        flip: average in the mirror image too.
        window: segment in sliding windows of this (height, width), measured in the photo's pixels.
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
        window: tuple[int, int] | None = None,
        level: int | None = None,
        min_confidence: float | None = None,
    ) -> None:
        if not scales or not all(MIN_SCALE <= scale <= MAX_SCALE for scale in scales):
            raise InputError(f"`scales` must lie between {MIN_SCALE} and {MAX_SCALE}; got {list(scales)}.")
        if window is not None and (np.shape(window) != (2,) or min(window) < MIN_WINDOW):
            raise InputError(f"`window` must be a height and a width of at least {MIN_WINDOW}; got {window}.")
        self.scales, self.flip, self.window = sorted(set(scales), reverse=True), flip, window
        self.min_confidence = min_confidence

        self._logits, description, only_size = open_runner(model)
        self.task: str = description["task"]
        self.class_names = tuple(description["class_names"])
        self.graph = KnowledgeGraph.from_dict(description["graph"]) if description["graph"] else None
        size = only_size or description["input_size"]
        self.input_size = (size[0], size[1]) if size else None
        if only_size and self.scales != [1]:
            raise InputError(f"This model takes only {size[0]}x{size[1]} photos, so it cannot use `scales`.")
        if window and self.task != "segmentation":
            raise InputError("`window` is for segmenters, and this model is a classifier.")
        if description.get("export", {}).get("output") == "classes" and (flip or min_confidence is not None):
            raise InputError(
                "This file gives classes without probabilities, so it cannot average or back off."
            )

        self.concepts = self.class_names  # What each class counts as.
        if level is not None:
            self.concepts = tuple(concepts_at_level(self.graph, self.class_names, level))
        self.names = tuple(dict.fromkeys(self.concepts))
        self._grouping = None
        if self.names != self.concepts:
            self._grouping = np.equal.outer(self.concepts, self.names).astype(np.float32)
        self._back_off = None if min_confidence is None else BackOff(self.graph, self.names, min_confidence)
        if self._back_off:
            self.names = self._back_off.names

    def scores(self, batch: np.ndarray) -> np.ndarray:
        """The model's own logits for RGB photos [B, H, W, 3]: [B, C], or [B, h, w, C], often coarser."""
        logits = np.asarray(self._logits(np.asarray(batch, np.float32)), np.float32)
        check_finite(logits)
        return logits

    def photo_scores(self, photos: Iterable[np.ndarray]) -> Sequence[np.ndarray] | np.ndarray:
        """Each whole photo's logits, after resizing, averaging and grouping by level.

        The photos go through the model as one batch, so without an `input_size` they must share a size.
        """
        views = [[resize_image(photo, self._size_for(photo, s)) for s in self.scales] for photo in photos]
        batches = [np.stack(batch) for batch in zip(*views, strict=True)]
        if len(batches) == 1 and not self.flip and self._grouping is None:
            return self.scores(batches[0])
        total = self._probabilities(batches[0], mirrored=False)
        for batch, mirrored in list(itertools.product(batches, (False, True)[: 1 + self.flip]))[1:]:
            total += self._probabilities(batch, mirrored, grid=total.shape[1:3])
        if self._grouping is not None:
            total = total @ self._grouping
        return np.log(np.maximum(total, np.finfo(np.float32).tiny, out=total), out=total)

    def predict(self, photo: np.ndarray | PathLike) -> Prediction:
        """`photo` is a path, or a uint8 RGB array [H, W, 3]."""
        pixels = read_image(photo) if isinstance(photo, str | os.PathLike) else np.asarray(photo)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise InputError(f"`photo` must be uint8 RGB, [H, W, 3]; got {pixels.dtype} {pixels.shape}.")
        if self.task == "segmentation":
            too_large = not self.input_size and pixels.shape[0] * pixels.shape[1] > MAX_NATIVE_PIXELS
            window = self.window or (NATIVE_WINDOW if too_large else pixels.shape[:2])
            return Prediction(by_windows(pixels, window, self._segment, id_type(len(self.names))), self.names)
        probabilities = softmax(self.photo_scores([pixels])[0])
        answer = probabilities.argmax(-1, keepdims=True)
        if self._back_off:
            answer = self._back_off.answer(probabilities[None, None], answer[None])
            probabilities = self._back_off.probabilities(probabilities)
        return Prediction(answer.reshape(()), self.names, probabilities)

    def _probabilities(self, batch: np.ndarray, mirrored: bool, grid: tuple[int, ...] = ()) -> np.ndarray:
        logits = self.scores(batch[:, :, ::-1] if mirrored else batch)
        if self.task == "classification":
            return softmax(logits)
        shrink = min(1, math.sqrt(_MOST_AVERAGED_SCORES / logits[0].size))
        logits = resize_scores(logits, grid or tuple(math.ceil(side * shrink) for side in logits.shape[1:3]))
        return softmax(logits[:, :, ::-1] if mirrored else logits)

    def _segment(self, photo: np.ndarray) -> np.ndarray:
        scores = self.photo_scores([photo])[0]
        classes = upsampled_argmax(scores, photo.shape[:2])
        return self._back_off.answer(softmax(scores), classes) if self._back_off else classes

    def _size_for(self, photo: np.ndarray, scale: float) -> tuple[int, int]:
        height, width = self.input_size or photo.shape[:2]
        if not self.input_size:
            scale *= min(1, math.sqrt(MAX_NATIVE_PIXELS / (height * width)))
        return max(1, round(height * scale)), max(1, round(width * scale))


def softmax(logits: np.ndarray) -> np.ndarray:
    # SciPy has one, but importing it takes longer than a .tflite file's whole prediction.
    result = logits - logits.max(-1, keepdims=True)
    np.exp(result, out=result)
    result /= result.sum(-1, keepdims=True)
    return result


def load_predictor(model: Any, **settings: Any) -> Predictor:
    """Opens a run folder, a .keras or .tflite file, a SavedModel or a Keras model. See `Predictor`."""
    return Predictor(model, **settings)
