"""Telling a model's draft from a label that someone has edited, by the classes of its pixels."""

import hashlib
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from sgr_keras import tasks
from sgr_keras.data.class_lists import is_void
from sgr_keras.data.contents import Contents, Item
from sgr_keras.data.description import VOID, Description
from sgr_keras.data.listing import File, Listing
from sgr_keras.data.selecting import Selection
from sgr_keras.errors import InputError
from sgr_keras.files import read_text
from sgr_keras.graph.names import name_key
from sgr_keras.parallel import in_parallel
from sgr_keras.run_lengths import equal_runs

LEDGER, MASK_FOLDER = "drafts.jsonl", "SegmentationClass"
MASK_LIST = "ImageSets/Segmentation/default.txt"  # CVAT needs it
HEADING = {"format": "sgr-keras drafts", "version": 1}
# A mask or a LabelMe file carries its own digest too, so that it is still known when it is copied elsewhere.
MARK = "model-labelled, sgr-keras draft 1 "
_MARKED = re.compile(MARK.encode() + rb"([0-9a-f]{16})")
_MARK_WITHIN = 2048
_MOST_NEW_FOLDERS = 20


class Draft(BaseModel):
    """A line of the ledger. Lines are only ever added, so a photo may have several."""

    name: str  # of its label, with no suffix
    photo: str  # from the ledger's folder
    pixels: str  # `pixel_digest`
    file: str = ""  # `file_digest`, if the label has a file to itself
    tags: tuple[str, ...] | None = None


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def pixel_digest(mask: np.ndarray, names: Sequence[str]) -> str:
    """Stands for the name of every pixel's class, whatever ids, colours or shapes say so."""
    flat = mask.ravel()
    starts, _ = equal_runs(flat)
    ids, runs = np.unique(flat[starts], return_inverse=True)
    own = [VOID if i < 0 or is_void(names[i]) else name_key(names[i]) for i in ids.tolist()]
    in_order, ranks = np.unique(own, return_inverse=True)
    shape = json.dumps([mask.shape, in_order.tolist()]).encode()
    return file_digest(shape + np.stack([starts, ranks[runs]]).astype("<i8").tobytes())


def read_ledger(path: Path) -> list[Draft]:
    heading, *lines = read_text(path).split("\n")
    if heading.strip() != json.dumps(HEADING):
        raise InputError(f"{path} is not a list of drafts that this version of sgr-keras can read.")
    drafts = []
    for number, text in enumerate(lines, 2):
        try:
            drafts.append(Draft.model_validate(json.loads(text)))
        except (ValueError, RecursionError):
            # A last line with no end was cut off by a kill, before its label was written.
            if text.strip() and number <= len(lines):
                message = f"{path}: line {number} is damaged, so a draft could pass for a label."
                raise InputError(message) from None
    return drafts


class Placed(NamedTuple):
    photo: File  # from the data set's root
    draft: Draft


def _placed(root: Path, description: Description) -> list[Placed]:
    if description.drafts is None:
        return []
    folder = posixpath.dirname(description.drafts)

    def photo_of(draft: Draft) -> File:
        """Where it was, or else the same place in a folder that the description now gives."""
        photo = File(posixpath.normpath(posixpath.join(folder, draft.photo)))
        moved = (
            File(new, draft.name).with_name(photo.name) for new in description.photos[:_MOST_NEW_FOLDERS]
        )
        return next((file for file in chain([photo], moved) if (root / file).is_file()), photo)

    return [Placed(photo_of(draft), draft) for draft in read_ledger(root / description.drafts)]


def bookkeeping(description: Description) -> list[File]:
    """The files of a folder of drafts that label no photo."""
    return [File(description.drafts), File(MASK_LIST)] if description.drafts else []


def photos_by_name(listing: Listing, description: Description) -> dict[str, File]:
    """The photo of each draft. Names alone would not tell `a/x.jpg` from `b/x.jpg`."""
    placed = _placed(listing.root, description)
    present = set(listing.pictures_with_excluded if placed else ())
    return {draft.name: photo for photo, draft in placed if photo in present}


def drafted_photos(listing: Listing, description: Description, folders: Iterable[File]) -> Iterator[File]:
    """`folders`, with each that holds drafted photos narrowed to those, and to any labelled since."""
    placed = _placed(listing.root, description)
    below = defaultdict(list)
    for photo in dict.fromkeys(photo for photo, _ in placed):
        if (listing.root / photo).is_file():
            for folder in photo.parents:
                below[folder].append(photo)
    drafted = {File(draft.name).name for _, draft in placed}
    added = {file.stem for file in listing.ending(".png", ".json")} - drafted if placed else set()
    for folder in dict.fromkeys(folders):
        yield from below.get(folder, [folder])
        if added:
            for parent in {photo.parent for photo in below.get(folder, ())}:
                files = (listing.root / parent).iterdir()
                yield from (parent / file.name for file in files if file.stem in added)


def with_drafts_marked(
    listing: Listing, description: Description, contents: Contents, read: Callable[[Description], Contents]
) -> Contents:
    """Sets `drafted` on the samples that are as a model left them. `read` reads by another description."""
    if not tasks.named(contents.task).has_masks:
        return contents
    by_photo: dict[object, list[Draft]] = defaultdict(list)
    for photo, draft in _placed(listing.root, description):
        by_photo[photo].append(draft)
        by_photo[photo.stem].append(draft)  # for photos that have been sorted into other folders
    checked = Selection(description.checked)

    def own_file(item: Item) -> File | None:
        label = item.labels[0]
        return label if label.suffix == ".png" or description.format == "labelme" else None

    def drafts_of(item: Item) -> list[Draft]:
        if not (item.sample and item.labels) or any(file in checked for file in (item.photo, *item.labels)):
            return []
        drafts, file = by_photo.get(item.photo) or by_photo.get(item.photo.stem, []), own_file(item)
        mark = _MARKED.search(listing.start(file, _MARK_WITHIN)) if file else None
        return [*drafts, Draft(name="", photo="", pixels=mark[1].decode())] if mark else drafts

    doubtful = {item: drafts for item in contents.items if (drafts := drafts_of(item))}
    if not doubtful:
        return contents
    # Renaming or ignoring a class in the description is no edit.
    plain = read(description.changed(rename={}, merge={}, ignore=[])) if description.new_names() else contents
    samples = {(item.photo, item.labels): item.sample for item in plain.items}

    def marked(item: Item) -> Item:
        sample, file, drafts = samples[item.photo, item.labels], own_file(item), doubtful[item]
        assert sample and item.sample
        with suppress(InputError, OSError):  # The checks report a label that cannot be read.
            digest = file_digest((listing.root / file).read_bytes()) if file else None
            same = [draft for draft in drafts if draft.file == digest]
            if not same:
                digest = pixel_digest(sample.label(), plain.class_names)
                same = [draft for draft in drafts if draft.pixels == digest]
            if same:
                tags = next((draft.tags for draft in reversed(same) if draft.tags is not None), None)
                tags = tags and tuple(description.renumber(tags)[0])
                return item._replace(sample=replace(item.sample, drafted=True, tags=tags))
        return item

    found = dict(zip(doubtful, in_parallel(marked, doubtful), strict=True))
    return contents._replace(items=[found.get(item, item) for item in contents.items])
