"""Recognising a data set's format from its layout."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from sgr_keras.data import archives
from sgr_keras.data.arrays import cifar100
from sgr_keras.data.dataset import Dataset, some
from sgr_keras.data.formats import class_folders, coco, labelme, mask_folders, published, tfrecords
from sgr_keras.data.listing import Listing, place
from sgr_keras.errors import InputError, check_choice, did_you_mean
from sgr_keras.files import PathLike

# Tried in this order, from the most particular layout to the most general.
_READERS: dict[str, tuple[Callable[[Listing], bool], Callable[[Listing], Dataset]]] = {
    "cityscapes": (published.is_cityscapes, published.read_cityscapes),
    "pascal-context": (published.is_context, published.read_context),
    "voc": (published.is_voc, published.read_voc),
    "ade20k": (published.is_ade20k, published.read_ade20k),
    "coco-stuff": (published.is_coco_stuff, published.read_coco_stuff),
    "masks": (mask_folders.recognise, mask_folders.read),
    "colour-masks": (mask_folders.recognise, mask_folders.read),
    "labelme": (labelme.recognise, labelme.read),
    "coco": (coco.recognise, coco.read),
    "tfrecord": (tfrecords.recognise, tfrecords.read),
    "class-folders": (class_folders.recognise, class_folders.read),
}
FORMATS = tuple(_READERS)


def open_dataset(path_or_name: PathLike, format: str | None = None) -> Dataset:
    """Opens a folder, an archive of one, or "cifar100". `check_dataset` then says whether it is sound."""
    if format is not None:
        check_choice("format", format, FORMATS)
    path = Path(path_or_name).expanduser()
    if str(path_or_name) == "cifar100" and not path.exists():
        return cifar100()
    listing = _listing(path)
    if format is not None:
        return _READERS[format][1](listing)
    for recognise, read in _READERS.values():
        if recognise(listing):
            return read(listing)
    tops = sorted({file.parts[0] + "/" * (len(file.parts) > 1) for file in listing.files})
    raise InputError(
        f"Found no labelled photos in {path}, which holds {some(tops) or 'nothing'}.\n"
        "For segmentation, put photos in images/, masks of the same names in masks/, and the class names in "
        f"classes.txt. For classification, make a folder for each class. All formats: {', '.join(FORMATS)}."
    )


def _listing(path: Path) -> Listing:
    if not path.exists():
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, beside)}")
    if not path.is_dir():
        if not path.name.lower().endswith(archives.SUFFIXES):
            raise InputError(f"{path} is a file. Give the data set's folder, or a .zip or .tar.gz of it.")
        path = archives.unpacked(path)
    listing = Listing(path)
    # Downloads often wrap the data in a folder or two, with a licence or a read-me beside it.
    while True:
        files = [file for file in listing.files if len(file.parts) > 1]
        tops = tuple({file.parts[0] for file in files})
        needed = (*listing.pictures, *listing.class_lists, *listing.ending(".json"))
        if len(tops) != 1 or not place(tops).rest or any(len(file.parts) == 1 for file in needed):
            return listing
        listing = Listing(listing.root / tops[0], [PurePosixPath(*file.parts[1:]) for file in files])
