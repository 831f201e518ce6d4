"""A class for each pixel."""

from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.aliases import Json, Tensor
from sgr_keras.metrics import ConfusionMatrix
from sgr_keras.preprocessing import Preprocessing, Size, Tile
from sgr_keras.tasks.base import Figure, Finding, Task

if TYPE_CHECKING:
    from sgr_keras.tasks.label_sets import LabelSets
    from sgr_keras.tasks.targets import Targets


class Segmentation(Task):
    name = "segmentation"
    label_rank = 2
    unit = "pixels"
    totals = (Figure("miou", "mIoU"), Figure("pixel_accuracy", "pixel accuracy"))
    by_class = (
        Figure("per_class_iou", "IoU"),
        Figure("per_class_dice", "Dice"),
        Figure("per_class_precision", "Precision"),
        Figure("per_class_accuracy", "Recall"),
    )
    photo_score = "the mean IoU of the classes in its mask"
    has_masks = True
    recipe = MappingProxyType({})
    most_pixels = 384 * 512
    fewest_pixels_pretrained = 0

    def label_loss(self, targets: "Targets", logits: Tensor, sets: "LabelSets", plain: bool) -> Tensor:
        from sgr_keras.tasks.losses import mask_loss

        return mask_loss(targets, logits, sets, plain)

    def answer_from_votes(self, votes: Tensor) -> Tensor:
        return votes

    def moved(self, label: np.ndarray, move_mask: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return move_mask(label)

    def stratum(self, classes: tuple[int, ...]) -> tuple[int, ...]:
        return ()

    def tiles(self, preprocessing: Preprocessing, photo_size: Size) -> list[Tile]:
        return preprocessing.tiles(photo_size)

    def as_map(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def map_size(self, size: tuple[int, ...]) -> Size:
        return size[0], size[1]

    def photo_probabilities(self, scores: np.ndarray) -> None:
        return None

    def near_hits(self, scores: np.ndarray, label: np.ndarray) -> int:
        return 0

    def figures(self, confusion: ConfusionMatrix, near_hits: int) -> dict[str, Json]:
        return {
            "miou": confusion.miou,
            "pixel_accuracy": confusion.pixel_accuracy,
            "per_class_iou": confusion.per_class_iou,
        }

    def region_scores(self, iou: np.ndarray, probability: np.ndarray) -> np.ndarray:
        return iou

    def pictured(self, label: np.ndarray, answer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return label, answer

    def findings(
        self, shares: np.ndarray, confidences: np.ndarray, probabilities: np.ndarray | None
    ) -> list[Finding]:
        ids = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist()
        return [Finding(i, float(confidences[i]), float(shares[i])) for i in ids]

    def caption(self, findings: Sequence[Finding], names: Sequence[str]) -> None:
        return None
