"""The files of a data set, and what their folders' names say about them."""

import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import takewhile
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sgr_keras.data.images import PICTURE_SUFFIXES
from sgr_keras.errors import InputError

MAX_FILES = 5_000_000
MAX_DEPTH = 32
File = PurePosixPath  # as a description names it
Files = Sequence[File]
_MAX_VISITS = 8  # Folders that link to each other have no end of paths.
_JUNK = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin", "__pycache__"}
_SPLIT = "(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?|dev|eval)|(?P<test>test(?:ing)?)"
_PHOTO = "(?:jpeg|png|rgb|original)?(?:images?|imgs?|photos?|pictures?|frames?)|rgb|inputs?"
_MASK = (
    "(?:seg|segmentation|semantic|gt|png|label)?(?:masks?|labels?|ann(?:o|ot|otation)?s?|maps?)|segs?"
    "|segmentations?(?:class(?:aug)?)?|semantic|gts?|groundtruths?|targets?|trimaps?"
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


def words(name: str) -> tuple[str, ...]:
    return tuple(re.findall("[a-z]+", name.casefold()))


def split_in_name(file: File) -> str | None:
    """The split that a word of the file's name gives, as in `instances_val2017`, or "trainval"."""
    named = words(file.name.replace("trainaug", "train_aug"))
    return "trainval" if re.search(r"\btrain ?val\b", " ".join(named)) else place(named).split


def spread[Item](items: Sequence[Item], count: int) -> Sequence[Item]:
    """About `count` evenly spaced items, to judge them all by."""
    return items[:: max(1, len(items) // count)]


def is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _JUNK


class Listing:
    """Every visible file under `root`, as sorted relative paths, and any that a description adds."""

    def __init__(
        self,
        root: Path,
        files: Files | None = None,
        excluded: Files = (),
        outside: dict[File, File] | None = None,
    ) -> None:
        self.root = root
        self._given = files
        self.excluded = set(excluded)  # Lists and annotations may still name these.
        self._outside = outside or {}

    @cached_property
    def files(self) -> list[File]:
        return list(walk(self.root) if self._given is None else self._given)

    def keeping(self, files: Iterable[File]) -> "Listing":
        return Listing(self.root, list(files), list(self.excluded), self._outside)

    def without(self, files: Iterable[File]) -> "Listing":
        gone = set(files)
        kept = [file for file in self.files if file not in gone]
        return Listing(self.root, kept, [*self.excluded, *gone], self._outside) if gone else self

    def with_outside(self, paths: Iterable[File]) -> "Listing":
        """Adds files and folders that are not under the root."""
        outside = dict(self._outside)
        for path in sorted(set(paths), key=lambda path: -len(path.parts)):
            where = self.root / path
            if where.is_dir():
                found, folders = [path / file for file in walk(where)], path.parts
            else:
                found, folders = [path] if where.exists() else [], path.parts[:-1]
            telling = list(takewhile(lambda name: not place((name,)).rest, reversed(folders)))
            outside |= {file: File(*file.parts[len(folders) - len(telling) :]) for file in found}
        return Listing(self.root, [*self.files, *sorted(outside)], list(self.excluded), outside)

    def short(self, file: File) -> File:
        """The path without the folders that only lead to it, so that `/home/dev/` names no split."""
        return self._outside.get(file, file) if self._outside else file  # Hashing a path is slow.

    def place(self, file: File) -> Place:
        return place(self.short(file).parts[:-1])

    def split_of(self, file: File) -> str | None:
        """The split that a file's folders name, or else its own name."""
        return self.place(file).split or split_in_name(file)

    def ending(self, *suffixes: str) -> list[File]:
        return [file for suffix, file in self._suffixes if suffix in suffixes]

    def under(self, folder: str) -> list[File]:
        """The pictures that lie, at any depth, in a folder of this name."""
        return [file for file in self.pictures if folder in file.parts[:-1]]

    def start(self, file: File, length: int = 65536) -> bytes:
        """A file's first bytes. One that cannot be read has none; its reader says why."""
        try:
            with io.FileIO(os.path.join(self.root, file)) as content:  # noqa: PTH118 (a Path costs more than the read)
                return content.read(length)
        except OSError:
            return b""

    @cached_property
    def _suffixes(self) -> list[tuple[str, File]]:
        return [(file.suffix.lower(), file) for file in self.files]

    @cached_property
    def pictures(self) -> list[File]:
        return [file for suffix, file in self._suffixes if suffix in PICTURE_SUFFIXES]

    @cached_property
    def pictures_with_excluded(self) -> list[File]:
        return [*self.pictures, *sorted(f for f in self.excluded if f.suffix.lower() in PICTURE_SUFFIXES)]

    @cached_property
    def class_lists(self) -> list[File]:
        """The class lists nearest the top."""
        texts = self.ending(".txt", ".csv", ".tsv", ".json", ".names")
        found = [
            file for file in texts if _CLASS_LIST.fullmatch(file.name.lower()) and not split_in_name(file)
        ]
        depth = min((len(self.short(file).parts) for file in found), default=0)
        return [file for file in found if len(self.short(file).parts) == depth]


def walk(root: Path) -> Iterator[File]:
    for count, file in enumerate(_walk(root, File(), (), Counter())):
        if count >= MAX_FILES:
            raise InputError(f"{root} holds more than {MAX_FILES:,} files, which is the limit.")
        yield file


def _walk(folder: Path, relative: File, above: tuple[Path, ...], visits: Counter[Path]) -> Iterator[File]:
    real = folder.resolve()
    if real in above:  # a link back to a folder that is being read
        return
    if len(above) > MAX_DEPTH:
        raise InputError(f"{folder} is nested more than {MAX_DEPTH} folders deep, which is the limit.")
    try:
        with os.scandir(folder) as scan:
            entries = sorted((entry for entry in scan if not is_junk(entry.name)), key=attrgetter("name"))
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    visits[real] += 1
    if visits[real] > _MAX_VISITS and folder.is_symlink():
        if any(entry.is_file() for entry in entries):
            raise InputError(f"More than {_MAX_VISITS} links lead to {real}, such as {folder}. Remove some.")
        return
    for entry in entries:
        if entry.is_dir():
            yield from _walk(folder / entry.name, relative / entry.name, (*above, real), visits)
        elif entry.is_file() or entry.is_symlink():  # a broken link is reported when it is read
            yield relative / entry.name
