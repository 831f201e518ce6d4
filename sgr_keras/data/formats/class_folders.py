"""Classification: one folder of photos for each class, with or without split folders above them."""

import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import PurePosixPath

from sgr_keras.data.class_lists import is_void
from sgr_keras.data.dataset import Dataset, class_sample, some
from sgr_keras.data.images import opened
from sgr_keras.data.listing import Listing, place
from sgr_keras.errors import InputError, did_you_mean

Folders = dict[str, dict[str, list[PurePosixPath]]]  # split, then class


def _sort(listing: Listing) -> tuple[Folders, list[PurePosixPath]]:
    """The photos by split and class, and those that lie in no class folder."""
    tops = {file.parts[0] for file in listing.pictures if len(file.parts) > 1}
    # "train" is also a class of things, so it is a split only if it has folders of its own.
    has_splits = any(len(file.parts) > 2 and place(file.parts[:1]).split for file in listing.pictures)
    splits_inside = not has_splits and all(
        len(file.parts) > 2 and place(file.parts[1:2]).split for file in listing.pictures
    )
    if not has_splits and all(place((top,))[:2] != (None, None) for top in tops):
        return {}, listing.pictures
    folders: Folders = defaultdict(lambda: defaultdict(list))
    loose = []
    for file in listing.pictures:
        parts = file.parts[:-1]
        split: str | None = "train"
        if has_splits:
            split, parts = place(parts[:1]).split, parts[1:]
        elif splits_inside:
            split = place(parts[1:2]).split
        if split and parts and not is_void(parts[0]):
            folders[split][unicodedata.normalize("NFC", parts[0])].append(file)
        else:
            loose.append(file)
    return folders, loose


def recognise(listing: Listing) -> bool:
    folders, _ = _sort(listing)
    for classes in folders.values():
        if len(classes) == 2:
            _refuse_unnamed_masks(listing, classes)
    return len({name for classes in folders.values() for name in classes}) > 1


def _refuse_unnamed_masks(listing: Listing, classes: dict[str, list[PurePosixPath]]) -> None:
    first, second = classes.values()
    if 2 * len({file.stem for file in first} & {file.stem for file in second}) < len(first):
        return
    few_colours = {}
    for name, files in classes.items():
        with suppress(InputError), opened(listing.root / files[0]) as picture:
            few_colours[name] = picture.convert("RGB").getcolors(32) is not None
    if sorted(few_colours.values()) == [False, True]:
        photos, masks = sorted(few_colours, key=few_colours.__getitem__)
        raise InputError(
            f"{masks}/ seems to hold masks for the photos in {photos}/. If so, name the folders masks/ and "
            "images/. If they are two classes, give the format as class-folders."
        )


def read(listing: Listing) -> Dataset:
    folders, loose = _sort(listing)
    names = sorted({name for classes in folders.values() for name in classes})
    class_id = {name: number for number, name in enumerate(names)}
    splits = {
        split: [
            class_sample(str(file), listing.root / file, class_id[name])
            for name, files in classes.items()
            for file in files
        ]
        for split, classes in folders.items()
    }
    trained = folders.get("train", class_id)
    problems = [
        f"{split} has the class folder {name!r}, and train has not.{did_you_mean(name, trained)}"
        for split, classes in folders.items()
        for name in classes
        if name not in trained
    ]
    warnings = [f"Left out, being in no class's folder: {some(loose, 3)}."] if loose else []
    return Dataset("classification", "class-folders", names, splits, problems, warnings)
