"""The folder that `sgr predict` writes. Nothing in it is replaced but the same photo's earlier result."""

import csv
import hashlib
import io
import itertools
import os
import zlib
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock
from PIL import Image

from sgr_keras.data import resize_image, resize_mask
from sgr_keras.data.colours import Colours, distinct_colours
from sgr_keras.data.drafting import DraftFolder
from sgr_keras.data.drafts import MARK, pixel_digest
from sgr_keras.data.images import opened
from sgr_keras.data.mask_files import as_rgb, encode_mask
from sgr_keras.data.pairing import fold
from sgr_keras.errors import InputError
from sgr_keras.files import atomic_path, read_text, write_text
from sgr_keras.inference import Prediction
from sgr_keras.preprocessing.tiles import scaled
from sgr_keras.reports.overlay import tinted, with_legend
from sgr_keras.reports.text import csv_cell, printable

TABLE = "predictions.csv"
HEADER = ["photo", "mask", "id", "class", "share", "probability"]
OVERLAY_SUFFIX = ".overlay.jpg"
LONGEST_OVERLAY_SIDE = 2048
_LOCK = ".predictions-lock"
_LONGEST_FILE_NAME = 255  # bytes
_STAMP = "sgr-keras prediction 1"  # The 1 is the format's version.
# Writing a small photo's results takes longer than predicting them, so threads do it meanwhile.
# Large photos go one at a time, to bound memory.
_WRITERS, _LARGE_PHOTO_PIXELS = 3, 4_000_000

Tags = Sequence[str] | None


class PredictionFolder:
    """Masks and overlays, each stamped with the photo that it came from, and one table of all the answers.

    Several processes may fill one folder: each takes a lock to put a mask in place, and to add to the table.
    """

    def __init__(self, path: Path, overlays: bool = True, colours: Colours | None = None) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Predictions need a folder.")
        _earlier_rows(path / TABLE)  # Refuses someone else's table before any work is done.
        self.path, self._overlays, self._colours = path, overlays, colours or {}
        self.kept: list[Path] = []  # photos whose labels someone has edited
        self._palettes: dict[tuple[str, ...], np.ndarray] = {}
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

    def wants(self, photo: Path, stem: Path) -> bool:
        """False for a photo whose result would not be written."""
        return True

    def add(
        self, photo: Path, stem: Path, pixels: np.ndarray, prediction: Prediction, tags: Tags = None
    ) -> None:
        """Writes a photo's mask and overlay under the name `stem`, with a number if that is taken."""
        # The writers finish in any order, so the place in the table and the name are chosen here.
        self._rows[photo] = []
        self._reserve(photo, stem)
        self._writing.append(self._writers.submit(self._write, photo, stem, pixels, prediction, tags))
        self._wait(until_left=_WRITERS if prediction.ids.size < _LARGE_PHOTO_PIXELS else 0)

    def add_rows(self, photo: Path, prediction: Prediction, mask: str = "") -> None:
        """Lists a photo's classes in the table."""
        rows = (
            (photo, mask, id, prediction.names[id], "" if share is None else f"{share:.6f}", f"{chance:.4f}")
            for id, chance, share in prediction.findings
        )
        self._rows[photo] = [[csv_cell(printable(str(cell))) for cell in row] for row in rows]

    def _reserve(self, photo: Path, stem: Path) -> None:
        self._free_paths(photo, stem)

    def _write(self, photo: Path, stem: Path, pixels: np.ndarray, prediction: Prediction, tags: Tags) -> None:
        ids, names = prediction.ids, prediction.names
        stamp, mark = _stamp(photo, Image.fromarray(ids)), MARK + pixel_digest(ids, names)
        png = encode_mask(ids, self._palette(names), names, comment=stamp, origin=mark)
        with self._lock:
            mask_path, overlay_path = self._free_paths(photo, stem)  # Another process may have come first.
            with atomic_path(mask_path) as draft:
                draft.write_bytes(png)
        self.add_rows(photo, prediction, mask_path.relative_to(self.path).as_posix())
        if mask_path.stem != stem.name:
            self.renamed[photo] = mask_path
        self._write_overlay(overlay_path, photo, pixels, prediction)

    def _write_overlay(self, path: Path, photo: Path, pixels: np.ndarray, prediction: Prediction) -> None:
        if self._overlays:
            overlay = _overlay(pixels, prediction.ids, prediction.names, self._palette(prediction.names))
            with atomic_path(path) as draft:
                overlay.save(draft, quality=90, comment=_stamp(photo))
        else:
            path.unlink(missing_ok=True)  # It would show the earlier mask.

    def _palette(self, names: tuple[str, ...]) -> np.ndarray:
        if names not in self._palettes:
            self._palettes[names] = as_rgb(distinct_colours(names, self._colours))
        return self._palettes[names]

    def _wait(self, until_left: int) -> None:
        while len(self._writing) > until_left:
            self._writing.popleft().result()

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
        return _replaceable(path, photo) and self._claims.setdefault(fold(str(path)), photo) == photo

    def _fitted(self, stem: Path, ending: str) -> Path:
        """The path for `stem`, which is cut short if the name would be too long for a file."""
        name = stem.name
        while len(os.fsencode(name + ending)) > _LONGEST_FILE_NAME:
            name = name[:-1]
        return self.path / stem.parent / (name + ending)


class DraftedFolder(PredictionFolder):
    """Predictions whose masks are the labels of `drafts`."""

    def __init__(self, drafts: DraftFolder, overlays: bool = True) -> None:
        super().__init__(drafts.folder, overlays, drafts.colours)
        self._drafts = drafts
        self._names: dict[Path, str] = {}

    def wants(self, photo: Path, stem: Path) -> bool:
        self._reserve(photo, stem)
        if not (is_free := self._drafts.may_write(photo, self._names[photo])):
            self.kept.append(photo)
        return is_free

    def _reserve(self, photo: Path, stem: Path) -> None:
        self._names[photo] = self._drafts.name_for(photo, stem)

    def _write(self, photo: Path, stem: Path, pixels: np.ndarray, prediction: Prediction, tags: Tags) -> None:
        name = self._names[photo]
        if not self._drafts.write(photo, name, prediction.ids, tags):
            self.kept.append(photo)
            return
        file = self._drafts.layout.file(name)
        self.add_rows(photo, prediction, file)
        if name != stem.as_posix():
            self.renamed[photo] = self.path / file if file else Path(name + photo.suffix)
        overlay = self.path / "overlays" / (name + OVERLAY_SUFFIX)
        if not overlay.exists() or is_prediction(overlay):
            self._write_overlay(overlay, photo, pixels, prediction)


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


def is_prediction(path: Path) -> bool:
    if not path.name.endswith((".png", OVERLAY_SUFFIX)):
        return False
    with suppress(InputError), opened(path) as picture:
        return _comment(picture).startswith(_STAMP)
    return False


def _replaceable(path: Path, photo: Path) -> bool:
    if not os.path.lexists(path):
        return True
    with suppress(InputError), opened(path) as picture:
        # A mask that someone has corrected since is theirs, even if their editor kept the comment.
        return _comment(picture) == _stamp(photo, picture if picture.format == "PNG" else None)
    return False


def _stamp(photo: Path, mask: Image.Image | None = None) -> str:
    source = hashlib.sha256(os.fsencode(photo.resolve())).hexdigest()[:16]
    return f"{_STAMP} {source} {zlib.crc32(mask.tobytes()) if mask else 0:08x}"


def _comment(picture: Image.Image) -> str:
    comment = picture.info.get("comment", "")
    return comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)


def _overlay(
    pixels: np.ndarray, mask: np.ndarray, names: tuple[str, ...], colours: np.ndarray
) -> Image.Image:
    if (scale := LONGEST_OVERLAY_SIDE / max(mask.shape)) < 1:
        size = scaled(mask.shape, scale)
        pixels, mask = resize_image(pixels, size), resize_mask(mask, size)
    return Image.fromarray(with_legend(tinted(pixels, mask, names, colours), mask, names, colours))
