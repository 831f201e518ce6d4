"""Photos with index or colour masks, in the usual arrangements of folders."""

from pathlib import PurePosixPath

from sgr_keras.data.dataset import Dataset, some
from sgr_keras.data.listing import Listing, place
from sgr_keras.data.numbering import table_for
from sgr_keras.data.pairing import MASK_AFFIX, Pairs, match_masks, pair
from sgr_keras.errors import InputError


def _role(file: PurePosixPath) -> str | None:
    return place(file.parts[:-1]).role


def photos_and_masks(listing: Listing) -> tuple[list[PurePosixPath], list[PurePosixPath]]:
    masks = [file for file in listing.pictures if _role(file) == "mask"]
    masks = masks or [file for file in listing.ending(".npy") if _role(file) == "mask"]
    others = [file for file in listing.pictures if _role(file) != "mask"]
    if masks:
        photos = [file for file in others if _role(file) == "photo"]
        return photos or [file for file in others if len(file.parts) > 1] or others, masks
    # Side by side: a.jpg with a_mask.png, or with a.png.
    jpegs = {file.with_suffix("") for file in listing.ending(".jpg", ".jpeg")}
    masks = [file for file in others if MASK_AFFIX.search(file.stem) or file.stem.endswith("_L")]
    masks = masks or [file for file in listing.ending(".png") if file.with_suffix("") in jpegs]
    taken = set(masks)
    return [file for file in others if file not in taken], masks


def recognise(listing: Listing) -> bool:
    photos, masks = photos_and_masks(listing)
    if not photos or not masks:
        return False
    if _role(masks[0]) != "mask":
        return 2 * len(match_masks(photos, masks)) >= len(photos)
    # "mask" and "no_mask" may be two classes of photos, so the folder's name alone does not decide.
    if any(_role(photo) == "photo" or not place(photo.parts[:-1]).rest for photo in photos):
        return True
    drawn = [mask for mask in masks if mask.suffix.lower() not in (".jpg", ".jpeg")]
    return 2 * len(match_masks(photos, drawn)) >= len(photos)


def find_pairs(listing: Listing) -> Pairs:
    photos, masks = photos_and_masks(listing)
    if not photos or not masks:
        raise InputError(f"{listing.root} needs photos in images/, and masks of the same names in masks/.")
    pairs = pair(listing, photos, masks)
    used = {*photos, *masks}
    if unused := [file for file in listing.pictures if file not in used]:
        pairs.warnings.append(
            f"Left out, being neither with the photos nor with the masks: {some(unused, 3)}."
        )
    return pairs


def read(listing: Listing) -> Dataset:
    pairs = find_pairs(listing)
    table, warnings = table_for(listing, pairs.masks())
    return pairs.dataset("colour-masks" if table.colours else "masks", table, warnings)
