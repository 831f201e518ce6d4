"""A contact sheet: a data set's photos with their labels drawn on, to show that they were read rightly."""

import math
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageDraw

from sgr_keras import tasks
from sgr_keras.data import IGNORE, Sample, Summary
from sgr_keras.data.images import opened
from sgr_keras.data.own_output import SHEET_STAMP
from sgr_keras.errors import InputError
from sgr_keras.files import atomic_path
from sgr_keras.preprocessing import resize_image, resize_mask
from sgr_keras.preprocessing.tiles import scaled
from sgr_keras.reports.overlay import legend_font, tinted, with_legend
from sgr_keras.reports.text import printable

_UNMASKED = "no mask"
_GAP, _CAPTION = 6, 20
# The longer side of a tile, the columns, and the most tiles.
_GRIDS = {"segmentation": (320, 4, 12), "classification": (150, 8, 40)}


class _Tile(NamedTuple):
    split: str
    picture: np.ndarray
    label: np.ndarray
    caption: str


def check_sheet_path(path: Path) -> None:
    """An earlier sheet may be replaced, and nothing else."""
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"The contact sheet's name must end in .jpg or .png; got {path}.")
    if path.exists():
        with suppress(InputError), opened(path) as picture:
            if picture.getexif().get(ExifTags.Base.Software) == SHEET_STAMP:
                return
        raise InputError(f"{path} exists and is not a contact sheet. Choose another name.")


def save_contact_sheet(summary: Summary, path: Path | None) -> Path | None:
    """Where the sheet was saved, or None if no sample could be read."""
    sheet = contact_sheet(summary)
    if sheet is None:
        return None
    path = path or Path(tempfile.mkdtemp(prefix="sgr-inspect-")) / "sheet.jpg"
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = SHEET_STAMP
    with atomic_path(path) as draft:
        Image.fromarray(sheet).save(draft, exif=exif, quality=90, compress_level=1)
    return path


def contact_sheet(summary: Summary) -> np.ndarray | None:
    """Photos from every split, evenly spaced. Ignored pixels are hatched."""
    dataset = summary.dataset
    side, columns, most = _GRIDS[dataset.task]
    groups = {name: found for name, found in {**dataset.splits, _UNMASKED: dataset.unmasked}.items() if found}
    tiles: list[_Tile] = []
    for number, (split, samples) in enumerate(sorted(groups.items(), key=lambda item: len(item[1]))):
        count = min(len(samples), (most - len(tiles)) // (len(groups) - number))
        for index in np.linspace(0, len(samples) - 1, count).astype(int):
            with suppress(InputError):  # the summary lists it
                tiles.append(_tile(samples[index], split, side, dataset.class_names))
    if not tiles:
        return None
    tiles.sort(key=lambda tile: list(groups).index(tile.split))

    width = max(side // 2, *(tile.picture.shape[1] for tile in tiles)) + _GAP
    height = max(tile.picture.shape[0] for tile in tiles) + _CAPTION + _GAP
    columns = min(columns, len(tiles))
    rows = math.ceil(len(tiles) / columns)
    canvas = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
    pen = ImageDraw.Draw(canvas)
    for number, (split, picture, _, name) in enumerate(tiles):
        x, y = _GAP + number % columns * width, _GAP + number // columns * height
        canvas.paste(Image.fromarray(picture), (x, y))
        caption = printable(f"{split}: {name}", 60)
        font = legend_font(12, caption)
        while font.getlength(caption) > width - _GAP:
            caption = printable(caption, len(caption) - 1)
        pen.text((x, y + picture.shape[0] + 3), caption, "black", font)
    if not tasks.named(dataset.task).has_masks or not dataset.splits:
        return np.asarray(canvas)
    labels = np.concatenate([tile.label.ravel() for tile in tiles])
    return with_legend(np.asarray(canvas), labels, dataset.class_names)


def _tile(sample: Sample, split: str, side: int, names: Sequence[str]) -> _Tile:
    file_name = sample.name.rpartition("/")[2]
    image, full_size = sample.reduced_image((side, side))
    height, width = scaled(full_size, side / max(full_size))
    image = resize_image(image, (height, width))
    if split == _UNMASKED:
        return _Tile(split, image, np.array(IGNORE), "; ".join(sample.tags or ()) or file_name)
    label = sample.label()
    if not tasks.of_label(label).has_masks:
        return _Tile(split, image, label, names[int(label)])
    label = resize_mask(label, (height, width))
    stripes = (label == IGNORE) & (np.add.outer(np.arange(height), np.arange(width)) % 6 < 2)
    picture = np.where(stripes[..., None], np.uint8(255), tinted(image, label, names))
    return _Tile(split, picture, label, file_name)
