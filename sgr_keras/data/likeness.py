"""Whether photos look alike: among many by their thumbnails, and between two by their detail."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from sgr_keras.data.depth import choose_white, measure_depth, to_rgb

_SIDE = 16
_BLOCK = 2048  # thumbnails worked on at once, which keeps memory flat
# The search sorts the photos by several codes, and compares each with its next neighbours only.
_CODES, _CODE_BITS, _NEIGHBOURS = 8, 32, 2
_MOST_DIFFERENT_BITS = 24  # of all codes together
# Look-alike thumbnails, in levels of 0–255:
_LEAST_CONTRAST = 1.0
_MOST_DIFFERENCE = 0.1  # on average, as a share of the contrast
# At any one pixel, so that another object on the same background counts. JPEG is rougher with colour.
_MOST_GREY_CHANGE, _MOST_COLOUR_CHANGE = 0.12, 0.5
_GREY = np.array([0.299, 0.587, 0.114], np.float32)
_THUMBNAIL_NOISE = 4
# Copies, compared tile by tile:
_DETAIL_SIDE, _TILE = 256, 8
_CODEC_NOISE, _DETAIL_SHARE = 2.5, 0.25


def thumbnail(values: np.ndarray) -> bytes:
    """A photo's stored values as 16 x 16 RGB."""
    return _picture(values).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4).tobytes()


def distances(ones: Sequence[bytes], others: Sequence[bytes]) -> np.ndarray:
    """The mean difference in level between each thumbnail of `ones` and its match in `others`."""
    blocks = zip(_blocks(ones), _blocks(others), strict=True)
    return np.concatenate([np.abs(one - other).mean((1, 2)) for one, other in blocks])


def look_alikes(thumbnails: Sequence[bytes]) -> list[tuple[int, int]]:
    """Pairs of indices that link the thumbnails that look the same. Each is compared with a fixed few."""
    if len(thumbnails) < 2:
        return []
    codes = _codes(thumbnails)
    candidates: set[tuple[int, int]] = set()
    for code in codes.T:
        order = np.argsort(code, kind="stable")
        for step in range(1, _NEIGHBOURS + 1):
            pairs = np.sort([order[:-step], order[step:]], axis=0)
            different_bits = np.bitwise_count(codes[pairs[0]] ^ codes[pairs[1]]).sum(1)
            candidates.update(zip(*pairs[:, different_bits <= _MOST_DIFFERENT_BITS].tolist(), strict=True))
    near = sorted(candidates)
    verdicts = are_alike([thumbnails[i] for i, _ in near], [thumbnails[j] for _, j in near])
    return [pair for pair, alike in zip(near, verdicts, strict=True) if alike]


def are_alike(ones: Sequence[bytes], others: Sequence[bytes]) -> list[bool]:
    """Whether each thumbnail of `ones` looks the same as its match in `others`."""
    verdicts = []
    for one, other in zip(_blocks(ones), _blocks(others), strict=True):
        difference = np.abs(one - other)
        contrast = np.minimum(one.std(2).mean(1), other.std(2).mean(1))
        verdicts += (
            (contrast >= _LEAST_CONTRAST)
            & (difference.mean((1, 2)) <= _MOST_DIFFERENCE * contrast)
            & (difference.max((1, 2)) <= _THUMBNAIL_NOISE + _MOST_COLOUR_CHANGE * contrast)
            & (np.abs(_GREY @ (one - other)).max(1) <= _THUMBNAIL_NOISE + _MOST_GREY_CHANGE * contrast)
        ).tolist()
    return verdicts


def same_picture(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two photos' stored values differ nowhere by more than resizing and compression explain."""
    height, width = np.minimum(one.shape[:2], other.shape[:2])
    # At half the size, little is left of what resampling and compression did.
    rows, columns = (max(1, min(_DETAIL_SIDE, side // 2) // _TILE) for side in (height, width))
    size = (int(columns) * _TILE, int(rows) * _TILE)
    greys = (_picture(values).convert("L").resize(size, Image.Resampling.BILINEAR) for values in (one, other))
    first, second = (np.asarray(grey, np.float32).reshape(rows, _TILE, columns, _TILE) for grey in greys)
    difference = np.sqrt(np.square(first - second).mean((1, 3)))
    detail = np.minimum(first.std((1, 3)), second.std((1, 3)))
    return bool((difference <= _CODEC_NOISE + _DETAIL_SHARE * detail).all())


def _picture(values: np.ndarray) -> Image.Image:
    depth = measure_depth(values)
    return Image.fromarray(to_rgb(values, choose_white([depth])) if depth else values)


def _blocks(thumbnails: Sequence[bytes]) -> Iterator[np.ndarray]:
    """float32 [photos, 3, pixels]."""
    for start in range(0, len(thumbnails), _BLOCK):
        levels = np.frombuffer(b"".join(thumbnails[start : start + _BLOCK]), np.uint8)
        yield levels.reshape(-1, _SIDE**2, 3).transpose(0, 2, 1).astype(np.float32, order="C")


def _codes(thumbnails: Sequence[bytes]) -> np.ndarray:
    """uint32 [photos, _CODES]. Each bit says on which side of a fixed random plane a thumbnail lies."""
    # RandomState's numbers are the same in every NumPy, and each plane ignores the brightness.
    planes = np.random.RandomState(0).standard_normal((_SIDE**2, _CODES * _CODE_BITS))
    planes = (planes - planes.mean(0)).astype(np.float32)
    bits = [np.packbits(block.sum(1) @ planes > 0, axis=1) for block in _blocks(thumbnails)]
    return np.concatenate(bits).view(">u4").astype(np.uint32)
