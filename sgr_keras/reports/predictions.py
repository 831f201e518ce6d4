"""The folder that `sgr predict` writes. Nothing in it is replaced but the same photo's earlier result."""

import csv
import hashlib
import io
import itertools
import os
import zlib
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, PngImagePlugin

from sgr_keras.data import resize_image, resize_mask
from sgr_keras.data.images import opened
from sgr_keras.data.listing import Listing
from sgr_keras.errors import InputError
from sgr_keras.files import atomic_path, read_text, write_text
from sgr_keras.inference import Prediction
from sgr_keras.reports.overlay import blend, palette, with_legend
from sgr_keras.reports.text import csv_cell, file_key, printable

TABLE = "predictions.csv"
HEADER = ["photo", "mask", "id", "class", "share", "probability"]
OVERLAY_SUFFIX = ".overlay.jpg"
LONGEST_OVERLAY_SIDE = 2048
RANKED_CLASSES = 5
_STAMP = "sgr-keras prediction 1"  # The 1 is the format's version.
# Writing a small photo's results takes longer than predicting them, so threads do it meanwhile.
# Large photos go one at a time, to bound memory.
_WRITERS, _LARGE_PHOTO_PIXELS = 3, 4_000_000

Rows = Iterable[tuple[object, ...]]


class PredictionFolder:
    """Masks and overlays, each stamped with the photo that it came from, and one table of all the answers."""

    def __init__(self, path: Path, overlays: bool = True) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Predictions need a folder.")
        self.path, self._overlays = path, overlays
        self._rows: dict[str, list[list[str]]] = {}
        self._claimed: set[str] = set()
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._writing: deque[Future[tuple[Path, Rows]]] = deque()
        for row in _earlier_rows(path / TABLE):
            self._rows.setdefault(_row_key(row), []).append(row)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Finishes the pictures and writes the table, also after Ctrl-C or an error."""
        try:
            self._wait(until_left=0)
        finally:
            self._writers.shutdown()
            if self._rows:
                text = io.StringIO()
                csv.writer(text, lineterminator="\n").writerows(
                    itertools.chain([HEADER], *self._rows.values())
                )
                write_text(self.path / TABLE, text.getvalue())

    def add_classes(self, photo: Path, prediction: Prediction) -> None:
        """A classifier's answer, then the runners-up."""
        answer, probabilities = int(prediction.ids), prediction.probabilities
        assert probabilities is not None
        ranking = np.argsort(-probabilities, kind="stable")[:RANKED_CLASSES].tolist()
        ids = list(dict.fromkeys([answer, *ranking]))[:RANKED_CLASSES]
        self._set_rows(photo, (("", i, prediction.names[i], "", f"{probabilities[i]:.4f}") for i in ids))

    def add_mask(self, photo: Path, stem: Path, pixels: np.ndarray, prediction: Prediction) -> Path:
        """Writes `stem`.png and its overlay, under a numbered name if that one is taken. Returns the mask."""
        mask_path, overlay_path = self._free_paths(photo, stem)
        self._writing.append(
            self._writers.submit(self._write, photo, mask_path, overlay_path, pixels, prediction)
        )
        self._wait(until_left=_WRITERS if prediction.ids.size < _LARGE_PHOTO_PIXELS else 0)
        return mask_path

    def _wait(self, until_left: int) -> None:
        while len(self._writing) > until_left:
            self._set_rows(*self._writing.popleft().result())

    def _write(
        self, photo: Path, mask_path: Path, overlay_path: Path, pixels: np.ndarray, prediction: Prediction
    ) -> tuple[Path, Rows]:
        mask, names = prediction.ids, prediction.names
        picture, text = Image.fromarray(mask), PngImagePlugin.PngInfo()
        if mask.dtype == np.uint8:  # More than 256 ids need a 16-bit PNG, which has no palette.
            picture.putpalette(palette(256).tobytes())
        text.add_text("comment", _stamp(photo, picture))
        with atomic_path(mask_path) as draft:
            picture.save(draft, pnginfo=text, compress_level=3)
        if self._overlays:
            with atomic_path(overlay_path) as draft:
                _overlay(pixels, mask, names).save(draft, quality=90, comment=_stamp(photo))
        else:
            overlay_path.unlink(missing_ok=True)  # It would show the earlier mask.

        bands = np.array_split(mask, 16)  # bincount makes a 64-bit copy of what it counts.
        counts = np.sum([np.bincount(band.ravel(), minlength=len(names)) for band in bands], axis=0)
        shares, name = counts / mask.size, mask_path.relative_to(self.path).as_posix()
        ids = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return photo, [(name, i, names[i], f"{shares[i]:.6f}", "") for i in ids]

    def _set_rows(self, photo: Path, rows: Rows) -> None:
        cells = [[csv_cell(printable(str(cell))) for cell in (photo, *row)] for row in rows]
        self._rows[_row_key(cells[0])] = cells

    def _free_paths(self, photo: Path, stem: Path) -> tuple[Path, Path]:
        for number in itertools.count(1):
            name = f"{stem}-{number}" if number > 1 else str(stem)
            paths = self.path / f"{name}.png", self.path / f"{name}{OVERLAY_SUFFIX}"
            if file_key(name) not in self._claimed and all(_replaceable(path, photo) for path in paths):
                break
        self._claimed.add(file_key(name))
        return paths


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
    return Image.fromarray(with_legend(blend(pixels, mask, len(names)), mask, names))
