"""Decoding and resizing photos and masks."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike

MAX_PIXELS = 150_000_000
# HEIC is listed so that such photos are reported as unreadable and not passed over.
PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".avif"}
    | {".heic", ".heif"}
)
Size = tuple[int, int]


class Readable(Protocol):
    """A file, or a picture kept inside one. `str()` names it in messages."""

    def read_bytes(self) -> bytes: ...


@contextmanager
def opened(source: Readable) -> Iterator[Image.Image]:
    """The picture, not yet decoded. Any failure to decode it in the block becomes an InputError."""
    too_large = f"{source} is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        # Given a path, Pillow maps the file into memory, and then scrambles turned TIFFs.
        content = source.open("rb") if isinstance(source, Path) else io.BytesIO(source.read_bytes())
        with content, Image.open(content) as picture:
            if picture.format == "EPS":  # Pillow would hand it to Ghostscript, which runs it as a program
                raise UnidentifiedImageError
            if picture.width * picture.height > MAX_PIXELS:
                raise InputError(too_large)
            yield picture
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except UnidentifiedImageError:
        raise InputError(f"{source} is not a picture that can be read. Save it as JPEG or PNG.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if getattr(error, "strerror", None):
            raise InputError(f"Cannot read {source}: {getattr(error, 'strerror', '')}.") from None
        raise InputError(f"{source} is cut off or damaged: {error}.") from None


def decode_photo(source: Readable, at_least: Size | None = None) -> tuple[np.ndarray, Size]:
    """Upright RGB pixels and the photo's full size. Given `at_least`, a JPEG may come back smaller."""
    with opened(source) as picture:
        width, height = picture.size
        if at_least:
            picture.draft(None, (max(at_least),) * 2)
        picture.load()
        wide = picture.width > picture.height
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.format == "TIFF":  # turned upright while it loads
            width, height = picture.size
        elif wide != (picture.width > picture.height):
            width, height = height, width
        return _rgb(picture), (height, width)


def read_image(path: PathLike | Readable) -> np.ndarray:
    """A photo as upright uint8 RGB, [H, W, 3]."""
    return decode_photo(Path(path) if isinstance(path, str | os.PathLike) else path)[0]


def _rgb(picture: Image.Image) -> np.ndarray:
    if picture.mode[0] in "IF":  # Pillow's own conversion clips these at 255
        grey = np.nan_to_num(np.asarray(picture, np.float32))
        white = 65535 if picture.mode[0] == "I" or grey.max() > 255 else 255 if grey.max() > 1 else 1
        picture = Image.fromarray((grey * (255 / white)).round().clip(0, 255).astype(np.uint8))
    elif picture.mode == "P":
        picture = picture.convert("RGBA")
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def resize_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Bilinear, with antialiasing when shrinking. `size` is (height, width)."""
    if image.shape[:2] == tuple(size):
        return image
    return np.asarray(Image.fromarray(image).resize((size[1], size[0]), Image.Resampling.BILINEAR))


def nearest(start: float, stop: float, count: int) -> np.ndarray:
    """The source pixels under the centres of `count` pixels that span `start` to `stop`."""
    return (start + (np.arange(count) + 0.5) * (stop - start) / count).astype(np.intp)


def resize_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    """Nearest neighbour, so that no new id appears. `size` is (height, width)."""
    if mask.shape[:2] == tuple(size):
        return mask
    return mask.take(nearest(0, mask.shape[0], size[0]), 0).take(nearest(0, mask.shape[1], size[1]), 1)
