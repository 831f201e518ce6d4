"""Signs of labels that no reader took, so that a folder is not mistaken for classes or for bare photos."""

import re
from collections import defaultdict
from operator import attrgetter

from sgr_keras.data.description import line
from sgr_keras.data.listing import File, Files, Listing, spread
from sgr_keras.data.masks import looks_like_a_mask
from sgr_keras.data.pairing import bare
from sgr_keras.data.selecting import cover, name_patterns
from sgr_keras.errors import InputError

_BOXES = "which do not say where an object's pixels are. Draw polygons or masks, and export those"
# A suffix, what such a file holds near its start, and what to tell its owner.
_EXPORTS = [
    (
        ".xml",
        rb"(?s)<annotations>.*<(meta|image|track)\b",
        'CVAT\'s own XML. In CVAT, export as "Segmentation mask 1.1" or "COCO 1.0"',
    ),
    (".xml", rb"<bndbox>", f"PASCAL VOC boxes, {_BOXES} as PNG masks or COCO JSON"),
    (".json", rb'"classTitle"', "Supervisely's own JSON. In Supervisely, export as COCO or as masks"),
    (".json", rb'"shape_attributes"', "VGG Image Annotator's own JSON. Export its annotations as COCO"),
    (".json", rb'"from_name"', "Label Studio's own JSON. Export polygons as COCO"),
    (".txt", rb"\A\s*\d+( +[\d.eE+-]+){4}\s*(\n|\Z)", f"YOLO boxes, {_BOXES} as YOLO segmentation"),
]
_FILES_TO_TRY, _PICTURES_TO_TRY = 30, 5
_SMALLEST_SHARE = 0.15  # of the pictures, for a set of masks


def refuse_unread_exports(listing: Listing) -> None:
    for suffix, sign, what in _EXPORTS:
        for file in spread(listing.ending(suffix), _FILES_TO_TRY):
            if re.search(sign, listing.start(file)):
                raise InputError(
                    f"{listing.root / file} holds {what}. To use the photos without it, put "
                    f"{line(format='class-folders')} or {line(format='photos')} in dataset.yaml."
                )


def refuse_unnamed_masks(listing: Listing, otherwise: str) -> None:
    """Looks for a folder or a file name that is common to masks, and for photos that go with them."""
    groups: dict[str, list[File]] = defaultdict(list)
    for file in listing.pictures:
        for pattern in (*name_patterns(file)[1:], f"**/{file.parent.name}"):
            groups[pattern].append(file)
    groups = {
        pattern: files
        for pattern, files in groups.items()
        if len(files) >= _SMALLEST_SHARE * len(listing.pictures)
        and pattern != "**/"
        and (len(files) > 1 or pattern == f"**/{files[0].parent.name}")
    }
    looks = {pattern: _looks(listing, files) for pattern, files in groups.items()}
    drawn = {pattern: files for pattern, files in groups.items() if looks[pattern] == {True}}
    if not drawn:
        return
    candidates = [([pattern], files) for pattern, files in groups.items() if looks[pattern] == {False}]
    rest = sorted(set(listing.pictures).difference(*drawn.values()))
    if _looks(listing, rest) == {False}:
        candidates.append((cover(rest, listing.pictures)[:5], rest))
    for labels, masks in drawn.items():
        for photos, files in candidates:
            if _go_together(files, masks):
                raise InputError(
                    f"{masks[0]} and its like seem to be masks. If so, put {line(photos=photos)} and "
                    f"{line(labels=labels)} in dataset.yaml. If they are photos, "
                    f"put {line(format=otherwise)}."
                )


def _looks(listing: Listing, files: Files) -> set[bool]:
    return {looks_like_a_mask(listing.root / file) for file in spread(files, _PICTURES_TO_TRY)}


def _go_together(photos: Files, masks: Files) -> bool:
    """True if most masks share a photo's numbers or its name, or else its folder."""

    def numbers(file: File) -> object:
        return tuple(re.findall(r"\d+", file.stem)) or bare(file.stem)

    by_folder = len({mask.parent for mask in masks}) > 1
    for mark in (numbers, attrgetter("parent")) if by_folder else (numbers,):
        marks = set(map(mark, masks))
        if 2 * len(marks.intersection(map(mark, photos))) >= len(marks):
            return True
    return False
