"""What a model stores about how photos reach it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Literal, Self

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError, check_choice, check_positive_int
from sgr_keras.preprocessing.photos import Size
from sgr_keras.preprocessing.tiles import Tile, scaled, spans

Fit = Literal["stretch", "pad"]
# A model with no input size sees photos at their own, up to this many pixels at a time.
MAX_NATIVE_PIXELS = 2048 * 1024
NATIVE_WINDOW = (768, 768)


@dataclass(frozen=True)
class Preprocessing:
    """How a photo becomes a model's inputs. It is stored with the model and in its exported files.

    Args:
        size: The (height, width) of an input, or None for the photo's own.
        fit: "stretch" fills the input. "pad" keeps the aspect ratio, and pads below and to the right.
        window: Cut photos into overlapping tiles of this many of their own pixels, each resized to `size`.
        white: The value that means white in photos of more than 8 bits.

    Example:
        >>> tiled = sgr.preprocessing.Preprocessing((256, 256), window=(512, 512))
        >>> len(tiled.tiles((512, 1280)))
        3
    """

    size: Size | None = None
    fit: Fit = "stretch"
    window: Size | None = None
    white: float | None = None

    def __post_init__(self) -> None:
        check_choice("fit", self.fit, ("stretch", "pad"))
        object.__setattr__(self, "size", _checked_size("input_size", self.size))
        object.__setattr__(self, "window", _checked_size("window", self.window))

    @classmethod
    def of(cls, given: "Self | Mapping[str, Json] | Size | None") -> Self:
        """From itself, from what `to_dict` gave, or from a bare input size."""
        if isinstance(given, cls):
            return given
        return cls(**given) if isinstance(given, Mapping) else cls(given)  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Json]:
        return {
            key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()
        }

    def seen_size(self, photo_size: Size) -> Size:
        """The size of the whole photo at the scale at which the model sees it."""
        if self.size is None:
            return photo_size
        reach = self.window or photo_size
        down, across = self.size[0] / reach[0], self.size[1] / reach[1]
        if self.fit == "pad":
            down = across = min(down, across)
        return max(1, round(photo_size[0] * down)), max(1, round(photo_size[1] * across))

    def whole(self, photo_size: Size) -> Tile:
        """The photo as one input. For a tiled model that is a large one, at the scale of its tiles."""
        everything = (slice(0, photo_size[0]), slice(0, photo_size[1]))
        if self.window:
            size = _within_limit(self.seen_size(photo_size))
            return Tile(everything, everything, size, size, is_whole=True)
        return self._tile(everything, everything, photo_size, is_whole=True)

    def tiles(self, photo_size: Size) -> list[Tile]:
        """The inputs that cover the photo, row by row."""
        too_large = self.size is None and math.prod(photo_size) > MAX_NATIVE_PIXELS
        window = self.window or (NATIVE_WINDOW if too_large else photo_size)
        window_size = (min(window[0], photo_size[0]), min(window[1], photo_size[1]))
        is_whole = window_size == tuple(photo_size)
        return [
            self._tile((rows, columns), (kept_rows, kept_columns), window_size, is_whole)
            for rows, kept_rows in spans(photo_size[0], window[0])
            for columns, kept_columns in spans(photo_size[1], window[1])
        ]

    def _tile(
        self, window: tuple[slice, slice], kept: tuple[slice, slice], window_size: Size, is_whole: bool
    ) -> Tile:
        if self.size is None:
            size = _within_limit(window_size)
            return Tile(window, kept, size, size, is_whole)
        shown = self.seen_size(window_size) if self.fit == "pad" else self.size
        return Tile(window, kept, self.size, shown, is_whole)

    def __str__(self) -> str:
        size = "their own size" if self.size is None else "{}x{}".format(*self.size)
        if self.window:
            return "cut into tiles of {}x{} pixels, each seen at {}".format(*self.window, size)
        return f"padded to {size}" if self.fit == "pad" else f"resized to {size}"


def _within_limit(size: Size) -> Size:
    return scaled(size, min(1, math.sqrt(MAX_NATIVE_PIXELS / math.prod(size))))


def _checked_size(argument: str, size: Size | None) -> Size | None:
    if size is None:
        return None
    if np.shape(size) != (2,):
        raise InputError(f"`{argument}` must be (height, width); got {size!r}.")
    for side in size:
        check_positive_int(argument, side)
    return int(size[0]), int(size[1])
