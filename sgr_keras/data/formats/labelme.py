"""LabelMe: one JSON file of shapes for each photo."""

import base64
import math
import posixpath
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from sgr_keras.data.class_lists import is_void, read_class_list, tidy_name
from sgr_keras.data.dataset import IGNORE, Dataset, Sample, some
from sgr_keras.data.formats.annotations import checked_points, checked_size, expecting, read_json
from sgr_keras.data.images import Readable, Size, decode_photo
from sgr_keras.data.listing import Listing, place
from sgr_keras.data.masks import read_stored
from sgr_keras.errors import InputError, did_you_mean

# The sizes, in pixels, at which LabelMe's own export draws shapes that have no area.
_LINE_WIDTH, _POINT_RADIUS = 10, 5


@dataclass(frozen=True)
class _Embedded:
    """A picture kept in the JSON file as base64: the photo, or the `encoded` mask of one shape."""

    file: Path
    encoded: str | None = None

    def read_bytes(self) -> bytes:
        with expecting("LabelMe JSON", self.file):
            return base64.b64decode(self.encoded or read_json(self.file)["imageData"])

    def __str__(self) -> str:
        return f"The picture inside {self.file}"


def recognise(listing: Listing) -> bool:
    for file in listing.ending(".json")[:20]:
        with (listing.root / file).open("rb") as content:
            if b'"shapes"' in content.read(65536):
                return True
    return False


def read(listing: Listing) -> Dataset:
    pictures = set(listing.pictures)
    by_stem = defaultdict(list)
    for picture in listing.pictures:
        by_stem[picture.stem].append(picture)
    found: list[tuple[PurePosixPath, PurePosixPath | None, set[str]]] = []
    problems, unread = [], set()
    for file in listing.ending(".json"):
        try:
            document = read_json(listing.root / file)
            if not isinstance(document, dict) or "shapes" not in document:
                continue
            with expecting("LabelMe JSON", file):
                labels = {_name(shape["label"]) for shape in document["shapes"]}
                photo = _find(file, document.get("imagePath") or "", pictures, by_stem[file.stem])
            if photo is None and not document.get("imageData"):
                raise InputError(f"{file} names the photo {document.get('imagePath')}, which is missing.")
            found.append((file, photo, labels))
        except InputError as error:
            problems.append(str(error))
            unread.add(file.stem)
    if not found and not problems:
        raise InputError(f"{listing.root} has no LabelMe files: JSON with shapes.")
    used = {photo for _, photo, _ in found}
    bare = [photo for photo in listing.pictures if photo not in used and photo.stem not in unread]
    problems += [f"{photo} has no LabelMe file." for photo in bare]

    names = _class_names(listing, {label for *_, labels in found for label in labels})
    class_id = {name: number for number, name in enumerate(names)}
    splits = defaultdict(list)
    for file, photo, labels in found:
        source: Readable = listing.root / photo if photo else _Embedded(listing.root / file)
        draw = partial(_draw, listing.root / file, source, class_id)
        ids = [class_id.get(label) for label in sorted(labels)]
        sample = Sample(str(photo or file), source, draw, (listing.root / file, ids))
        splits[place(file.parts[:-1]).split or "train"].append(sample)
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold()].append(repr(name))
    warnings = [f"{some(alike)} are read as different classes." for alike in spellings.values() if alike[1:]]
    return Dataset("segmentation", "labelme", names, splits, problems, warnings)


def _name(label: str) -> str:
    name = tidy_name(label)
    return "background" if name.strip("_").casefold() == "background" else name


def _class_names(listing: Listing, labels: set[str]) -> list[str]:
    """Background first, and then the order of labels.txt if there is one, or of the alphabet."""
    names = sorted(labels)
    if listing.class_lists:
        entries = read_class_list(listing.root / listing.class_lists[0])
        names = [_name(entry.name) for entry in entries]
    return list(dict.fromkeys(["background", *(name for name in names if not is_void(name))]))


def _find(
    file: PurePosixPath, image_path: str, pictures: set[PurePosixPath], same_stem: list[PurePosixPath]
) -> PurePosixPath | None:
    """A photo of the same name beside the file comes first, since renaming both leaves `imagePath` stale."""
    named = PurePosixPath(posixpath.normpath(file.parent / image_path.replace("\\", "/")))
    beside = [photo for photo in same_stem if photo.parent == file.parent]
    if beside:
        return named if named in beside else beside[0]
    return named if named in pictures else same_stem[0] if len(same_stem) == 1 else None


def _draw(file: Path, photo: Readable, class_id: dict[str, int]) -> np.ndarray:
    """Later shapes cover earlier ones, as in LabelMe's export."""
    document = read_json(file)
    with expecting("LabelMe JSON", file):
        stated = document.get("imageHeight"), document.get("imageWidth")
        size = checked_size(*stated) if all(stated) else decode_photo(photo, (1, 1))[1]
        canvas = Image.new("I", size[::-1], 1)  # ids are drawn one higher, since Pillow takes -1 for no ink
        for shape in document["shapes"]:
            name = _name(shape["label"])
            if name not in class_id and not is_void(name):
                hint = did_you_mean(name, class_id)
                raise InputError(f"{file} has the label {name!r}, which the class list lacks.{hint}")
            _draw_shape(canvas, shape, class_id.get(name, IGNORE) + 1, size, file)
    return np.asarray(canvas, np.int32) - 1


def _draw_shape(canvas: Image.Image, shape: Any, ink: int, size: Size, file: Path) -> None:
    points = checked_points(shape["points"], size)
    kind, xy = shape.get("shape_type") or "polygon", [(x, y) for x, y in points.tolist()]
    pen = ImageDraw.Draw(canvas)
    if kind in ("polygon", "oriented_rectangle") and len(xy) > 2:
        pen.polygon(xy, fill=ink, outline=ink)
    elif kind == "rectangle" and len(xy) in (2, 4):
        pen.rectangle([*points.min(0).tolist(), *points.max(0).tolist()], fill=ink, outline=ink)
    elif kind in ("line", "linestrip") and xy:
        pen.line(xy, fill=ink, width=_LINE_WIDTH)
    elif (kind, len(xy)) in (("circle", 2), ("point", 1)):
        (x, y), radius = xy[0], math.dist(*xy) if kind == "circle" else _POINT_RADIUS
        pen.ellipse([x - radius, y - radius, x + radius, y + radius], fill=ink, outline=ink)
    elif kind == "mask" and xy and shape["mask"]:
        inside = read_stored(_Embedded(file, shape["mask"])).values != 0
        canvas.paste(ink, (int(xy[0][0]), int(xy[0][1])), Image.fromarray(inside))
    else:
        raise ValueError(f"the {shape['label']!r} is a {kind} of {len(xy)} points, which cannot be drawn")
