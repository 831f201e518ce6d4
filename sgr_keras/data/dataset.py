"""The one kind of sample that every format gives."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgr_keras.data.depth import to_rgb
from sgr_keras.data.holdout import hold_out
from sgr_keras.data.identity import photo_key
from sgr_keras.data.images import Readable, StoredPhoto, stored_photo
from sgr_keras.data.readings import read_samples
from sgr_keras.errors import InputError
from sgr_keras.graph.limits import MAX_NODES
from sgr_keras.preprocessing import Size

MAX_CLASSES = MAX_NODES  # Each class needs a node.
SPLITS = ("train", "val", "test")
# Not a run's seed: runs that differ in seed must be scored on the same photos.
SPLIT_SEED = 0


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Sample:
    """A photo and its label, both read on demand.

    Attributes:
        name: What messages call it. For a file, this is its path in the data set.
        photo: The photo's file, or its pixels.
        label: Call it for an int32 [H, W] mask, which may hold `IGNORE`, or for a class id with no axes.
        label_sources: The files, arrays and values that decide the label. Fingerprints cover them.
        group: Shared by the photos that the description says belong together.
        tags: What a photo with no mask is said to show, if anything is said.
        drafted: Whether the label is a model's, which nobody has edited.
        white: The stored value that becomes 255, if the photo has more than 8 bits.

    Example:
        >>> sample = sgr.data.open_dataset("photos").splits["train"][0]
        >>> sample.name, sample.image().shape, sample.label().shape
        ('images/0.jpg', (32, 48, 3), (32, 48))
    """

    name: str
    photo: Readable | np.ndarray
    label: Callable[[], np.ndarray]
    label_sources: tuple[object, ...] = ()
    group: str | None = None
    tags: tuple[str, ...] | None = None
    drafted: bool = False
    white: float | None = None

    def image(self) -> np.ndarray:
        """Upright uint8 RGB, [H, W, 3]."""
        return self.reduced_image(None)[0]

    def reduced_image(self, at_least: Size | None) -> tuple[np.ndarray, Size]:
        """The photo, smaller where that is quicker to decode, and its full size."""
        stored = self.stored(at_least)
        return to_rgb(stored.values, self.white), stored.size

    def key(self) -> bytes:
        """Eight bytes that stand for the photo's pixels, whatever its name, place or `white`."""
        return photo_key(self.stored().values)

    def key_and_image(self) -> tuple[bytes, np.ndarray]:
        """`key()` and `image()`, decoding once."""
        values = self.stored().values
        return photo_key(values), to_rgb(values, self.white)

    def stored(self, at_least: Size | None = None) -> StoredPhoto:
        """The photo at the depth of its file."""
        if isinstance(self.photo, np.ndarray):
            return StoredPhoto(self.photo, (self.photo.shape[0], self.photo.shape[1]))
        return stored_photo(self.photo, at_least)

    def __repr__(self) -> str:
        return f"Sample({self.name!r})"


def fingerprint(samples: Iterable[Sample]) -> str:
    """A digest of the samples' contents, in order. Copying or moving the files does not change it."""
    digest = hashlib.sha256()
    for sample in samples:
        for source in (sample.photo, *sample.label_sources):
            if isinstance(source, np.ndarray):
                digest.update(f"{source.shape}{source.dtype}".encode() + source.tobytes())
            elif hasattr(source, "read_bytes"):
                digest.update(source.read_bytes())
            else:
                digest.update(ascii(source).encode())
    return digest.hexdigest()[:32]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled photos by split, from `open_dataset` or `from_arrays`.

    Attributes:
        task: "segmentation" or "classification".
        format: What it was read as, such as "coco".
        class_names: The classes, in id order.
        splits: The samples of "train", "val" and "test". A split with no photos is left out.
        problems, warnings: What the layout alone showed. `check_dataset` also looks inside the files.
        held_out: The names of the photos that `with_validation` moved to val.
        unmasked: The photos with only tags, or with no label at all. They are in no split.
        mirror_pairs: The classes that a flip swaps, or None to find them from the names.
        description: The text of the `dataset.yaml` that it was read by.

    Example:
        >>> sgr.data.open_dataset("photos").with_validation()
        Dataset(masks, 3 classes, train: 8, val: 2)
    """

    task: str
    format: str
    class_names: Sequence[str]
    splits: Mapping[str, Sequence[Sample]]
    problems: Sequence[str] = ()
    warnings: Sequence[str] = ()
    held_out: Sequence[str] = ()
    unmasked: Sequence[Sample] = ()
    mirror_pairs: Sequence[tuple[str, str]] | None = None
    description: str | None = None

    def __post_init__(self) -> None:
        check_class_count(len(self.class_names))
        object.__setattr__(self, "class_names", list(self.class_names))
        in_order = {name: self.splits[name] for name in SPLITS if self.splits.get(name)}
        object.__setattr__(self, "splits", in_order)

    def with_validation(self, seed: int = SPLIT_SEED) -> "Dataset":
        """Holds out about 15% of the photos as val, unless there are train and val splits already.

        Copies of a photo, frames of a clip and photos of a group stay on one side. To find them, every
        training photo is decoded.

        Args:
            seed: Chooses the photos. `sgr train` uses the default.

        Returns:
            A data set with train and val splits.
        """
        if "train" in self.splits and "val" in self.splits:
            return self
        has_only_val = list(self.splits) == ["val"]
        dataset = replace(self, splits={"train": self.splits["val"]}) if has_only_val else self
        return hold_out(dataset, read_samples(dataset.splits.get("train", ())), seed)

    def with_white(self, white: float | None) -> "Dataset":
        """This data set, with `white` as the value that becomes 255 in photos of more than 8 bits."""

        def scaled(samples: Sequence[Sample]) -> list[Sample]:
            return [sample if sample.white == white else replace(sample, white=white) for sample in samples]

        splits = {name: scaled(samples) for name, samples in self.splits.items()}
        return replace(self, splits=splits, unmasked=scaled(self.unmasked))

    def all_samples(self) -> list[Sample]:
        """The samples of every split, and then the unmasked ones."""
        return [sample for samples in (*self.splits.values(), self.unmasked) for sample in samples]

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
