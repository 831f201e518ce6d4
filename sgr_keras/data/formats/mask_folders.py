"""Photos with index or colour masks, in the usual arrangements of folders or in a described one."""

from collections import defaultdict

from sgr_keras.data.contents import Contents, Findings, Format, Item
from sgr_keras.data.description import Description, line
from sgr_keras.data.drafts import MASK_FOLDER, photos_by_name
from sgr_keras.data.listing import File, Files, Listing
from sgr_keras.data.masks import looks_like_a_mask
from sgr_keras.data.numbering import class_table, described_entries, with_classes
from sgr_keras.data.pairing import MASK_AFFIX, bare, match_masks
from sgr_keras.data.selecting import Selection, cover
from sgr_keras.data.split_rules import usual_splits
from sgr_keras.errors import InputError
from sgr_keras.lists import listed

_MOST_FOLDERS_TO_LOOK_INTO = 50


def masks_of(listing: Listing, description: Description) -> list[File]:
    selection = Selection(description.labels)
    return selection.of(listing.pictures) or selection.of(listing.ending(".npy", ".mat"))


def photos_of(listing: Listing, description: Description, masks: Files = ()) -> list[File]:
    taken = set(masks)
    return [photo for photo in Selection(description.photos).of(listing.pictures) if photo not in taken]


def _likely_masks(listing: Listing) -> list[File]:
    for files in (listing.pictures, listing.ending(".npy")):
        if masks := [file for file in files if listing.place(file).role == "mask"]:
            return masks
    # Side by side: a.jpg with a_mask.png, or with a.png.
    jpegs = {file.with_suffix("") for file in listing.ending(".jpg", ".jpeg")}
    masks = [file for file in listing.pictures if MASK_AFFIX.search(file.stem) or file.stem.endswith("_L")]
    return masks or [file for file in listing.ending(".png") if file.with_suffix("") in jpegs]


def _likely_photos(listing: Listing, masks: Files) -> list[File]:
    taken, mask_folders = set(masks), {mask.parts[:-1] for mask in masks}
    others = [file for file in listing.pictures if file not in taken and listing.place(file).role != "mask"]
    if any(file.parts[:-1] in mask_folders for file in others):
        return [file for file in others if file.parts[:-1] in mask_folders or listing.place(file).split]
    if named := [file for file in others if listing.place(file).role == "photo"]:
        return named
    others = [file for file in others if len(file.parts) > 1] or others
    firsts = list({file.parent: file for file in others}.items())[:_MOST_FOLDERS_TO_LOOK_INTO]
    drawn = {folder for folder, file in firsts if looks_like_a_mask(listing.root / file)}
    return [file for file in others if file.parent not in drawn] or others


def evidence(listing: Listing, stated: Description) -> Files:
    if stated.labels:
        return masks_of(listing, stated)
    masks = _likely_masks(listing)
    if not masks or stated.format:
        return masks
    photos = photos_of(listing, stated, masks) if stated.photos else _likely_photos(listing, masks)
    drawn = masks
    if listing.place(masks[0]).role == "mask":
        # "mask" and "no_mask" may be two classes of photos, so the folder's name alone does not decide.
        if any(where.role == "photo" or not where.rest for where in map(listing.place, photos)):
            # A chart among the annotations is not a set of masks.
            if 2 * len(masks) > len(photos):
                return masks
            names = {bare(mask.stem) for mask in masks}
            return masks if any(bare(photo.stem) in names for photo in photos) else []
        drawn = [mask for mask in masks if mask.suffix.lower() not in (".jpg", ".jpeg")]
    matched = match_masks(listing, photos, drawn)
    if 2 * len(matched) >= len(photos) > 0:
        return masks
    # Masks for only a few of the photos are evidence if they look it.
    return masks if matched and looks_like_a_mask(listing.root / next(iter(matched.values()))) else []


def with_photos(
    listing: Listing, draft: Description, findings: Findings, lists_in: str | None = None
) -> Description:
    """Fills in the photos and the splits."""
    masks = masks_of(listing, draft)
    if not draft.photos:
        likely = _likely_photos(listing, masks)
        folders = {photo.parts[:-1] for photo in likely}
        beside = {mask for mask in masks if mask.parts[:-1] in folders}  # `labels` takes these back
        draft = draft.changed(photos=cover(likely, (file for file in listing.pictures if file not in beside)))
    photos = photos_of(listing, draft, masks)
    if not photos or not masks:
        raise InputError(f"{listing.root} needs {FORMAT.needs}.")
    return usual_splits(listing, draft, findings, photos, masks, lists_in)


def pairs(listing: Listing, description: Description) -> dict[File, File]:
    masks = masks_of(listing, description)
    photos = photos_of(listing, description, masks)
    photo_name, mask_name = Selection(description.photos).own_name, Selection(description.labels).own_name
    own = {
        photo: File(MASK_FOLDER, f"{name}.png")
        for name, photo in photos_by_name(listing, description).items()
    }
    present, drafted = set(masks), set(own.values())
    other_photos = [photo for photo in photos if photo not in own]
    other_masks = [mask for mask in masks if mask not in drafted]
    matched = match_masks(listing, other_photos, other_masks, photo_name, mask_name)
    return matched | {photo: own[photo] for photo in photos if own.get(photo) in present}


def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
    draft = with_photos(listing, draft, findings)
    masks = [listing.root / mask for mask in pairs(listing, draft).values()]
    draft = with_classes(listing, draft, masks, findings)
    return draft.changed(format="colour-masks" if class_table(draft).colours else "masks")


def read(listing: Listing, description: Description, findings: Findings) -> Contents:
    table, masks = class_table(description), masks_of(listing, description)
    matched = pairs(listing, description)
    taken = set(matched.values())
    spare = defaultdict(list)
    for mask in masks:
        if mask not in taken:
            spare[bare(mask.stem)].append(mask)
    items = []
    for photo in photos_of(listing, description, masks):
        if photo in matched:
            path = listing.root / matched[photo]
            sample = table.sample(str(photo), listing.root / photo, path, or_ids=bool(description.drafts))
            items.append(Item(photo, (matched[photo],), sample))
        elif near := spare.get(bare(photo.stem)):
            items.append(Item(photo, lacks=_doubt(near[:2])))
        else:
            items.append(Item(photo))
    return Contents(items, table.names, [entry.name for entry in described_entries(description)])


def _doubt(masks: Files) -> str:
    doubt = f"it is unclear which photo {listed(masks, quoted=False)} belongs to"
    if masks[0].parent != masks[-1].parent:
        doubt += f"; {line(labels=str(masks[0].parent))} chooses one folder"
    return f"mask of its own ({doubt})"


FORMAT = Format("photos in images/, and masks of the same names in masks/", evidence, propose, read)
