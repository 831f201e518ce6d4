"""LabelMe: one JSON file of shapes for each photo."""

import base64
import math
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sgr_keras.aliases import Json
from sgr_keras.data.class_lists import is_void, tidy_name
from sgr_keras.data.contents import Contents, Findings, Format, Item
from sgr_keras.data.dataset import Sample
from sgr_keras.data.description import Description, line
from sgr_keras.data.formats.annotations import checked_points, checked_size, expecting, read_json
from sgr_keras.data.images import Readable, stored_photo
from sgr_keras.data.listing import File, Files, Listing
from sgr_keras.data.masks import read_stored
from sgr_keras.data.numbering import as_classes, class_lists, described_entries, the_one_list
from sgr_keras.data.selecting import Selection, cover
from sgr_keras.data.split_rules import usual_splits
from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.graph.names import is_background
from sgr_keras.lists import listed
from sgr_keras.preprocessing import IGNORE, Size

_SHAPES = re.compile(rb'"shapes"\s*:\s*\[')
_FEWEST_POINTS = {"polygon": 3, "rectangle": 2, "circle": 2}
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


def evidence(listing: Listing, stated: Description) -> Files:
    def has_shapes(file: File) -> bool:
        return b'"shapes"' in listing.start(file, 512) or bool(_SHAPES.search(listing.start(file)))

    return list(filter(has_shapes, listing.ending(".json")))


def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
    files = Selection(draft.labels).of(listing.ending(".json"))
    stems = {file.stem for file in files}
    folders = {file.parent for file in (*files, *listing.pictures) if file.stem in stems}
    places = {picture: listing.place(picture) for picture in listing.pictures}
    likely = [
        p
        for p, where in places.items()
        if p.parent in folders or where.role == "photo" or (where.split and not where.role)
    ]
    draft = draft.filled(photos=cover(likely, listing.pictures))
    if not isinstance(draft.classes, dict) and (lists := class_lists(listing, draft, findings)):
        draft = draft.changed(classes=as_classes(the_one_list(lists)[1]))
    photos = Selection(draft.photos).of(listing.pictures)
    named = {photo.stem for photo in photos}
    embedding = [file for file in files if file.stem not in named]  # Each holds its own photo.
    return usual_splits(listing, draft, findings, [*photos, *embedding], files)


def read(listing: Listing, description: Description, findings: Findings) -> Contents:
    photos = Selection(description.photos).of(listing.pictures)
    pictures = listing.pictures_with_excluded
    known, by_stem = set(pictures), defaultdict(list)
    for picture in [*photos, *pictures[len(listing.pictures) :]]:
        by_stem[picture.stem].append(picture)
    files = Selection(description.labels).of(listing.ending(".json"))
    found: list[tuple[File, File | None, set[str]]] = []
    unread, empty, others = set(), [], set()
    for file in files:
        try:
            document = read_json(listing.root / file)
            if not isinstance(document, dict) or "shapes" not in document:
                others.add(file)
                continue
            with expecting("LabelMe JSON", file):
                shapes = list(filter(_covers_something, document["shapes"]))
                labels = {_name(shape["label"]) for shape in shapes}
                photo = _find(file, document.get("imagePath") or "", known, by_stem[file.stem])
            if photo is None and not document.get("imageData"):
                raise InputError(f"{file} names the photo {document.get('imagePath')}, which is missing.")
            if len(shapes) < len(document["shapes"]):
                empty.append(file)
            if photo not in listing.excluded:
                found.append((file, photo, labels))
        except InputError as error:
            findings.problems.append(str(error))
            unread.add(file.stem)
    if empty:
        findings.warnings.append(
            f"Shapes with too few points to draw are passed over in {listed(empty, 3, quoted=False)}."
        )

    # Background first, and then the order of the class list if there is one, or of the alphabet.
    drawn = {label for *_, labels in found for label in labels}
    stated = [entry.name for entry in described_entries(description)]
    changed = description.new_names()
    renamed_or_void = sorted(name for name in drawn if name in changed or is_void(name))
    own = list(
        dict.fromkeys(["background", *(map(_name, stated) if stated else sorted(drawn)), *renamed_or_void])
    )
    names, ids = description.renumber(own)
    inks = {name: ids.get(name, IGNORE) for name in own}
    items = []
    for file, photo, labels in found:
        source: Readable = listing.root / photo if photo else _Embedded(listing.root / file)
        draw = partial(_draw, listing.root / file, source, inks)
        sources = listing.root / file, [ids.get(label) for label in sorted(labels)]
        items.append(Item(photo or file, (file,), Sample(str(photo or file), source, draw, sources)))
    used = {item.photo for item in items}
    items += [Item(p, lacks="LabelMe file") for p in photos if p not in used and p.stem not in unread]
    _check_spellings(names, bool(description.classes), findings)
    read_files = [*(file for file in files if file not in others), *(p for p in photos if p.stem in unread)]
    return Contents(items, names, [*own, *stated], read_files)


def _check_spellings(names: list[str], listed_so: bool, findings: Findings) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold()].append(name)
    for first, *others in spellings.values():
        if others and not listed_so:
            findings.problems.append(
                f"The labels {listed([first, *others])} differ only in case. In dataset.yaml, "
                f"{line(merge={others[-1]: [first, *others[:-1]]})} joins them. To keep both, "
                "list all `classes`."
            )


def _name(label: str) -> str:
    name = tidy_name(label)
    return "background" if is_background(name) else name


def _covers_something(shape: Json) -> bool:
    """LabelMe keeps a shape that was begun and never finished."""
    return len(shape["points"]) >= _FEWEST_POINTS.get(shape.get("shape_type") or "polygon", 1)


def _find(file: File, image_path: str, pictures: set[File], same_stem: list[File]) -> File | None:
    """A photo of the same name beside the file comes first, since renaming both leaves `imagePath` stale."""
    named = File(posixpath.normpath(file.parent / image_path.replace("\\", "/")))
    beside = [photo for photo in same_stem if photo.parent == file.parent]
    if beside:
        return named if named in beside else beside[0]
    if named in pictures:
        return named
    return same_stem[0] if len(same_stem) == 1 else None


def _draw(file: Path, photo: Readable, class_id: dict[str, int]) -> np.ndarray:
    """Later shapes cover earlier ones, as in LabelMe's export."""
    document = read_json(file)
    with expecting("LabelMe JSON", file):
        stated = document.get("imageHeight"), document.get("imageWidth")
        size = checked_size(*stated) if all(stated) else stored_photo(photo, (1, 1)).size
        # Ids are drawn one higher, since Pillow takes -1 for no ink.
        canvas = Image.new("I", size[::-1], class_id["background"] + 1)
        for shape in filter(_covers_something, document["shapes"]):
            name = _name(shape["label"])
            if name not in class_id:
                hint = did_you_mean(name, class_id)
                raise InputError(
                    f"{file} has the label {name!r}, which the class list lacks.{hint} "
                    "If it is a new class, add it to `classes` in dataset.yaml, or to your labels.txt."
                )
            _draw_shape(canvas, shape, class_id[name] + 1, size, file)
    return np.asarray(canvas, np.int32) - 1


def _draw_shape(canvas: Image.Image, shape: Json, ink: int, size: Size, file: Path) -> None:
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


FORMAT = Format("LabelMe files: JSON with shapes", evidence, propose, read)
