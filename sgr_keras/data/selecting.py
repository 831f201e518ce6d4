"""The paths and patterns by which a description selects files, and the way back from files to patterns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

_ENDING = re.compile(r"([_-][A-Za-z][A-Za-z0-9]*)+\.\w+$")
_BEGINNING = re.compile(r"[A-Za-z]+[_-]")
_FEW = 4


def _composed(path: object) -> str:
    return unicodedata.normalize("NFC", str(path))  # macOS stores accents apart from their letters


def expression(pattern: str) -> str:
    """`*` stands for part of one name, and `**/` for any folders."""
    parts = re.split(r"(\*\*/|\*+)", _composed(pattern))
    return "".join("(?:.*/)?" if p == "**/" else "[^/]*" if "*" in p else re.escape(p) for p in parts)


def _with_folders(path: str) -> Iterator[str]:
    """The folders above a file, from the top down, and then the file."""
    end = path.find("/", 1)
    while end != -1:
        yield path[:end]
        end = path.find("/", end + 1)
    yield path


class Selection:
    """The files that any of `patterns` names, or that lie in a folder that one names."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = [_composed(pattern) for pattern in patterns]
        self._plain = {pattern for pattern in patterns if "*" not in pattern}
        self._wild = [(pattern, re.compile(expression(pattern))) for pattern in patterns if "*" in pattern]
        self._folders: dict[str, str | None] = {}

    def matched(self, file: PurePosixPath) -> str | None:
        """The file itself or the topmost folder above it that a pattern names."""
        path = _composed(file)
        folder = path.rpartition("/")[0]
        if folder not in self._folders:
            self._folders[folder] = next(filter(self._names, _with_folders(folder)), None) if folder else None
        if self._folders[folder] or self._names(path):
            return self._folders[folder] or path
        return "." if "." in self._plain and not path.startswith(("../", "/")) else None

    def _names(self, path: str) -> bool:
        return path in self._plain or any(form.fullmatch(path) for _, form in self._wild)

    def __contains__(self, file: PurePosixPath) -> bool:
        return self.matched(file) is not None

    def of(self, files: Iterable[PurePosixPath]) -> list[PurePosixPath]:
        return [file for file in files if file in self]

    def own_name(self, file: PurePosixPath) -> str:
        """The file's stem without what its pattern spells out: `*_color.png` leaves `a` of `a_color.png`."""
        for pattern, form in self._wild:
            if form.fullmatch(_composed(file)):
                pieces = pattern.rpartition("/")[2].replace(".*", ".").split("*")
                if len(pieces) == 1:
                    return ""
                ending = pieces[-1].rpartition(".")[0] if "." in pieces[-1] else pieces[-1]
                return _composed(file.stem).removeprefix(pieces[0]).removesuffix(ending)
        return file.stem


def name_patterns(file: PurePosixPath) -> list[str]:
    """Patterns for the files that are named like this one, from the widest to the narrowest."""
    ending, beginning = _ENDING.search(file.name), _BEGINNING.match(file.name)
    patterns = [f"**/*{file.suffix}"]
    if ending:
        patterns.append(f"**/*{ending[0]}")
    if beginning:
        patterns.append(f"**/{beginning[0]}*")
    return [*patterns, f"**/{file.name}"]


def cover(chosen: Collection[PurePosixPath], among: Iterable[PurePosixPath]) -> list[str]:
    """A short list of folders, patterns and files that selects `chosen`, and nothing else of `among`."""
    wanted = set(chosen)
    others = [file for file in among if file not in wanted]
    mixed = {path for file in others for path in _with_folders(str(file))}

    def topmost(file: PurePosixPath) -> str:
        if len(file.parts) == 1 and not others and len(wanted) > 1:
            return "."
        inside = file.parts[0] not in ("..", "/")
        return next(path for path in _with_folders(str(file)) if path not in mixed) if inside else str(file)

    paths = {file: topmost(file) for file in chosen}
    distinct = list(dict.fromkeys(paths.values()))
    if "." in distinct:
        return ["."]
    if len(distinct) <= _FEW:
        return distinct
    taken = {pattern for path in mixed for pattern in name_patterns(PurePosixPath(path))}
    wider = {
        path: next((pattern for pattern in name_patterns(PurePosixPath(path)) if pattern not in taken), path)
        for path in distinct
    }
    uses = Counter(wider.values())
    return list(dict.fromkeys(pattern if uses[pattern] > _FEW else path for path, pattern in wider.items()))
