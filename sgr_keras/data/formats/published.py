"""The published data sets: mask folders whose layouts and numberings are known."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from sgr_keras.data.class_lists import Entry
from sgr_keras.data.contents import Contents, Findings, Format
from sgr_keras.data.description import VOID, Description, line
from sgr_keras.data.formats import mask_folders
from sgr_keras.data.listing import File, Files, Listing, words
from sgr_keras.data.numbering import as_classes, class_lists, class_table, with_classes
from sgr_keras.data.selecting import Selection, cover
from sgr_keras.errors import InputError
from sgr_keras.preprocessing import IGNORE

# The label ids of the 19 classes that Cityscapes scores, in the order of their training ids.
CITYSCAPES_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
# Where the 59 usual classes of PASCAL-Context lie among its 459. Both lists are alphabetical.
CONTEXT_IDS = (
    *(2, 9, 18, 19, 22, 23, 25, 31, 33, 34, 44, 45, 46, 59, 65, 68, 72, 80, 85, 98),
    *(104, 105, 113, 115, 144, 158, 159, 162, 187, 189, 207, 220, 232, 258, 259, 260, 284, 295, 296, 308),
    *(324, 326, 347, 349, 354, 355, 360, 366, 368, 397, 415, 416, 420, 424, 427, 440, 445, 454, 458),
)


def _entries(graph: str, ids: Sequence[int], void: Sequence[int] = ()) -> list[Entry]:
    """The classes of a built-in graph at `ids`. The other values in `void` are ignored."""
    from sgr_keras.graph import KnowledgeGraph

    entries = [Entry(*named) for named in zip(KnowledgeGraph.load(graph).classes, ids, strict=True)]
    entries += [Entry(VOID, value) for value in void if value not in ids]
    return sorted(entries, key=lambda entry: entry.value)


def _is_published(own: Sequence[Entry], published: Sequence[Entry]) -> bool:
    """True if a list has most of the published names at their ids, counted from 0 or from 1."""
    named = {(entry.value, words(entry.name)[:1]) for entry in own}
    classes = [entry for entry in published if entry.name != VOID]
    return any(
        2 * sum((entry.value + shift, words(entry.name)[:1]) in named for entry in classes) > len(classes)
        for shift in (0, 1, -1)
    )


def _with_classes(
    listing: Listing, draft: Description, findings: Findings, published: Sequence[Entry] | None
) -> Description:
    """Labelling tools export their users' own classes in these layouts, and then the class list decides."""
    if published and draft.classes is None:
        lists = class_lists(listing, draft, Findings())
        if all(_is_published(own, published) for own in lists.values()):
            return draft.changed(classes=as_classes(published))
    masks = [listing.root / mask for mask in mask_folders.pairs(listing, draft).values()]
    return with_classes(listing, draft, masks, findings)


def _passing_over(listing: Listing, draft: Description, is_other: Callable[[File], object]) -> Description:
    """Excludes the files that a published set has for its other tasks."""
    needed = Selection([*draft.labels, *draft.photos, *draft.paths()["splits"]]).matched
    others = [file for file in listing.files if is_other(file) and needed(file) in (None, ".")]
    return draft.excluding(cover(others, listing.files))


def _voc_evidence(listing: Listing, stated: Description) -> Files:
    masks = listing.under("SegmentationClass")
    added = listing.under("SegmentationClassAug")
    if masks and not any(re.match("train.*aug", file.stem) for file in listing.ending(".txt")):
        added = []
    return [*masks, *added] if listing.under("JPEGImages") else []


def _with_voc_layout(
    listing: Listing, draft: Description, findings: Findings, *list_folders: str
) -> Description:
    draft = draft.filled(photos=cover(listing.under("JPEGImages"), listing.pictures))
    present = {file.parent.name for file in listing.ending(".txt")}
    lists_in = next((name for name in list_folders if name in present), None)
    draft = mask_folders.with_photos(listing, draft, findings, lists_in)
    others = {"ImageSets", "Annotations", "SegmentationObject", "SegmentationClass", "SegmentationClassAug"}
    return _passing_over(
        listing, draft, lambda file: others.intersection(file.parts) and not _is_split_list(draft, file)
    )


def _is_split_list(draft: Description, file: File) -> bool:
    """Any list beside those of the splits has to be accounted for."""
    return file.suffix == ".txt" and any(File(path).parent == file.parent for path in draft.paths()["splits"])


def _without_repeats(listing: Listing, description: Description) -> Listing:
    """The augmented set has coarser masks for some photos that have one already."""
    fine = {mask.stem for mask in Selection(description.labels).of(listing.under("SegmentationClass"))}
    return listing.without(mask for mask in listing.under("SegmentationClassAug") if mask.stem in fine)


def _read_voc(listing: Listing, description: Description, findings: Findings) -> Contents:
    kept = _without_repeats(listing, description)
    return mask_folders.read(kept, description, findings)._replace(other_files=list(kept.excluded))


def _propose_voc(listing: Listing, draft: Description, findings: Findings) -> Description:
    listing = _without_repeats(listing, draft)
    draft = _with_voc_layout(listing, draft, findings, "Segmentation")
    if listing.class_lists or draft.classes is not None:
        return _with_classes(listing, draft, findings, None)
    stems = (mask.stem for mask in mask_folders.masks_of(listing, draft))
    if not draft.format and not all(re.fullmatch(r"(\d{4}_)?\d{6}", stem) for stem in stems):
        findings.problems.append(
            "There is no class list, and the photos are not PASCAL VOC's. Add classes.txt; or, if the masks "
            f"hold VOC's 21 classes, say so in dataset.yaml: {line(format='voc')}."
        )
    return draft.changed(classes=as_classes(_entries("voc", range(21))))


def _context_evidence(listing: Listing, stated: Description) -> Files:
    """The original 459-class .mat files, or MMSegmentation's PNGs, in which 0 stands for all the rest."""
    maps = [file for file in listing.ending(".mat") if file.parent.name == "trainval"]
    masks = maps or listing.under("SegmentationClassContext")
    return masks if masks and listing.under("JPEGImages") else []


def _propose_context(listing: Listing, draft: Description, findings: Findings) -> Description:
    draft = _with_voc_layout(listing, draft, findings, "SegmentationContext", "Main")
    maps = mask_folders.masks_of(listing, draft)[0].suffix == ".mat"
    ids, void = (CONTEXT_IDS, range(460)) if maps else (range(1, 60), range(1))
    return _with_classes(listing, draft, findings, _entries("pascal-context", ids, void))


def _numbered_masks(graph: str, ids: range, void: Sequence[int], mark: str) -> Format:
    """Plain mask folders, which a file's path that matches `mark` shows to be a published set."""

    def evidence(listing: Listing, stated: Description) -> Files:
        marks = (re.search(mark, str(file)) for file in listing.ending(".png", ".txt"))
        return mask_folders.evidence(listing, stated) if stated.format == graph or any(marks) else []

    def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
        published = _entries(graph, ids, void)
        draft = mask_folders.with_photos(listing, draft, findings)
        described = _with_classes(listing, draft, findings, published)
        if described.classes != as_classes(published):
            return described.filled(format="masks")
        return _passing_over(
            listing, described, lambda file: file.stem in ("objectInfo150", "sceneCategories")
        )

    return Format(mask_folders.FORMAT.needs, evidence, propose, mask_folders.read)


def _cityscapes_evidence(listing: Listing, stated: Description) -> Files:
    for kind in ("gtFine_labelIds", "gtFine_labelTrainIds", "gtCoarse_labelIds", "gtCoarse_labelTrainIds"):
        if masks := [file for file in listing.pictures if file.name.endswith(f"_{kind}.png")]:
            return masks
    return []


def _propose_cityscapes(listing: Listing, draft: Description, findings: Findings) -> Description:
    masks = mask_folders.masks_of(listing, draft)
    kind = "_".join(masks[0].stem.split("_")[-2:]) if masks else ""
    if masks == _cityscapes_evidence(listing, draft):
        draft = draft.changed(labels=[f"**/*_{kind}.png"])
    draft = draft.filled(photos=["**/*_leftImg8bit.*"])
    stated_splits = bool(draft.splits)
    draft = mask_folders.with_photos(listing, draft, findings)
    extra = sorted(
        {str(File(*f.parts[: f.parts.index("train_extra") + 1])) for f in listing.under("train_extra")}
    )
    if extra and not stated_splits and "Coarse" in kind:
        draft = draft.changed(splits={**draft.splits, "train": [*draft.splits.get("train", ()), *extra]})
    ids, void = (range(19), range(0)) if "Train" in kind else (CITYSCAPES_IDS, range(34))
    draft = _with_classes(listing, draft, findings, _entries("cityscapes", ids, void))
    if not stated_splits:
        draft = _without_blank_test(listing, draft, masks, findings)
    taken = set(masks)
    others = [f for f in listing.files if f not in taken and re.search("_gt(Fine|Coarse)_", f.name)]
    return draft.excluding(cover(others, listing.files))


def _without_blank_test(
    listing: Listing, draft: Description, masks: Files, findings: Findings
) -> Description:
    table, tests = class_table(draft), [mask for mask in masks if listing.place(mask).split == "test"]
    with suppress(InputError):
        if tests and all((table.read(listing.root / mask) == IGNORE).all() for mask in tests[:20]):
            findings.warnings.append(
                "The test split is left out: its masks are blank, as Cityscapes publishes them."
            )
            blank = [file for file in listing.files if listing.place(file).split == "test"]
            splits = {split: paths for split, paths in draft.splits.items() if split != "test"}
            return draft.changed(splits=splits).excluding(cover(blank, listing.files))
    return draft


FORMATS = {
    "cityscapes": Format(
        "leftImg8bit/ and gtFine/, with its *_labelIds.png files",
        _cityscapes_evidence,
        _propose_cityscapes,
        mask_folders.read,
    ),
    "pascal-context": Format(
        "JPEGImages/, and trainval/*.mat or SegmentationClassContext/",
        _context_evidence,
        _propose_context,
        mask_folders.read,
    ),
    "voc": Format("JPEGImages/ and SegmentationClass/", _voc_evidence, _propose_voc, _read_voc),
    "ade20k": _numbered_masks("ade20k", range(1, 151), [0], r"(^|/)(ADE_[^/]*\.png|objectInfo150\.txt)$"),
    "coco-stuff": _numbered_masks("coco-stuff", range(182), [], r"(train|val)2017/\d{12}\.png$"),
}
