"""A frozen backbone's features, computed once and then fed to the head."""

import hashlib
import io
import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from filelock import FileLock

from sgr_keras.data.augment import Augmentation
from sgr_keras.data.dataset import Sample, fingerprint
from sgr_keras.data.images import Size, resize_mask
from sgr_keras.data.pipeline import Schedule, load, plain, stream
from sgr_keras.errors import InputError, check_choice, check_positive_int
from sgr_keras.files import PathLike

MEMORY_BYTES = 512 * 2**20
_VERSION = 1
_PIXELS_A_BATCH = 400_000


class FeatureCache:
    """Features of each sample in several views: plain, mirrored, and then augmented.

    With a `folder`, each view is a file there, named after the data, the size and the weights, which other
    runs and processes reuse. Without one, views stay in memory up to MEMORY_BYTES, and otherwise go to
    temporary files. Masks are kept at half of `size`. `progress` is told how many more photos are done.
    """

    def __init__(
        self,
        backbone: Any,
        samples: Sequence[Sample],
        size: Size,
        *,
        views: int = 1,
        augment: Augmentation | None = None,
        seed: int = 0,
        folder: PathLike | None = None,
        dtype: str = "float16",
        progress: Callable[[int], object] | None = None,
    ) -> None:
        check_positive_int("views", views)
        check_choice("dtype", dtype, ("float16", "float32"))
        kind = tf.as_dtype(dtype)
        self._progress = progress or (lambda photos: None)
        if not samples:
            raise InputError("There are no photos to compute features of.")
        self.samples, self.size, self.views = samples, (int(size[0]), int(size[1])), views
        # Every view must give features of one shape, so crops are as large as the model's input.
        self._augment, self._seed = replace(augment or Augmentation(), crop=None), seed

        @tf.function(input_signature=[tf.TensorSpec((None, *self.size, 3), tf.uint8)], autograph=False)
        def run(images: tf.Tensor) -> list[tf.Tensor]:
            maps = tf.nest.flatten(backbone(tf.cast(images, tf.float32), training=False))
            return [tf.cast(tf.clip_by_value(x, kind.min, kind.max), kind) for x in maps]

        self._run = run.get_concrete_function()
        probe = self._compute(0, range(1))
        self._layout = [(array.shape[1:], array.dtype) for array in probe]
        self._row_bytes = sum(array.nbytes for array in probe)
        self._lock = threading.Lock()
        self._files: list[Any] = []
        weakref.finalize(self, _close, self._files)
        self.on_disk = folder is not None or self.nbytes > MEMORY_BYTES
        if folder is not None:
            digest = hashlib.sha256(ascii((_VERSION, self.size, self._layout, fingerprint(samples))).encode())
            for weight in backbone.weights:
                digest.update(np.asarray(weight.numpy()).tobytes())
            for view in range(views):
                self._files.append(
                    self._shared(view, Path(folder), digest.hexdigest()).open("rb", buffering=0)
                )
        else:
            if self.on_disk:
                _check_room(Path(tempfile.gettempdir()), self.nbytes)
            for view in range(views):
                self._files.append(tempfile.TemporaryFile() if self.on_disk else io.BytesIO())  # noqa: SIM115
                self._write(view, self._files[-1])
        del self._run, self._progress  # lets the backbone go

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def nbytes(self) -> int:
        return self._row_bytes * len(self) * self.views

    def batches(
        self, batch_size: int, seed: int = 0, start_step: int = 0, shard: tuple[int, int] = (0, 1)
    ) -> tf.data.Dataset:
        """Endless (tuple of float32 features, int32 labels), as repeatable as `pipeline.batches`."""
        schedule = Schedule(len(self), batch_size, seed, shard)
        first_view = np.random.default_rng([seed, 2]).integers(self.views, size=len(self))

        def make(step: int) -> list[np.ndarray]:
            rows = [((first_view[index] + epoch) % self.views, index) for epoch, index in schedule(step)]
            return self._read([(self._files[view], index) for view, index in rows])

        def finish(*arrays: tf.Tensor) -> Any:
            return tuple(tf.cast(x, tf.float32) for x in arrays[:-1]), tf.cast(arrays[-1], tf.int32)

        specs = [tf.TensorSpec((schedule.rows, *shape), dtype) for shape, dtype in self._layout]
        return stream(make, specs, finish, start_step)

    def in_order(self, batch_size: int) -> Iterator[tuple[np.ndarray, ...]]:
        """The plain view's float32 features, in the samples' order."""
        for start in range(0, len(self), batch_size):
            rows = [(self._files[0], index) for index in range(len(self))[start : start + batch_size]]
            yield tuple(tf.cast(tf.constant(x), tf.float32).numpy() for x in self._read(rows)[:-1])

    def _is_random(self, view: int) -> bool:
        return view > (1 if self._augment.flip else 0)

    def _compute(self, view: int, indices: range) -> list[np.ndarray]:
        images, labels = [], []
        for index in indices:
            image, label = load(self.samples[index], self.size)
            if self._is_random(view):
                rng = np.random.default_rng([self._seed, 3, view, index])
                image, label = self._augment.apply(image, label, self.size, rng)
            else:
                image, label = plain(image, label, self.size)
                if view:
                    image, label = image[:, ::-1], label[:, ::-1] if label.ndim else label
            half = (math.ceil(self.size[0] / 2), math.ceil(self.size[1] / 2))
            images.append(image)
            labels.append(resize_mask(label, half) if label.ndim else label)
        return [
            *(x.numpy() for x in self._run(tf.constant(np.stack(images)))),
            np.stack(labels).astype(np.int16),
        ]

    def _write(self, view: int, file: Any) -> None:
        step = min(64, max(1, _PIXELS_A_BATCH // math.prod(self.size)))
        for start in range(0, len(self), step):
            arrays = self._compute(view, range(len(self))[start : start + step])
            for row in range(len(arrays[0])):
                for array in arrays:
                    file.write(array[row : row + 1].data)
            self._progress(len(arrays[0]))
        file.flush()

    def _read(self, rows: list[tuple[Any, int]]) -> list[np.ndarray]:
        # Reading, unlike mapping, leaves the cached pages to the system, so the process stays small.
        arrays = [_aligned((len(rows), *shape), dtype) for shape, dtype in self._layout]
        with self._lock:
            for row, (file, index) in enumerate(rows):
                file.seek(index * self._row_bytes)
                if sum(file.readinto(array[row : row + 1].data) for array in arrays) != self._row_bytes:
                    raise InputError(f"The cached features in {file.name} were cut short. Run again.")
        return arrays

    def _shared(self, view: int, folder: Path, key: str) -> Path:
        if self._is_random(view):
            key = hashlib.sha256(ascii((key, self._augment, self._seed)).encode()).hexdigest()
        path = folder / f"features-{key[:24]}-{view}.bin"
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if self._is_current(view, path):
                self._progress(len(self))
            else:
                # One fixed name under the lock, so that a killed run's gigabytes are written over.
                draft = path.with_suffix(".partial")
                try:
                    with draft.open("wb") as file:
                        _check_room(folder, self.nbytes // self.views * (self.views - view))
                        self._write(view, file)
                        os.fsync(file.fileno())
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
        return path

    def _is_current(self, view: int, path: Path) -> bool:
        """Equal weights can sit in different networks, so one sample is computed again and compared."""
        if not path.is_file() or path.stat().st_size != self._row_bytes * len(self):
            return False
        with path.open("rb") as file:
            stored = self._read([(file, 0)])
        return all(
            np.allclose(old, new, rtol=0.01, atol=0.002 * float(np.abs(new).max()))
            for old, new in zip(stored, self._compute(view, range(1)), strict=True)
        )


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array on a 64-byte boundary, which TensorFlow takes without copying."""
    size = math.prod(shape) * dtype.itemsize
    spare = np.empty(size + 64, np.uint8)
    start = -spare.ctypes.data % 64
    return spare[start : start + size].view(dtype).reshape(shape)


def _check_room(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"Cached features need {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Free some space, or use fewer views or a smaller size."
        )


def _close(files: list[Any]) -> None:
    for file in files:
        file.close()
