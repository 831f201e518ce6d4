"""Exact counts of right and wrong answers, and the figures that follow from them."""

import importlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sgr_keras.errors import InputError
from sgr_keras.run_lengths import equal_runs

_PIXELS_AT_ONCE = 1 << 20


def __getattr__(name: str) -> type:
    # `IoU` is for `model.compile`. It needs Keras, which nothing else here does.
    if name == "IoU":
        return importlib.import_module("sgr_keras.models.metrics").IoU
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class ConfusionMatrix:
    """`counts[i, j]` is how many pixels or images of class i were called class j.

    Every figure comes from the counts of the whole split, so none depends on the batch size.

    Args:
        class_names: The classes, in id order.

    Example:
        >>> matrix = sgr.metrics.ConfusionMatrix(["sky", "road"])
        >>> matrix.update(labels=[0, 0, 1, 255], predictions=[0, 1, 1, 1])
        >>> matrix.per_class_iou
        {'sky': 0.5, 'road': 0.5}
    """

    def __init__(self, class_names: Sequence[str]) -> None:
        self.class_names = tuple(class_names)
        self.counts = np.zeros((len(self.class_names),) * 2, np.int64)

    def update(self, labels: ArrayLike, predictions: ArrayLike) -> None:
        """Adds class ids of equal shape. Labels outside 0..C-1 are ignored, as they are in the loss."""
        labels, predictions = np.asarray(labels), np.asarray(predictions)
        n = len(self.class_names)
        if labels.shape != predictions.shape:
            raise InputError(f"Labels have shape {labels.shape}, but predictions {predictions.shape}.")
        if labels.dtype.kind not in "iub" or predictions.dtype.kind not in "iub":
            raise InputError(f"Class ids must be integers; got {labels.dtype} and {predictions.dtype}.")
        if predictions.size and not 0 <= predictions.min() <= predictions.max() < n:
            raise InputError(
                f"Predictions must lie in 0..{n - 1}; got {predictions.min()}..{predictions.max()}."
            )
        labels, predictions = labels.ravel(), predictions.ravel()
        for start in range(0, labels.size, _PIXELS_AT_ONCE):
            part = slice(start, start + _PIXELS_AT_ONCE)
            cells = labels[part].astype(np.intp)
            cells *= n
            np.add(
                cells, predictions[part], out=cells, dtype=np.intp, casting="unsafe"
            )  # `+=` refuses uint64.
            starts, lengths = equal_runs(cells)
            cells = cells[starts]
            labelled = (cells >= 0) & (cells < n * n)
            np.add.at(self.counts.reshape(-1), cells[labelled], lengths[labelled])

    @property
    def per_class_iou(self) -> dict[str, float | None]:
        """None for a class in neither the labels nor the predictions."""
        return self._right_share_of(self.counts.sum(0) + self.counts.sum(1) - self.counts.diagonal())

    @property
    def per_class_accuracy(self) -> dict[str, float | None]:
        """None for a class that is not in the labels."""
        return self._right_share_of(self.counts.sum(1))

    @property
    def per_class_precision(self) -> dict[str, float | None]:
        """None for a class that is never predicted."""
        return self._right_share_of(self.counts.sum(0))

    @property
    def per_class_dice(self) -> dict[str, float | None]:
        """Also known as F1. None for a class in neither the labels nor the predictions."""
        return self._right_share_of((self.counts.sum(0) + self.counts.sum(1)) / 2)

    @property
    def miou(self) -> float:
        """The mean IoU of the classes that are not absent; NaN if nothing was counted."""
        present = [iou for iou in self.per_class_iou.values() if iou is not None]
        return sum(present) / len(present) if present else float("nan")

    @property
    def pixel_accuracy(self) -> float:
        """The share of all answers that are right; NaN if nothing was counted."""
        total = int(self.counts.sum())
        return int(self.counts.trace()) / total if total else float("nan")

    def _right_share_of(self, totals: np.ndarray) -> dict[str, float | None]:
        rows = zip(self.class_names, self.counts.diagonal().tolist(), totals.tolist(), strict=True)
        return {name: right / total if total else None for name, right, total in rows}
