"""The folder that `sgr predict` writes. Nothing in it is replaced but the same photo's earlier result."""

import csv
import hashlib
import io
import itertools
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from filelock import FileLock
from PIL import Image

from sgr_keras import inference
from sgr_keras.console import progress_bar
from sgr_keras.data import resize_image, resize_mask
from sgr_keras.data.images import opened
from sgr_keras.data.listing import Listing
from sgr_keras.data.mask_files import encode_mask
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, atomic_path, read_text, write_text
from sgr_keras.inference import Prediction
from sgr_keras.reports.overlay import tinted, with_legend
from sgr_keras.reports.text import csv_cell, file_key, printable

TABLE = "predictions.csv"
HEADER = ["photo", "mask", "id", "class", "share", "probability"]
OVERLAY_SUFFIX = ".overlay.jpg"
LONGEST_OVERLAY_SIDE = 2048
RANKED_CLASSES = 5
_LOCK = ".predictions-lock"
_LONGEST_FILE_NAME = 255  # bytes
_STAMP = "sgr-keras prediction 1"  # The 1 is the format's version.
# Writing a small photo's results takes longer than predicting them, so threads do it meanwhile.
# Large photos go one at a time, to bound memory.
_WRITERS, _LARGE_PHOTO_PIXELS = 3, 4_000_000

Rows = Iterable[tuple[object, ...]]


class Summary(NamedTuple):
    table: Path
    predicted: int
    failures: list[str]
    renamed: dict[Path, Path]  # The mask of each photo whose own name was taken.


def predict_photos(
    model: PathLike,
    images: Iterable[Path],
    folder: Path,
    *,
    overlays: bool = True,
    on_photo: Callable[[Path, Prediction], None] | None = None,
    **settings: Any,
) -> Summary:
    """Does what `sgr predict` does. A photo that cannot be read does not stop the others.

    Args:
        model: A run folder, a .keras or .tflite file, or a SavedModel.
        images: Photos, or folders of photos.
        folder: Where the masks, the overlays and the table go.
        overlays: Whether to draw each mask over its photo too.
        on_photo: Called with each photo and its prediction.
        settings: As for `load_predictor`.

    Returns:
        What was written, and what could not be read.
    """
    # Mistakes in the arguments are found before the wait for TensorFlow.
    model = inference.locate_model(model)
    results = PredictionFolder(folder, overlays)
    photos = find_photos(images)
    predictor = inference.load_predictor(model, **settings)
    failures = []
    with results, progress_bar("Predicting", len(photos)) as advance:
        for photo, stem in photos.items():
            advance(1)
            try:
                pixels = predictor.read(photo)
            except InputError as error:
                failures.append(str(error))
                continue
            prediction = predictor.predict(pixels)
            results.add(photo, stem, pixels, prediction)
            if on_photo:
                on_photo(photo, prediction)
    return Summary(folder / TABLE, len(photos) - len(failures), failures, results.renamed)


class PredictionFolder:
    """Masks and overlays, each stamped with the photo that it came from, and one table of all the answers.

    Several processes may fill one folder: each takes a lock to put a mask in place, and to add to the table.
    """

    def __init__(self, path: Path, overlays: bool = True) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Predictions need a folder.")
        _earlier_rows(path / TABLE)  # Refuses someone else's table before any work is done.
        self.path, self._overlays = path, overlays
        self.renamed: dict[Path, Path] = {}
        self._rows: dict[Path, list[list[str]]] = {}
        self._claims: dict[str, Path] = {}
        self._lock = FileLock(path / _LOCK)
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._writing: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Finishes the pictures and writes the table, also after Ctrl-C, SIGTERM or an error."""
        try:
            self._wait(until_left=0)
        finally:
            self._writers.shutdown()
            self._write_table()

    def add(self, photo: Path, stem: Path, pixels: np.ndarray, prediction: Prediction) -> None:
        """Lists a photo's classes, or writes `stem`.png and its overlay, with a number if that is taken."""
        if prediction.probabilities is not None:
            self._set_rows(photo, _ranked_rows(prediction, prediction.probabilities))
            return
        # The writers finish in any order, so the place in the table and the name are chosen here.
        self._rows[photo] = []
        self._free_paths(photo, stem)
        self._writing.append(self._writers.submit(self._write, photo, stem, pixels, prediction))
        self._wait(until_left=_WRITERS if prediction.ids.size < _LARGE_PHOTO_PIXELS else 0)

    def _wait(self, until_left: int) -> None:
        while len(self._writing) > until_left:
            self._writing.popleft().result()

    def _write(self, photo: Path, stem: Path, pixels: np.ndarray, prediction: Prediction) -> None:
        png, shares = _mask_png(photo, prediction.ids), _share_rows(prediction)
        with self._lock:
            mask_path, overlay_path = self._free_paths(photo, stem)  # Another process may have come first.
            with atomic_path(mask_path) as draft:
                draft.write_bytes(png)
        name = mask_path.relative_to(self.path).as_posix()
        self._set_rows(photo, [(name, *row) for row in shares])
        if mask_path.stem != stem.name:
            self.renamed[photo] = mask_path
        if self._overlays:
            overlay = _overlay(pixels, prediction.ids, prediction.names)
            with atomic_path(overlay_path) as draft:
                overlay.save(draft, quality=90, comment=_stamp(photo))
        else:
            overlay_path.unlink(missing_ok=True)  # It would show the earlier mask.

    def _set_rows(self, photo: Path, rows: Rows) -> None:
        self._rows[photo] = [[csv_cell(printable(str(cell))) for cell in (photo, *row)] for row in rows]

    def _write_table(self) -> None:
        new = {_row_key(rows[0]): rows for rows in self._rows.values() if rows}
        if not new:
            return
        with self._lock:
            earlier: dict[str, list[list[str]]] = {}
            for row in _earlier_rows(self.path / TABLE):
                earlier.setdefault(_row_key(row), []).append(row)
            text = io.StringIO()
            rows = itertools.chain([HEADER], *(earlier | new).values())
            csv.writer(text, lineterminator="\n").writerows(rows)
            write_text(self.path / TABLE, text.getvalue())

    def _free_paths(self, photo: Path, stem: Path) -> tuple[Path, Path]:
        for number in itertools.count(1):
            mark = f"-{number}" if number > 1 else ""
            paths = self._fitted(stem, f"{mark}.png"), self._fitted(stem, f"{mark}{OVERLAY_SUFFIX}")
            if all(self._claim(path, photo) for path in paths):
                break
        return paths

    def _claim(self, path: Path, photo: Path) -> bool:
        return _replaceable(path, photo) and self._claims.setdefault(file_key(str(path)), photo) == photo

    def _fitted(self, stem: Path, ending: str) -> Path:
        """The path for `stem`, which is cut short if the name would be too long for a file."""
        name = stem.name
        while len(os.fsencode(name + ending)) > _LONGEST_FILE_NAME:
            name = name[:-1]
        return self.path / stem.parent / (name + ending)


def _ranked_rows(prediction: Prediction, probabilities: np.ndarray) -> Rows:
    """A classifier's answer, then the runners-up."""
    ranking = np.argsort(-probabilities, kind="stable")[:RANKED_CLASSES].tolist()
    ids = list(dict.fromkeys([int(prediction.ids), *ranking]))[:RANKED_CLASSES]
    return [("", i, prediction.names[i], "", f"{probabilities[i]:.4f}") for i in ids]


def _share_rows(prediction: Prediction) -> Rows:
    mask, names = prediction.ids, prediction.names
    bands = np.array_split(mask, 16)  # bincount makes a 64-bit copy of what it counts.
    shares = np.sum([np.bincount(band.ravel(), minlength=len(names)) for band in bands], axis=0) / mask.size
    ids = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    return [(i, names[i], f"{shares[i]:.6f}", "") for i in ids]


def _mask_png(photo: Path, mask: np.ndarray) -> bytes:
    return encode_mask(mask, _stamp(photo, Image.fromarray(mask)))


def _row_key(row: list[str]) -> str:
    photo, mask, *_ = row
    return mask or photo


def _earlier_rows(table: Path) -> list[list[str]]:
    if not table.exists():
        return []
    with suppress(csv.Error):
        rows = [row for row in csv.reader(io.StringIO(read_text(table))) if row]
        if rows[:1] == [HEADER] and all(len(row) == len(HEADER) for row in rows):
            return rows[1:]
    raise InputError(f"{table} is not as `sgr predict` wrote it. Move it, or choose another folder.")


def find_photos(paths: Iterable[Path]) -> dict[Path, Path]:
    """Each photo once, with the relative path, less the suffix, that its results should have."""
    photos: dict[Path, tuple[Path, Path]] = {}
    for path in paths:
        if path.is_dir():
            found = [
                (path / file, Path(file)) for file in Listing(path).pictures if not _is_ours(path / file)
            ]
            if not found:
                raise InputError(f"{path} holds no photos.")
        elif path.exists():
            found = [(path, Path(path.name))]
        else:
            raise InputError(f"There is no photo or folder at {path}.")
        for photo, relative in found:
            photos.setdefault(photo.absolute(), (photo, relative.with_suffix("")))
    return dict(photos.values())


def _is_ours(path: Path) -> bool:
    if not path.name.endswith((".png", OVERLAY_SUFFIX)):
        return False
    try:
        with opened(path) as picture:
            return _comment(picture).startswith(_STAMP)
    except InputError:
        return False


def _replaceable(path: Path, photo: Path) -> bool:
    if not os.path.lexists(path):
        return True
    try:
        with opened(path) as picture:
            # A mask that someone has corrected since is theirs, even if their editor kept the comment.
            return _comment(picture) == _stamp(photo, picture if picture.format == "PNG" else None)
    except InputError:
        return False


def _stamp(photo: Path, mask: Image.Image | None = None) -> str:
    source = hashlib.sha256(os.fsencode(photo.resolve())).hexdigest()[:16]
    return f"{_STAMP} {source} {zlib.crc32(mask.tobytes()) if mask else 0:08x}"


def _comment(picture: Image.Image) -> str:
    comment = picture.info.get("comment", "")
    return comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)


def _overlay(pixels: np.ndarray, mask: np.ndarray, names: tuple[str, ...]) -> Image.Image:
    if (scale := LONGEST_OVERLAY_SIDE / max(mask.shape)) < 1:
        size = max(1, round(mask.shape[0] * scale)), max(1, round(mask.shape[1] * scale))
        pixels, mask = resize_image(pixels, size), resize_mask(mask, size)
    return Image.fromarray(with_legend(tinted(pixels, mask, names), mask, names))
