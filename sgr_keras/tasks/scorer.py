"""Turns a model's scores and the labels into the figures that `sgr evaluate` reports."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sgr_keras import tasks
from sgr_keras.aliases import Json
from sgr_keras.errors import InputError
from sgr_keras.metrics import ConfusionMatrix
from sgr_keras.preprocessing import Tile, stitch
from sgr_keras.preprocessing.scores import upsampled_argmax
from sgr_keras.tasks.hierarchy import mistake_distance

if TYPE_CHECKING:
    from sgr_keras.graph import KnowledgeGraph

_PHOTOS_FOR_A_FULL_SAY = 10


def check_finite(scores: np.ndarray) -> None:
    if not np.isfinite(scores).all():
        raise InputError("The model's scores hold NaN or infinity, so its weights have diverged.")


class Scorer:
    """Scores a split one image at a time.

    Args:
        task: "segmentation" or "classification".
        class_names: what the ids of labels and scores mean.
        graph: used only for how far mistakes land in its hierarchy.

    Example:
        >>> scorer = Scorer("classification", ["cat", "dog"])
        >>> scorer.update([0.2, 0.8], 1)
        >>> scorer.result()["accuracy"]
        1.0
    """

    def __init__(self, task: str, class_names: Sequence[str], graph: KnowledgeGraph | None = None) -> None:
        self.task, self.graph = tasks.named(task), graph
        self.confusion = ConfusionMatrix(class_names)
        self.images = self._near_hits = 0

    def update(self, scores: ArrayLike, label: ArrayLike) -> None:
        """Adds one image: scores [h, w, C] at any resolution and its mask, or scores [C] and its class id."""
        scores, label, rank = np.asarray(scores, np.float32), np.asarray(label), self.task.label_rank
        count = len(self.confusion.class_names)
        if (scores.ndim, label.ndim) != (rank + 1, rank) or scores.shape[-1] != count:
            raise InputError(
                f"Expected one image's scores, with {rank + 1} axes and {count} classes, and its label, "
                f"with {rank} axes; got {scores.shape} and {label.shape}."
            )
        self._count(self._best(self.task.as_map(scores), label, label.shape, (1, 1)), label)

    def update_tiles(
        self, tiles: Sequence[Tile], maps: Iterable[np.ndarray], label: np.ndarray
    ) -> np.ndarray:
        """Adds one image from the scores, as maps, of its tiles. Returns the answer."""
        pairs = zip(tiles, maps, strict=True)
        answer = stitch(
            tiles, (self._best(scores, label, tile.window_size, tile.extent) for tile, scores in pairs)
        )
        return self._count(answer, label)

    def _best(
        self, scores: np.ndarray, label: np.ndarray, size: tuple[int, ...], extent: tuple[float, float]
    ) -> np.ndarray:
        check_finite(scores)
        self._near_hits += self.task.near_hits(scores, label)
        return upsampled_argmax(scores, self.task.map_size(size), extent)

    def _count(self, answer: np.ndarray, label: np.ndarray) -> np.ndarray:
        answer = answer.reshape(label.shape)
        self.confusion.update(label, answer)
        self.images += 1
        return answer

    def state(self) -> dict[str, np.ndarray]:
        """Integer arrays. Add those of several workers key by key, and give the sums to `load_state`."""
        return {
            "counts": self.confusion.counts,
            "tallies": np.array([self.images, self._near_hits], np.int64),
        }

    def load_state(self, state: Mapping[str, ArrayLike]) -> None:
        self.confusion.counts = np.asarray(state["counts"], np.int64)
        self.images, self._near_hits = map(int, np.asarray(state["tallies"]))

    @property
    def headline(self) -> float:
        """mIoU, or top-1 accuracy."""
        return self.task.figures(self.confusion, self._near_hits)[self.task.headline.key]

    def result(self) -> dict[str, Json]:
        """JSON-able figures. Shares are fractions, and an absent class has None."""
        confusion = self.confusion
        support = confusion.counts.sum(1)
        if not support.any():
            raise InputError(f"Nothing to score: none of the {self.images} images has a label that counts.")
        return {
            "task": self.task.name,
            "images": self.images,
            **self.task.figures(confusion, self._near_hits),
            "mistake_distance": mistake_distance(confusion, self.graph),
            "per_class_accuracy": confusion.per_class_accuracy,
            "per_class_precision": confusion.per_class_precision,
            "per_class_dice": confusion.per_class_dice,
            "per_class_support": dict(zip(confusion.class_names, support.tolist(), strict=True)),
        }


class SetScorers:
    """A scorer for each of several data sets, in that set's own classes."""

    def __init__(self, by_name: Mapping[str, Scorer]) -> None:
        self.by_name = by_name

    @property
    def headline(self) -> float:
        """The mean over the sets. One with very few photos counts for less, as its score is mostly chance."""
        scorers = self.by_name.values()
        weights = [min(scorer.images, _PHOTOS_FOR_A_FULL_SAY) for scorer in scorers]
        return float(np.average([scorer.headline for scorer in scorers], weights=weights))

    def state(self) -> dict[str, np.ndarray]:
        states = enumerate(scorer.state() for scorer in self.by_name.values())
        return {f"{key} {index}": array for index, state in states for key, array in state.items()}

    def load_state(self, state: Mapping[str, ArrayLike]) -> None:
        for index, scorer in enumerate(self.by_name.values()):
            scorer.load_state({key: state[f"{key} {index}"] for key in scorer.state()})
