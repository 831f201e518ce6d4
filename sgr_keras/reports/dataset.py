"""A data set's summary, for a terminal."""

from rich.table import Table
from rich.text import Text

from sgr_keras.console import out
from sgr_keras.data import Summary
from sgr_keras.data.dataset import some
from sgr_keras.reports.text import printable


def print_summary(summary: Summary) -> None:
    dataset = summary.dataset
    out.print(f"Format: {dataset.format}. Task: {dataset.task}, with {len(dataset.class_names):,} classes.")
    for name, split in summary.splits.items():
        sizes = some((f"{height}x{width}" for (height, width), _ in split.sizes.most_common()), 3)
        out.print(
            f"{name}: {split.images:,} photo{'s' * (split.images != 1)}; height x width {sizes or 'unknown'}"
        )
    if list(summary.splits) in (["train"], ["val"], ["train", "test"]):
        out.print("Training will hold out some of these photos for validation.")
    if summary.splits:
        out.print("", class_table(summary), "")
    for warning in summary.warnings:
        out.print(f"Warning: {printable(warning)}")
    if not summary.problems:
        out.print("No problems found.")


def class_table(summary: Summary) -> Table:
    masks = summary.dataset.task == "segmentation"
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
