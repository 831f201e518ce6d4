"""A picture of a graph: its indented tree, with the other edges as curves beside it.

Every node has a row of its own, so names never overlap. A long tree is bent into a ring.
"""

import unicodedata
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sgr_keras.errors import InputError, check_choice
from sgr_keras.files import PathLike, atomic_path
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.reports.fonts import save_figure
from sgr_keras.reports.graph_tree import Row, links_outside_tree, tree_rows
from sgr_keras.reports.text import plot_text

MOST_NODES_DRAWN = 1000
_MOST_LINKS_DRAWN = 1500
_MOST_IN_A_COLUMN = 60
_ROW, _INDENT, _FONT = 13.0, 13.0, 10.0  # In points, as are all positions.
_LONGEST_NAME = 40
_COLOURS = [colormaps["tab10"](i) for i in (0, 1, 2, 3, 4, 5, 6, 9)]
_GREY = (0.4, 0.4, 0.4, 1.0)


def draw_graph(graph: KnowledgeGraph, path: PathLike) -> None:
    check_choice("the picture's suffix", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
    figure = graph_figure(graph)
    with atomic_path(path) as draft:
        save_figure(figure, draft, dpi=min(130, 4000 / max(figure.get_size_inches())))


def graph_figure(graph: KnowledgeGraph) -> Figure:
    if len(graph) > MOST_NODES_DRAWN:
        raise InputError(f"A picture holds at most {MOST_NODES_DRAWN} nodes. Choose some with --classes.")
    links = links_outside_tree(graph)
    links = np.maximum(links, links.T)
    # Without a hierarchy to order them, linked nodes are put near each other.
    order = [] if graph.parents else reverse_cuthill_mckee(sparse.csr_array(links), symmetric_mode=True)
    names = graph.names
    rows = tree_rows(graph, [names[node] for node in order])
    slot = {row.name: position for position, row in enumerate(rows)}
    groups = {row.parent for row in rows}
    layout = _Layout(rows, has_links=links.any())
    figure = Figure(figsize=(np.ptp(layout.across) / 72, np.ptp(layout.up) / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=layout.across, ylim=layout.up)
    axes.set_axis_off()
    axes.text(layout.across[0] + 10, layout.up[1] - 10, graph.summary(), va="top", size=_FONT, color="0.4")

    group_colours = dict(zip((row.name for row in rows if row.name in groups), cycle(_COLOURS), strict=False))
    colours = [group_colours.get(row.name) or group_colours.get(row.parent or "", _GREY) for row in rows]
    branches = [layout.branch(slot[row.parent], position) for position, row in enumerate(rows) if row.parent]
    axes.add_collection(LineCollection(branches, colors="0.65", linewidths=0.8, zorder=1))
    slots, depths = np.arange(len(rows)), np.array(layout.depths)
    dots, labels = layout.at(slots, depths), layout.at(slots, depths + 0.5)
    axes.scatter(dots[:, 0], dots[:, 1], s=22, c=colours, zorder=2)
    for position, row in enumerate(rows):
        angle = layout.angle(position)
        upside_down = not -90 <= angle <= 90
        axes.text(
            labels[position, 0],
            labels[position, 1],
            plot_text(row.name, _LONGEST_NAME),
            rotation=angle + 180 if upside_down else angle,
            rotation_mode="anchor",
            ha="right" if upside_down else "left",
            va="center",
            size=_FONT,
            weight="bold" if row.name in groups else "normal",
            color=colours[position] if row.name in groups else "0.1",
        )

    sources, targets = np.nonzero(np.triu(links, 1))
    strongest = np.argsort(links[sources, targets], kind="stable")[-_MOST_LINKS_DRAWN:]
    strengths = links[sources, targets][strongest] / (links.max() or 1)
    ends = [sorted((slot[names[sources[i]]], slot[names[targets[i]]])) for i in strongest]
    curves = [layout.curve(first, second) for first, second in ends]
    faded = [(*colours[first][:3], 0.2 + 0.5 * s) for (first, _), s in zip(ends, strengths, strict=True)]
    axes.add_collection(LineCollection(curves, colors=faded, linewidths=0.5 + 1.5 * strengths, zorder=0))
    return figure


def _ems(name: str) -> float:
    """About how wide a name is. Chinese and Japanese characters are square."""
    return sum(1.0 if unicodedata.east_asian_width(character) in "WF" else 0.72 for character in name)


class _Layout:
    """Turns a row number and a depth into a position, in a column or on a ring."""

    def __init__(self, rows: list[Row], has_links: bool) -> None:
        self.depths = [row.depth for row in rows]
        self.slots = len(rows) + 1
        self.is_ring = len(rows) > _MOST_IN_A_COLUMN
        self.radius = self.slots * _ROW / (2 * np.pi)
        reach = 20 + max(row.depth * _INDENT + _FONT * _ems(row.name[:_LONGEST_NAME]) for row in rows)
        if self.is_ring:
            self.across = self.up = (-self.radius - reach, self.radius + reach)
        else:
            left = 15 + (len(rows) * _ROW * 0.35 if has_links else 0)
            self.across, self.up = (-left, max(reach, 300 - left)), (-len(rows) * _ROW, 40.0)

    def angle(self, slots: np.ndarray | float) -> np.ndarray | float:
        return 90 - 360 * (slots + 1) / self.slots if self.is_ring else 0.0

    def at(self, slots: np.ndarray, depths: np.ndarray) -> np.ndarray:
        if not self.is_ring:
            return np.column_stack([depths * _INDENT, -slots * _ROW])
        angles = np.radians(self.angle(slots))
        return np.column_stack([np.cos(angles), np.sin(angles)]) * (self.radius + depths * _INDENT)[:, None]

    def branch(self, parent: int, child: int) -> np.ndarray:
        """Along the parent's depth as far as the child's row, then across to the child."""
        along = np.linspace(parent, child, 2 + child - parent)
        depths = np.full(len(along), self.depths[parent])
        return self.at(np.append(along, child), np.append(depths, self.depths[child]))

    def curve(self, first: int, second: int) -> np.ndarray:
        """From one node to the other, bulging the more the farther apart they are."""
        slots = np.array([first, first, second, second])
        span = min(second - first, self.slots - (second - first)) if self.is_ring else second - first
        bulge = min(0.4 * span * _ROW + 10, 0.8 * self.radius if self.is_ring else np.inf) / _INDENT
        points = self.at(slots, np.array([self.depths[first], -bulge, -bulge, self.depths[second]]))
        t = np.linspace(0, 1, 30)[:, None]
        return np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ points
