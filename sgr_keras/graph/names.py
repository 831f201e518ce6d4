"""How names are compared, and split into words."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.lists import listed

# Only beside a letter, so that the ids "1-2", "1.2" and "12" stay apart.
_SEPARATORS = re.compile(r"(?<=[^\W\d_])[\s_\-./]+(?=\w)|(?<=\w)[\s_\-./]+(?=[^\W\d_])|(?<=[^\W\d_])\.$")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_MISSPELT = 0.85  # difflib's likeness: "boot" and "boots" have 0.89, "skirt" and "shirt" 0.8


def name_key(name: str) -> str:
    """Equal for spellings that differ only in case and separators: `Traffic_Light`, `traffic light`."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).strip().strip("_").casefold())


def is_background(name: str) -> bool:
    return name_key(name) == "background"


def meant_by(name: str, known: Iterable[str]) -> str | None:
    """The known name of which `name` seems to be a misspelling."""
    return next(iter(difflib.get_close_matches(name, list(known), 1, _MISSPELT)), None)


def split_words(name: str) -> list[str]:
    """Lower-case words: `SignSymbol` and `sign_(symbol)` both give sign, symbol."""
    spaced = _CAMEL_CASE.sub(" ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\s_\-/;,:.()\[\]{}|+&]+", spaced.lower())


def synonyms(name: str) -> list[str]:
    """`building;edifice` and `building, edifice` both give building, edifice."""
    return [part.strip() for part in re.split(r"[;,]", name) if part.strip()] or [name]


def two_word_splits(word: str) -> list[tuple[str, str]]:
    """The ways in which `diningtable` could be two words, the most even first."""
    cuts = range(2, len(word) - 2) if word.isalpha() and len(word) <= 30 else range(0)
    return [(word[:cut], word[cut:]) for cut in sorted(cuts, key=lambda cut: abs(2 * cut - len(word)))]


class NameIndex:
    """Finds a name's position: by exact spelling, else ignoring case and separators."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._exact = {name: position for position, name in enumerate(self._names)}
        self._loose: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            self._loose.setdefault(name_key(name), []).append(position)

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        matches = self._loose.get(name_key(name), [])
        if len(matches) > 1:
            raise InputError(f"{name!r} could be any of {listed([self._names[i] for i in matches])}.")
        return matches[0] if matches else None

    def require(self, names: Iterable[str]) -> list[int]:
        found = [(name, self.find(name)) for name in map(str, names)]
        missing = [name for name, position in found if position is None]
        if missing:
            others = f" Also missing: {listed(missing[1:])}." if missing[1:] else ""
            hint = did_you_mean(missing[0], self._names)
            raise InputError(f"The graph has no node {missing[0]!r}.{hint}{others}")
        return [position for _, position in found if position is not None]
