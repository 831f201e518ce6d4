"""The figures of `Scorer.result`, for a terminal."""

from collections.abc import Mapping

from rich.table import Table
from rich.text import Text

from sgr_keras import tasks
from sgr_keras.aliases import Json
from sgr_keras.console import out
from sgr_keras.lists import counted
from sgr_keras.reports.text import printable


def percent(share: float | None, otherwise: str = "–") -> str:
    return otherwise if share is None else f"{100 * share:.1f}"


def summary(result: Mapping[str, Json]) -> str:
    totals = tasks.named(result["task"]).totals
    line = ", ".join(f"{figure.label} {percent(result[figure.key])}%" for figure in totals)
    line += f" on {counted(result['images'], 'image')}."
    if result["mistake_distance"] is not None:
        line += f" Mistakes land {result['mistake_distance']:.2f} is-a links from the right class."
    return line


def class_table(result: Mapping[str, Json]) -> Table:
    task = tasks.named(result["task"])
    table = Table("Class", box=None, pad_edge=False)
    for heading in [*(f"{figure.label} %" for figure in task.by_class), task.unit.capitalize()]:
        table.add_column(heading, justify="right")
    for name, support in result["per_class_support"].items():
        first, *others = (result[figure.key][name] for figure in task.by_class)
        table.add_row(
            Text(printable(name, 48)), percent(first, "absent"), *map(percent, others), f"{support:,}"
        )
    return table


def print_scores(result: Mapping[str, Json]) -> None:
    out.print(class_table(result))
    out.print(summary(result))
