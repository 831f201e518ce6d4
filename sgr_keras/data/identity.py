"""Knowing a photo by its pixels, whatever it is called and wherever it lies."""

import base64
import hashlib
from collections.abc import Iterable

import numpy as np

from sgr_keras.errors import InputError

KEY_BYTES = 8


def photo_key(pixels: np.ndarray) -> bytes:
    """A key that stands for exactly these pixels. Stored models hold such keys, so they never change.

    Args:
        pixels: A photo.

    Returns:
        Eight bytes.

    Example:
        >>> sample = sgr.data.open_dataset("photos").splits["train"][0]
        >>> sgr.data.photo_key(sgr.data.read_image("street.jpg")) == sample.key()
        True
    """
    digest = hashlib.sha256("x".join(map(str, pixels.shape)).encode())
    digest.update(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data)
    return digest.digest()[:KEY_BYTES]


class KnownPhotos:
    """An immutable set of photo keys, such as those of the photos that a model trained on.

    Args:
        keys: From `Sample.key` or `photo_key`.

    Example:
        >>> first, second, *_ = sgr.data.open_dataset("photos").splits["train"]
        >>> known = sgr.data.KnownPhotos([first.key()])
        >>> first.key() in known, second.key() in known
        (True, False)
    """

    __slots__ = ("_keys",)

    def __init__(self, keys: Iterable[bytes] = ()) -> None:
        self._keys = frozenset(keys)
        if any(len(key) != KEY_BYTES for key in self._keys):
            raise InputError(f"A photo's key must be {KEY_BYTES} bytes long.")

    def to_text(self) -> str:
        """The sorted keys in base64: about 11 characters a photo."""
        return base64.b64encode(b"".join(sorted(self._keys))).decode()

    @classmethod
    def from_text(cls, text: str) -> "KnownPhotos":
        """The inverse of `to_text`."""
        try:
            joined = base64.b64decode(text, validate=True)
            return cls(joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES))
        except (TypeError, ValueError):
            raise InputError("The record of the photos that were trained on is damaged.") from None

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __len__(self) -> int:
        return len(self._keys)

    def __or__(self, other: "KnownPhotos") -> "KnownPhotos":
        return KnownPhotos(self._keys | other._keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KnownPhotos) and self._keys == other._keys

    def __hash__(self) -> int:
        return hash(self._keys)

    def __repr__(self) -> str:
        return f"KnownPhotos({len(self):,} photos)"
