"""What the formats of drawn shapes share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.data.images import MAX_PIXELS
from sgr_keras.errors import InputError
from sgr_keras.files import read_text
from sgr_keras.preprocessing import Size

MAX_JSON_BYTES = 2 * 10**9


@contextmanager
def expecting(format: str, source: object) -> Iterator[None]:
    """Reports a missing field, or one of the wrong kind, as a fault of `source`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{source} is not valid {format}: {error} is missing.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise InputError(f"{source} is not valid {format}: {error}.") from None


def read_json(path: Path) -> Json:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_JSON_BYTES // 10**9} GB.")
    with expecting("JSON", path):
        return json.loads(read_text(path))


def checked_size(height: Json, width: Json) -> Size:
    size = int(height), int(width)
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"the size {height}x{width} is not between 1 and {MAX_PIXELS:,} pixels")
    return size


def checked_points(points: Json, size: Size) -> np.ndarray:
    """[N, 2] of (x, y). Bounded, because drawing takes time and memory in proportion to the coordinates."""
    array = np.asarray(points, np.float64).reshape(-1, 2)
    if not (np.abs(array) <= 10 * max(size) + 1000).all():
        raise ValueError("a shape has points far outside the photo")
    return array
