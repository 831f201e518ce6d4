"""The questions that every task answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from sgr_keras.aliases import Json, Tensor
from sgr_keras.metrics import ConfusionMatrix
from sgr_keras.preprocessing import Preprocessing, Size, Tile

if TYPE_CHECKING:
    from sgr_keras.tasks.label_sets import LabelSets
    from sgr_keras.tasks.targets import Targets


class Figure(NamedTuple):
    key: str  # in the results of `sgr evaluate --json`
    label: str  # for people


class Finding(NamedTuple):
    """A class that a model sees in a photo."""

    id: int
    probability: float  # of the photo; in a mask, the mean over the class's pixels
    share: float | None = None  # of a mask's pixels


class Task(ABC):
    """Owns what a label and an answer look like, the losses between them, and how they are scored."""

    name: ClassVar[str]
    label_rank: ClassVar[int]  # the axes of one photo's label
    unit: ClassVar[str]  # what is labelled
    totals: ClassVar[tuple[Figure, ...]]  # the headline first
    by_class: ClassVar[tuple[Figure, ...]]  # likewise
    photo_score: ClassVar[str]  # what the mean of a photo's `region_scores` is, for people
    has_masks: ClassVar[bool]  # An answer is a picture, which can be tiled or opened in a labelling tool.

    # What training does unless told otherwise.
    recipe: ClassVar[Mapping[str, Json]]
    most_pixels: ClassVar[int]
    fewest_pixels_pretrained: ClassVar[int]

    @property
    def headline(self) -> Figure:
        return self.totals[0]

    def label_shape(self, size: Size) -> tuple[int, ...]:
        """The shape of the label, and of the answer, for a photo of this size."""
        return size[: self.label_rank]

    @abstractmethod
    def label_loss(self, targets: "Targets", logits: Tensor, sets: "LabelSets", plain: bool) -> Tensor:
        """A value for each photo. This and the next import Keras when they are called."""

    @abstractmethod
    def answer_from_votes(self, votes: Tensor) -> Tensor:
        """An SGR layer's vote logits, as logits that `label_loss` can score."""

    @abstractmethod
    def moved(self, label: np.ndarray, move_mask: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The label after its photo has been resized, cut or mirrored as `move_mask` does to a mask."""

    @abstractmethod
    def stratum(self, classes: tuple[int, ...]) -> tuple[int, ...]:
        """From the classes in a photo's label, the lot within which it is sampled and held out."""

    @abstractmethod
    def tiles(self, preprocessing: Preprocessing, photo_size: Size) -> list[Tile]:
        """The inputs from which the model answers for a photo."""

    @abstractmethod
    def as_map(self, scores: np.ndarray) -> np.ndarray:
        """Scores with a height and a width before their last axis. A classifier's are one by one."""

    @abstractmethod
    def map_size(self, size: tuple[int, ...]) -> Size:
        """The size of the answer, as a map, for a photo or label of this size."""

    @abstractmethod
    def photo_probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        """From a map of scores, each class's probability for the photo as a whole, if it has one."""

    @abstractmethod
    def near_hits(self, scores: np.ndarray, label: np.ndarray) -> int:
        """1 if the label is among the five best answers, where the task counts that."""

    @abstractmethod
    def figures(self, confusion: ConfusionMatrix, near_hits: int) -> dict[str, Json]:
        """The task's own part of `Scorer.result`."""

    @abstractmethod
    def region_scores(self, iou: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """How well each class of one photo's label was answered, from 0 to 1."""

    @abstractmethod
    def pictured(self, label: np.ndarray, answer: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The label and the answer as masks to draw over the photo, if they have a shape to show."""

    @abstractmethod
    def findings(
        self, shares: np.ndarray, confidences: np.ndarray, probabilities: np.ndarray | None
    ) -> list[Finding]:
        """What to list of an answer, from each id's share and confidence, and `photo_probabilities`."""

    @abstractmethod
    def caption(self, findings: Sequence[Finding], names: Sequence[str]) -> str | None:
        """The answer in a few words, if it can be put so."""
