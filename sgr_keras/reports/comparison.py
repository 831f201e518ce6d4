"""A comparison as a terminal table and as one self-contained HTML page."""

import base64
import html
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from sgr_keras import tasks
from sgr_keras.console import out
from sgr_keras.files import PathLike, write_text
from sgr_keras.reports.fonts import save_figure
from sgr_keras.reports.text import plot_text
from sgr_keras.training.compare import DEFAULT, Comparison

_BASELINE = "no SGR"
_MOST_CLASSES_DRAWN = 30
_QUESTIONS = {
    "masks alone": "Do the photos without masks help?",
    _BASELINE: "Does SGR help?",
    "paper": "Does it beat the paper's layer?",
    "no edges": "Do the edges help?",
    "shuffled": "Does it matter that they are the right edges?",
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; display: block; overflow-x: auto } img { max-width: 100% }
th, td { padding: .2em .8em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; overflow-wrap: anywhere; min-width: 6em }
"""


def _metric(comparison: Comparison) -> str:
    return tasks.named(comparison.task).headline.label


def _with_spread(values: np.ndarray, digits: int) -> str:
    if np.isnan(values).any():
        return "–"
    return f"{values.mean():.{digits}f}" + (f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else "")


def summary_rows(comparison: Comparison) -> list[list[str]]:
    """Headings first. ± is the standard deviation over the seeds."""
    return [["Model", f"{_metric(comparison)} %", "Mistake distance", "Weights", "Keras ms"]] + [
        [
            row,
            _with_spread(100 * comparison.scores(row), 2),
            _with_spread(comparison.figures(row, "mistake_distance"), 2),
            f"{trials[0]['weights']:,}",
            f"{np.median(comparison.figures(row, 'milliseconds')):.1f}",
        ]
        for row, trials in comparison.trials.items()
    ]


def findings(comparison: Comparison) -> list[str]:
    sentences = []
    for row in (row for row in comparison.trials if row != DEFAULT):
        question, difference = _QUESTIONS[row], comparison.difference(row)
        margin = "" if difference.margin is None else f" ± {100 * difference.margin:.2f}"
        sentences.append(
            f"{question} {100 * difference.mean:+.2f}{margin} against {row}: {difference.verdict}."
        )
    return sentences


def _baseline(comparison: Comparison) -> str:
    others = (row for row in comparison.trials if row != DEFAULT)
    return _BASELINE if _BASELINE in comparison.trials else next(others, DEFAULT)


def _changes(comparison: Comparison) -> dict[str, float]:
    """Each class's gain in points over the baseline, largest first."""
    ours, theirs = comparison.per_class(DEFAULT), comparison.per_class(_baseline(comparison))
    changes = {name: 100 * (ours[name] - theirs[name]) for name in ours}
    return dict(sorted(changes.items(), key=lambda item: -item[1]))


def _method(comparison: Comparison) -> str:
    trials = comparison.trials[DEFAULT]
    split = "test" if trials[0].get("split") == "test" else "validation"
    where = f" of {trials[0]['set']}" if "set" in trials[0] else ""
    return (
        f"Scored on {trials[0]['images']:,} {split} images{where}. Seeds: {len(trials)}. "
        "± is the standard deviation over seeds in the table, and a 95% interval in the differences."
    )


def print_comparison(comparison: Comparison) -> None:
    headings, *rows = summary_rows(comparison)
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    out.print(table)
    changes = [f"{name} {change:+.1f}" for name, change in _changes(comparison).items()]
    extremes = changes if len(changes) <= 6 else [*changes[:3], "…", *changes[-3:]]
    out.print("\n".join([*findings(comparison), f"By class: {', '.join(extremes)}", _method(comparison)]))


def comparison_page(comparison: Comparison, title: str) -> str:
    per_class = {row: comparison.per_class(row) for row in comparison.trials}
    class_rows = [["Class", *per_class, "Change"]] + [
        [name, *(f"{100 * scores[name]:.1f}" for scores in per_class.values()), f"{change:+.1f}"]
        for name, change in _changes(comparison).items()
    ]
    heading = html.escape(f"Does the graph help on {title}?")
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{heading}</title><style>{_STYLE}</style>
<h1>{heading}</h1>
<ul>{"".join(f"<li>{html.escape(sentence)}" for sentence in findings(comparison))}</ul>
{_table(summary_rows(comparison))}
<p>{html.escape(_method(comparison))}
Mistake distance counts the is-a links between a wrong answer and the right one.</p>
{_image(_seed_figure(comparison), "The score of each model and seed")}
<h2>By class</h2>
{_image(_class_figure(comparison), "The classes that changed most")}
{_table(class_rows)}
</html>
"""


def save_page(comparison: Comparison, folder: PathLike, set_names: Iterable[str]) -> Path:
    """Writes report.html into the comparison's folder."""
    path, title = Path(folder) / "report.html", ", ".join(Path(name).absolute().name for name in set_names)
    write_text(path, comparison_page(comparison, title))
    return path


def _table(rows: list[list[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{'td' if index else 'th'}>{html.escape(cell)}" for cell in row)
        for index, row in enumerate(rows)
    )
    return "<table>" + "\n".join(lines) + "</table>"


def _image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    save_figure(figure, png, dpi=110)
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'


def _seed_figure(comparison: Comparison) -> Figure:
    figure = Figure(figsize=(7.5, 2.6), layout="constrained")
    axes = figure.subplots()
    for row in reversed(list(comparison.trials)):
        scores, colour = 100 * comparison.scores(row), "C0" if row == DEFAULT else "0.45"
        axes.plot(scores, [row] * len(scores), "o", color=colour, alpha=0.6)
        axes.plot([scores.mean()], [row], "|", color=colour, markersize=20, markeredgewidth=2)
    axes.margins(y=0.12)
    axes.set_xlabel(f"{_metric(comparison)} %: a dot for each seed, and their mean")
    return figure


def _class_figure(comparison: Comparison) -> Figure:
    changes = _changes(comparison)
    largest = set(sorted(changes, key=lambda name: -abs(changes[name]))[:_MOST_CLASSES_DRAWN])
    names = [name for name in reversed(changes) if name in largest]
    figure = Figure(figsize=(7.5, 0.9 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots()
    values = [changes[name] for name in names]
    axes.barh(range(len(names)), values, color=["C0" if value > 0 else "C3" for value in values])
    axes.set_yticks(range(len(names)), [plot_text(name, 30) for name in names])
    axes.margins(y=0.01)
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.set_xlabel(f"Points gained by the default over {_baseline(comparison)}, largest changes")
    return figure
