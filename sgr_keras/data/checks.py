"""Reading a whole data set once, to count its classes and to list everything that is wrong with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from sgr_keras import tasks
from sgr_keras.data import relatives
from sgr_keras.data.copies import check_copies, left_out_notes, scored_photos
from sgr_keras.data.dataset import Dataset, Sample
from sgr_keras.data.depth import choose_white
from sgr_keras.data.problems import Problem
from sgr_keras.data.readings import Reading, read_samples
from sgr_keras.data.summary import SplitSummary, Summary
from sgr_keras.errors import InputError
from sgr_keras.lists import listed
from sgr_keras.mirror import Mirror


def check_dataset(dataset: Dataset) -> Summary:
    """Decodes every photo and label, and changes nothing.

    Args:
        dataset: From `open_dataset` or `from_arrays`.

    Returns:
        The counts, problems, warnings and notes. Bad files raise nothing: see `Summary.raise_problems`.

    Example:
        >>> Path("photos/masks/3.png").unlink()
        >>> sgr.data.check_dataset(sgr.data.open_dataset("photos")).problems
        ['images/3.jpg has no mask. ...']
    """
    readings = read_dataset(dataset, quick=True)
    copies, warnings = check_copies(dataset, readings)
    summary = summarize(dataset, readings)
    summary.warnings += warnings
    summary.notes += left_out_notes(copies, "val or test")
    return summary


def read_dataset(dataset: Dataset, *, quick: bool = False) -> dict[Sample, Reading]:
    labelled = [sample for samples in dataset.splits.values() for sample in samples]
    return read_samples(labelled, quick=quick) | read_samples(dataset.unmasked, labels=False, quick=quick)


def summarize(dataset: Dataset, readings: Mapping[Sample, Reading]) -> Summary:
    """The summary of the samples that `dataset` has, from readings that may cover more."""
    readings = {sample: readings[sample] for sample in dataset.all_samples()}
    splits = {
        name: _count([readings[sample] for sample in samples], len(dataset.class_names))
        for name, samples in dataset.splits.items()
    }
    problems = [*dataset.problems, *chain.from_iterable(reading.problems for reading in readings.values())]
    summary = Summary(dataset, splits, problems, list(dataset.warnings), readings=readings)
    if not summary.problems:  # unread masks would make classes look absent
        _check_classes(summary)
    if summary.drafted:
        summary.notes.append(
            f"Photos whose labels are model-labelled drafts that nobody has edited: {summary.drafted:,}. "
            "Training takes them as photos without masks."
        )
    _check_mirror(summary)
    _check_depth(summary)
    if not dataset.held_out:
        _check_clips(summary)
    return summary


def _count(readings: Sequence[Reading], classes: int) -> SplitSummary:
    ids = np.fromiter((class_id for reading in readings for class_id in reading.classes), np.intp)
    counts = np.fromiter((count for reading in readings for count in reading.counts), np.int64)
    return SplitSummary(
        images=len(readings),
        class_counts=np.bincount(ids, counts, classes).astype(np.int64),
        class_images=np.bincount(ids, minlength=classes),
        ignored=sum(reading.ignored for reading in readings),
        sizes=Counter(reading.size for reading in readings if reading.size),
    )


def _check_classes(summary: Summary) -> None:
    names = summary.dataset.class_names
    if not summary.splits:
        if not summary.dataset.unmasked:
            summary.problems.append(Problem("no photos", "No labelled photo was found."))
        return
    if len(names) < 2:
        message = (
            f"At least two classes are needed; found {listed(names) or 'none'}. "
            "If the masks mark one kind of object, list `background` first."
        )
        summary.problems.append(Problem("classes", message))
        return
    split_name, split = next(iter(summary.splits.items()))
    anywhere = np.any([other.class_counts for other in summary.splits.values()], axis=0)
    if not split.class_counts.any():
        summary.problems.append(Problem("classes", f"Every pixel in {split_name} is ignored."))
    elif any(sample.drafted for sample in summary.dataset.unmasked):
        return  # The classes are a model's, and the few corrected drafts need not show them all.
    elif absent := [name for name, count in zip(names, split.class_counts, strict=True) if not count]:
        warning = (
            f"{len(absent):,} of the {len(names):,} classes never occur in {split_name}: {listed(absent, 5)}."
        )
        only_an_end_is_absent = anywhere[1:].all() != anywhere[:-1].all()
        if only_an_end_is_absent and tasks.named(summary.dataset.task).has_masks:
            warning += " Check that the class list and the masks start counting at the same number."
        summary.warnings.append(warning)


def _check_mirror(summary: Summary) -> None:
    try:
        mirror = Mirror.find(summary.dataset.class_names, summary.dataset.mirror_pairs)
    except InputError as error:
        summary.problems.append(Problem("mirror pairs", str(error)))
        return
    if sentence := mirror.sentence():
        summary.notes.append(sentence)


def _check_depth(summary: Summary) -> None:
    def names(samples: Sequence[Sample]) -> str:
        return listed((sample.name for sample in samples), 3, quoted=False)

    if banded := [sample for sample, reading in summary.readings.items() if reading.has_extra_band]:
        summary.warnings.append(
            f"Only three bands are used, and these photos have a fourth that is not alpha: {names(banded)}."
        )
    depths = {sample: reading.depth for sample, reading in summary.readings.items() if reading.depth}
    if not depths:
        return
    summary.white = next(iter(depths)).white or choose_white(list(depths.values()))
    summary.notes.append(f"Photos of more than 8 bits are scaled so that {summary.white:,g} is white.")
    if negative := [sample for sample, depth in depths.items() if depth.has_negatives]:
        summary.warnings.append(
            f"Values below 0 are read as black. If they mean something, shift them up in: {names(negative)}."
        )
    floats = [sample for sample, depth in depths.items() if depth.is_float]
    if 0 < len(floats) < len(depths) and 0 < max(depths[sample].peak for sample in floats) < 4:
        message = (
            "Some photos hold floats of about 0–1 and others hold whole numbers, so no one scale fits both. "
            f"Save them all alike. The floats are in: {names(floats)}."
        )
        summary.problems.append(Problem("bit depth", message))


def _check_clips(summary: Summary) -> None:
    """Given splits are the user's to choose, so a clip or group on both sides is only pointed out."""
    scored, train = scored_photos(summary.dataset), summary.dataset.splits.get("train", ())
    if not scored or not train:
        return
    samples = [*train, *scored]
    links = relatives.same_group(samples) + relatives.same_named_clip(samples)
    # A link starts at its clip's first photo, and the training photos come first.
    pairs = {
        one: f"{one.name} and {other.name}" for one, other in links if one not in scored and other in scored
    }
    if pairs:
        summary.warnings.append(
            "Photos of one clip or group are both trained on and scored, so expect lower scores on new ones: "
            f"{listed(pairs.values(), 3, quoted=False)}."
        )
