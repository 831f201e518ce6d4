"""A photo's windows, each on its way into the model and back."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sgr_keras.preprocessing.photos import Placement, Size
from sgr_keras.preprocessing.scores import Extent

OVERLAP = 1 / 4


@dataclass(frozen=True)
class Tile:
    """One input of the model, from `Preprocessing.tiles`. A photo that is seen whole has a single tile.

    Attributes:
        window: The photo's rows and columns that the tile shows.
        kept: The photo's rows and columns whose answers are taken from this tile.
        size: The height and width of the input.
        shown: The size of the window inside the input, at its top left. The rest is padding.
        is_whole: Whether the window is the whole photo.

    Example:
        >>> (tile,) = sgr.preprocessing.Preprocessing((16, 16), "pad").tiles((32, 48))
        >>> tile.shown, tile.pixels(sgr.data.read_image("street.jpg")).shape
        ((11, 16), (16, 16, 3))
    """

    window: tuple[slice, slice]
    kept: tuple[slice, slice]
    size: Size
    shown: Size
    is_whole: bool

    @property
    def window_size(self) -> Size:
        rows, columns = self.window
        return rows.stop - rows.start, columns.stop - columns.start

    @property
    def extent(self) -> Extent:
        """The share of the scores' height and width that is not padding."""
        return self.shown[0] / self.size[0], self.shown[1] / self.size[1]

    def pixels(self, photo: np.ndarray, zoom: float = 1.0) -> np.ndarray:
        """The model's input, uint8 RGB, at `zoom` times its usual size."""
        return Placement(scaled(self.size, zoom), scaled(self.shown, zoom)).photo(photo[self.window])

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """The labels of the input's pixels."""
        return Placement(self.size, self.shown).mask(mask[self.window])


def scaled(size: Sequence[int], factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def spans(length: int, window: int) -> list[tuple[slice, slice]]:
    """Evenly spaced windows along one axis, each with the part that is nearer its centre than another's."""
    window = min(window, length)
    count = 1 + math.ceil((length - window) / max(1, int(window * (1 - OVERLAP))))
    starts = np.linspace(0, length - window, count).round().astype(int).tolist()
    middles = [(start + window + following) // 2 for start, following in itertools.pairwise(starts)]
    cuts = [0, *middles, length]
    return [(slice(start, start + window), slice(cuts[i], cuts[i + 1])) for i, start in enumerate(starts)]


def stitch(tiles: Sequence[Tile], answers: Iterable[np.ndarray]) -> np.ndarray:
    """Joins the answers for a photo's tiles. It holds one answer at a time.

    Args:
        tiles: From `Preprocessing.tiles`.
        answers: For each tile, a map of the size of its window.

    Returns:
        One map of the photo's size.

    Example:
        >>> tiles = sgr.preprocessing.Preprocessing(window=(1, 4)).tiles((1, 6))
        >>> sgr.preprocessing.stitch(tiles, [np.full((1, 4), 7), np.full((1, 4), 9)]).tolist()
        [[7, 7, 7, 9, 9, 9]]
    """
    parts = iter(answers)
    first = next(parts)
    if len(tiles) == 1:
        return first
    whole = np.empty([side.stop for side in tiles[-1].kept], first.dtype)
    for tile, part in zip(tiles, itertools.chain([first], parts), strict=True):
        rows, columns = tile.kept
        top, left = (side.start for side in tile.window)
        whole[tile.kept] = part[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
    return whole
