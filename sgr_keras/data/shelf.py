"""Arrays that are kept for later: in memory while they are few, and then on disk."""

import math
import shutil
import tempfile
import threading
import weakref
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sgr_keras.errors import InputError

_SPARE_DISK_BYTES = 256 * 2**20


class _OnDisk(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


class Shelf:
    """Safe to use from several threads. Its file has no name, so even a killed process leaves nothing."""

    def __init__(self, memory_bytes: int) -> None:
        self._room = memory_bytes
        self._items: dict[Hashable, list[np.ndarray | _OnDisk]] = {}
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._items

    def put(self, key: Hashable, arrays: Sequence[np.ndarray]) -> None:
        """Raises `NoRoom` if the disk is nearly full."""
        size = sum(array.nbytes for array in arrays)
        with self._lock:
            if size <= self._room:
                self._room -= size
                self._items[key] = [np.array(array) for array in arrays]
                return
            check_room(Path(tempfile.gettempdir()), size)
            stored = [self._append(array) for array in arrays]
            self._file.flush()
            self._items[key] = stored

    def get(self, key: Hashable) -> list[np.ndarray]:
        """Those on disk are mapped, so a crop reads only its rows, and the process stays small."""
        return [self._mapped(item) if isinstance(item, _OnDisk) else item for item in self._items[key]]

    def _append(self, array: np.ndarray) -> np.ndarray | _OnDisk:
        if math.prod(array.shape) <= 1:
            return array
        offset = self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(array).data)
        return _OnDisk(offset, array.shape, array.dtype)

    def _mapped(self, item: _OnDisk) -> np.ndarray:
        with self._lock:  # Mapping moves the file's position.
            return np.asarray(np.memmap(self._file, item.dtype, "r", item.offset, item.shape))


class NoRoom(InputError):
    """A disk is too full for what should be kept on it."""


def check_room(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed + _SPARE_DISK_BYTES > free:
        raise NoRoom(
            f"Cached features need {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Free some space, or use fewer views or a smaller size."
        )
