"""Classification: one folder of photos for each class, with or without split folders above them."""

from collections import defaultdict

from sgr_keras.data.contents import Contents, Findings, Format, Item
from sgr_keras.data.dataset import class_sample
from sgr_keras.data.description import Description, line
from sgr_keras.data.formats.unread import refuse_unnamed_masks
from sgr_keras.data.listing import File, Files, Listing, place
from sgr_keras.data.selecting import Selection
from sgr_keras.data.split_rules import list_splits, with_splits
from sgr_keras.errors import InputError

_NOT_CLASSES = {"images", "imgs", "jpegimages", "annotations", "val", "validation", "test", "holdout"}


def _patterns(listing: Listing) -> list[str]:
    """Where the class folders are."""
    inner: dict[str, set[str]] = defaultdict(set)
    for file in listing.pictures:
        if len(file.parts) > 1:
            inner[file.parts[0]].update(file.parts[1:-1][:1])
    # "train" is also a class of things, so it is a split only if it has folders of its own.
    classes = {name for top, names in inner.items() if place((top,)).split for name in names}
    if classes:
        return [f"{top}/*" for top, names in inner.items() if names & classes]
    return ["*"] if any(place((top,)).rest for top in inner) else []


def _by_class(listing: Listing, patterns: list[str]) -> dict[File, str]:
    selection, classes = Selection(patterns), {}
    for file in listing.pictures:
        folder = selection.matched(file)
        if folder and len(File(folder).parts) < len(file.parts):
            classes[file] = folder.rpartition("/")[2]
    return classes


def evidence(listing: Listing, stated: Description) -> Files:
    classes = _by_class(listing, _patterns(listing))
    if stated.format:
        return list(classes)
    names = set(classes.values())
    if stated.tags or len(names) < 2:
        return []
    refuse_unnamed_masks(listing, otherwise="class-folders")
    if odd := [file for file, name in classes.items() if name.casefold() in _NOT_CLASSES]:
        folder = Selection(_patterns(listing)).matched(odd[0])
        raise InputError(
            f"{folder}/ does not sound like a class. In dataset.yaml, {line(exclude=folder)} leaves it out, "
            f"{line(format='class-folders')} makes each folder a class, "
            f"and {line(format='photos')} reads photos with no labels. "
            "If there are masks, give `photos` and `labels`."
        )
    return list(classes)


def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
    if draft.classes is not None:
        raise InputError(
            "Class folders name their own classes. In dataset.yaml, change them with `rename` or `ignore`."
        )
    draft = draft.filled(labels=_patterns(listing))
    photos = list(_by_class(listing, draft.labels))
    firsts = list({photo.parts[:-1]: photo for photo in photos}.values())
    folders: dict[str, list[str]] = defaultdict(list)
    if draft.labels != ["*"]:
        selection = Selection(draft.labels)
        for above in dict.fromkeys(File(selection.matched(photo) or "").parent for photo in firsts):
            if split := place((above.name,)).split:
                folders[split].append(str(above))
    else:
        for folder in dict.fromkeys(File(*photo.parts[:2]) for photo in firsts if len(photo.parts) > 2):
            if split := place((folder.name,)).split:
                folders[split].append(str(folder))
    return with_splits(draft, findings, [], folders, list_splits(listing, photos))


def read(listing: Listing, description: Description, findings: Findings) -> Contents:
    classes = _by_class(listing, description.labels)
    unlabelled = Selection(description.unlabelled)
    classes = {file: name for file, name in classes.items() if file not in unlabelled}
    own = sorted(set(classes.values()))
    names, ids = description.renumber(own)
    items = [
        Item(file, (file,), class_sample(str(file), listing.root / file, ids[name]))
        for file, name in classes.items()
        if name in ids
    ]
    ignored = description.new_names()
    left_out = [file for file, name in classes.items() if name in ignored]
    return Contents(items, names, own, left_out, "classification")


FORMAT = Format("a folder of photos for each class", evidence, propose, read)
