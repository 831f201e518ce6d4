"""A frozen backbone's features, kept for each view of each photo so that none is computed twice."""

import hashlib
import itertools
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import keras
import numpy as np
import tensorflow as tf

from sgr_keras.console import native_logs_hidden
from sgr_keras.data.augment import View
from sgr_keras.data.dataset import Sample
from sgr_keras.data.loading import load_photo
from sgr_keras.data.shelf import Shelf, check_room
from sgr_keras.errors import InputError, check_choice
from sgr_keras.files import PathLike
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import Preprocessing, Tile
from sgr_keras.preprocessing.photos import Placement

FeatureType = Literal["float16", "float32"]
MEMORY_BYTES = 512 * 2**20
_VERSION = 2
_PIXELS_A_BATCH = 400_000


class Job(NamedTuple):
    """A photo, and the views of it whose features are wanted."""

    sample: Sample
    digest: bytes  # from `photo_digest`
    views: Sequence[View | Tile]

    def keys(self) -> list[str]:
        return [
            hashlib.sha256(self.digest + ascii(_look(view)).encode()).hexdigest()[:32] for view in self.views
        ]


def _look(view: View | Tile) -> object:
    """What decides the pixels. A photo's only tile is the same as its plain view."""
    if isinstance(view, View):
        return view.placement, view.tones
    return (Placement(view.size, view.shown), None) if view.is_whole else view


def photo_digest(sample: Sample) -> bytes:
    photo = sample.photo
    content = (
        ascii(photo.shape).encode() + photo.tobytes() if isinstance(photo, np.ndarray) else photo.read_bytes()
    )
    return hashlib.sha256(content).digest()


class FeatureStore:
    """Features are files in `folder`, which other processes reuse, or without one they go on `shelf`."""

    def __init__(
        self,
        backbone: keras.Model,
        preprocessing: Preprocessing,
        dtype: FeatureType = "float16",
        folder: PathLike | None = None,
        shelf: Shelf | None = None,
    ) -> None:
        check_choice("dtype", dtype, get_args(FeatureType))
        assert preprocessing.size
        self.preprocessing, self._size, kind = preprocessing, preprocessing.size, tf.as_dtype(dtype)

        @tf.function(input_signature=[tf.TensorSpec((None, *self._size, 3), tf.uint8)], autograph=False)
        def run(images: tf.Tensor) -> list[tf.Tensor]:
            maps = tf.nest.flatten(backbone(tf.cast(images, tf.float32), training=False))
            return [tf.cast(tf.clip_by_value(x, kind.min, kind.max), kind) for x in maps]

        self._is_exact = dtype == "float32"
        self._run = run.get_concrete_function()
        noise = np.random.default_rng(0).integers(0, 256, (1, *self._size, 3), np.uint8)
        with native_logs_hidden():  # oneDNN reports its first float16 as an error, and then handles it.
            probe = [x.numpy()[0] for x in self._run(tf.constant(noise))]
        self.layout = [(x.shape, x.dtype) for x in probe]
        self._row_bytes = sum(x.nbytes for x in probe)
        self._shelf, self._folder = shelf or Shelf(MEMORY_BYTES), Path(folder) if folder else None
        digest = hashlib.sha256(ascii((_VERSION, self._size, preprocessing.white, self.layout)).encode())
        for weight in backbone.weights:
            digest.update(np.ascontiguousarray(weight.numpy()).data)
        # Equal weights can sit in different networks, so their answers to the noise are compared too.
        for number in itertools.count():
            self._name = f"features-{digest.hexdigest()[:24]}-{number}"
            if not self._has("probe"):
                self._put("probe", probe)
            if all(map(_are_close, self.read(["probe"]), probe)):
                break

    def fill(self, jobs: Sequence[Job], progress: Callable[[int], object] = lambda count: None) -> None:
        """Computes the features that are missing. `progress` is told how many more views are done."""
        missing, promised = [], set[str]()
        for job in jobs:
            views = dict(zip(job.keys(), job.views, strict=True))
            wanted = {key: view for key, view in views.items() if key not in promised and not self._has(key)}
            if wanted:
                missing.append((job.sample, wanted))
                promised.update(wanted)
        if self._folder or len(promised) * self._row_bytes > MEMORY_BYTES:
            check_room(self._folder or Path(tempfile.gettempdir()), len(promised) * self._row_bytes)
        progress(sum(len(job.views) for job in jobs) - len(promised))
        inputs = itertools.chain.from_iterable(in_parallel(lambda item: self._inputs(*item), missing))
        batch_size = min(64, max(1, _PIXELS_A_BATCH // math.prod(self._size)))
        while batch := dict(itertools.islice(inputs, batch_size)):
            maps = [x.numpy() for x in self._run(tf.constant(np.stack(list(batch.values()))))]
            for row, key in enumerate(batch):
                self._put(key, [x[row] for x in maps])
            progress(len(batch))

    def read(self, keys: Sequence[str]) -> list[np.ndarray]:
        """An array for each of the backbone's outputs, with a row for each key."""
        arrays = [_aligned((len(keys), *shape), dtype) for shape, dtype in self.layout]
        for row, key in enumerate(keys):
            if not self._folder:
                for array, stored in zip(arrays, self._shelf.get((self._name, key)), strict=True):
                    array[row] = stored
                continue
            with (self._folder / self._name / key).open("rb", buffering=0) as file:
                if sum(file.readinto(array[row : row + 1].data) for array in arrays) != self._row_bytes:
                    raise InputError(f"The cached features in {file.name} were cut short. Run again.")
        return arrays

    def in_order(self, keys: Sequence[str], batch_size: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches in float32."""
        for start in range(0, len(keys), batch_size):
            maps = self.read(keys[start : start + batch_size])
            yield tuple(tf.cast(tf.constant(x), tf.float32).numpy() for x in maps)  # NumPy's cast is slow.

    def _inputs(self, sample: Sample, views: dict[str, View | Tile]) -> list[tuple[str, np.ndarray]]:
        # Validation must give what `sgr evaluate` gives, and windows count the photo's own pixels.
        is_exact = self._is_exact or any(
            isinstance(view, Tile) and not view.is_whole for view in views.values()
        )
        photo = sample.image() if is_exact else load_photo(sample, self.preprocessing)[0]
        return [(key, view.pixels(photo)) for key, view in views.items()]

    def _has(self, key: str) -> bool:
        if not self._folder:
            return (self._name, key) in self._shelf
        path = self._folder / self._name / key
        return path.is_file() and path.stat().st_size == self._row_bytes

    def _put(self, key: str, maps: Sequence[np.ndarray]) -> None:
        if not self._folder:
            self._shelf.put((self._name, key), maps)
            return
        path = self._folder / self._name / key
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".partial-{os.getpid()}")
        draft.write_bytes(b"".join(x.tobytes() for x in maps))
        draft.replace(path)


def _are_close(old: np.ndarray, new: np.ndarray) -> bool:
    return np.allclose(old, new, rtol=0.01, atol=0.002 * float(np.abs(new).max()))


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array on a 64-byte boundary, which TensorFlow takes without copying."""
    size = math.prod(shape) * dtype.itemsize
    spare = np.empty(size + 64, np.uint8)
    start = -spare.ctypes.data % 64
    return spare[start : start + size].view(dtype).reshape(shape)
