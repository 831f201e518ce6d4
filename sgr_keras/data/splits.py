"""Settling which photos are trained on and which are scored, so that none is both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sgr_keras.data import relatives
from sgr_keras.data.checks import read_dataset, summarize
from sgr_keras.data.copies import check_copies, copies_of, copy_groups, left_out_notes, scored_photos, without
from sgr_keras.data.dataset import SPLIT_SEED, Dataset, Sample
from sgr_keras.data.holdout import hold_out
from sgr_keras.data.readings import Reading
from sgr_keras.data.summary import Summary
from sgr_keras.errors import InputError


def prepare_splits(dataset: Dataset, need_validation: bool = True) -> Summary:
    """Checks a data set and makes it ready to train on, decoding each photo once.

    Training and unmasked photos that are copies of val or test photos are left out, and photos of more
    than 8 bits get one scale. A photo whose label is still a model's draft counts as having no mask.

    Args:
        dataset: From `open_dataset` or `from_arrays`.
        need_validation: Whether to hold out a val split where there is none.

    Returns:
        The summary, whose `dataset` is the settled data set.

    Raises:
        InputError: If the data has problems, or too few photos to hold any out.

    Example:
        >>> sgr.data.prepare_splits(sgr.data.open_dataset("photos")).dataset
        Dataset(masks, 3 classes, train: 8, val: 2)
    """
    if any(sample.drafted for sample in dataset.all_samples()):
        dataset = _without_drafts(dataset)
        need_validation &= "train" in dataset.splits or "val" in dataset.splits
    readings = read_dataset(dataset)
    given = summarize(dataset, readings)
    given.raise_problems()
    scaled = dataset.with_white(given.white)
    readings = {
        new: readings[old] for old, new in zip(dataset.all_samples(), scaled.all_samples(), strict=True)
    }

    copies, warnings = check_copies(scaled, readings)
    settled, notes = without(scaled, copies), left_out_notes(copies, "val or test")
    all_copied = "train" in scaled.splits and "train" not in settled.splits
    if all_copied and set(copies.values()).isdisjoint(scaled.splits.get("val", ())):
        raise InputError("Every training photo is also in the test split, so none is left to train on.")
    if all_copied or (need_validation and list(settled.splits) == ["val"]):
        # A val split that is all there is, or that repeats all of train, is no val split.
        splits = {"train": settled.splits["val"], "test": settled.splits.get("test", ())}
        settled = replace(scaled, splits=splits)
        copies = check_copies(settled, readings)[0]
        settled, notes = without(settled, copies), left_out_notes(copies, "test")
        if all_copied:
            notes.append("The given val split repeats every training photo, so it is not used as one.")
    if need_validation and "val" not in settled.splits:
        settled = hold_out(settled, readings, SPLIT_SEED)
        trained = {readings[sample].key for sample in settled.splits["train"]}
        if any(readings[sample].key in trained for sample in settled.splits["val"]):
            raise InputError("No photo can be held out for validation, because the others are copies of it.")
        related = _unmasked_relatives(settled, readings)
        settled = without(settled, related)
        notes += left_out_notes(related, "the held-out photos, clips or groups")

    settled = replace(settled, warnings=[*settled.warnings, *warnings])
    summary = _summary(settled, readings, notes)
    summary.raise_problems()
    return summary


def without_copies(summaries: Sequence[Summary]) -> list[Summary]:
    """Leaves out of each data set the training and unmasked photos that another one scores.

    Args:
        summaries: From `prepare_splits`, for data sets that are trained on together.

    Returns:
        A summary for each. A set whose training photos are all scored elsewhere has no train split left.

    Example:
        >>> scored = sgr.data.prepare_splits(sgr.data.open_dataset("photos"))
        >>> again = sgr.data.prepare_splits(sgr.data.open_dataset("photos"), need_validation=False)
        >>> sgr.data.without_copies([scored, again])[1].dataset  # It loses the two photos in the first's val.
        Dataset(masks, 3 classes, train: 8)
    """
    if len(summaries) < 2:
        return list(summaries)
    readings = {sample: reading for summary in summaries for sample, reading in summary.readings.items()}
    scored = {s: split for summary in summaries for s, split in scored_photos(summary.dataset).items()}
    # Different sets often use the same names for different photos, so names count within a set only.
    origins = [
        link
        for summary in summaries
        for link in relatives.same_origin(summary.dataset.all_samples(), readings, summary.dataset.task)
    ]
    sides = {sample: sample in scored for sample in readings}
    copies = copies_of(scored, copy_groups(list(readings), readings, sides, origins))
    results = []
    for summary in summaries:
        own = {sample: copies[sample] for sample in summary.readings if sample in copies}
        notes = [*summary.notes, *left_out_notes(own, "another data set's val or test")]
        results.append(_summary(without(summary.dataset, own), readings, notes) if own else summary)
    return results


def _without_drafts(dataset: Dataset) -> Dataset:
    """A draft says nothing that a model did not know, and the run's teacher infers a better one."""
    splits = {name: [s for s in samples if not s.drafted] for name, samples in dataset.splits.items()}
    drafts = [sample for sample in dataset.splits.get("train", ()) if sample.drafted]
    unscored = sum(sample.drafted for name in ("val", "test") for sample in dataset.splits.get(name, ()))
    warnings = [f"Left out of val and test, being a model's drafts: {unscored:,} labels."] if unscored else []
    return replace(
        dataset, splits=splits, unmasked=[*dataset.unmasked, *drafts], warnings=[*dataset.warnings, *warnings]
    )


def _unmasked_relatives(dataset: Dataset, readings: Mapping[Sample, Reading]) -> dict[Sample, Sample]:
    """Unmasked copies of held-out photos, and unmasked photos of a clip or group that is held out whole."""
    if not dataset.unmasked:
        return {}
    samples, train = dataset.all_samples(), set(dataset.splits["train"])
    clips = relatives.joined(samples, relatives.same_group(samples) + relatives.same_named_clip(samples))
    related = copies_of(
        dict.fromkeys(dataset.splits["val"], "val"), [c for c in clips if train.isdisjoint(c)]
    )
    found = related | check_copies(dataset, readings)[0]
    return {sample: found[sample] for sample in dataset.unmasked if sample in found}


def _summary(dataset: Dataset, readings: Mapping[Sample, Reading], notes: Sequence[str]) -> Summary:
    summary = summarize(dataset, readings)
    summary.notes = list(dict.fromkeys([*summary.notes, *notes]))
    return summary
