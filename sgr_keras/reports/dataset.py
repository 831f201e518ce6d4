"""A data set's summary, for a terminal."""

import sys
from collections import Counter

from rich.table import Table
from rich.text import Text

from sgr_keras import tasks
from sgr_keras.console import err, out
from sgr_keras.data import Dataset, Summary
from sgr_keras.data.problems import raise_problems
from sgr_keras.errors import InputError
from sgr_keras.lists import counted, listed
from sgr_keras.reports.text import printable


def print_summary(summary: Summary) -> None:
    dataset = summary.dataset
    classes = f", with {len(dataset.class_names):,} classes" if dataset.class_names else ""
    out.print(f"Format: {dataset.format}. Task: {dataset.task}{classes}.")
    for name, split in summary.splits.items():
        commonest = [f"{height}x{width}" for (height, width), _ in split.sizes.most_common()]
        sizes = listed(commonest, 3, quoted=False) or "unknown"
        out.print(f"{name}: {counted(split.images, 'photo')}; height x width {sizes}")
    if dataset.unmasked:
        tagged = sum(sample.tags is not None for sample in dataset.unmasked)
        out.print(f"Without masks: {tagged:,} tagged, and {len(dataset.unmasked) - tagged:,} unlabelled")
    has_labels = any(not sample.drafted for samples in dataset.splits.values() for sample in samples)
    if has_labels and list(summary.splits) in (["train"], ["val"], ["train", "test"]):
        out.print("Training will hold out some of these photos for validation.")
    if summary.splits:
        out.print("", class_table(summary), "")
    if tags := tag_counts(dataset):
        out.print("", _tag_table(tags), "")
    for note in summary.notes:
        out.print(printable(note))
    for warning in summary.warnings:
        out.print(f"Warning: {printable(warning)}")
    if not summary.problems:
        out.print("No problems found.")


def print_description(dataset: Dataset) -> None:
    """Only the YAML goes to standard output, so that it can be saved."""
    if dataset.description is None:
        raise InputError(f"{dataset.format} is not read from a folder, so it has no description.")
    sys.stdout.buffer.write(dataset.description.encode())  # UTF-8, whatever the terminal uses
    sys.stdout.flush()
    for warning in dataset.warnings:
        err.print(f"Warning: {printable(warning)}")
    raise_problems(dataset.problems)


def tag_counts(dataset: Dataset) -> dict[str, int]:
    """How many of the photos without masks have each tag, the commonest first."""
    return dict(Counter(tag for sample in dataset.unmasked for tag in sample.tags or ()).most_common())


def _tag_table(photos: dict[str, int]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Tag", overflow="fold")
    table.add_column("Photos", justify="right", no_wrap=True)
    for tag, count in photos.items():
        table.add_row(Text(printable(tag, 48)), f"{count:,}")
    return table


def class_table(summary: Summary) -> Table:
    masks = tasks.named(summary.dataset.task).has_masks
    first_name, first = next(iter(summary.splits.items()))
    total = max(1, int(first.class_counts.sum()) + first.ignored)
    table = Table(box=None, pad_edge=False)
    table.add_column("Id", justify="right", no_wrap=True)
    table.add_column("Class", overflow="fold")
    for name in summary.splits:
        table.add_column(f"{name} {'pixels' if masks else 'photos'}", justify="right", no_wrap=True)
    table.add_column(f"% of {first_name}", justify="right", no_wrap=True)

    def add(number: str, name: str, counts: list[int]) -> None:
        cells = (f"{count:,}" for count in counts)
        table.add_row(number, Text(printable(name, 48)), *cells, f"{100 * counts[0] / total:.2f}")

    for number, name in enumerate(summary.dataset.class_names):
        add(str(number), name, [int(split.class_counts[number]) for split in summary.splits.values()])
    if masks:
        add("", "(ignored)", [split.ignored for split in summary.splits.values()])
    return table
