"""Decoding photos and masks."""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from sgr_keras.data.depth import to_rgb
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.preprocessing import Size

MAX_PIXELS = 150_000_000
# HEIC is listed so that such photos are reported as unreadable and not passed over.
PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".avif"}
    | {".heic", ".heif"}
)
_16_BIT_COLOUR = re.compile("RGB[AX]?;16[BLN]")
_OPPOSITE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_TIFF_ALPHA_KINDS = (1, 2)

# `opened` has its own limit. Photos are decoded in threads, where `catch_warnings` is not safe.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Readable(Protocol):
    """A file, or a picture kept inside one. `str()` names it in messages."""

    def read_bytes(self) -> bytes: ...


@contextmanager
def opened(source: Readable) -> Iterator[ImageFile.ImageFile]:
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
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {source}: {error.strerror}.") from None
        raise InputError(f"{source} is cut off or damaged: {error}.") from None


class StoredPhoto(NamedTuple):
    """A photo's upright values at the depth of its file."""

    values: np.ndarray  # uint8 or uint16 [H, W, 3], or grey [H, W] of more than 8 bits
    size: Size  # of the whole photo, even if `values` is reduced
    has_extra_band: bool = False  # a fourth band that is not alpha, which is left out


def stored_photo(source: Readable, at_least: Size | None = None) -> StoredPhoto:
    """Decodes a photo. Given `at_least`, a JPEG may come back smaller."""
    with opened(source) as picture:
        width, height = picture.size
        deep_colour, extra_band = _is_16_bit_colour(picture), _has_extra_band(picture)
        if at_least:
            picture.draft(None, (max(at_least),) * 2)
        picture.load()
        wide = picture.width > picture.height
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.format == "TIFF":  # turned upright while it loads
            width, height = picture.size
        elif wide != (picture.width > picture.height):
            width, height = height, width
        values = _values(picture)
    if deep_colour:
        values = values.astype(np.uint16) << 8 | _low_bytes(source)
    return StoredPhoto(values, (height, width), extra_band)


def read_image(path: PathLike | Readable, white: float | None = None) -> np.ndarray:
    """Reads a photo.

    Args:
        path: The photo's file.
        white: The stored value that becomes 255, in a photo of more than 8 bits. By default it is
            65,535 for whole numbers, and for floats the first of 1, 255 and 65,535 that the photo fits.

    Returns:
        Upright uint8 RGB, [H, W, 3].

    Example:
        >>> sgr.data.read_image("street.jpg").shape
        (32, 48, 3)
    """
    source = Path(path) if isinstance(path, str | os.PathLike) else path
    return to_rgb(stored_photo(source).values, white)


def _values(picture: Image.Image) -> np.ndarray:
    if picture.mode[0] in "IF":  # Pillow's own conversion clips these at 255
        return np.asarray(picture)
    if picture.mode == "P":
        picture = picture.convert("RGBA")
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _is_16_bit_colour(picture: ImageFile.ImageFile) -> bool:
    return picture.format in ("PNG", "TIFF") and any(
        _16_BIT_COLOUR.fullmatch(_raw_mode(tile.args)) for tile in picture.tile[:1]
    )


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _low_bytes(source: Readable) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour. Told the opposite byte order, it keeps the low."""
    with opened(source) as picture:
        mode = _raw_mode(picture.tile[0].args)
        swapped = mode[:-1] + _OPPOSITE_ORDER[mode[-1]]
        picture.tile = [
            tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
            for tile in picture.tile
        ]
        ImageOps.exif_transpose(picture, in_place=True)
        return _values(picture)


def _has_extra_band(picture: Image.Image) -> bool:
    if picture.format != "TIFF" or picture.mode == "CMYK":
        return False
    tags = picture.getexif()
    kinds = np.atleast_1d(tags.get(ExifTags.Base.ExtraSamples, ()))
    alphas = np.isin(kinds, _TIFF_ALPHA_KINDS).sum()
    return bool(tags.get(ExifTags.Base.SamplesPerPixel, 1) - alphas > 3)
