"""The published data sets whose masks come with fixed numberings."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from sgr_keras.data.class_lists import Entry, read_class_list
from sgr_keras.data.dataset import IGNORE, Dataset
from sgr_keras.data.formats import mask_folders
from sgr_keras.data.listing import Listing, place
from sgr_keras.data.masks import ClassTable
from sgr_keras.data.numbering import table_for
from sgr_keras.data.pairing import Files, Pairs, pair, split_lists
from sgr_keras.errors import InputError

# The label ids of the 19 classes that Cityscapes scores, in the order of their training ids.
CITYSCAPES_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
# Where the 59 usual classes of PASCAL-Context lie among its 459. Both lists are alphabetical.
CONTEXT_IDS = (
    *(2, 9, 18, 19, 22, 23, 25, 31, 33, 34, 44, 45, 46, 59, 65, 68, 72, 80, 85, 98),
    *(104, 105, 113, 115, 144, 158, 159, 162, 187, 189, 207, 220, 232, 258, 259, 260, 284, 295, 296, 308),
    *(324, 326, 347, 349, 354, 355, 360, 366, 368, 397, 415, 416, 420, 424, 427, 440, 445, 454, 458),
)


def _table(graph: str, ids: Sequence[int], void: Sequence[int] = ()) -> ClassTable:
    """The classes of a built-in graph at `ids`. The other values in `void` are ignored."""
    from sgr_keras.graph import KnowledgeGraph

    entries = [Entry(*named) for named in zip(KnowledgeGraph.load(graph).classes, ids, strict=True)]
    return ClassTable([*entries, *(Entry("void", value) for value in void if value not in ids)], graph)


def _lists_fit(listing: Listing, classes: int) -> bool:
    """False if the folder has its own class list, for other classes than the published ones."""
    return all(len(read_class_list(listing.root / file)) - classes in (0, 1) for file in listing.class_lists)


def _has_masks(listing: Listing, test: Callable[[PurePosixPath], object]) -> bool:
    return any(test(file) and place(file.parts[:-1]).role == "mask" for file in listing.ending(".png"))


def _pair(listing: Listing, photos: Files, masks: Files, layout: str, lists: Files | None = None) -> Pairs:
    if not photos or not masks:
        raise InputError(f"{listing.root} needs {layout}.")
    return pair(listing, photos, masks, lists)


def is_voc(listing: Listing) -> bool:
    return bool(listing.under("JPEGImages") and _voc_masks(listing))


def _voc_masks(listing: Listing) -> Files:
    return listing.under("SegmentationClass") or listing.under("SegmentationClassAug")


def read_voc(listing: Listing) -> Dataset:
    photos, lists = listing.under("JPEGImages"), split_lists(listing, "Segmentation") or None
    pairs = _pair(listing, photos, _voc_masks(listing), "JPEGImages/ and SegmentationClass/", lists)
    if listing.class_lists:  # LabelMe and CVAT export their users' classes in this layout
        return pairs.dataset("voc", *table_for(listing, pairs.masks()))
    published = all(re.fullmatch(r"(\d{4}_)?\d{6}", photo.stem) for photo in photos)
    doubt = "There is no class list, so the classes are PASCAL VOC's. If yours differ, add classes.txt."
    return pairs.dataset("voc", _table("voc", range(21)), [] if published else [doubt])


def is_context(listing: Listing) -> bool:
    return bool(listing.under("JPEGImages") and (_context_maps(listing) or _context_pngs(listing)))


def _context_maps(listing: Listing) -> Files:
    return [file for file in listing.ending(".mat") if file.parent.name == "trainval"]


def _context_pngs(listing: Listing) -> Files:
    return listing.under("SegmentationClassContext")


def read_context(listing: Listing) -> Dataset:
    """The original 459-class .mat files, or MMSegmentation's PNGs, in which 0 stands for all the rest."""
    maps = _context_maps(listing)
    lists = split_lists(listing, "SegmentationContext") or split_lists(listing, "Main") or None
    layout = "JPEGImages/, and trainval/*.mat or SegmentationClassContext/"
    pairs = _pair(listing, listing.under("JPEGImages"), maps or _context_pngs(listing), layout, lists)
    ids, void = (CONTEXT_IDS, range(460)) if maps else (range(1, 60), range(1))
    return pairs.dataset("pascal-context", _table("pascal-context", ids, void))


def is_ade20k(listing: Listing) -> bool:
    marked = any(file.stem == "objectInfo150" for file in listing.files)
    return _has_masks(listing, lambda file: marked or file.name.startswith("ADE_")) and _lists_fit(
        listing, 150
    )


def read_ade20k(listing: Listing) -> Dataset:
    return mask_folders.find_pairs(listing).dataset("ade20k", _table("ade20k", range(1, 151), [0]))


def is_coco_stuff(listing: Listing) -> bool:
    def named_so(file: PurePosixPath) -> object:
        return re.fullmatch(r"(train|val)2017/\d{12}", f"{file.parent.name}/{file.stem}")

    return _has_masks(listing, named_so) and _lists_fit(listing, 182)


def read_coco_stuff(listing: Listing) -> Dataset:
    """The maps count from 0, though the data set's own labels.txt counts from 1."""
    return mask_folders.find_pairs(listing).dataset("coco-stuff", _table("coco-stuff", range(182)))


def _cityscapes_masks(listing: Listing) -> tuple[Files, str]:
    for kind in ("gtFine_labelIds", "gtFine_labelTrainIds", "gtCoarse_labelIds", "gtCoarse_labelTrainIds"):
        if masks := [file for file in listing.pictures if file.stem.endswith(f"_{kind}")]:
            return masks, kind
    return [], ""


def is_cityscapes(listing: Listing) -> bool:
    return bool(_cityscapes_masks(listing)[0])


def read_cityscapes(listing: Listing) -> Dataset:
    masks, kind = _cityscapes_masks(listing)
    photos = [file for file in listing.pictures if file.stem.endswith("_leftImg8bit")]
    photos = [file for file in photos if "train_extra" not in file.parts or "Coarse" in kind]
    pairs = _pair(listing, photos, masks, "leftImg8bit/ and gtFine/, with its *_labelIds.png files")
    table = (
        _table("cityscapes", range(19))
        if "Train" in kind
        else _table("cityscapes", CITYSCAPES_IDS, range(34))
    )
    with suppress(InputError):
        tests = pairs.splits.get("test", [])[:20]
        if tests and all((table.read(listing.root / mask) == IGNORE).all() for _, mask in tests):
            del pairs.splits["test"]
            pairs.warnings.append(
                "The test split is left out: its masks are blank, as Cityscapes publishes them."
            )
    return pairs.dataset("cityscapes", table)
