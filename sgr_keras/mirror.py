"""Classes that tell left from right, whose labels a mirror must swap."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.lists import listed

# A name is compared as its words run together, with each side written as "<" or ">".
_SWAP = str.maketrans("<>", "><")
_SIDE_WORDS = {
    **dict.fromkeys(["left", "gauche", "izquierda", "izquierdo", "左"], "<"),
    **dict.fromkeys(["right", "droite", "derecha", "derecho", "右"], ">"),
}
# These have other meanings too, so each needs a partner or a part of the body beside it.
_SHORT_SIDES = {
    **dict.fromkeys(["l", "lt", "lft", "lh", "lhs", "links"], "<"),
    **dict.fromkeys(["r", "rt", "rgt", "rh", "rhs", "rechts", "droit"], ">"),
    **{"fl": "f<", "lf": "f<", "rl": "r<", "lr": "r<", "bl": "b<", "tl": "t<"},
    **{"fr": "f>", "rf": "f>", "rr": "r>", "br": "b>", "tr": "t>"},
}
_SIDED = (
    "(?:(?:eye)?brow|eye|ear|[lu]?arm|[lu]?leg|hand|foot|shoe|knee|elbow|shoulder|wrist|ankle|hip|wing"
    "|lung|kidney|door|mirror|lane|turn|arrow|side|ward|most)s?"
)
_NO_SIDE = re.compile(
    r"\b(right (whales?|angle[ds]?|triangles?|of way)|(all|up|copy) right|left (overs?|luggage))\b"
)
_BOTH_SIDES = re.compile("<(and|or)?>|>(and|or)?<")
_NOT_MIRROR_IMAGES = re.compile("ventric|atrium|atrial")  # the heart's two sides differ in shape


@dataclass(frozen=True)
class Mirror:
    """What a left-right flip does to the classes.

    Attributes:
        pairs: The classes that turn into each other.
        unpaired: Classes that tell a side and have no partner. If there are any, nothing may be flipped.

    Example:
        >>> from sgr_keras.mirror import Mirror
        >>> names = ["wheel", "left_door", "right_door"]
        >>> Mirror.find(names).order(names)
        [0, 2, 1]
    """

    pairs: tuple[tuple[str, str], ...] = ()
    unpaired: tuple[str, ...] = ()

    @classmethod
    def find(cls, class_names: Sequence[str], pairs: Iterable[Sequence[str]] | None = None) -> "Mirror":
        """Finds the pairs from the names, or checks the given ones.

        Args:
            class_names: All classes.
            pairs: The pairs, if they are known. No other class then tells a side.

        Returns:
            The pairs, and the classes that lack a partner.
        """
        if pairs is not None:
            return cls(_checked(pairs, class_names))
        words = {name: _words(name) for name in class_names}
        found = _pairs(words, _spelt_out)
        paired = {name for pair in found for name in pair}
        rest = {name: parts for name, parts in words.items() if name not in paired}
        found += _pairs(_without_alphabets(rest), _any_spelling)
        paired = {name for pair in found for name in pair}
        # Beside `l_ear` and `r_ear`, an `ear_r` is something else: an earring.
        taken = {_subject(words[name]) for name in paired}
        unpaired = [name for name in words if name not in paired and _tells_side(words[name], taken)]
        return cls(tuple(found), tuple(unpaired))

    def order(self, names: Sequence[str]) -> list[int]:
        """For each of `names`, the index of its mirror image, which for most classes is their own."""
        partners = dict(self.pairs) | {right: left for left, right in self.pairs}
        index = {name: number for number, name in enumerate(names)}
        if lone := [name for name in names if partners.get(name, name) not in index]:
            raise InputError(f"The mirror image of {listed(lone)} is not among the classes.")
        return [index[partners[name]] if name in partners else number for number, name in enumerate(names)]

    def sentence(self) -> str:
        """What to tell the user, or "" if no class tells a side."""
        if self.unpaired:
            return (
                "Photos are not mirrored, because these classes tell a side and have no mirror image: "
                f"{listed(self.unpaired)}. If that is wrong, give the pairs under `mirror` in dataset.yaml."
            )
        if self.pairs:
            swaps = [f"{left} with {right}" for left, right in self.pairs]
            return f"Mirroring a photo swaps {listed(swaps, quoted=False)}."
        return ""


def _checked(pairs: Iterable[Sequence[str]], class_names: Sequence[str]) -> tuple[tuple[str, str], ...]:
    known, checked = set(class_names), []
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise InputError(f"A mirror pair must be two class names; got {pair!r}.")
        for name in pair:
            if name not in known:
                hint = did_you_mean(str(name), class_names)
                raise InputError(f"The mirror pairs name {name!r}, which is not a class.{hint}")
        checked.append((pair[0], pair[1]))
    uses = Counter(name for pair in checked for name in pair)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise InputError(f"The mirror pairs name {listed(repeated)} more than once.")
    return tuple(checked)


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[左右]|\d+|[^\W\d_左右]+", spaced.casefold())


def _spelt_out(word: str) -> str:
    return _SIDE_WORDS.get(word, word)


def _any_spelling(word: str) -> str:
    if side := _SIDE_WORDS.get(word) or _SHORT_SIDES.get(word):
        return side
    if re.fullmatch(f"[lr]{_SIDED}", word) and word != "rear":
        return _SHORT_SIDES[word[0]] + word[1:]
    return word.replace("left", "<").replace("right", ">")


def _pairs(words: dict[str, list[str]], spell: Callable[[str], str]) -> list[tuple[str, str]]:
    names = defaultdict(list)
    for name, parts in words.items():
        names["".join(map(spell, parts))].append(name)
    pairs = []
    for form, lefts in names.items():
        mirrored = form.translate(_SWAP)
        rights = names.get(mirrored, [])
        if form < mirrored and len(lefts) == len(rights) == 1 and not _NOT_MIRROR_IMAGES.search(form):
            pairs.append((lefts[0], rights[0]))
    return pairs


def _without_alphabets(words: dict[str, list[str]]) -> dict[str, list[str]]:
    """Among `sign_A` to `sign_Z`, L and R are letters."""
    shapes = {
        name: tuple("?" if len(word) == 1 and word.isascii() and word.isalpha() else word for word in parts)
        for name, parts in words.items()
    }
    letters: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for name, shape in shapes.items():
        letters[shape].update(word for word, blank in zip(words[name], shape, strict=True) if blank == "?")
    # Front, back, up, down, centre and middle may stand beside left and right.
    return {name: words[name] for name, shape in shapes.items() if len(letters[shape] - set("lrfbudcm")) < 2}


def _subject(words: list[str]) -> str:
    return re.sub("[<>]", "", "".join(map(_any_spelling, words)))


def _tells_side(words: list[str], taken: set[str]) -> bool:
    words = _NO_SIDE.sub("", " ".join(words)).split()
    spelt_out = _BOTH_SIDES.sub("", "".join(map(_spelt_out, words)))
    if re.search("[<>]", spelt_out):
        return True
    form = "".join(map(_any_spelling, words))
    return bool(re.fullmatch(f"[<>]{_SIDED}|{_SIDED}[<>]", form)) and _subject(words) not in taken
