"""The demo's picture: generated scenes, their labels, and each model's answer."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sgr_keras.reports.overlay import palette


def demo_figure(
    photos: np.ndarray, masks: Mapping[str, Sequence[np.ndarray]], names: Sequence[str]
) -> Figure:
    colours = palette(len(names))
    colours[0] = 238  # The ground recedes.
    columns = {"Generated scene": photos} | {title: colours[np.stack(ids)] for title, ids in masks.items()}
    figure = Figure(figsize=(2.6 * len(columns), 1.0 + 1.35 * len(photos)), layout="constrained")
    figure.suptitle("The discs and squares look alike. Only the distant landmark says what they are.")
    grid = figure.subplots(len(photos), len(columns))
    for tiles, (title, pictures) in zip(grid.T, columns.items(), strict=True):
        tiles[0].set_title(title, size=10)
        for tile, picture in zip(tiles, pictures, strict=True):
            tile.imshow(picture, interpolation="nearest")
            tile.set_axis_off()
    patches = [Patch(color=colour / 255, label=name) for colour, name in zip(colours, names, strict=True)]
    figure.legend(
        handles=patches[1:], loc="outside lower center", ncols=len(names), frameon=False, columnspacing=1
    )
    return figure
