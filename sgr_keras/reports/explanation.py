"""An explanation as one picture: vote maps above; presence and the active part of the graph below."""

import math
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from sgr_keras.reports.text import plot_text

if TYPE_CHECKING:
    from sgr_keras.inference.explanation import Explanation

_MOST_CLASSES = 11
_MOST_NODES = 24
_COLUMNS = 6
_IS_A_LINE = {"arrowstyle": "-", "color": "0.4"}
_OTHER_LINE = {"arrowstyle": "-", "color": "C1", "alpha": 0.6, "connectionstyle": "arc3,rad=0.5"}


def active_nodes(explanation: "Explanation") -> tuple[list[int], list[int]]:
    """The classes with the most evidence before or after reasoning, and those followed by their ancestors."""
    graph, evidence = explanation.graph, np.maximum(explanation.presence, explanation.strongest_vote)
    ranked = sorted(graph.indices(graph.classes), key=lambda node: -evidence[node])[:_MOST_CLASSES]
    classes = [node for rank, node in enumerate(ranked) if rank < 2 or evidence[node] >= 0.1]
    ancestors = set(np.flatnonzero(graph.ancestry()[classes].any(axis=0)).tolist()) - set(classes)
    return classes, [*classes, *sorted(ancestors, key=lambda node: -evidence[node])][:_MOST_NODES]


def explanation_figure(explanation: "Explanation", photo: np.ndarray) -> Figure:
    classes, nodes = active_nodes(explanation)
    labels = {node: plot_text(explanation.graph.names[node], 22) for node in nodes}
    small = Image.fromarray(photo)
    small.thumbnail((480, 480))
    rows = math.ceil((len(classes) + 1) / _COLUMNS)
    row_height = 0.3 + 2.1 * min(small.height / small.width, 1.5)
    heights = [0.4 + rows * row_height, max(3.0, 1.3 + 0.24 * len(nodes))]
    figure = Figure(figsize=(13, sum(heights)), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=heights)[:, 0]
    top.suptitle("Where each concept got its votes (black: none; yellow: all)")
    tiles = top.subplots(rows, _COLUMNS, squeeze=False).ravel()
    for tile in tiles:
        tile.set_axis_off()
    tiles[0].imshow(small)
    for tile, node in zip(tiles[1:], classes, strict=False):
        extent = tile.imshow(small.convert("L"), cmap="gray").get_extent()
        votes = explanation.votes[..., node]
        tile.imshow(
            votes, cmap="inferno", vmin=0, vmax=1, alpha=0.75, extent=extent, interpolation="bilinear"
        )
        tile.set_title(labels[node], size=10)
    bars, network = bottom.subplots(1, 2, width_ratios=(2, 3))
    _draw_presence(bars, explanation, labels)
    _draw_active_graph(network, explanation, labels)
    return figure


def _draw_presence(axes: Axes, explanation: "Explanation", labels: dict[int, str]) -> None:
    nodes, rows = list(labels), np.arange(len(labels))
    axes.barh(
        rows - 0.2, explanation.strongest_vote[nodes], 0.4, color="0.7", label="before (strongest vote)"
    )
    axes.barh(rows + 0.2, explanation.presence[nodes], 0.4, color="C0", label="after reasoning")
    axes.set_yticks(rows, labels.values())
    axes.set(xlim=(0, 1), ylim=(len(nodes) - 0.4, -0.6))
    axes.set_title("Is it in the photo?", pad=24)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.99), ncols=2, frameon=False, borderpad=0)


def _draw_active_graph(axes: Axes, explanation: "Explanation", labels: dict[int, str]) -> None:
    """Ancestors to the left of their descendants, each class on a row of its own."""
    graph, nodes = explanation.graph, list(labels)
    ancestry = graph.ancestry()[np.ix_(nodes, nodes)]
    tree = nx.transitive_reduction(nx.DiGraph(ancestry.T & ~np.eye(len(nodes), dtype=bool)))
    leaves = [node for node in nx.dfs_postorder_nodes(tree, None) if not tree.out_degree(node)]
    leaves.sort(
        key=lambda leaf: sorted(np.flatnonzero(ancestry[leaf]), key=lambda above: ancestry[above].sum())
    )
    place = {leaf: (0.0, float(row)) for row, leaf in enumerate(leaves)}
    for group in reversed(list(nx.topological_sort(tree))):
        if below := [place[child] for child in tree.successors(group)]:
            place[group] = (min(x for x, _ in below) - 1, float(np.mean([y for _, y in below])))
    links = np.maximum(graph.adjacency, graph.adjacency.T)[np.ix_(nodes, nodes)]
    for first, second in np.argwhere(np.triu(links + ancestry + ancestry.T, 1) > 0).tolist():
        is_a = tree.has_edge(first, second) or tree.has_edge(second, first)
        if is_a or links[first, second]:
            upper, lower = sorted((place[first], place[second]), key=lambda point: point[1])
            axes.annotate("", upper, lower, arrowprops=_IS_A_LINE if is_a else _OTHER_LINE, zorder=1)
    for index, node in enumerate(nodes):
        box = {"boxstyle": "round", "fc": colormaps["Blues"](0.55 * explanation.presence[node]), "ec": "0.5"}
        axes.text(*place[index], labels[node], ha="center", va="center", size=9, bbox=box, zorder=2)
    axes.set(xlim=(min(x for x, _ in place.values()) - 0.6, 1.2), ylim=(len(leaves) - 0.4, -0.6))
    axes.set_title("The active part of the graph (grey: is-a; orange: other edges)")
    axes.set_axis_off()
