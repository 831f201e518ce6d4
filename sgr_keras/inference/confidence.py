"""How sure a model is of each class that it answered with."""

from collections.abc import Callable

import numpy as np

from sgr_keras.preprocessing import Tile
from sgr_keras.preprocessing.scores import softmax, taps, values_at
from sgr_keras.run_lengths import equal_runs

_MOST_POINTS = 256  # of one class in one tile
_MOST_VALUES = 1 << 20
_GOLDEN_FRACTION = 0.618034  # Its multiples spread evenly between 0 and 1.


class Confidences:
    """For one photo, each answer's pixels, and its mean probability over evenly spaced ones of them.

    Args:
        count: How many answers there are.
        of_answers: From the classes' probabilities [n, C] to the answers', where those are not the classes.
    """

    def __init__(self, count: int, of_answers: Callable[[np.ndarray], np.ndarray] | None = None) -> None:
        self._pixels, self._sums = np.zeros(count), np.zeros(count)
        self._of_answers = of_answers

    def add(self, tile: Tile, scores: np.ndarray, answer: np.ndarray) -> None:
        """Takes a tile's logits [h, w, C], and the answer for its whole window."""
        top, left = (kept.start - shown.start for kept, shown in zip(tile.kept, tile.window, strict=True))
        height, width = (kept.stop - kept.start for kept in tile.kept)
        own = answer[top : top + height, left : left + width]
        ids, pixels, points = _spread_points(own.ravel(), _MOST_VALUES // scores.shape[-1])
        y, x = np.divmod(points.reshape(-1, 1), own.shape[1])
        rows = taps(scores.shape[0], answer.shape[0], tile.extent[0])
        columns = taps(scores.shape[1], answer.shape[1], tile.extent[1])
        logits = values_at(scores, rows, columns, y + top, x + left, np.arange(scores.shape[-1]))
        probabilities = self._of_answers(softmax(logits)) if self._of_answers else softmax(logits)
        by_answer = probabilities.reshape(*points.shape, -1)
        chosen = by_answer[np.arange(len(ids)), :, ids]  # Each answer's probability at its own points.
        self._pixels[ids] += pixels
        self._sums[ids] += pixels * chosen.mean(axis=1)

    @property
    def shares(self) -> np.ndarray:
        return self._pixels / self._pixels.sum()

    @property
    def means(self) -> np.ndarray:
        return self._sums / np.maximum(self._pixels, 1)


def _spread_points(flat: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ids that occur, how often each does, and places [ids, n] spread evenly over each one's own."""
    # A mask is long runs of one id, so sorting its runs is far quicker than sorting its pixels.
    starts, lengths = equal_runs(flat)
    order = np.argsort(flat[starts], kind="stable")
    starts, lengths = starts[order], lengths[order]
    ids, first_runs = np.unique(flat[starts], return_index=True)
    pixels = np.add.reduceat(lengths, first_runs)
    before = np.cumsum(lengths) - lengths  # For each run, the pixels of the runs that sort before it.
    count = max(1, min(_MOST_POINTS, most // len(ids), pixels.max()))
    # Each step is entered at another place, or the points could line up with a straight edge.
    offsets = (np.arange(1, count + 1) * _GOLDEN_FRACTION) % 1
    steps = (np.arange(count) + offsets) / count
    ranks = before[first_runs, None] + (pixels[:, None] * steps).astype(np.intp)
    runs = np.searchsorted(before, ranks, side="right") - 1
    return ids, pixels, starts[runs] + ranks - before[runs]
