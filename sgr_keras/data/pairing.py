"""Finding each photo's mask, by their names and folders."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable

from sgr_keras.data.listing import File, Files, Listing

_MASK_WORDS = "masks?|labels?|seg|segmentation|gt|annotation|anno?t?"
MASK_AFFIX = re.compile(rf"^({_MASK_WORDS})[_ .-]|[_ .-]({_MASK_WORDS})$", re.I)
_ANY_AFFIX = re.compile(
    rf"^({_MASK_WORDS}|image|img|photo)[_ .-]?|[_ .-]({_MASK_WORDS}|l|p|m|lab|image|img|sat|rgb|jpe?g|png)$"
)
Naming = Callable[[File], str]


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()  # macOS stores accents apart from their letters


def bare(name: str) -> str:
    """A stem without words such as `_mask`."""
    return _ANY_AFFIX.sub("", fold(name))


def _stem(file: File) -> str:
    return file.stem


def _keys(listing: Listing, files: Files, others: Files, name: Naming) -> list[Callable[[File], Hashable]]:
    """What a photo and its mask have in common, from the strictest reading to the loosest."""
    places = {file: listing.place(file) for file in files}
    theirs = {listing.place(file) for file in others}
    shared = {folder for where in theirs for folder in where.rest}
    # Folders that the other side lacks, such as raw/ against gt/, say nothing if every file is in one.
    drop_unshared = all(set(where.rest) - shared for where in set(places.values()))
    both_split = any(where.split for where in theirs)

    def loosely(file: File) -> Hashable:
        split, _, rest = places[file]
        kept = tuple(folder for folder in rest if folder in shared or not drop_unshared)
        return split if both_split else None, kept, bare(name(file))

    return [
        lambda file: (places[file].split, places[file].rest, file.stem),
        lambda file: (places[file].split, places[file].rest, name(file)),
        lambda file: (places[file].split, places[file].rest, fold(MASK_AFFIX.sub("", name(file)))),
        lambda file: (places[file].split, places[file].rest, bare(name(file))),
        loosely,
    ]


def match_masks(
    listing: Listing, photos: Files, masks: Files, photo_name: Naming = _stem, mask_name: Naming = _stem
) -> dict[File, File]:
    """Pairs only the files that are in no doubt."""
    matched: dict[File, File] = {}
    levels = zip(
        _keys(listing, photos, masks, photo_name), _keys(listing, masks, photos, mask_name), strict=True
    )
    for keys in levels:
        groups: dict[Hashable, tuple[list[File], ...]] = defaultdict(lambda: ([], []))
        for side, files in enumerate((photos, masks)):
            for file in files:
                groups[keys[side](file)][side].append(file)
        matched |= {ours[0]: theirs[0] for ours, theirs in groups.values() if len(ours) == len(theirs) == 1}
        taken = set(matched.values())
        photos = [photo for photo in photos if photo not in matched]
        masks = [mask for mask in masks if mask not in taken]
    return matched
