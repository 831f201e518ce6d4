"""The one kind of sample that every format gives."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sgr_keras.data.images import Readable, Size, decode_photo
from sgr_keras.errors import InputError

IGNORE = -1
MAX_CLASSES = 5_000  # each needs a node, and this is the graphs' limit
SPLITS = ("train", "val", "test")
_VALIDATION_SHARE = 0.15
_MAX_VALIDATION = 2_000


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Sample:
    """A photo and its label, both read on demand.

    `label()` gives an int32 [H, W] mask with IGNORE, or a 0-d class id. `label_sources` are the files,
    arrays and values that decide the label; fingerprints cover them.
    """

    name: str
    photo: Readable | np.ndarray
    label: Callable[[], np.ndarray]
    label_sources: tuple[Any, ...] = ()
    group: str | None = None  # Photos that the description says belong together share one.
    tags: tuple[str, ...] | None = None  # What a photo with no mask is said to show, if anything is.
    drafted: bool = False  # The label is a model's, and nobody has edited it.

    def image(self) -> np.ndarray:
        """Upright uint8 RGB, [H, W, 3]."""
        return self.reduced_image(None)[0]

    def reduced_image(self, at_least: Size | None) -> tuple[np.ndarray, Size]:
        """The photo, smaller where that is quicker to decode, and its full size."""
        if isinstance(self.photo, np.ndarray):
            return self.photo, (self.photo.shape[0], self.photo.shape[1])
        return decode_photo(self.photo, at_least)

    def __repr__(self) -> str:
        return f"Sample({self.name!r})"


def fingerprint(samples: Iterable[Sample]) -> str:
    """A digest of the samples' contents, in order. Copying or moving the files does not change it."""
    digest = hashlib.sha256()
    for sample in samples:
        for source in (sample.photo, *sample.label_sources):
            if isinstance(source, np.ndarray):
                digest.update(f"{source.shape}{source.dtype}".encode() + source.tobytes())
            else:
                digest.update(
                    source.read_bytes() if hasattr(source, "read_bytes") else ascii(source).encode()
                )
    return digest.hexdigest()[:32]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled photos by split. `problems` and `warnings` hold what the layout alone showed."""

    task: str
    format: str
    class_names: Sequence[str]
    splits: Mapping[str, Sequence[Sample]]
    problems: Sequence[str] = ()
    warnings: Sequence[str] = ()
    held_out: Sequence[str] = ()  # the names of the photos that `with_validation` moved
    unmasked: Sequence[Sample] = ()  # photos with only tags, or no label at all; in no split
    mirror_pairs: Sequence[tuple[str, str]] | None = None  # None to find them from the names
    description: str | None = None  # the text of its dataset.yaml

    def __post_init__(self) -> None:
        check_class_count(len(self.class_names))
        object.__setattr__(self, "class_names", list(self.class_names))
        object.__setattr__(
            self, "splits", {name: self.splits[name] for name in SPLITS if self.splits.get(name)}
        )

    def with_validation(self, seed: int = 0) -> "Dataset":
        """This data set if it has train and val splits; otherwise, with 15% of its photos held out as val."""
        if "train" in self.splits and "val" in self.splits:
            return self
        source = "val" if list(self.splits) == ["val"] else "train"
        samples = self.splits.get(source, ())
        if len(samples) < 2:
            found = ", ".join(f"{len(photos)} in {name}" for name, photos in self.splits.items()) or "none"
            raise InputError(f"Training needs at least two photos in the train split; found {found}.")

        groups = defaultdict(list)
        for sample in samples:
            groups[int(sample.label()) if self.task == "classification" else 0].append(sample)
        share = min(_VALIDATION_SHARE, _MAX_VALIDATION / len(samples))
        chosen: set[Sample] = set()
        for group in groups.values():
            # Ranking by a hash of the name keeps most photos on their side when others are added.
            group.sort(key=lambda sample: hashlib.sha256(ascii((seed, sample.name)).encode()).digest())
            chosen.update(group[: min(max(1, round(share * len(group))), len(group) - 1)])
        if not chosen:
            raise InputError("Every class has one photo, so none can be held out for validation.")
        val = [sample for sample in samples if sample in chosen]
        train = [sample for sample in samples if sample not in chosen]
        splits = {**self.splits, "train": train, "val": val}
        return replace(self, splits=splits, held_out=[sample.name for sample in val])

    def fingerprint(self) -> str:
        """Changes when a photo, a label, a class name or a split does. Reads the files without decoding."""
        parts = [self.class_names, {name: fingerprint(samples) for name, samples in self.splits.items()}]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(samples)}" for name, samples in self.splits.items())
        return f"Dataset({self.format}, {len(self.class_names)} classes, {sizes})"


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(f"The data has {count:,} classes; the limit is {MAX_CLASSES:,}.")


def class_sample(name: str, photo: Readable | np.ndarray, class_id: int) -> Sample:
    return Sample(name, photo, lambda: np.array(class_id, np.int32), (class_id,))


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few of `names`, for a message."""
    listed = [str(name) for name in names]
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit:,} more" if len(listed) > limit else "")
