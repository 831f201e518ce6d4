"""From a coarse mask and a model's scores to a fine mask."""

from collections.abc import Sequence

import numpy as np

from sgr_keras.preprocessing import IGNORE, Tile, stitch
from sgr_keras.preprocessing.scores import upsampled_argmax


def refined(
    mask: np.ndarray, sets: Sequence[Sequence[int]], tiles: Sequence[Tile], maps: Sequence[np.ndarray]
) -> np.ndarray:
    """Gives each pixel whose label is a set the best-scored class in that set. Classes stay as they are.

    Id `classes + k` in `mask` stands for `sets[k]`, and `maps` has the scores of each tile.
    An ignored pixel may be of any class.
    """
    classes, fine = maps[0].shape[-1], mask.copy()
    for label in np.unique(mask[(mask >= classes) | (mask == IGNORE)]).tolist():
        members = np.arange(classes) if label == IGNORE else np.array(sets[label - classes])
        where = mask == label
        answers = (
            upsampled_argmax(scores[..., members], tile.window_size, tile.extent)
            for tile, scores in zip(tiles, maps, strict=True)
        )
        fine[where] = members[stitch(tiles, answers)[where]]
    return fine
