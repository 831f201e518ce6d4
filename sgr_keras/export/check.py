"""Runs an exported model beside Keras on the same photos, and refuses it if it strays too far."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy.optimize import linear_sum_assignment

from sgr_keras.errors import InputError
from sgr_keras.export.convert import in_float32, infer
from sgr_keras.export.description import Stored
from sgr_keras.export.options import BOUNDS
from sgr_keras.export.photos import CheckPhotos
from sgr_keras.inference.predictor import Predictor
from sgr_keras.preprocessing import Tile, stitch
from sgr_keras.preprocessing.scores import regrouped, resize_scores, upsampled_argmax
from sgr_keras.tasks import Task
from sgr_keras.tasks.labels import Terms
from sgr_keras.tasks.scorer import Scorer

# A GPU multiplies in TF32, whose own error is above the bound for a float32 export.
EXACT_DEVICE = "/CPU:0"
_FAR_BETTER = 0.2  # In the share of answers that are right.
_GENTLER = {"dynamic": "float16", "int8": "float16", "integer": "int8"}
Logits = Callable[[np.ndarray], np.ndarray]


class ExportRefused(InputError):
    """The exported model does not match Keras well enough, and was not written."""


@dataclass(frozen=True)
class Check:
    """How an exported model's answers compare with those of Keras. Shares and scores are fractions.

    Attributes:
        photos: how many photos both models ran on.
        generated: whether those were drawn, because no photos were given.
        unit: what gets an answer, "pixels" or "images".
        answers: how many of those were compared.
        agreement: the share of them that were given the same class.
        score_error: the scores' relative error, in the L2 norm. None for a file that gives class ids.
        metric: "mIoU" or "Top-1".
        keras_score, exported_score: that metric for each model. None without labels.
        drop: the first less the second, over the classes that both count. None without labels.
        latency_ms: the exported model's median time for one input.

    Example:
        >>> check = sgr.export.export_model("run", "new.tflite").check
        >>> check.generated, check.agreement > 0.99, check.drop
        (True, True, None)
    """

    photos: int
    generated: bool
    unit: str
    answers: int
    agreement: float
    score_error: float | None
    metric: str
    keras_score: float | None
    exported_score: float | None
    drop: float | None
    latency_ms: float

    def enforce(self, quantize: str, max_drop: float | None) -> None:
        bounds = BOUNDS[quantize]
        if self.drop is None:
            lost, limit = 100 * (1 - self.agreement), bounds.disagreement
            fault = f"it disagrees with Keras on {lost:.2f}% of its answers"
        else:
            lost, limit = 100 * self.drop, bounds.drop
            fault = f"its {self.metric} is {lost:.2f} points under Keras's"
        if self.answers > 1:
            limit = max(limit, 100 / self.answers + 1e-9)  # One answer near a tie proves nothing.
        if max_drop is not None:
            limit = max_drop
        if self.score_error is not None and not self.score_error <= bounds.score_error:
            fault, limit = f"its scores have a relative error of {self.score_error:.3g}", bounds.score_error
        elif lost <= limit:
            return
        advice = f" Try `--quantize {_GENTLER[quantize]}`." if quantize in _GENTLER else ""
        advice += " Give `--data`, to judge on your own photos." if self.generated else ""
        raise ExportRefused(
            f"The export was not written: {fault}, and the bound is {limit:.3g} "
            f"({self.photos}{' generated' if self.generated else ''} photos).{advice}"
        )


class _Runner(NamedTuple):
    """What a Predictor needs. Both models get one description, so that they are given the same inputs."""

    logits: Logits
    description: Stored

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        return self.logits(batch)


def _reference(network: keras.Model, shape: tuple[int, ...]) -> Logits:
    def on_cpu(photo: tf.Tensor) -> tf.Tensor:
        with tf.device(EXACT_DEVICE):
            return infer(network, photo)

    with in_float32(network):
        traced = tf.function(on_cpu, autograph=False).get_concrete_function(tf.TensorSpec((1, *shape)))

    def run(batch: np.ndarray) -> np.ndarray:
        logits = np.concatenate([traced(tf.constant(photo[None])) for photo in batch])
        if not np.isfinite(logits).all():
            raise InputError("The Keras model itself gives NaN or infinity, so there is nothing to export.")
        return logits

    return run


@dataclass
class _Differences:
    """Sums over all inputs, of how the two models' scores and answers differ."""

    task: Task
    error: float = 0.0
    spread: float = 0.0
    agreed: int = 0
    answers: int = 0

    def add(self, tile: Tile, expected: np.ndarray, actual: np.ndarray) -> None:
        # Adding one number to all classes changes no answer, so only the variance among them counts.
        self.error += float((actual - expected).var(-1).sum(dtype=np.float64))
        self.spread += float(expected.var(-1).sum(dtype=np.float64))
        size = self.task.map_size(tile.shown)
        same = upsampled_argmax(expected, size, tile.extent) == upsampled_argmax(actual, size, tile.extent)
        self.agreed += int(same.sum())
        self.answers += same.size


def compare(network: keras.Model, exported: Logits, stored: Stored, photos: CheckPhotos) -> Check:
    """Runs both as `sgr predict` would, and scores both as `sgr evaluate` would. `stored` has a size."""
    shape = (*stored["input_size"], stored["channels"])
    seconds = []

    def timed(batch: np.ndarray) -> np.ndarray:
        start = time.perf_counter()
        logits = exported(batch)
        seconds.append((time.perf_counter() - start) / len(batch))
        return logits

    in_keras, in_export = (
        Predictor(_Runner(_reference(network, shape), stored)),
        Predictor(_Runner(timed, stored)),
    )
    task, terms = in_keras.task, photos.terms
    names = terms.names if terms else stored["class_names"]
    keras_scorer, export_scorer = Scorer(task.name, names), Scorer(task.name, names)
    differences, count = _Differences(task), 0
    for photo, label in photos.examples:
        count += 1
        tiles = in_keras.tiles(photo)
        inputs = [(photo, tile) for tile in tiles]
        keras_answers, export_answers = [], []
        for tile, expected, actual in zip(
            tiles, in_keras.score_maps(inputs), in_export.score_maps(inputs), strict=True
        ):
            expected = resize_scores(expected, actual.shape[:2])  # The export may enlarge its scores.
            differences.add(tile, expected, actual)
            if label is not None:
                keras_answers.append(_answer(task, tile, expected, terms))
                export_answers.append(_answer(task, tile, actual, terms))
        if label is not None:
            keras_scorer.confusion.update(label, stitch(tiles, keras_answers).reshape(np.shape(label)))
            export_scorer.confusion.update(label, stitch(tiles, export_answers).reshape(np.shape(label)))
    if not count:
        raise InputError("`samples` holds no photo to check the export on.")
    labelled = keras_scorer.confusion.counts.any()
    if labelled and photos.names_assumed:
        _check_class_order(keras_scorer)
    has_scores = stored["export"]["output"] != "classes"
    return Check(
        photos=count,
        generated=photos.generated,
        unit=task.unit,
        answers=differences.answers,
        agreement=differences.agreed / differences.answers,
        score_error=math.sqrt(differences.error / max(differences.spread, 1e-30)) if has_scores else None,
        metric=task.headline.label,
        keras_score=keras_scorer.headline if labelled else None,
        exported_score=export_scorer.headline if labelled else None,
        drop=_drop(keras_scorer, export_scorer) if labelled else None,
        latency_ms=1000 * float(np.median(seconds)),
    )


def _answer(task: Task, tile: Tile, scores: np.ndarray, terms: Terms | None) -> np.ndarray:
    scores = regrouped(scores, terms.of_class) if terms else scores
    return upsampled_argmax(scores, task.map_size(tile.window_size), tile.extent)


def _drop(reference: Scorer, exported: Scorer) -> float:
    """One stray pixel of a class that the labels lack adds a zero to a mean IoU. That is no loss."""
    before, after = (scorer.result()[scorer.task.by_class[0].key] for scorer in (reference, exported))
    if all((before[name] is None) == (after[name] is None) for name in before):
        return reference.headline - exported.headline
    counted = [name for name in before if before[name] is not None and after[name] is not None]
    return float(np.mean([before[name] - after[name] for name in counted]))


def _check_class_order(scorer: Scorer) -> None:
    """Refuses to name a model's outputs after the data's classes if another order fits far better."""
    counts = scorer.confusion.counts
    best = counts[linear_sum_assignment(counts, maximize=True)].sum()
    if best - counts.trace() > _FAR_BETTER * counts.sum():
        raise ExportRefused(
            "The export was not written: the model names no classes, and its answers do not follow the "
            "data's order. List the data's classes in the model's order, or give `class_names` in Python."
        )
