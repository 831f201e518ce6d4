"""A mask as polygons with few corners, of which later ones cover earlier ones.

A hole is therefore no part of its region's polygon: whatever shows through it is drawn later.
"""

from typing import NamedTuple

import contourpy
import numpy as np
import shapely
from PIL import Image, ImageDraw
from scipy import ndimage

AGREEMENT = 0.993  # of the pixels, at least
_COARSEST = 1 / 320  # of the longer side: how far an edge may stray in the first attempt
_FINER, _FINEST = 0.8, 0.4  # Each attempt's step, and the pixels below which the next one is exact.
_SPECK = 4  # pixels. Nobody can get hold of a smaller polygon.


class Polygon(NamedTuple):
    id: int
    points: np.ndarray  # [n, 2] of (x, y), at the centres of pixels


class _Region(NamedTuple):
    id: int
    ring: shapely.LineString
    pixels: int
    width: float  # on average


def outlines(mask: np.ndarray, rest: int) -> tuple[list[Polygon], np.ndarray]:
    """The polygons, and the mask that they draw. `rest` is the id of the pixels that none covers."""
    tolerance = max(1.0, _COARSEST * max(mask.shape))
    regions = _regions(mask, rest, margin=round(tolerance) + 1)
    while True:
        polygons = [_simplified(r, tolerance) for r in regions if r.pixels >= _SPECK or not tolerance]
        drawn = _drawn(polygons, mask.shape, rest)
        if not tolerance or np.count_nonzero(drawn == mask) >= AGREEMENT * mask.size:
            return polygons, drawn
        tolerance = tolerance * _FINER if tolerance > _FINEST else 0


def _regions(mask: np.ndarray, rest: int, margin: int) -> list[_Region]:
    """The connected regions, the outermost first. Each reaches under later ones, so no gap opens between."""
    numbers = np.zeros(mask.shape, np.int32)
    ids: list[int] = []
    for value, box in enumerate(ndimage.find_objects(mask.astype(np.int32) + 1)):
        if box:
            parts, count = ndimage.label(mask[box] == value)
            np.add(parts, len(ids), out=numbers[box], where=parts > 0)
            ids += [value] * count
    boxes = ndimage.find_objects(numbers)
    insides = (numbers[box] == number for number, box in enumerate(boxes, 1))
    edges = [_edge(inside, box) for inside, box in zip(insides, boxes, strict=True)]
    shapes = [shapely.Polygon(edge) for edge in edges]
    order = sorted(range(len(ids)), key=lambda i: -(shapes[i].area + shapes[i].length / 2))

    is_later, is_covered, regions = mask != rest, np.zeros(mask.shape, bool), []
    for i in order:
        box = tuple(slice(max(0, side.start - margin), side.stop + margin) for side in boxes[i])
        inside = numbers[box] == i + 1
        if ids[i] == rest and not is_covered[box][inside].any():
            continue
        is_later[box] &= ~inside
        grown = inside | (is_later[box] & ndimage.maximum_filter(inside, 2 * margin + 1))
        parts = ndimage.label(grown)[0]
        edge = _edge(parts == parts[inside][0], box)
        corner = [box[1].start, box[0].start]
        is_covered[box] |= _drawn([Polygon(1, edge - corner)], inside.shape, 0) == 1
        pixels = int(inside.sum())
        regions.append(_Region(ids[i], shapely.LineString(edge), pixels, 2 * pixels / (shapes[i].length + 4)))
    return regions


def _edge(inside: np.ndarray, box: tuple[slice, ...]) -> np.ndarray:
    """The centres of a connected region's outermost pixels, as a closed ring."""
    rings = contourpy.contour_generator(z=np.pad(inside, 1), line_type="Separate").lines(0.999)
    outer = min(map(np.asarray, rings), key=lambda ring: ring[:, 0].min())
    return np.asarray(outer.round() + np.array([box[1].start, box[0].start]) - 0.5)


def _simplified(region: _Region, tolerance: float) -> Polygon:
    # A thin region would be lost at a tolerance that suits a broad one.
    ring = shapely.simplify(region.ring, min(tolerance, region.width / 4), preserve_topology=False)
    points = shapely.get_coordinates(ring)[:-1]
    return Polygon(region.id, np.pad(points, [(0, max(0, 3 - len(points))), (0, 0)], mode="edge"))


def _drawn(polygons: list[Polygon], size: tuple[int, ...], rest: int) -> np.ndarray:
    canvas = Image.new("I", (size[1], size[0]), rest + 1)  # Pillow takes -1 for no ink.
    pen = ImageDraw.Draw(canvas)
    for polygon in polygons:
        pen.polygon(polygon.points.ravel().tolist(), fill=polygon.id + 1, outline=polygon.id + 1)
    return np.asarray(canvas, np.int32) - 1
