"""From a coarse mask and a model's scores to a fine mask."""

from collections.abc import Sequence

import numpy as np

from sgr_keras.preprocessing import Tile, stitch
from sgr_keras.preprocessing.scores import upsampled_argmax


def refined(
    mask: np.ndarray, sets: Sequence[Sequence[int]], tiles: Sequence[Tile], maps: Sequence[np.ndarray]
) -> np.ndarray:
    """Gives each pixel whose label is a set the best-scored class in that set. Other pixels stay as they are.

    Id `classes + k` in `mask` stands for `sets[k]`, and `maps` has the scores of each tile.
    """
    classes, fine = maps[0].shape[-1], mask.copy()
    for label in np.unique(mask[mask >= classes]).tolist():
        members, where = np.array(sets[label - classes]), mask == label
        answers = (
            upsampled_argmax(scores[..., members], tile.window_size, tile.extent)
            for tile, scores in zip(tiles, maps, strict=True)
        )
        fine[where] = members[stitch(tiles, answers)[where]]
    return fine
