"""Runs an exported model beside Keras on the same photos, and refuses it if it strays too far."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw

from sgr_keras.errors import InputError
from sgr_keras.export.convert import Size, in_float32, infer
from sgr_keras.export.options import BOUNDS
from sgr_keras.metrics import ConfusionMatrix

Sample = tuple[np.ndarray, Any]  # A photo, and its mask, its class id or None.
GENERATED_PHOTOS = 4


class ExportRefused(InputError):
    """The exported model does not match Keras well enough, and was not written."""


@dataclass(frozen=True)
class Comparison:
    """How an exported model's answers compare with those of Keras. Shares are fractions."""

    photos: int
    generated: bool  # No photos were given, so drawn ones were used.
    agreement: float  # The share of pixels or photos given the same class.
    score_error: float | None  # Relative, in the L2 norm. None for a class map, which has no scores.
    metric: str  # "mIoU" or "accuracy"
    keras_score: float | None  # None without labels.
    exported_score: float | None
    latency_ms: float  # The median, a photo.

    def enforce(self, quantize: str, max_drop: float | None) -> None:
        bounds = BOUNDS[quantize]
        if self.keras_score is None or self.exported_score is None:
            lost, limit = 100 * (1 - self.agreement), bounds.disagreement
            fault = f"it disagrees with Keras on {lost:.2f}% of its answers"
        else:
            lost, limit = 100 * (self.keras_score - self.exported_score), bounds.drop
            fault = f"its {self.metric} is {lost:.2f} points under Keras's"
        if self.metric == "accuracy" and self.photos > 1:
            limit = max(limit, 100 / self.photos + 1e-9)  # One photo near a tie proves nothing.
        limit = limit if max_drop is None else max_drop
        if self.score_error is not None and not self.score_error <= bounds.score_error:
            fault, limit = f"its scores have a relative error of {self.score_error:.3g}", bounds.score_error
        elif lost <= limit:
            return
        advice = " Try `--quantize float16`." if quantize in ("dynamic", "int8") else ""
        advice += " Give `--data`, to judge on your own photos." if self.generated else ""
        raise ExportRefused(
            f"The export was not written: {fault}, and the bound is {limit:.3g} "
            f"({self.photos}{' generated' if self.generated else ''} photos).{advice}"
        )


def compare(
    model: keras.Model,
    exported: Callable[[np.ndarray], np.ndarray],
    size: Size,
    samples: Iterable[Sample] | None,
    description: dict[str, Any],
) -> Comparison:
    """`exported` maps a batch to logits. The reference is the whole of `model`, in float32."""
    with in_float32(model):
        traced = tf.function(lambda photo: infer(model, photo), autograph=False)
        reference = traced.get_concrete_function(tf.TensorSpec((1, *size, 3)))
    matrices = [ConfusionMatrix(description["class_names"]) for _ in range(2)]
    output = description["export"]["output"]
    error = spread = 0.0
    agreements, seconds = [], []
    for photo, label in generated_samples(size) if samples is None else samples:
        batch = fitted(photo, size)[None]
        expected = reference(tf.constant(batch)).numpy()[0]
        if not np.isfinite(expected).all():
            raise InputError("The Keras model itself gives NaN or infinity, so there is nothing to export.")
        start = time.perf_counter()
        actual = exported(batch)[0]
        seconds.append(time.perf_counter() - start)
        if output in ("full-scores", "classes"):
            expected = _resized(expected, size)
        actual = _resized(actual, expected.shape[:2])
        agreements.append(np.mean(expected.argmax(-1) == actual.argmax(-1)))
        # Adding one number to all classes changes no answer, so that part is left out.
        error += _variation(actual - expected)
        spread += _variation(expected)
        if label is not None:
            for matrix, scores in zip(matrices, (expected, actual), strict=True):
                matrix.update(label, _resized(scores, np.shape(label)).argmax(-1))
    if not seconds:
        raise InputError("`samples` holds no photo to check the export on.")
    segments = description["task"] == "segmentation"
    keras_score, exported_score = (_headline(matrix, segments) for matrix in matrices)
    return Comparison(
        photos=len(seconds),
        generated=samples is None,
        agreement=float(np.mean(agreements)),
        score_error=None if output == "classes" else math.sqrt(error / max(spread, 1e-30)),
        metric="mIoU" if segments else "accuracy",
        keras_score=keras_score,
        exported_score=exported_score,
        latency_ms=1000 * float(np.median(seconds)),
    )


def fitted(photo: np.ndarray, size: Size) -> np.ndarray:
    """A photo as float32 at `size`, in whole numbers as a camera gives them."""
    photo = np.asarray(photo, np.float32)
    if photo.ndim != 3 or photo.shape[-1] != 3:
        raise InputError(f"Each photo must have shape [height, width, 3]; got {photo.shape}.")
    return photo if photo.shape[:2] == size else np.rint(tf.image.resize(photo, size, antialias=True))


def generated_samples(size: Size) -> Iterator[Sample]:
    """Overlapping shapes of all sizes under grain: the "dead leaves" model of a photo's statistics."""
    random, (height, width) = np.random.default_rng(0), size
    for _ in range(GENERATED_PHOTOS):
        picture = Image.new("RGB", (width, height), (128, 128, 128))
        pen = ImageDraw.Draw(picture)
        for radius in max(size) * np.geomspace(0.5, 0.01, 120):
            x, y = random.uniform(0, width), random.uniform(0, height)
            colour = (random.uniform(20, 235) + random.normal(0, 25, 3)).clip(0, 255).astype(int)
            shape = pen.ellipse if random.random() < 0.5 else pen.rectangle
            shape((x - radius, y - radius, x + radius, y + radius), tuple(colour))
        yield np.rint(np.asarray(picture) + random.normal(0, 3, (height, width, 3))).clip(0, 255), None


def _resized(scores: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    if scores.ndim == 1 or len(size) != 2 or scores.shape[:2] == size:
        return scores
    return tf.image.resize(scores, size).numpy()


def _variation(scores: np.ndarray) -> float:
    return float(scores.var(-1).sum(dtype=np.float64))


def _headline(matrix: ConfusionMatrix, segments: bool) -> float | None:
    """mIoU is over the labels' classes, so that both models are averaged over the same ones."""
    labelled = matrix.counts.sum(1) > 0
    if not labelled.any():
        return None
    ious = np.array(list(matrix.per_class_iou.values()), float)
    return float(ious[labelled].mean()) if segments else matrix.pixel_accuracy
