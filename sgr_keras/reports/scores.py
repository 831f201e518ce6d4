"""The figures of `Scorer.result`, for a terminal."""

from collections.abc import Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from sgr_keras.console import out
from sgr_keras.reports.text import printable


def _percent(share: float | None, otherwise: str = "absent") -> str:
    return otherwise if share is None else f"{100 * share:.1f}"


def summary(result: Mapping[str, Any]) -> str:
    if result["task"] == "segmentation":
        line = f"mIoU {_percent(result['miou'])}%, pixel accuracy {_percent(result['pixel_accuracy'])}%"
    else:
        line = f"Top-1 {_percent(result['accuracy'])}%, top-5 {_percent(result['top5_accuracy'])}%"
    line += f" on {result['images']:,} image{'s' * (result['images'] != 1)}."
    if result["mistake_distance"] is not None:
        line += f" Mistakes land {result['mistake_distance']:.2f} is-a links from the right class."
    return line


def class_table(result: Mapping[str, Any]) -> Table:
    segmentation = result["task"] == "segmentation"
    table = Table("Class", box=None, pad_edge=False)
    for heading in ("IoU %", "Recall %", "Pixels") if segmentation else ("Accuracy %", "Images"):
        table.add_column(heading, justify="right")
    for name, support in result["per_class_support"].items():
        recall = result["per_class_accuracy"][name]
        shares = [_percent(recall)]
        if segmentation:
            shares = [_percent(result["per_class_iou"][name]), _percent(recall, "–")]
        table.add_row(Text(printable(name, 48)), *shares, f"{support:,}")
    return table


def print_scores(result: Mapping[str, Any]) -> None:
    out.print(class_table(result))
    out.print(summary(result))
