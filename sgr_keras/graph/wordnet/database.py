"""The nouns of a WordNet database, as the wndb(5WN) manual page describes its files.

NLTK's reader is not used: it cannot open Debian's folder, which lacks `lexnames` and `index.sense`, and
it parses every word of every part of speech before the first look-up.
"""

import os
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike

_SYSTEM_FOLDER = Path("/usr/share/wordnet")
_PLURALS = (("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"), ("ies", "y"))
INSTALL_HINT = "Run `apt install wordnet-base`, or `pip install nltk && python -m nltk.downloader wordnet`."


@dataclass(frozen=True)
class Synset:
    offset: int
    topic: int  # The lexicographer file's number, such as 5 for animals and 6 for artifacts.
    words: tuple[str, ...]
    hypernyms: tuple[int, ...]
    is_instance: bool
    definition: str


def find_wordnet() -> Path | None:
    """WordNet's folder or zip file: in WNSEARCHDIR, Debian's folder, or NLTK's data."""
    if folder := os.environ.get("WNSEARCHDIR"):
        return Path(folder)
    if (_SYSTEM_FOLDER / "data.noun").is_file():
        return _SYSTEM_FOLDER
    places = (root / "corpora" / name for root in _nltk_folders() for name in ("wordnet", "wordnet.zip"))
    return next((place for place in places if os.access(place, os.R_OK)), None)


def _nltk_folders() -> list[Path]:
    """Where NLTK's downloader puts data."""
    given = [Path(path).expanduser() for path in os.environ.get("NLTK_DATA", "").split(os.pathsep) if path]
    prefixes = [Path(sys.prefix), Path("/usr"), Path("/usr/local")]
    shared = [prefix / part for prefix in prefixes for part in ("", "share", "lib")]
    own = [Path(folder) for name in ("HOME", "USERPROFILE", "APPDATA") if (folder := os.environ.get(name))]
    return [*given, *(folder / "nltk_data" for folder in [*own, *shared])]


def _by_first_word(content: bytes) -> dict[str, str]:
    lines = (line.partition(" ") for line in content.decode("latin-1").splitlines())
    return {first: rest for first, _, rest in lines}


class WordNet:
    def __init__(self, folder: PathLike | None = None) -> None:
        place = find_wordnet() if folder is None else Path(folder)
        if place is None:
            raise InputError(f"WordNet is not installed. {INSTALL_HINT}")
        try:
            root = zipfile.Path(place, "wordnet/") if place.suffix == ".zip" else place
            index, self._data, irregular = (
                (root / name).read_bytes() for name in ("index.noun", "data.noun", "noun.exc")
            )
        except (OSError, KeyError, zipfile.BadZipFile):
            raise InputError(
                f"{place} does not hold WordNet's index.noun, data.noun and noun.exc. {INSTALL_HINT}"
            ) from None
        self._place = place
        self._index = _by_first_word(index)
        self._singulars = _by_first_word(irregular)
        self._synsets: dict[int, Synset] = {}

    def senses(self, lemma: str) -> list[Synset]:
        """The senses of exactly this lower-case lemma, the most frequent first."""
        fields = self._index.get(lemma, "").split() if lemma else []
        return [self.synset(int(offset)) for offset in fields[-int(fields[1]) :]] if fields else []

    def forms(self, lemma: str) -> list[str]:
        """The lemma and its singulars, where WordNet has them."""
        singulars = [lemma.removesuffix(end) + stem for end, stem in _PLURALS if lemma.endswith(end)]
        forms = [lemma, *self._singulars.get(lemma, "").split(), *([] if lemma.endswith("ss") else singulars)]
        return [form for form in dict.fromkeys(forms) if form and form in self._index]

    def synset(self, offset: int) -> Synset:
        if offset not in self._synsets:
            line = self._data[offset : self._data.find(b"\n", offset)].decode("latin-1")
            if not line.startswith(f"{offset:08} "):
                raise InputError(f"The WordNet in {self._place} is damaged: its index and data disagree.")
            head, _, gloss = line.partition("|")
            fields = head.split()
            words_end = 4 + 2 * int(fields[3], 16)
            pointers = list(zip(fields[words_end + 1 :: 4], fields[words_end + 2 :: 4], strict=True))
            self._synsets[offset] = Synset(
                offset,
                topic=int(fields[1]),
                words=tuple(fields[4:words_end:2]),
                hypernyms=tuple(int(target) for symbol, target in pointers if symbol in ("@", "@i")),
                is_instance=any(symbol == "@i" for symbol, _ in pointers),
                definition=gloss.split('"')[0].strip(" ;:\r"),
            )
        return self._synsets[offset]

    def name(self, synset: Synset) -> str:
        """As NLTK writes it: `mouse.n.04`."""
        lemma = synset.words[0].lower()
        return f"{lemma}.n.{self.senses(lemma).index(synset) + 1:02}"

    def named(self, name: str) -> Synset | None:
        """From `mouse.n.04`, or from an ImageNet id such as `n03793489`."""
        if name[:1] == "n" and name[1:].isdecimal():
            offset = int(name[1:])
            return self.synset(offset) if self._data.startswith(name[1:].encode(), offset) else None
        lemma, _, number = name.lower().rpartition(".n.")
        senses = self.senses(lemma)
        return senses[int(number) - 1] if number.isdecimal() and 0 < int(number) <= len(senses) else None

    def lineage(self, name: str | None) -> list[Synset]:
        """The synset of this name and its ancestors, or nothing."""
        synset = self.named(name) if name else None
        return [synset, *self.ancestors(synset)] if synset else []

    def ancestors(self, synset: Synset) -> list[Synset]:
        """The longest chain of hypernyms, which is the most informative, nearest first."""
        above = map(self.synset, synset.hypernyms)
        return max(([parent, *self.ancestors(parent)] for parent in above), key=len, default=[])
