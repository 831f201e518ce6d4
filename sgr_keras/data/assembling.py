"""From a reader's photos to a data set: the part of a description that is the same for every format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NoReturn

from sgr_keras import tasks
from sgr_keras.data.class_lists import is_void
from sgr_keras.data.contents import Contents, Findings, Item
from sgr_keras.data.dataset import SPLITS, Dataset, Sample
from sgr_keras.data.description import Description, line
from sgr_keras.data.leftovers import account_for, shown
from sgr_keras.data.listing import File, Listing
from sgr_keras.data.photo_lists import read_photo_table, tags_by_photo
from sgr_keras.data.problems import Problem
from sgr_keras.data.selecting import Selection, cover, expression
from sgr_keras.data.split_rules import Members, is_list
from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.lists import listed

Tags = Mapping[File, tuple[str, ...]]


def assemble(listing: Listing, description: Description, contents: Contents, findings: Findings) -> Dataset:
    tags: dict[File, tuple[str, ...]] = {}
    for table in description.tags:
        tags |= tags_by_photo(listing, File(table), findings)
    _check_names(description, contents, tags)
    items, without_masks = _with_unmasked(listing, description, contents, tags)
    members = Members(listing, items, findings)
    chosen = members.of(description.only, items) if description.only else items
    by_split = _by_split(description, chosen, members, findings)
    labelled = {split: [item for item in found if item.sample] for split, found in by_split.items()}
    _report_unsplit(listing, description, chosen, labelled[None], findings)
    unmasked = _unmasked(by_split, without_masks, findings)

    group_of = _grouping(listing, description, members)
    splits = {
        split: [replace(item.sample, group=group_of(item)) for item in found if item.sample]
        for split, found in labelled.items()
        if split
    }
    unmasked_samples = [_sample(listing, description, item, tags, group_of(item)) for item in unmasked]
    if description.groups and not any(sample.group for sample in chain(*splits.values(), unmasked_samples)):
        findings.problems.append(f"{line(groups=description.groups)} in dataset.yaml fits no photo.")
    if not tasks.named(contents.task).has_masks:
        _check_class_folders(contents.class_names, splits, findings)

    spare = {item.photo for item in by_split[None] if not item.sample} - without_masks
    used = {file for item in items for file in (item.photo, *item.labels)} - spare
    photos = {split: {item.photo for item in found} for split, found in labelled.items()}
    account_for(listing, description, {*used, *contents.other_files}, photos, members, findings)
    return Dataset(
        contents.task,
        description.format or "",
        contents.class_names,
        splits,
        list(dict.fromkeys(findings.problems)),
        list(dict.fromkeys(findings.warnings)),
        unmasked=unmasked_samples,
        mirror_pairs=description.mirror,
        description=description.to_yaml(),
    )


def _check_names(description: Description, contents: Contents, tags: Tags) -> None:
    own = {*contents.own_names, *(name for names in tags.values() for name in names)}
    new_names = description.new_names()
    merged = [old for olds in description.merge.values() for old in olds]
    mirrored = [name for pair in description.mirror or () for name in pair]
    for key, names, known in (
        ("rename", description.rename, own),
        ("merge", merged, own),
        ("ignore", description.ignore, {*own, *description.rename.values(), *description.merge}),
        ("mirror", mirrored, {new_names.get(name, name) for name in own}),
    ):
        for name in names:
            if name not in known:
                hint = did_you_mean(name, known) or f" The classes: {listed(sorted(known))}."
                raise InputError(f"`{key}` in dataset.yaml names {name!r}, which is not a class.{hint}")


def _with_unmasked(
    listing: Listing, description: Description, contents: Contents, tags: Tags
) -> tuple[list[Item], set[File]]:
    """The items, with one for each tagged or unlabelled photo; and the photos that need no mask."""
    stated = Selection(description.unlabelled).of(listing.pictures)
    if tasks.named(contents.task).has_masks:
        labels = Selection(description.labels)
        stated = [photo for photo in stated if photo not in labels]
    without_masks = dict.fromkeys([*stated, *tags])
    # A format may take a photo with no label file for plain background. The description knows better.
    items = [
        Item(item.photo) if item.photo in without_masks and not item.labels else item
        for item in contents.items
    ]
    known = {item.photo for item in items}
    return [*items, *(Item(photo) for photo in without_masks if photo not in known)], set(without_masks)


def _by_split(
    description: Description, items: Sequence[Item], members: Members, findings: Findings
) -> dict[str | None, list[Item]]:
    """A photo that is in train and in another split is only in the other."""
    takes_rest = "." in description.splits.get("train", ())
    found: dict[str | None, dict[object, Item]] = {split: {} for split in (*SPLITS, None)}
    placed = set()
    for split, entries in description.splits.items():
        for item in items if split == "train" and takes_rest else members.of(entries, items, split):
            placed.add(item)
            first = found[split].setdefault(item.sample.name if item.sample else item.photo, item)
            if first.labels != item.labels:
                findings.problems.append(
                    f"{first.labels[0]} and {item.labels[0]} label the same photos. Leave one out in "
                    f"dataset.yaml, as in {line(exclude=str(item.labels[0]))}."
                )
    found[None] = {item: item for item in items if item not in placed}
    both = [name for name in found["train"] if name in found["val"] or name in found["test"]]
    for name in both:
        del found["train"][name]
    if both and not takes_rest:
        findings.warnings.append(
            f"Not trained on, being in val or test too: {listed(both, 3, quoted=False)}."
        )
    return {split: list(named.values()) for split, named in found.items()}


def _report_unsplit(
    listing: Listing,
    description: Description,
    items: Sequence[Item],
    unsplit: Sequence[Item],
    findings: Findings,
) -> None:
    if not unsplit:
        return
    splits: dict[str, list[str]] = {split: entries for split, entries in description.splits.items()}
    photos = list(dict.fromkeys(item.photo for item in unsplit))
    if "train" in splits and all(is_list(entry) for entries in splits.values() for entry in entries):
        findings.warnings.append(f"Left out, being in no split's list: {listed(photos, 5, quoted=False)}.")
        return
    paths = cover(photos, (item.photo for item in items))
    labels = list(dict.fromkeys(file for item in unsplit for file in item.labels))
    by_label = cover(labels, listing.files)
    if len(by_label) < len(paths):
        paths = by_label
    target = "test" if "train" in splits else "train"
    if len(paths) > 5:
        target, paths = "train", ["."]
    settled = line(splits=splits | {target: [*splits.get(target, ()), *paths]})
    otherwise = "" if paths == ["."] else f", and {line(exclude=paths)} leaves them out"
    findings.problems.append(
        f"Labelled photos are in no split: {shown(photos, listing.pictures)}. "
        f"In dataset.yaml, {settled} puts them in {target}{otherwise}."
    )


def _unmasked(
    by_split: Mapping[str | None, Sequence[Item]], without_masks: set[File], findings: Findings
) -> list[Item]:
    """The photos to learn from without a mask. Any other photo that lacks one is reported."""
    unmasked = []
    for split, items in by_split.items():
        bare = [item for item in items if not item.sample]
        allowed = [item for item in bare if item.photo in without_masks]
        if split == "test" and bare and len(bare) == len(items):
            findings.warnings.append(f"The {len(bare):,} test photos have no masks and are left out.")
            continue
        if split in ("train", None):
            unmasked += allowed
        elif allowed:
            findings.warnings.append(f"{len(allowed):,} {split} photos have no masks and are left out.")
        for item in bare:
            if split and item.photo not in without_masks:
                allowing = line(unlabelled=str(item.photo.parent))
                advice = f"In dataset.yaml, {allowing} allows photos without one."
                findings.problems.append(Problem("no mask", f"{item.photo} has no {item.lacks}. {advice}"))
    return unmasked


def _sample(listing: Listing, description: Description, item: Item, tags: Tags, group: str | None) -> Sample:
    names = tags.get(item.photo)
    if names:
        names = tuple(description.renumber(names)[0])
    no_label = partial(_no_label, item.photo)
    return Sample(str(item.photo), listing.root / item.photo, no_label, (names,), group=group, tags=names)


def _no_label(photo: File) -> NoReturn:
    raise InputError(f"{photo} has no mask.")


def _grouping(listing: Listing, description: Description, members: Members) -> Callable[[Item], str | None]:
    groups = description.groups
    if groups is None:
        return lambda item: None
    if is_list(groups):
        rows = read_photo_table(listing.root / groups, "group").rows
        if not all("group" in row for row in rows):
            raise InputError(f"{groups} needs the header `photo,group`.")
        named = {photo: row["group"] for row in rows for photo in members.find(row["photo"])}
        return lambda item: named.get(item.photo) or None
    if groups.count("{group}") != 1:
        raise InputError(
            f"`groups` in dataset.yaml is a table, or a pattern with one {{group}}, as in "
            f"{line(groups='{group}_frame*')}; got {groups!r}."
        )
    before, after = map(expression, groups.split("{group}"))
    form = re.compile(f"(?:.*/)?{before}([^/]+){after}")
    return lambda item: match[1] if (match := form.fullmatch(str(item.photo))) else None


def _check_class_folders(
    names: Sequence[str], splits: Mapping[str, Sequence[Sample]], findings: Findings
) -> None:
    present = {split: sorted({int(one.label()) for one in samples}) for split, samples in splits.items()}
    trained = {names[number] for number in present.get("train", ())}
    for split, numbers in present.items():
        for name in (names[number] for number in numbers):
            if trained and name not in trained and not is_void(name):
                findings.problems.append(
                    f"{split} has the class folder {name!r}, and train has not.{did_you_mean(name, trained)} "
                    f"In dataset.yaml, `rename` gives it another name, and {line(ignore=name)} leaves it out."
                )
