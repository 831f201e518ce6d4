"""What reading a whole data set showed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sgr_keras import tasks
from sgr_keras.aliases import Json
from sgr_keras.data.dataset import Dataset, Sample
from sgr_keras.data.problems import raise_problems
from sgr_keras.data.readings import Reading
from sgr_keras.preprocessing import Size


@dataclass
class SplitSummary:
    images: int
    class_counts: np.ndarray  # pixels of each class; photos of each, in classification
    class_images: np.ndarray  # photos that show each class
    ignored: int = 0
    sizes: Counter[Size] = field(default_factory=Counter)


@dataclass
class Summary:
    """A data set's counts, and what there is to say about it.

    Attributes:
        dataset: The data set.
        splits: For each split, its `images`, `sizes`, `class_counts`, `class_images` and `ignored` pixels.
        problems: What stops training.
        warnings: What may be a mistake, and stops nothing.
        notes: What is done for the user: mirror pairs, copies left out, the white level.
        white: The stored value that becomes 255. None if all photos have 8 bits.
        readings: What decoding each sample showed. `keys`, `classes_in` and `size_of` give its useful parts.

    Example:
        >>> summary = sgr.data.check_dataset(sgr.data.open_dataset("photos"))
        >>> summary.splits["train"].sizes
        Counter({(32, 48): 10})
    """

    dataset: Dataset
    splits: dict[str, SplitSummary]
    problems: list[str]
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    white: float | None = None
    readings: Mapping[Sample, Reading] = field(default_factory=dict, repr=False)

    @cached_property
    def keys(self) -> Mapping[Sample, bytes]:
        """Each readable photo's `Sample.key()`. After `check_dataset`, large JPEGs are decoded for it."""
        return {
            sample: sample.key() if reading.reduced else reading.key
            for sample, reading in self.readings.items()
            if reading.key
        }

    @cached_property
    def classes_in(self) -> Mapping[Sample, tuple[int, ...]]:
        """The ids that occur in each sample's label, in order. An unmasked photo has none."""
        return {sample: reading.classes for sample, reading in self.readings.items()}

    @cached_property
    def size_of(self) -> Mapping[Sample, Size]:
        """Each readable photo's height and width."""
        return {sample: reading.size for sample, reading in self.readings.items() if reading.size}

    @property
    def drafted(self) -> int:
        """How many labels are still a model's drafts."""
        return sum(sample.drafted for sample in self.dataset.all_samples())

    def raise_problems(self, limit: int | None = 30) -> None:
        """Raises one InputError that lists the problems, if there are any."""
        raise_problems(self.problems, limit)

    def to_dict(self) -> dict[str, Json]:
        """The counts and messages as plain values, for JSON."""
        names = self.dataset.class_names
        splits = {}
        for name, split in self.splits.items():
            splits[name] = {
                "images": split.images,
                "sizes": {f"{height}x{width}": count for (height, width), count in split.sizes.most_common()},
                "class_images": dict(zip(names, split.class_images.tolist(), strict=True)),
            }
            if tasks.named(self.dataset.task).has_masks:
                splits[name]["pixels"] = dict(zip(names, split.class_counts.tolist(), strict=True))
                splits[name]["ignored_pixels"] = split.ignored
        return {
            "version": 1,
            "format": self.dataset.format,
            "task": self.dataset.task,
            "classes": list(names),
            "splits": splits,
            "problems": self.problems,
            "warnings": self.warnings,
            "notes": self.notes,
            "unmasked": len(self.dataset.unmasked),
            "drafted": self.drafted,
            "white": self.white,
        }
