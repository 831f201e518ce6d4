"""YOLO polygons, as Ultralytics, Roboflow and CVAT write them: data.yaml, and a text file for each photo.

Each line is a class's index, and then x and y of each corner, as shares of the width and the height.
"""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from sgr_keras.data.class_lists import read_class_list, tidy_name
from sgr_keras.data.contents import Contents, Findings, Format, Item
from sgr_keras.data.dataset import Sample
from sgr_keras.data.description import Description, line, read_yaml
from sgr_keras.data.formats.annotations import expecting
from sgr_keras.data.formats.coco import paint, with_background
from sgr_keras.data.images import stored_photo
from sgr_keras.data.listing import File, Files, Listing, place
from sgr_keras.data.numbering import as_classes, class_lists, described_entries, the_one_list
from sgr_keras.data.pairing import match_masks
from sgr_keras.data.selecting import Selection, cover
from sgr_keras.data.split_rules import Splits, usual_splits
from sgr_keras.errors import InputError
from sgr_keras.files import read_text
from sgr_keras.lists import listed
from sgr_keras.preprocessing import IGNORE

_POLYGON = re.compile(rb"^\W*\d+(\.0*)?([ \t]+[\d.eE+-]+){6}", re.MULTILINE)
_FILES_TO_TRY = 50
_OVERHANG = 0.5  # Tools let corners stray outside the photo, but values in pixels are far larger.


def is_configuration(values: dict[str, object]) -> bool:
    return "names" in values and "version" not in values


def configurations(listing: Listing) -> dict[File, dict[str, object]]:
    """YOLO's own descriptions: data.yaml, or else all that lie nearest the top."""
    found = {}
    for file in sorted(listing.ending(".yaml", ".yml"), key=lambda file: len(file.parts))[:_FILES_TO_TRY]:
        values = read_yaml(listing.root / file) if re.search(rb"\bnames\s*:", listing.start(file)) else {}
        if is_configuration(values):
            found[file] = values
    depth = min((len(file.parts) for file in found), default=0)
    nearest = {file: values for file, values in found.items() if len(file.parts) == depth}
    return {file: values for file, values in nearest.items() if file.stem == "data"} or nearest


def evidence(listing: Listing, stated: Description) -> Files:
    texts = listing.ending(".txt")
    stems = {picture.stem for picture in listing.pictures_with_excluded} if texts else set()
    files = [file for file in texts if file.stem in stems and file not in listing.class_lists]
    starts = filter(None, (listing.start(file, 4096).strip() for file in files))
    return files if stated.format or any(map(_POLYGON.search, starts)) else []


def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
    labels = Selection(draft.labels).of(listing.ending(".txt"))
    found = configurations(listing)
    if len(found) > 1:
        raise InputError(
            f"{listed(found, quoted=False)} each describe a YOLO data set. "
            "Give one of them in place of the folder."
        )
    file, values = next(iter(found.items()), (File("data.yaml"), {}))
    if "kpt_shape" in values:
        raise InputError(f"{file} describes YOLO keypoints. Export polygons, as YOLO segmentation.")
    if not isinstance(draft.classes, dict):
        draft = draft.changed(classes=_classes(listing, draft, file, values, findings))
    stems = {label.stem for label in labels}
    roles = {picture: listing.place(picture).role for picture in listing.pictures}
    folders = {photo.parent for photo, role in roles.items() if photo.stem in stems and role != "mask"}
    likely = [photo for photo, role in roles.items() if photo.parent in folders or role == "photo"]
    draft = draft.filled(photos=cover(likely, listing.pictures))
    if not draft.splits:
        draft = draft.changed(splits=_splits(listing, file, values, findings))
    return usual_splits(listing, draft, findings, Selection(draft.photos).of(listing.pictures), labels)


def _classes(
    listing: Listing, draft: Description, file: File, values: dict[str, object], findings: Findings
) -> dict[str, str]:
    names = values.get("names")
    if draft.classes is None and isinstance(names, list | dict):
        with expecting("for YOLO", file):
            numbered = names.items() if isinstance(names, dict) else enumerate(names)
            classes = {str(int(number)): tidy_name(name) for number, name in numbered}
            if int(str(values.get("nc") or len(classes))) != len(classes):
                raise ValueError(f"`nc` is {values['nc']}, and there are {len(classes)} names")
        return classes
    lists = class_lists(listing, draft, findings)
    lists = lists or {str(other): read_class_list(listing.root / other) for other in listing.ending(".names")}
    if not lists:
        raise InputError(
            f"{listing.root} has YOLO polygons, and no names for their classes. Add data.yaml with `names`, "
            f"or put {line(classes=['first', 'second'])} in dataset.yaml."
        )
    return as_classes(the_one_list(lists)[1])


def _splits(listing: Listing, file: File, values: dict[str, object], findings: Findings) -> Splits:
    """The paths are often from another machine, or start with `../`, so their ends are looked for."""
    splits: Splits = {}
    for key, entries in values.items():
        if split := place((key,)).split:
            for entry in filter(None, entries if isinstance(entries, list) else [entries]):
                if found := _nearest(listing, file.parent, str(values.get("path") or ""), str(entry)):
                    splits.setdefault(split, []).append(found)
                else:
                    findings.warnings.append(f"{file} gives {entry} for {key}, which is not here.")
    return splits


def _nearest(listing: Listing, folder: File, base: str, entry: str) -> str | None:
    parts = [part for part in re.split(r"[/\\]", f"{base}/{entry}") if part not in ("", ".", "..")]
    for start in range(max(0, len(parts) - 32), len(parts)):
        path = folder.joinpath(*parts[start:])
        # Cutting off the split's own folder would leave a path that holds every split.
        keeps_split = place(path.parts).split == place(tuple(parts[-2:])).split or start <= len(parts) - 2
        if keeps_split or path.suffix:
            with suppress(OSError, ValueError):
                if (listing.root / path).exists():
                    return str(path)
    is_one_name = len(File(entry).parts) == 1 and entry != ".."
    return str(folder / entry) if is_one_name and (listing.root / folder / entry).is_dir() else None


def read(listing: Listing, description: Description, findings: Findings) -> Contents:
    photos = Selection(description.photos).of(listing.pictures)
    texts = [file for file in listing.ending(".txt") if file not in listing.class_lists]
    labels = Selection(description.labels).of(texts)
    matched = match_masks(listing, photos, labels)
    by_index = {entry.value: entry.name for entry in described_entries(description)}
    own = with_background(list(by_index.values()))
    names, ids = description.renumber(own)
    rest = ids.get(own[0], IGNORE)
    meaning = {index: ids.get(name) for index, name in by_index.items()}, rest
    labelled_folders = {photo.parent for photo in matched}
    spare = {file.stem for file in set(labels).difference(matched.values())}
    items, empty = [], []
    for photo in photos:
        files = (matched[photo],) if photo in matched else ()
        if not files and (photo.parent not in labelled_folders or photo.stem in spare):
            items.append(Item(photo, lacks="label file"))
            continue
        paths = [listing.root / file for file in files]
        label = partial(_draw, listing.root / photo, paths, by_index, ids, rest)
        items.append(Item(photo, files, Sample(str(photo), listing.root / photo, label, (*paths, meaning))))
        if not files:
            empty.append(photo)
    unlabelled = Selection(description.unlabelled)
    if empty := [photo for photo in empty if photo not in unlabelled]:
        findings.warnings.append(
            "Photos with no label file are all background, as in YOLO, unless they are tagged: "
            f"{listed(empty, 3, quoted=False)}. "
            f"If nobody has labelled them yet, put {line(unlabelled=str(empty[0].parent))} in dataset.yaml."
        )
    return Contents(items, names, own)


def _draw(
    photo: Path, files: list[Path], by_index: dict[int, str], ids: dict[str, int], rest: int
) -> np.ndarray:
    size = stored_photo(photo, (1, 1)).size
    regions = []
    for file in files:
        for number, text in enumerate(read_text(file).splitlines(), 1):
            if text.strip():
                with expecting("YOLO polygons", f"Line {number} of {file}"):
                    name, corners = _polygon(text, by_index)
                regions.append((False, name, [(corners * size[::-1]).ravel().tolist()]))
    return paint(photo, size, regions, ids, rest, "YOLO polygons")


def _polygon(text: str, by_index: dict[int, str]) -> tuple[str, np.ndarray]:
    index, *numbers = map(float, text.split())
    if len(numbers) == 4:
        raise ValueError(
            "it is a box, which does not say where the object's pixels are. Redraw it as a polygon"
        )
    if len(numbers) < 6 or len(numbers) % 2:
        raise ValueError(
            f"it has {len(numbers)} numbers after the class, and needs x and y for 3 corners or more"
        )
    if index not in by_index:
        raise ValueError(f"the class {index:g} has no name")
    corners = np.reshape(numbers, (-1, 2))
    if not (np.abs(corners - 0.5) <= 0.5 + _OVERHANG).all():
        raise ValueError("its corners are not between 0 and 1. Divide them by the photo's width and height")
    return by_index[int(index)], corners


FORMAT = Format(
    "data.yaml, photos in images/, and text files of the same names in labels/", evidence, propose, read
)
