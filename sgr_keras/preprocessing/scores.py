"""Bilinear resampling of class scores, with half-pixel centres as in the models' own last layer."""

from typing import NamedTuple

import numpy as np

Extent = tuple[float, float]  # the share of the scores' height and width that the photo covers
_LONGEST_RUN = 64
_VALUES_AT_ONCE = 1 << 20


class Taps(NamedTuple):
    """Along one axis, output i is `source[low[i]] * (1 - share[i]) + source[high[i]] * share[i]`."""

    low: np.ndarray
    high: np.ndarray
    share: np.ndarray


def taps(source: int, target: int, extent: float = 1.0) -> Taps:
    position = (np.arange(target) + 0.5) * (source * extent / target) - 0.5
    low = np.floor(position).astype(np.intp)
    return Taps(low.clip(0), (low + 1).clip(max=source - 1), (position - low).astype(np.float32))


def resize_scores(scores: np.ndarray, size: tuple[int, ...], extent: Extent = (1, 1)) -> np.ndarray:
    """[..., h, w, C] to [..., *size, C]."""
    for axis, target, covered in zip((-3, -2), size, extent, strict=False):
        if scores.shape[axis] != target or covered != 1:
            low, high, share = taps(scores.shape[axis], target, covered)
            first, scores = scores.take(low, axis), scores.take(high, axis)
            scores -= first
            scores *= share[:, None, None] if axis == -3 else share[:, None]
            scores += first
    return scores


def without_padding(scores: np.ndarray, extent: Extent) -> np.ndarray:
    """The part of [h, w, C] that shows the photo, at about the same resolution."""
    size = tuple(max(1, round(side * share)) for side, share in zip(scores.shape[:2], extent, strict=True))
    return resize_scores(scores, size, extent)


def values_at(
    scores: np.ndarray, rows: Taps, columns: Taps, y: np.ndarray, x: np.ndarray, channels: np.ndarray
) -> np.ndarray:
    """`resized[y, x, channels]`, for the resizing of `scores` that `rows` and `columns` describe."""
    _, width, depth = scores.shape
    left, right = columns.low[x] * depth + channels, columns.high[x] * depth + channels
    across, lines = columns.share[x], []
    for row in (rows.low[y] * (width * depth), rows.high[y] * (width * depth)):
        first = scores.take(row + left)
        lines.append(first + (scores.take(row + right) - first) * across)
    return lines[0] + (lines[1] - lines[0]) * rows.share[y]


def softmax(logits: np.ndarray) -> np.ndarray:
    # SciPy has one, but importing it takes longer than a .tflite file's whole prediction.
    result = logits - logits.max(-1, keepdims=True)
    np.exp(result, out=result)
    result /= result.sum(-1, keepdims=True)
    return result


def regrouped(logits: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Logits of the groups 0, 1, ..., given each class's group. Their probabilities are the classes' sums."""
    if np.array_equal(groups, np.arange(len(groups))):
        return logits
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(groups.max() + 1))
    sums = np.add.reduceat(softmax(logits)[..., order], starts, axis=-1)
    return np.log(np.maximum(sums, np.finfo(np.float32).tiny))


def id_type(n_classes: int) -> np.dtype:
    return np.min_scalar_type(n_classes - 1)


def upsampled_argmax(scores: np.ndarray, size: tuple[int, ...], extent: Extent = (1, 1)) -> np.ndarray:
    """`resize_scores(scores, size, extent).argmax(-1)`, without ever holding the resized scores.

    The output is cut into cells whose pixels all mix the same four source pixels. Where those four agree
    on the winner, it wins the whole cell. Elsewhere only the few classes that can win are interpolated.
    """
    winners = scores.argmax(-1).astype(id_type(scores.shape[-1]))
    if winners.shape == tuple(size) and extent == (1, 1):
        return winners
    rows, columns = map(_runs, scores.shape[:2], size, extent)
    cell_shape = len(rows.shares), len(columns.shares)
    values_per_cell = max(cell_shape[0] * cell_shape[1], scores.shape[-1])
    rows_at_once = max(1, _VALUES_AT_ONCE // (values_per_cell * len(columns.low)))

    mask = np.empty(size, winners.dtype)
    for first in range(0, len(rows.low), rows_at_once):
        band = slice(first, first + rows_at_once)
        ys = np.stack([rows.low[band], rows.low[band], rows.high[band], rows.high[band]])
        xs = np.stack([columns.low, columns.high, columns.low, columns.high])
        corner_winners = winners[ys[:, :, None], xs[:, None, :]]
        pixel_rows = slice(*np.searchsorted(rows.run, [first, first + rows_at_once]))
        # [cell row, y, cell column, x], which is the picture with every cell padded to one size.
        cells = corner_winners[0].repeat(cell_shape[1], 1).repeat(cell_shape[0], 0)
        i, j = np.nonzero((corner_winners != corner_winners[0]).any(0))
        if len(i):
            contested = _contest(
                scores[ys[:, i], xs[:, j]].astype(np.float32, copy=False),
                corner_winners[:, i, j],
                rows.shares[:, first + i],
                columns.shares[:, j],
            )
            cells.reshape(-1, cell_shape[0], len(columns.low), cell_shape[1])[i, :, j] = contested
        kept_rows = (rows.run[pixel_rows] - first) * cell_shape[0] + rows.offset[pixel_rows]
        mask[pixel_rows] = cells.take(kept_rows, 0).take(columns.run * cell_shape[1] + columns.offset, 1)
    return mask


class _Runs(NamedTuple):
    """The output pixels of one axis, grouped into runs that lie between the same two source pixels."""

    low: np.ndarray  # [runs]
    high: np.ndarray  # [runs]
    shares: np.ndarray  # [longest run, runs], padded
    run: np.ndarray  # [pixels]
    offset: np.ndarray  # [pixels], within the run


def _runs(source: int, target: int, extent: float) -> _Runs:
    low, high, share = taps(source, target, extent)
    pair = low + high
    offset = (np.arange(target) - np.searchsorted(pair, pair)) % _LONGEST_RUN
    starts = offset == 0
    run = np.cumsum(starts) - 1
    shares = np.zeros((offset.max() + 1, run[-1] + 1), np.float32)
    shares[offset, run] = share
    return _Runs(low[starts], high[starts], shares, run, offset)


def _contest(corners: np.ndarray, winners: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The winning classes [n, h, w] in n cells.

    corners: scores [4, n, C]; winners: their argmax [4, n]; down [h, n] and across [w, n]: the shares.
    """
    n = corners.shape[1]
    # A class that one rival beats at all four corners loses everywhere between them.
    can_win = np.ones(corners.shape[1:], bool)
    for rival in winners:
        can_win &= (corners >= corners[:, np.arange(n), rival, None]).any(0)

    # With the most contested cells first, each round works on a prefix of the one before.
    counts = can_win.sum(1)
    order = np.argsort(-counts, kind="stable")
    candidates = np.nonzero(can_win)[1].astype(winners.dtype)
    first_candidate = (np.cumsum(counts) - counts)[order]
    down, across = down.take(order, 1), across.take(order, 1)

    best = np.full((len(down), len(across), n), -np.inf, np.float32)
    result = np.zeros(best.shape, winners.dtype)
    for rank in range(counts.max()):
        m = np.count_nonzero(counts > rank)
        classes = candidates[first_candidate[:m] + rank]
        top_left, top_right, bottom_left, bottom_right = corners[:, order[:m], classes]
        top = top_left + (top_right - top_left) * across[:, :m]
        bottom = bottom_left + (bottom_right - bottom_left) * across[:, :m]
        value = (bottom - top) * down[:, None, :m]
        value += top
        # Candidates come in rising order, so the latest to lead has the highest id.
        np.maximum(result[..., :m], (value > best[..., :m]) * classes, out=result[..., :m])
        np.maximum(best[..., :m], value, out=best[..., :m])
    return result.transpose(2, 0, 1)[np.argsort(order)]
