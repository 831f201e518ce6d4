"""From what a mask file stores to class ids."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from sgr_keras.data.class_lists import MAX_VALUE, Entry, colour_text, is_void
from sgr_keras.data.dataset import Sample
from sgr_keras.data.description import Channel
from sgr_keras.data.images import MAX_PIXELS, Readable, opened
from sgr_keras.errors import InputError
from sgr_keras.lists import listed
from sgr_keras.preprocessing import IGNORE

_UNKNOWN = -2
_CHANNELS = ("red", "green", "blue", "alpha")
_MOST_MASK_COLOURS = 32


class Stored(NamedTuple):
    values: np.ndarray  # [H, W]: ids, or colours as 0xRRGGBB
    coloured: bool = False
    lossy: bool = False


def read_stored(source: Readable, as_colours: bool = False, channel: Channel | None = None) -> Stored:
    """A mask's own numbers. Palette indices and grey levels stay as they are, unless `as_colours`."""
    if isinstance(source, Path) and source.suffix.lower() in (".npy", ".mat"):
        return Stored(whole_numbers(_read_array(source), source))
    picture: Image.Image
    with opened(source) as picture:
        lossy = picture.format in ("JPEG", "MPO")
        if picture.mode in ("RGB", "RGBA") and ";16" in str(getattr(picture, "tile", "")):
            raise InputError(f"{source} has several 16-bit channels. Save it with one channel.")
        if _is_stack(picture):
            raise InputError(f"{source} has several pages. Save each page of a photo and its mask as a file.")
        ImageOps.exif_transpose(picture, in_place=True)
        if channel in _CHANNELS and picture.mode not in ("1", "L", "I", "I;16", "F"):
            band = picture.convert("RGBA").getchannel(_CHANNELS.index(channel))
            return Stored(np.asarray(band), lossy=lossy)
        if picture.mode in ("LA", "PA") and not as_colours:
            picture = picture.getchannel(0)
        if len(picture.getbands()) == 1 and not as_colours:
            return Stored(whole_numbers(np.asarray(picture), source), lossy=lossy)
        rgba = np.asarray(picture.convert("RGBA"))
    red, green, blue = rgba[..., 0], rgba[..., 1], rgba[..., 2]
    if not as_colours and np.array_equal(red, green) and np.array_equal(red, blue):
        return Stored(red, lossy=lossy)
    return Stored(rgba.view(">u4")[..., 0] >> 8, coloured=True, lossy=lossy)


def _is_stack(picture: Image.Image) -> bool:
    """A smaller second page is only a preview."""
    if not getattr(picture, "is_animated", False):
        return False
    size = picture.size
    picture.seek(1)
    stacked = picture.size == size
    picture.seek(0)
    return stacked


def _is_grey(source: Readable) -> bool:
    with opened(source) as picture:
        return picture.mode in ("L", "I", "I;16")


def looks_like_a_mask(source: Readable) -> bool:
    """True for a picture of a few colours, each of which repeats."""
    with suppress(InputError), opened(source) as picture:
        if picture.format != "JPEG":
            values = picture.convert("I" if picture.mode[0] in "IF" else "RGB")
            return values.getcolors(min(_MOST_MASK_COLOURS, picture.width * picture.height // 2)) is not None
    return False


def _read_array(path: Path) -> np.ndarray:
    from scipy.io import matlab

    try:
        if path.suffix.lower() == ".mat":
            array = matlab.loadmat(path, variable_names=["LabelMap"])["LabelMap"]
        else:
            array = np.lib.format.open_memmap(path, mode="r")  # cannot hold objects, so never unpickles
    except Exception as error:  # these readers have no one error for a damaged file
        raise InputError(f"{path} does not hold a mask that can be read: {error}.") from None
    if array.ndim != 2 or not 0 < array.size <= MAX_PIXELS:
        raise InputError(
            f"{path} has shape {array.shape}; a mask is [H, W], with {MAX_PIXELS:,} pixels at most."
        )
    return np.array(array)


def whole_numbers(values: np.ndarray, source: object) -> np.ndarray:
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    if values.dtype.kind != "f" or not (np.isfinite(values) & (values == values.round())).all():
        raise InputError(f"{source} holds values that are not whole numbers, so they cannot be class ids.")
    return values.astype(np.int64)


class ClassTable:
    """Maps stored values to class ids. Void classes are dropped, and the ids close up behind them.

    Entries of one name are one class. Unless listed, 255 is ignored where no id is higher, and so are
    65535 and -1.
    """

    def __init__(
        self, entries: Sequence[Entry], origin: str, *, colours: bool = False, channel: Channel | None = None
    ) -> None:
        self.origin, self.colours, self.channel = origin, colours, channel
        ordered = sorted(entries, key=lambda entry: entry.value)
        self.names = list(dict.fromkeys(entry.name for entry in ordered if not is_void(entry.name)))
        class_id = {name: number for number, name in enumerate(self.names)}
        self._ids = {
            (entry.colour or 0) if colours else entry.value: class_id.get(entry.name, IGNORE)
            for entry in ordered
        }
        self._key = hashlib.sha256(ascii((channel or colours, self._ids)).encode()).hexdigest()
        if colours:
            self._known = np.array(sorted(self._ids))
            self._lookup = np.array([self._ids[colour] for colour in self._known], np.int32)
            return
        self._lookup = np.full(MAX_VALUE + 3, _UNKNOWN, np.int32)  # ends with "out of range", then -1
        self._lookup[[MAX_VALUE, -1]] = IGNORE
        if max(self._ids, default=0) < 255:
            self._lookup[255] = IGNORE
        self._lookup[list(self._ids)] = list(self._ids.values())

    def sample(self, name: str, photo: Readable, mask: Readable, or_ids: bool = False) -> Sample:
        return Sample(name, photo, partial(self.read, mask, or_ids), (mask, self._key))

    def read(self, source: Readable, or_ids: bool = False) -> np.ndarray:
        """With `or_ids`, a grey mask that lacks the table's colours holds the places of its entries."""
        stored = read_stored(source, self.colours, self.channel)
        if or_ids and self.colours and not stored.lossy and _is_grey(source):
            places, by_place = read_stored(source).values, np.array(list(self._ids.values()), np.int32)
            are_places = 0 <= places.min() <= places.max() < len(by_place)
            if are_places and (not places.any() or not np.isin(stored.values, self._known).all()):
                return np.asarray(by_place[places])
        return self.decode(stored, source)

    def decode(self, stored: Stored, source: object) -> np.ndarray:
        values = stored.values
        labels: np.ndarray
        if stored.coloured != self.colours:
            labels = np.full(values.shape, _UNKNOWN, np.int32)
        elif self.colours:
            slots = np.searchsorted(self._known, values).clip(max=len(self._known) - 1)
            labels = np.where(self._known[slots] == values, self._lookup[slots], _UNKNOWN)
        elif values.dtype == np.uint8 and len(self.names) < 128:  # several times quicker than `take`
            translated = values.tobytes().translate(self._lookup[:256].astype(np.int8).tobytes())
            labels = np.frombuffer(translated, np.int8).reshape(values.shape)
        elif values.dtype.kind == "u" and values.itemsize <= 2:
            labels = self._lookup.take(values)
        else:
            wide = values.astype(np.int64)
            labels = self._lookup.take(np.where((wide < -1) | (wide > MAX_VALUE), MAX_VALUE + 1, wide))
        if stored.lossy or labels.min() == _UNKNOWN:
            raise InputError(self._complaint(stored, labels == _UNKNOWN, source))
        return np.asarray(labels, np.int32)

    def _complaint(self, stored: Stored, unknown: np.ndarray, source: object) -> str:
        faulty = stored.values[unknown] if unknown.any() else stored.values
        values, counts = np.unique(faulty, return_counts=True)
        kind, show = ("colour", colour_text) if stored.coloured else ("value", str)
        order = np.argsort(-counts, kind="stable")
        facts = (f"{kind} {show(int(values[i]))} in {counts[i]:,} pixels" for i in order)
        held = listed(facts, 3, quoted=False)
        if stored.lossy:
            return f"{source} is a JPEG, which alters a mask's values: it holds {held}. Export masks as PNG."
        if stored.coloured and not self.colours:
            shifts = {"red": 16, "green": 8, "blue": 0}
            used = [name for name, shift in shifts.items() if (values >> shift & 255).any()]
            return (
                f"{source} holds {held}, with no colour table. Add colors.txt: `red green blue name` a line. "
                f"If one channel holds the ids, say so in dataset.yaml: `channel: {used[0]}`."
            )
        message = f"{source} holds {held}, which {self.origin} lacks."
        if self.colours:
            return message
        low, high = min(self._ids), max(self._ids)
        message += f" Its ids run from {low} to {high}."
        if low == 1 and values[0] == 0:
            message += " Add `0 background` or `0 void`, or number it from 0 if the masks count from 0."
        elif low == 0 and values.tolist() == [high + 1]:
            message += " If the masks count from 1, list `background` or `void` first."
        return message
