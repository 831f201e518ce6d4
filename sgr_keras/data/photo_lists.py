"""Files that name photos: lists of a split, tables with a row for each photo, and tags.csv."""

import os
import posixpath
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from sgr_keras.data.class_lists import tidy_name
from sgr_keras.data.contents import Findings
from sgr_keras.data.images import PICTURE_SUFFIXES
from sgr_keras.data.listing import File, Files, Listing
from sgr_keras.data.pairing import fold
from sgr_keras.errors import InputError, faults_of
from sgr_keras.files import PathLike, read_text
from sgr_keras.lists import listed
from sgr_keras.tables import Sheet, column_key, under_header

LIST_SUFFIXES = (".txt", ".csv", ".tsv")
MAX_BYTES = 500_000_000
_TITLES = {
    "photo": "photo image img picture filename file imagepath imgpath filepath path imagename imagefile "
    "photos images imageid imgid name id",
    "mask": "mask maskpath maskname maskfile masks annotation labelpath",
    "split": "split subset set",
    "tags": "tags tag labels classes",
    "group": "group",
}


class PhotoTable(NamedTuple):
    rows: list[dict[str, str]]  # each with "photo", and the other columns that were asked for and found
    unread: list[str]  # the titles of the remaining columns


class PhotoIndex:
    """Finds photos by name, with or without the extension and any of the folders above."""

    def __init__(self, photos: Files) -> None:
        self._by_name: dict[str, list[File]] = defaultdict(list)
        for photo in dict.fromkeys(photos):
            parts = fold(str(photo.with_suffix(""))).split("/")
            for start in range(len(parts)):
                self._by_name["/".join(parts[start:])].append(photo)

    def find(self, text: str) -> list[File]:
        path = fold(text.strip('"').replace("\\", "/"))
        stem, suffix = posixpath.splitext(path)
        parts = (stem if suffix in PICTURE_SUFFIXES else path).split("/")
        for start in range(max(0, len(parts) - 40), len(parts)):
            if found := self._by_name.get("/".join(parts[start:])):
                exact = [photo for photo in found[:50] if photo.suffix.lower() == suffix]
                return exact if exact and len(found) <= 50 else found
        return []

    def find_in_line(self, line: str) -> list[File]:
        """A line may go on to name the mask or to give numbers, so its first cell and word are tried too."""
        cell, word = re.split(r"[,;\t]", line)[0], re.split(r"[\s,;]", line)[0]
        tries = (word, cell, line) if "/" in line or "\\" in line else (line, cell, word)
        return next(filter(None, map(self.find, tries)), [])


def _column(header: list[str], name: str) -> int | None:
    keys = [column_key(title) for title in header]
    return next((keys.index(key) for key in _TITLES[name].split() if key in keys), None)


def _cell(cells: list[str], at: int) -> str:
    return cells[at] if at < len(cells) else ""


def _sheet(path: Path, *needed: str) -> tuple[str, Sheet | None]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    text = read_text(path)
    with faults_of(path):
        sheet = under_header(text, lambda cells: all(_column(cells, name) is not None for name in needed))
    return text, sheet


def read_photo_table(path: Path, *columns: str) -> PhotoTable:
    """A table with a header, or else a plain list with a photo on each line."""
    text, sheet = _sheet(path, "photo")
    if sheet is None or sheet.delimiter == " ":
        lines = [
            line.strip() for line in text.splitlines() if line.strip(",; \t") and not line.startswith("#")
        ]
        starts_with_title = sheet and not sheet.above and _column(sheet.header[:1], "photo") == 0
        if starts_with_title and not any(map(str.isdigit, lines[0])):
            lines = lines[1:]
        return PhotoTable([{"photo": line} for line in lines], [])
    found = {name: at for name in ("photo", *columns) if (at := _column(sheet.header, name)) is not None}
    rows = [{name: _cell(cells, at) for name, at in found.items()} for _, cells in sheet.rows]
    return PhotoTable(rows, sheet.other_titles(found.values()))


def tags_by_photo(listing: Listing, file: File, findings: Findings) -> dict[File, tuple[str, ...]]:
    """Photos are looked for from the table's own folder."""
    _, sheet = _sheet(listing.root / file, "photo", "tags")
    if sheet is None:
        raise InputError(f"{file} needs the header `photo,tags`, above rows such as `a.jpg,cat;sofa`.")
    photo_at, tags_at = (_column(sheet.header, name) or 0 for name in ("photo", "tags"))
    if unread := sheet.other_titles([photo_at, tags_at]):
        findings.warnings.append(f"{file} has columns that are not read: {listed(unread)}.")
    index = None
    tags: dict[File, dict[str, None]] = {}
    for number, cells in sheet.rows:
        # Unquoted tags spill into the cells after the last column.
        spills = tags_at == len(sheet.header) - 1
        if len(cells) > len(sheet.header) and not spills:
            raise InputError(
                f"{file}: line {number} has more cells than the header. Put quotes around its tags."
            )
        name = _cell(cells, photo_at)
        photo = File(posixpath.normpath(file.parent / name.replace("\\", "/")))
        if photo.suffix.lower() not in PICTURE_SUFFIXES or not os.path.isfile(listing.root / photo):  # noqa: PTH113
            if index is None:
                pictures = listing.pictures_with_excluded
                index = PhotoIndex([one for one in pictures if one.is_relative_to(file.parent)] or pictures)
            found = index.find(name)
            if len(found) != 1:
                findings.problems.append(f"{file} lists {name!r}, which names {len(found) or 'no'} photos.")
                continue
            photo = found[0]
        text = ";".join(cells[tags_at : None if spills else tags_at + 1])
        tags.setdefault(photo, {}).update(dict.fromkeys(map(tidy_name, filter(str.strip, text.split(";")))))
    joined = [name for names in tags.values() for name in names if "," in name or "|" in name]
    if joined and all(len(names) < 2 for names in tags.values()):
        findings.problems.append(f"{file} has the tag {joined[0]!r}. Put `;` between tags, as in `cat;sofa`.")
    if empty := [photo for photo, names in tags.items() if not names]:
        findings.warnings.append(
            f"{file} gives no tags to {listed(empty, 3, quoted=False)}, which says that they show no class. "
            "Delete the rows of photos that are not tagged yet."
        )
    return {photo: tuple(names) for photo, names in tags.items() if photo not in listing.excluded}


def read_tags(path: PathLike) -> dict[Path, tuple[str, ...]]:
    r"""Reads a table with the columns `photo` and `tags`, in which `;` separates a photo's tags.

    Args:
        path: The table. Its photos are looked for from its own folder.

    Returns:
        Each photo's resolved path, with its tags as typed. An empty cell gives no tags.

    Raises:
        InputError: If the table has no such header, or names a photo that is missing.

    Example:
        >>> with open("tags.csv", "w") as file:
        ...     print("photo,tags", "street.jpg,car;sky", sep="\n", file=file)
        >>> sgr.data.read_tags("tags.csv")[Path("street.jpg").resolve()]
        ('car', 'sky')
    """
    path, findings = Path(path).expanduser(), Findings()
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    tags = tags_by_photo(Listing(path.parent), File(path.name), findings)
    if findings.problems:
        raise InputError(listed(findings.problems, 3, quoted=False).replace("., ", ". "))
    return {(path.parent / photo).resolve(): names for photo, names in tags.items()}
