"""The demo's picture: for each of its parts, generated scenes, their labels, and each model's answer."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from sgr_keras.data import Sample
from sgr_keras.inference import Predictor

_GROUND = (238, 238, 238)


class Panel(NamedTuple):
    heading: str
    scenes: Sequence[Sample]
    models: Mapping[str, Predictor]  # by the title of their column
    class_names: Sequence[str]
    colours: np.ndarray  # RGB, of each class after the first, which is the ground


def demo_figure(panels: Sequence[Panel]) -> Figure:
    figure = Figure(figsize=(10.4, 3.8 * len(panels)), layout="constrained")
    parts = figure.subfigures(len(panels), squeeze=False, hspace=0.05).flat
    for part, panel in zip(parts, panels, strict=True):
        _draw(part, panel)
    return figure


def _draw(part: SubFigure, panel: Panel) -> None:
    names, photos = panel.class_names, [scene.image() for scene in panel.scenes]
    colours = np.vstack([_GROUND, panel.colours])
    masks = {"Labels": [scene.label() for scene in panel.scenes]}
    masks |= {title: [model.predict(photo).ids for photo in photos] for title, model in panel.models.items()}
    columns = {"Generated scene": np.stack(photos)}
    columns |= {title: colours[np.stack(ids)] for title, ids in masks.items()}
    part.suptitle(panel.heading)
    grid = part.subplots(len(photos), len(columns))
    for tiles, (title, pictures) in zip(grid.T, columns.items(), strict=True):
        tiles[0].set_title(title, size=10)
        for tile, picture in zip(tiles, pictures, strict=True):
            tile.imshow(picture, interpolation="nearest")
            tile.set_axis_off()
    patches = [Patch(color=colour / 255, label=name) for colour, name in zip(colours, names, strict=True)]
    part.legend(
        handles=patches[1:],
        loc="outside lower center",
        ncols=len(names),
        frameon=False,
        columnspacing=1,
        handlelength=1,
        handletextpad=0.4,
    )
