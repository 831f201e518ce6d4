"""Turns a model's scores and the labels into the figures that `sgr evaluate` reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sgr_keras.errors import InputError, check_choice
from sgr_keras.inference.hierarchy import mistake_distance
from sgr_keras.inference.resampling import upsampled_argmax
from sgr_keras.metrics import ConfusionMatrix

if TYPE_CHECKING:
    from sgr_keras.graph import KnowledgeGraph

TASKS = ("segmentation", "classification")


def check_finite(scores: np.ndarray) -> None:
    if not np.isfinite(scores).all():
        raise InputError("The model's scores hold NaN or infinity, so its weights have diverged.")


class Scorer:
    """Scores a split one image at a time. `graph` is used only for how far mistakes land in its hierarchy."""

    def __init__(self, task: str, class_names: Sequence[str], graph: KnowledgeGraph | None = None) -> None:
        check_choice("task", task, TASKS)
        self.task, self.graph = task, graph
        self.confusion = ConfusionMatrix(class_names)
        self._images = self._top5 = 0

    def update(self, scores: ArrayLike, label: ArrayLike) -> None:
        """Adds one image: scores [h, w, C] at any resolution and its mask, or scores [C] and its class id."""
        scores, label = np.asarray(scores, np.float32), np.asarray(label)
        n = len(self.confusion.class_names)
        label_rank = 2 if self.task == "segmentation" else 0
        if (scores.ndim, label.ndim) != (label_rank + 1, label_rank) or scores.shape[-1] != n:
            wanted = f"[h, w, {n}] and a mask [H, W]" if label_rank else f"[{n}] and one class id"
            raise InputError(f"Expected one image's scores {wanted}; got {scores.shape} and {label.shape}.")
        check_finite(scores)
        if self.task == "segmentation":
            self.update_mask(upsampled_argmax(scores, label.shape), label)
            return
        ranking = np.argsort(-scores, kind="stable")
        self.confusion.update(label, ranking[0])
        self._top5 += int(label in ranking[:5])
        self._images += 1

    def update_mask(self, predicted: np.ndarray, label: np.ndarray) -> None:
        """Adds one image's finished map of class ids."""
        self.confusion.update(label, predicted)
        self._images += 1

    def state(self) -> dict[str, np.ndarray]:
        """Integer arrays. Add those of several workers key by key, and give the sums to `load_state`."""
        return {
            "counts": self.confusion.counts.copy(),
            "tallies": np.array([self._images, self._top5], np.int64),
        }

    def load_state(self, state: Mapping[str, ArrayLike]) -> None:
        self.confusion.counts[...] = state["counts"]
        self._images, self._top5 = map(int, np.asarray(state["tallies"]))

    @property
    def headline(self) -> float:
        """mIoU, or top-1 accuracy."""
        return self.confusion.miou if self.task == "segmentation" else self.confusion.pixel_accuracy

    def result(self) -> dict[str, Any]:
        """JSON-able figures. Shares are fractions, and an absent class has None."""
        confusion = self.confusion
        support = confusion.counts.sum(1)
        if not support.any():
            raise InputError(f"Nothing to score: none of the {self._images} images has a label that counts.")
        figures: dict[str, Any]
        if self.task == "segmentation":
            figures = {"miou": confusion.miou, "pixel_accuracy": confusion.pixel_accuracy}
            figures["per_class_iou"] = confusion.per_class_iou
        else:
            figures = {"accuracy": confusion.pixel_accuracy, "top5_accuracy": self._top5 / int(support.sum())}
        return {
            "task": self.task,
            "images": self._images,
            **figures,
            "mistake_distance": mistake_distance(confusion, self.graph),
            "per_class_accuracy": confusion.per_class_accuracy,
            "per_class_support": dict(zip(confusion.class_names, support.tolist(), strict=True)),
        }
