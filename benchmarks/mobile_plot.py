"""Draws accuracy against latency, from rows that were measured.

    python benchmarks/mobile_plot.py ROWS.csv docs/phone.png

The columns are `name`, `family`, `ms` and `miou`. Rows of one family share a colour. A row with no `miou`,
such as an untrained peer, is a vertical line.
"""

import argparse
import csv
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter


def draw(rows, title):
    figure = Figure((7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    scored = [row for row in rows if row["miou"]]
    for index, family in enumerate(dict.fromkeys(row["family"] for row in scored)):
        members = [row for row in scored if row["family"] == family]
        points = [(float(row["ms"]), float(row["miou"])) for row in members]
        axes.scatter(*zip(*points, strict=True), label=family, marker="osD^v"[index % 5], zorder=3)
        for row, point in zip(members, points, strict=True):
            axes.annotate(row["name"], point, (0, 7), textcoords="offset points", ha="center", size=8)
    for row in rows:
        if not row["miou"]:
            axes.axvline(float(row["ms"]), color="grey", linestyle="--", linewidth=1)
            label, foot = f"{row['name']}, not scored", (float(row["ms"]), 0.02)
            axes.annotate(label, foot, xycoords=("data", "axes fraction"), rotation=90, ha="right", size=7)

    axes.set(title=title, xscale="log", xlabel="milliseconds for one photo (log scale)", ylabel="mIoU")
    axes.margins(0.15)
    low, high = axes.get_xlim()
    ticks = [tick for tick in (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 500) if low <= tick <= high]
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("picture")
    parser.add_argument("--title", default="CamVid's test split, on LiteRT with one thread")
    arguments = parser.parse_args()
    with arguments.rows.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    draw(rows, arguments.title).savefig(arguments.picture, dpi=130)


if __name__ == "__main__":
    main()
