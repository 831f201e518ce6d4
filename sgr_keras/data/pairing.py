"""Finding each photo's mask and split."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath

from sgr_keras.data.dataset import Dataset, some
from sgr_keras.data.images import PICTURE_SUFFIXES
from sgr_keras.data.listing import Listing, place
from sgr_keras.data.masks import ClassTable
from sgr_keras.files import read_text

Files = Sequence[PurePosixPath]
_MASK_WORDS = "masks?|labels?|seg|segmentation|gt|annotation|anno?t?"
MASK_AFFIX = re.compile(rf"^({_MASK_WORDS})[_ .-]|[_ .-]({_MASK_WORDS})$", re.I)
_ANY_AFFIX = re.compile(
    rf"^({_MASK_WORDS}|image|img|photo)[_ .-]?"
    rf"|[_ .-]({_MASK_WORDS}|l|p|m|lab|image|img|sat|rgb|jpe?g|png|leftimg8bit|gt(fine|coarse)_label\w+)$"
)


@dataclass
class Pairs:
    root: Path
    splits: dict[str, list[tuple[PurePosixPath, PurePosixPath]]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def masks(self) -> list[Path]:
        return [self.root / mask for pairs in self.splits.values() for _, mask in pairs]

    def dataset(self, format: str, table: ClassTable, warnings: Sequence[str] = ()) -> Dataset:
        splits = {
            split: [table.sample(str(photo), self.root / photo, self.root / mask) for photo, mask in pairs]
            for split, pairs in self.splits.items()
        }
        return Dataset(
            "segmentation", format, table.names, splits, self.problems, [*self.warnings, *warnings]
        )


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()  # macOS stores accents apart from their letters


def _bare(file: PurePosixPath) -> str:
    return _ANY_AFFIX.sub("", _fold(file.stem))


def _keys(files: Files, by_name_alone: bool) -> list[Callable[[PurePosixPath], Hashable]]:
    """What a photo and its mask have in common, from the strictest reading to the loosest."""
    places = {file: place(file.parts[:-1]) for file in files}
    levels = zip(*{where.rest for where in places.values()}, strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))  # such as raw/
    return [
        lambda file: (places[file].split, places[file].rest, file.stem),
        lambda file: (places[file].split, places[file].rest, _fold(MASK_AFFIX.sub("", file.stem))),
        lambda file: (places[file].split, places[file].rest, _bare(file)),
        lambda file: (places[file].split, places[file].rest[shared:], _bare(file)),
        *[_bare] * by_name_alone,
    ]


def match_masks(photos: Files, masks: Files) -> dict[PurePosixPath, PurePosixPath]:
    """Pairs only the files that are in no doubt."""
    # Where one side lies in a single folder and the other is sorted into many, names alone must do.
    flat = any(
        len({file.parts[:-1] for file in files}) == 1 and not place(files[0].parts[:-1]).split
        for files in (photos, masks)
    )
    matched: dict[PurePosixPath, PurePosixPath] = {}
    for keys in zip(_keys(photos, flat), _keys(masks, flat), strict=True):
        groups: dict[Hashable, tuple[list[PurePosixPath], ...]] = defaultdict(lambda: ([], []))
        for side, files in enumerate((photos, masks)):
            for file in files:
                groups[keys[side](file)][side].append(file)
        matched |= {ours[0]: theirs[0] for ours, theirs in groups.values() if len(ours) == len(theirs) == 1}
        taken = set(matched.values())
        photos = [photo for photo in photos if photo not in matched]
        masks = [mask for mask in masks if mask not in taken]
    return matched


def pair(listing: Listing, photos: Files, masks: Files, lists: Files | None = None) -> Pairs:
    """Splits come from folder names or, failing those, from lists such as train.txt."""
    result = Pairs(listing.root)
    matched = match_masks(photos, masks)
    taken = set(matched.values())
    spare = [mask for mask in masks if mask not in taken]
    spare_by_name = defaultdict(list)
    for mask in spare:
        spare_by_name[_bare(mask)].append(mask)

    splits: dict[str, list[PurePosixPath]] = defaultdict(list)
    for photo in photos:
        named = place(photo.parts[:-1]).split or place(matched.get(photo, photo).parts[:-1]).split
        splits[named or "train"].append(photo)
    if not any(place(file.parts[:-1]).split for file in (*photos, *masks)):
        splits = (
            _listed_splits(listing, photos, split_lists(listing) if lists is None else lists, result)
            or splits
        )
        used = {photo for members in splits.values() for photo in members}
        if unlisted := [photo for photo in matched if photo not in used]:
            result.warnings.append(f"Left out, being in no split's list: {some(unlisted)}.")

    for split, members in splits.items():
        result.splits[split] = [(photo, matched[photo]) for photo in members if photo in matched]
        if split == "test" and not result.splits[split] and matched:
            result.warnings.append(f"The {len(members):,} test photos have no masks and are left out.")
            continue
        for photo in members:
            if photo not in matched:
                near = spare_by_name.get(_bare(photo))
                doubt = f" of its own (it is unclear which photo {some(near[:2])} belongs to)" if near else ""
                result.problems.append(f"{photo} has no mask{doubt}.")
    if spare:
        result.warnings.append(f"Masks with no photo are left out: {some(spare)}.")
    return result


def split_lists(listing: Listing, folder: str | None = None) -> Files:
    """Files such as train.txt: those in `folder`, or else those nearest the top."""
    found = [file for file in listing.ending(".txt") if place((file.stem,)).split]
    if folder:
        return [file for file in found if file.parent.name == folder]
    top = min(found, key=lambda file: len(file.parts), default=None)
    return [file for file in found if top and file.parent == top.parent]


def _listed_splits(
    listing: Listing, photos: Files, lists: Files, result: Pairs
) -> dict[str, list[PurePosixPath]]:
    by_name = defaultdict(list)
    for photo in photos:
        for start in range(len(photo.parts)):
            by_name[_fold("/".join((*photo.parts[start:-1], photo.stem)))].append(photo)

    def find(text: str) -> list[PurePosixPath]:
        path = PurePosixPath(_fold(text.strip('"').replace("\\", "/")))
        parts = (path.with_suffix("") if path.suffix in PICTURE_SUFFIXES else path).parts
        return next(filter(None, (by_name.get("/".join(parts[start:])) for start in range(len(parts)))), [])

    splits: dict[str, dict[PurePosixPath, None]] = defaultdict(dict)
    for file in lists:
        split = place((file.stem,)).split or "train"
        missing = []
        for line in map(str.strip, read_text(listing.root / file).splitlines()):
            if not line or line.startswith("#"):
                continue
            # A line may go on to name the mask, so its first word is tried too.
            found = find(re.split(r"[\s,;]", line)[0]) if "/" in line else []
            found = found or find(line) or find(re.split(r"[\s,;]", line)[0])
            if len(found) == 1:
                splits[split][found[0]] = None
            else:
                missing.append(f"{file} lists {line!r}, which names {len(found) or 'no'} photos.")
        if split == "test" and missing and not splits[split]:
            result.warnings.append(f"{file} is left out: none of its photos is here.")
        elif split != "test" and not missing and not splits[split]:
            result.problems.append(f"{file} lists no photos.")
        else:
            result.problems += missing
    return {split: list(members) for split, members in splits.items() if members}
