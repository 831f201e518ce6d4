"""Reading a whole data set once, to count its classes and to list everything that is wrong with it."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sgr_keras.data.dataset import Dataset, Sample, some
from sgr_keras.data.images import Size
from sgr_keras.errors import InputError

_CHUNK = 32


@dataclass
class SplitSummary:
    images: int
    class_counts: np.ndarray  # pixels of each class; photos of each, in classification
    class_images: np.ndarray  # photos that show each class
    ignored: int = 0
    sizes: Counter[Size] = field(default_factory=Counter)


@dataclass
class Summary:
    """Problems stop training; warnings do not."""

    dataset: Dataset
    splits: dict[str, SplitSummary]
    problems: list[str]
    warnings: list[str]

    def raise_problems(self, limit: int | None = 30) -> None:
        """Raises one InputError that lists the problems, if there are any."""
        if not self.problems:
            return
        # Some of each kind come first, so that a thousand missing masks do not hide one cut-off file.
        seen: Counter[str] = Counter()
        ranks = {}
        for problem in self.problems:
            kind = "".join(filter(str.isalpha, problem[-12:]))
            seen[kind] += 1
            ranks[problem] = seen[kind]
        shown = set(sorted(ranks, key=ranks.__getitem__)[:limit])
        lines = [problem for problem in ranks if problem in shown]
        if len(ranks) > len(lines):
            lines.append(f"and {len(ranks) - len(lines):,} more; `sgr inspect` lists them all.")
        count = f"{len(ranks):,} problem{'s' * (len(ranks) > 1)}"
        raise InputError("\n  ".join([f"The data has {count}:", *lines]))

    def to_dict(self) -> dict[str, Any]:
        names = self.dataset.class_names
        splits = {}
        for name, split in self.splits.items():
            splits[name] = {
                "images": split.images,
                "sizes": {f"{height}x{width}": count for (height, width), count in split.sizes.most_common()},
                "class_images": dict(zip(names, split.class_images.tolist(), strict=True)),
            }
            if self.dataset.task == "segmentation":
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
        }


@dataclass
class _Reading:
    problems: list[str] = field(default_factory=list)
    size: Size | None = None
    digest: bytes | None = None
    counts: np.ndarray | None = None  # the ignored first, then each class up to the highest present


def _read(sample: Sample) -> _Reading:
    reading = _Reading()
    try:
        pixels, reading.size = sample.reduced_image((256, 256))
        reading.digest = hashlib.sha1(np.ascontiguousarray(pixels).data, usedforsecurity=False).digest()
    except InputError as error:
        reading.problems.append(str(error))
    try:
        label = sample.label()
    except InputError as error:
        reading.problems.append(str(error))
        return reading
    if label.ndim and reading.size and label.shape != reading.size:
        turned = " Masks must match the photo once it is turned upright." * (
            label.shape[::-1] == reading.size
        )
        reading.problems.append(
            f"{sample.name} is {reading.size[0]}x{reading.size[1]} and its mask is "
            f"{label.shape[0]}x{label.shape[1]} (height x width): the sizes differ.{turned}"
        )
    # Masks are long runs of one id, and counting runs is several times quicker than counting pixels.
    flat = label.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    reading.counts = np.bincount(flat[starts[:-1]] + 1, np.diff(starts)).astype(np.int64)
    return reading


def _readings(samples: Sequence[Sample]) -> Iterator[_Reading]:
    workers = min(8, os.cpu_count() or 1)
    with ThreadPoolExecutor(workers) as pool:
        # A round at a time keeps memory flat and lets Ctrl-C through.
        for start in range(0, len(samples), _CHUNK * workers):
            group = samples[start : start + _CHUNK * workers]
            shares = pool.map(
                lambda share: list(map(_read, share)), [group[i::workers] for i in range(workers)]
            )
            done = list(shares)
            yield from (done[i % workers][i // workers] for i in range(len(group)))


def check_dataset(dataset: Dataset) -> Summary:
    """Decodes every photo and label. Raises nothing for bad files: see `Summary.raise_problems`."""
    summary = Summary(dataset, {}, list(dataset.problems), list(dataset.warnings))
    classes = len(dataset.class_names)
    first_seen: dict[bytes, tuple[str, str]] = {}
    repeats = defaultdict(list)
    for name, samples in dataset.splits.items():
        split = SplitSummary(len(samples), np.zeros(classes, np.int64), np.zeros(classes, np.int64))
        summary.splits[name] = split
        for sample, reading in zip(samples, _readings(samples), strict=True):
            summary.problems += reading.problems
            if reading.size and reading.digest:
                split.sizes[reading.size] += 1
                other_split, other = first_seen.setdefault(reading.digest, (name, sample.name))
                if other_split != name:
                    repeats[other_split, name].append(f"{other} = {sample.name}")
            if reading.counts is not None:
                counts = reading.counts[1:]
                split.ignored += int(reading.counts[0])
                split.class_counts[: len(counts)] += counts
                split.class_images[: len(counts)] += counts > 0
    for (one, other), pairs in repeats.items():
        summary.warnings.append(
            f"The same photo is in both {one} and {other}, which flatters scores: {some(pairs)}."
        )
    if not summary.problems:  # unread masks would make classes look absent
        _check_classes(summary)
    return summary


def _check_classes(summary: Summary) -> None:
    names = summary.dataset.class_names
    if not summary.splits:
        summary.problems.append("No labelled photo was found.")
        return
    if len(names) < 2:
        summary.problems.append(
            f"At least two classes are needed; found {some(map(repr, names)) or 'none'}. "
            "If the masks mark one kind of object, list `background` first."
        )
        return
    split_name, split = next(iter(summary.splits.items()))
    anywhere = sum(other.class_counts for other in summary.splits.values()) > np.zeros(len(names))
    if not split.class_counts.any():
        summary.problems.append(f"Every pixel in {split_name} is ignored.")
    elif absent := [repr(name) for name, count in zip(names, split.class_counts, strict=True) if not count]:
        warning = (
            f"{len(absent):,} of the {len(names):,} classes never occur in {split_name}: {some(absent)}."
        )
        if anywhere[1:].all() != anywhere[:-1].all() and summary.dataset.task == "segmentation":
            warning += " Check that the class list and the masks start counting at the same number."
        summary.warnings.append(warning)
