"""The files of a data set, and what their folders' names say about them."""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sgr_keras.data.images import PICTURE_SUFFIXES
from sgr_keras.errors import InputError

MAX_FILES = 5_000_000
MAX_DEPTH = 32
_JUNK = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin", "__pycache__"}
_SPLIT = "(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?|dev|eval)|(?P<test>test(?:ing)?)"
_PHOTO = "(?:jpeg|png|rgb|original)?(?:images?|imgs?|photos?|pictures?|frames?)|rgb|inputs?"
_MASK = (
    "(?:seg|segmentation|semantic|gt|png|label)?(?:masks?|labels?|ann(?:o|ot|otation)?s?|maps?)|segs?"
    "|segmentations?(?:class)?|semantic|gts?|groundtruths?|targets?|trimaps?"
)
_ROLE = f"(?:(?P<photo>{_PHOTO})|(?P<mask>{_MASK}))(?:dir)?"
_FOLDERS = [
    re.compile(rf"(?:(?:{_SPLIT})(?:set|data|\d{{4}})?)?(?:{_ROLE})?"),
    re.compile(f"{_ROLE}(?:{_SPLIT})"),
]
_CLASS_LIST = re.compile(
    r"([a-z0-9]*[_ -])?(class(es)?|labels?|colou?rs?|categories|palette|id2label)"
    r"([_ -]?(names?|list|map|dict|colou?rs?|table|seg))*\.(txt|csv|tsv|json|names)"
)


class Place(NamedTuple):
    split: str | None
    role: str | None  # "photo" or "mask"
    rest: tuple[str, ...]  # the folders that say neither


@cache
def place(folders: tuple[str, ...]) -> Place:
    """Reads folder names such as `images/train`, `trainannot` and `val_labels`."""
    split = role = None
    rest = []
    for folder in folders:
        word = re.sub(r"[ _-]", "", folder).casefold()
        match = next(filter(None, (pattern.fullmatch(word) for pattern in _FOLDERS)), None)
        found = {name for name, text in match.groupdict().items() if text} if match else set()
        if not found or (split and not found & {"photo", "mask"}):
            rest.append(folder)
            continue
        split = split or min(found - {"photo", "mask"}, default=None)
        role = min(found & {"photo", "mask"}, default=role)
    return Place(split, role, tuple(rest))


def split_of(path: PurePosixPath) -> str | None:
    """The split that a file's folders name, or else a word of its own name, as in `instances_val2017`."""
    words = tuple(re.findall("[a-z]+", path.name.casefold()))
    return place(path.parts[:-1]).split or place(words).split


def is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _JUNK


class Listing:
    """Every visible file under `root`, as sorted relative paths."""

    def __init__(self, root: Path, files: list[PurePosixPath] | None = None) -> None:
        self.root = root
        self.files = [] if files is None else files
        if files is None:
            for file in _walk(root, PurePosixPath(), ()):
                self.files.append(file)
                if len(self.files) > MAX_FILES:
                    raise InputError(f"{root} holds more than {MAX_FILES:,} files, which is the limit.")

    def ending(self, *suffixes: str) -> list[PurePosixPath]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def under(self, folder: str) -> list[PurePosixPath]:
        """The pictures that lie, at any depth, in a folder of this name."""
        return [file for file in self.pictures if folder in file.parts[:-1]]

    @cached_property
    def pictures(self) -> list[PurePosixPath]:
        return self.ending(*PICTURE_SUFFIXES)

    @cached_property
    def class_lists(self) -> list[PurePosixPath]:
        """The class lists nearest the top."""
        found = [file for file in self.files if _CLASS_LIST.fullmatch(file.name.lower())]
        found = [file for file in found if not split_of(PurePosixPath(file.name))]
        depth = min((len(file.parts) for file in found), default=0)
        return [file for file in found if len(file.parts) == depth]


def _walk(folder: Path, relative: PurePosixPath, above: tuple[Path, ...]) -> Iterator[PurePosixPath]:
    real = folder.resolve()
    if real in above:  # a link back to a folder that is being read
        return
    if len(above) > MAX_DEPTH:
        raise InputError(f"{folder} is nested more than {MAX_DEPTH} folders deep, which is the limit.")
    try:
        with os.scandir(folder) as scan:
            entries = sorted(
                (entry for entry in scan if not is_junk(entry.name)), key=lambda entry: entry.name
            )
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if entry.is_dir():
            yield from _walk(folder / entry.name, relative / entry.name, (*above, real))
        elif entry.is_file() or entry.is_symlink():  # a broken link is reported when it is read
            yield relative / entry.name
