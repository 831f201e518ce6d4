"""Photos that are surely the same, and what that means for training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from sgr_keras import tasks
from sgr_keras.data import relatives
from sgr_keras.data.dataset import Dataset, Sample
from sgr_keras.data.likeness import same_picture
from sgr_keras.data.readings import Reading
from sgr_keras.lists import counted, listed

# More look-alikes than this are a still scene or a fixed rig, where alike does not mean copied.
_MOST_NEAR_COPIES = 8
_DETAIL_SIZE = (512, 512)


def copy_groups(
    samples: Sequence[Sample],
    readings: Mapping[Sample, Reading],
    sides: Mapping[Sample, object],
    links: Sequence[tuple[Sample, Sample]] = (),
) -> list[list[Sample]]:
    """Groups of copies: the same pixels, the same picture resized or recompressed, or tied by `links`.

    Near copies must be decoded again to be sure, so that is done only for photos on different `sides`.
    """
    exact = relatives.same_pixels(samples, readings)
    sure = [*links, *exact]
    if len(set(sides.values())) > 1:
        for group in relatives.joined(samples, exact + relatives.same_look(samples, readings)):
            if len(group) > 1 and len({sides[sample] for sample in group}) > 1:
                sure += _near_copies(group, readings)
    return [group for group in relatives.joined(samples, sure) if len(group) > 1]


def _near_copies(alike: list[Sample], readings: Mapping[Sample, Reading]) -> list[tuple[Sample, Sample]]:
    distinct = list({readings[sample].key: sample for sample in alike}.values())
    if not 1 < len(distinct) <= _MOST_NEAR_COPIES:
        return []
    values = {sample: sample.stored(_DETAIL_SIZE).values for sample in distinct}
    return [
        (one, other) for one, other in combinations(distinct, 2) if same_picture(values[one], values[other])
    ]


def scored_photos(dataset: Dataset) -> dict[Sample, str]:
    """The photos that must not be trained on, each with its split."""
    return {sample: name for name in ("val", "test") for sample in dataset.splits.get(name, ())}


def copies_of(scored: Mapping[Sample, str], groups: Sequence[list[Sample]]) -> dict[Sample, Sample]:
    """For each other photo in a group with a scored one, that scored photo."""
    found: dict[Sample, Sample] = {}
    for group in groups:
        if original := next((sample for sample in group if sample in scored), None):
            found |= {sample: original for sample in group if sample not in scored}
    return found


def without(dataset: Dataset, unwanted: Mapping[Sample, Sample]) -> Dataset:
    """The data set without these photos."""
    splits = {name: [s for s in samples if s not in unwanted] for name, samples in dataset.splits.items()}
    return replace(dataset, splits=splits, unmasked=[s for s in dataset.unmasked if s not in unwanted])


def left_out_notes(copies: Mapping[Sample, Sample], where: str) -> list[str]:
    """Says which photos are not trained on, if there are any."""
    if not copies:
        return []
    count = counted(len(copies), "photo is", "photos are")
    pairs = [f"{copy.name} = {original.name}" for copy, original in copies.items()]
    return [f"{count} not trained on, being also in {where}: {listed(pairs, 3, quoted=False)}."]


def check_copies(
    dataset: Dataset, readings: Mapping[Sample, Reading]
) -> tuple[dict[Sample, Sample], list[str]]:
    """The photos that are copies of val or test photos, each with its original, and warnings of the rest."""
    samples, scored = dataset.all_samples(), scored_photos(dataset)
    classes = {s: tasks.named(dataset.task).stratum(readings[s].classes) for s in samples}
    sides = {sample: (scored.get(sample), classes[sample]) for sample in samples}
    origins = relatives.same_origin(samples, readings, dataset.task) if scored else []
    groups = copy_groups(samples, readings, sides, origins)

    in_both, two_classes = [], []
    for group in groups:
        by_split = {scored[sample]: sample.name for sample in group if sample in scored}
        if len(by_split) > 1:
            in_both.append(" = ".join(by_split.values()))
        by_class = {classes[sample]: sample.name for sample in group if classes[sample]}
        if len(by_class) > 1:
            two_classes.append(" = ".join(by_class.values()))
    warnings = []
    if in_both:
        warnings.append(
            "The same photo is in both val and test. Val chooses the best epoch, so that flatters the test "
            f"score a little: {listed(in_both, 3, quoted=False)}."
        )
    if two_classes:
        warnings.append(f"The same photo is in two classes: {listed(two_classes, 5, quoted=False)}.")
    return copies_of(scored, groups), warnings
