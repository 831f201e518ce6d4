"""The splits that a data set comes with: proposing them from its names, and putting each photo in its own."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from sgr_keras.data.contents import Findings, Item
from sgr_keras.data.dataset import SPLITS
from sgr_keras.data.description import Description, line
from sgr_keras.data.listing import File, Files, Listing, place, split_in_name, words
from sgr_keras.data.photo_lists import LIST_SUFFIXES, PhotoIndex, read_photo_table
from sgr_keras.data.problems import Problem
from sgr_keras.data.selecting import Selection, cover
from sgr_keras.errors import InputError
from sgr_keras.lists import listed

Splits = dict[str, list[str]]
_HELD_OUT = re.compile(
    r"\b(val|valid|validation|test|testing|test[abc]|eval|evaluation|hold ?out|held ?out|unseen)\b"
)
_MOST_TABLES, _LINES_TO_TRY = 50, 50


def is_list(entry: str) -> bool:
    return "*" not in entry and entry.lower().endswith(LIST_SUFFIXES)


def folder_splits(listing: Listing, files: Files) -> Splits:
    """The folders above `files` that are named after a split."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for file in {file.parts[:-1]: file for file in files}.values():
        short = listing.short(file).parts[:-1]
        for depth in range(1, len(short) + 1):
            if split := place(short[:depth]).split:
                found[split][str(file.parents[len(short) - depth])] = None
                break
    return {split: list(folders) for split, folders in found.items()}


def file_splits(listing: Listing, files: Files) -> Splits:
    """For files that label many photos each, whose own names may give the split too."""
    found: Splits = defaultdict(list)
    for file in files:
        if split := listing.split_of(file):
            found["train" if split == "trainval" else split].append(str(file))
    return {split: cover(list(map(File, paths)), listing.files) for split, paths in found.items()}


def without_trainval(listing: Listing, draft: Description, files: Files, findings: Findings) -> Description:
    """Beside a train file, a trainval file only repeats it and the validation photos."""
    both = [file for file in files if split_in_name(file) == "trainval"]
    if not both or draft.splits or "train" not in map(split_in_name, files):
        return draft
    findings.warnings.append(f"Left out, as train and val are given too: {listed(both, 3, quoted=False)}.")
    return draft.excluding(cover(both, listing.files))


def names_photos(listing: Listing, file: File, index: PhotoIndex) -> bool:
    try:
        rows = read_photo_table(listing.root / file).rows[:_LINES_TO_TRY]
    except InputError as error:
        start = listing.start(file).replace(b"\0", b"")  # UTF-16 has a zero beside each letter.
        if place((file.stem,)).split or re.match(rb"(?i).*\bsplit\b", start):
            raise InputError(
                f"{error} If it gives no splits, put {line(exclude=str(file))} in dataset.yaml."
            ) from None
        return False
    return 2 * sum(bool(index.find_in_line(row["photo"])) for row in rows) > len(rows)


def list_splits(listing: Listing, photos: Files, folder: str | None = None) -> Splits:
    """Lists such as train.txt, in `folder` or else nearest the top; or a table with a column of splits."""
    stems = {photo.stem for photo in photos}
    texts = [file for file in listing.ending(*LIST_SUFFIXES) if file.stem not in stems]
    texts = [file for file in texts if folder in (None, file.parent.name) and file.stem.lower() != "tags"]
    texts = sorted(texts, key=lambda file: len(file.parts))
    named = [file for file in texts if split_in_name(file)][:_MOST_TABLES]
    tables = [file for file in texts if file.suffix != ".txt" and file not in listing.class_lists]
    index = PhotoIndex(photos if named or tables else [])
    named = [
        f for f in named if (f.suffix == ".txt" and place((f.stem,)).split) or names_photos(listing, f, index)
    ]
    found: Splits = defaultdict(list)
    for file in named:
        if file.parent == named[0].parent:
            found[split_in_name(file) or "train"].append(str(file))
    if both := found.pop("trainval", None):
        found.setdefault("train", both)
    if found:
        return dict(found)
    for file in tables[:_MOST_TABLES]:
        if names_photos(listing, file, index):
            rows = read_photo_table(listing.root / file, "split").rows
            values = {row.get("split", "") for row in rows}
            # Reading the table reports the values that name no split.
            if len(values) > 1:
                for split in {place((value,)).split or "train" for value in values}:
                    found[split].append(str(file))
    return dict(found)


def with_splits(
    draft: Description, findings: Findings, folders: Sequence[str], *proposals: Splits
) -> Description:
    """Joins the proposals. `folders` are the names of those that the photos lie in and that name no split."""
    if draft.splits:
        return draft
    joined = {split: [path for found in proposals for path in found.get(split, ())] for split in SPLITS}
    splits = {split: list(dict.fromkeys(paths)) for split, paths in joined.items() if paths}
    splits = splits or {"train": ["."]}
    doubtful = [name for name in dict.fromkeys(folders) if _HELD_OUT.search(" ".join(words(name)))]
    if doubtful and not any(map(is_list, splits.get("train", ()))):
        held = splits | {"test": [*splits.get("test", ()), *(f"**/{name}" for name in doubtful[:5])]}
        findings.problems.append(
            f"Photos in {listed(doubtful, 5)} may be meant to be held out. In dataset.yaml, "
            f"{line(splits=held)} holds them out, and {line(splits=splits)} does not."
        )
    return draft.changed(splits=splits)


def usual_splits(
    listing: Listing,
    draft: Description,
    findings: Findings,
    photos: Files,
    labels: Files,
    folder: str | None = None,
) -> Description:
    """For formats with a label file for each photo: the folders' names and the lists, together."""
    places = {listing.place(photo) for photo in photos}
    by_folder = [folder_splits(listing, photos)]
    if not all(where.split for where in places):
        by_folder.append(folder_splits(listing, labels))
    lists = {} if draft.splits else list_splits(listing, photos, folder)
    known = any(by_folder)
    # Beside named splits, a photo in none is reported anyway.
    folders = sorted(name for at in places if at.split == "train" or not known for name in at.rest)
    return with_splits(draft, findings, folders, *by_folder, lists)


class Members:
    """Tells which photos the folders, patterns and lists of a description name."""

    def __init__(self, listing: Listing, items: Sequence[Item], findings: Findings) -> None:
        self._listing, self._items, self._findings = listing, items, findings

    @cached_property
    def index(self) -> PhotoIndex:
        labels = {file for item in self._items for file in item.labels}
        hidden = [
            f for f in self._listing.pictures_with_excluded if f in self._listing.excluded and f not in labels
        ]
        return PhotoIndex([*(item.photo for item in self._items), *hidden])

    def of(self, entries: Sequence[str], items: Sequence[Item], split: str | None = None) -> list[Item]:
        """The items that a list names, in its order; and those whose photo or label is selected."""
        selection = Selection(entry for entry in entries if not is_list(entry))
        named = [photo for entry in filter(is_list, entries) for photo in self._listed(File(entry), split)]
        ranks = {photo: rank for rank, photo in enumerate(dict.fromkeys(named))}
        found = [
            item
            for item in items
            if item.photo in ranks or any(file in selection for file in (item.photo, *item.labels))
        ]
        return sorted(found, key=lambda item: ranks.get(item.photo, -1)) if ranks else found

    def find(self, text: str, split: str | None = None) -> list[File]:
        found = self.index.find_in_line(text)
        if 1 < len(found) <= _LINES_TO_TRY:
            found = [photo for photo in found if photo not in self._listing.excluded] or found[:1]
            found = [photo for photo in found if split and self._listing.place(photo).split == split] or found
        return found

    def _listed(self, file: File, split: str | None) -> list[File]:
        table, findings = read_photo_table(self._listing.root / file, "split", "mask"), self._findings
        if table.unread:
            findings.warnings.append(f"{file} has columns that are not read: {listed(table.unread)}.")
        masks = {item.photo: item.labels[0].name for item in self._items if item.labels}
        photos, missing = [], []
        for row in table.rows:
            stated = place((row["split"],)).split if split and "split" in row else split
            if split and not stated:
                findings.problems.append(f"{file} has the split {row['split']!r}. Write train, val or test.")
            if stated != split:
                continue
            found = self.find(row["photo"], split)
            if len(found) != 1:
                missing.append(f"{file} lists {row['photo']!r}, which names {len(found) or 'no'} photos.")
                continue
            photos.append(found[0])
            mask = File(row.get("mask", "").replace("\\", "/")).name
            if "." in mask and masks.get(found[0], mask) != mask:
                findings.problems.append(
                    f"{file} gives {found[0]} the mask {mask}, but its name gives it {masks[found[0]]}. "
                    "Name each mask after its photo."
                )
        if split == "test" and missing and not photos:
            findings.warnings.append(f"{file} is left out: none of its photos is here.")
        elif split != "test" and not missing and not photos:
            findings.problems.append(
                f"{file} lists no photos. In dataset.yaml, {line(exclude=str(file))} skips it."
            )
        else:
            findings.problems += [Problem("listed photo", message) for message in missing]
        return photos
