"""A class for each photo."""

from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.aliases import Json, Tensor
from sgr_keras.metrics import ConfusionMatrix
from sgr_keras.preprocessing import Preprocessing, Size, Tile
from sgr_keras.preprocessing.scores import softmax
from sgr_keras.tasks.base import Figure, Finding, Task

if TYPE_CHECKING:
    from sgr_keras.tasks.label_sets import LabelSets
    from sgr_keras.tasks.targets import Targets

_LISTED_CLASSES = 5


class Classification(Task):
    name = "classification"
    label_rank = 0
    unit = "images"
    totals = (Figure("accuracy", "Top-1"), Figure("top5_accuracy", "top-5"))
    by_class = (Figure("per_class_accuracy", "Accuracy"), Figure("per_class_precision", "Precision"))
    photo_score = "the probability that the model gives its label"
    has_masks = False
    recipe = MappingProxyType(
        {
            "fit": "stretch",
            "frozen": {"batch_size": 64, "learning_rate": 3e-3, "scale": (1.0, 1.25)},
            "finetune": {"batch_size": 32, "scale": (1.0, 1.25)},
        }
    )
    most_pixels = 224 * 224
    fewest_pixels_pretrained = 160 * 160

    def label_loss(self, targets: "Targets", logits: Tensor, sets: "LabelSets", plain: bool) -> Tensor:
        from sgr_keras.tasks.losses import photo_loss

        return photo_loss(targets, logits, sets, plain)

    def answer_from_votes(self, votes: Tensor) -> Tensor:
        from keras import ops

        return ops.mean(votes, axis=tuple(range(1, len(votes.shape) - 1)))

    def moved(self, label: np.ndarray, move_mask: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return label

    def stratum(self, classes: tuple[int, ...]) -> tuple[int, ...]:
        return classes

    def tiles(self, preprocessing: Preprocessing, photo_size: Size) -> list[Tile]:
        return [preprocessing.whole(photo_size)]

    def as_map(self, scores: np.ndarray) -> np.ndarray:
        return scores[..., None, None, :]

    def map_size(self, size: tuple[int, ...]) -> Size:
        return 1, 1

    def photo_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores[0, 0])

    def near_hits(self, scores: np.ndarray, label: np.ndarray) -> int:
        return int(label in np.argsort(-scores.ravel(), kind="stable")[:5])

    def figures(self, confusion: ConfusionMatrix, near_hits: int) -> dict[str, Json]:
        return {
            "accuracy": confusion.pixel_accuracy,
            "top5_accuracy": near_hits / int(confusion.counts.sum()),
        }

    def region_scores(self, iou: np.ndarray, probability: np.ndarray) -> np.ndarray:
        return probability

    def pictured(self, label: np.ndarray, answer: np.ndarray) -> None:
        return None

    def findings(
        self, shares: np.ndarray, confidences: np.ndarray, probabilities: np.ndarray | None
    ) -> list[Finding]:
        assert probabilities is not None
        ranking = np.argsort(-probabilities, kind="stable")[:_LISTED_CLASSES].tolist()
        ids = list(dict.fromkeys([int(shares.argmax()), *ranking]))[:_LISTED_CLASSES]
        return [Finding(i, float(probabilities[i])) for i in ids]

    def caption(self, findings: Sequence[Finding], names: Sequence[str]) -> str:
        return f"{names[findings[0].id]} ({findings[0].probability:.0%})"
