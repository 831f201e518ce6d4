"""The pictures in a run folder: learning curves and the confusion matrix."""

import csv
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sgr_keras import tasks
from sgr_keras.files import PathLike, atomic_path, read_text
from sgr_keras.reports.fonts import save_figure
from sgr_keras.reports.text import plot_text
from sgr_keras.training.folder import CONFUSION, CURVES, LOG, METRICS

MOST_CLASSES_DRAWN = 60
MOST_CLASSES_NUMBERED = 20


def draw_run(run: PathLike) -> None:
    """Draws a run's learning curves as curves.png, and its confusion matrix as confusion.png.

    Args:
        run: The folder of a finished run, into which the pictures go.

    Example:
        >>> from sgr_keras.reports.training import draw_run
        >>> draw_run("run")
        >>> sorted(picture.name for picture in Path("run").glob("*.png"))
        ['confusion.png', 'curves.png']
    """
    run = Path(run)
    metrics = json.loads(read_text(run / METRICS))
    rows = list(csv.DictReader(read_text(run / LOG).splitlines()))
    figures = {
        CURVES: curves(rows, metrics["kept_epoch"], metrics["task"]),
        CONFUSION: confusion(metrics["confusion"]),
    }
    for name, figure in figures.items():
        with atomic_path(run / name) as draft:
            save_figure(figure, draft, dpi=110)


def curves(rows: Sequence[Mapping[str, str]], kept_epoch: int, task: str) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    score = tasks.named(task).headline
    panels = (("loss", "Training loss", 1), (f"val_{score.key}", f"Validation {score.label}, %", 100))
    for axes, (column, heading, factor) in zip(figure.subplots(1, 2, sharex=True), panels, strict=True):
        for phase in dict.fromkeys(row["phase"] for row in rows):
            known = [row for row in rows if row["phase"] == phase and row[column]]
            epochs, values = [int(row["epoch"]) for row in known], [float(row[column]) for row in known]
            axes.plot(epochs, factor * np.array(values), marker="o", markersize=3, label=phase)
        axes.axvline(kept_epoch, color="0.5", linestyle=":", label="kept")
        axes.set(title=heading, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
    axes.legend()
    return figure


def confusion(counts: Mapping[str, Mapping[str, int]]) -> Figure:
    """`counts[labelled][predicted]`, with each row drawn as shares of its total."""
    totals = {name: sum(row.values()) for name, row in counts.items()}
    mistakes = Counter(dict.fromkeys(counts, 0))
    for labelled, row in counts.items():
        for predicted, count in row.items():
            if predicted != labelled:
                mistakes.update({labelled: count, predicted: count})
    most_wrong = dict(mistakes.most_common(MOST_CLASSES_DRAWN))
    names = [name for name in counts if name in most_wrong]
    shares = np.array(
        [[100 * counts[row].get(name, 0) / (totals[row] or np.nan) for name in names] for row in names]
    )
    side = 3.5 + min(0.36 * len(names), 8)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    axes.set_facecolor("0.88")  # Shows through the rows of classes that the split lacks.
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, shrink=0.6, label="% of the labelled class (grey: not in the labels)")
    labels, font = [plot_text(name, 24) for name in names], 9 if len(names) <= 30 else 7
    axes.set_xticks(range(len(names)), labels, rotation=90, fontsize=font)
    axes.set_yticks(range(len(names)), labels, fontsize=font)
    title = "Validation"
    if len(names) < len(counts):
        title += f": the {len(names)} of {len(counts)} classes with most mistakes"
    axes.set(xlabel="Predicted", ylabel="Labelled", title=title)
    if len(names) <= MOST_CLASSES_NUMBERED:
        for line, column in np.argwhere(shares > 0.5):
            share = shares[line, column]
            colour = "white" if share > 55 else "black"
            axes.text(column, line, f"{share:.0f}", ha="center", va="center", fontsize=8, color=colour)
    return figure
