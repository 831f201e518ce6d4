"""The files that a description gives no role. Each is named, and one that may be data is a problem."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from sgr_keras.data.contents import Findings
from sgr_keras.data.description import Description, line
from sgr_keras.data.listing import File, Files, Listing
from sgr_keras.data.masks import looks_like_a_mask
from sgr_keras.data.pairing import bare
from sgr_keras.data.photo_lists import LIST_SUFFIXES, read_photo_table
from sgr_keras.data.selecting import cover
from sgr_keras.data.split_rules import Members, names_photos
from sgr_keras.lists import listed

_LABEL_SUFFIXES = (*LIST_SUFFIXES, ".json", ".jsonl", ".xml", ".mat", ".npy", ".npz", ".xlsx", ".tfrecord")
_PROSE = re.compile(r"readme|licen[cs]e|copying|citation|changelog|requirements", re.IGNORECASE)
_MOST_TO_OPEN = 50


def shown(files: Collection[File], among: Files) -> str:
    """A few files by name, or many by their folders."""
    if len(files) <= 3:
        return listed(files, quoted=False)
    paths = cover(files, among)
    return f"{listed(files if paths == ['.'] else paths, 5, quoted=False)} ({len(files):,} files)"


def account_for(
    listing: Listing,
    description: Description,
    used: set[File],
    splits: Mapping[str | None, set[File]],
    members: Members,
    findings: Findings,
) -> None:
    """`splits` holds the labelled photos of each split, and under None those that are in none."""
    stated = description.paths()
    named = [description.groups or "", *stated["splits"], *stated["tags"], *stated["only"]]
    used = {*used, *(listing.class_lists if description.classes else ()), *map(File, named)}
    if pictures := [file for file in listing.pictures if file not in used]:
        _report_pictures(listing, description, pictures, findings)
    others = [f for f in listing.ending(*_LABEL_SUFFIXES) if f not in used and not _PROSE.match(f.name)]
    lists = sorted((f for f in others if f.suffix.lower() in LIST_SUFFIXES), key=lambda f: len(f.parts))
    for file in lists[:_MOST_TO_OPEN]:
        if _divides_a_split(listing, file, splits, members):
            others.remove(file)
            held = {**description.splits, "test": [*description.splits.get("test", ()), str(file)]}
            findings.problems.append(
                f"{file} lists some of the photos, and is no split's list. In dataset.yaml, "
                f"{line(splits=held)} holds them out, {line(only=str(file))} takes only them, "
                f"and {line(exclude=str(file))} skips it."
            )
    if others:
        findings.warnings.append(f"Not read: {shown(others, listing.files)}.")


def _report_pictures(listing: Listing, description: Description, pictures: Files, findings: Findings) -> None:
    namesakes = defaultdict(list)
    for picture in pictures:
        namesakes[bare(picture.stem)].append(picture)
    for files in [files[:4] for files in namesakes.values() if len(files) > 1][:_MOST_TO_OPEN]:
        by_look = {looks_like_a_mask(listing.root / file): file for file in files}
        if len(by_look) == 2:
            photo, mask = by_look[False], by_look[True]
            findings.problems.append(
                f"{photo} and {mask} look like a photo and its mask, and are not read. In dataset.yaml, "
                f"add their folders to {line(photos=description.photos[:5])} and "
                f"{line(labels=description.labels[:5])}, "
                f"or leave them out with {line(exclude=cover(pictures, listing.pictures)[:5])}."
            )
            return
    findings.warnings.append(
        f"Left out, being neither a labelled photo nor its mask: {shown(pictures, listing.pictures)}."
    )


def _divides_a_split(
    listing: Listing, file: File, splits: Mapping[str | None, set[File]], members: Members
) -> bool:
    """A list of whole splits, such as trainval.txt, says nothing new. Nor does a table of other facts."""
    if not names_photos(listing, file, members.index):
        return False
    table = read_photo_table(listing.root / file, "split", "mask")
    photos = {photo for row in table.rows for photo in members.find(row["photo"])[:1]}
    touched = {name: held for name, held in splits.items() if held & photos}
    divides = any(held - photos for name, held in touched.items() if name)
    return not table.unread and (divides or list(touched) == [None])
