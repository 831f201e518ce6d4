"""Photos with only tags, or with no labels at all."""

from sgr_keras.data.contents import Contents, Findings, Format, Item
from sgr_keras.data.description import Description, line
from sgr_keras.data.formats.unread import refuse_unnamed_masks
from sgr_keras.data.listing import Files, Listing, spread
from sgr_keras.data.masks import looks_like_a_mask
from sgr_keras.data.selecting import Selection, cover
from sgr_keras.data.split_rules import usual_splits
from sgr_keras.errors import InputError


def evidence(listing: Listing, stated: Description) -> Files:
    pictures = listing.pictures
    if pictures and not stated.format and not stated.tags:
        if all(looks_like_a_mask(listing.root / file) for file in spread(pictures, 5)):
            raise InputError(
                f"The pictures in {listing.root} look like masks, and there are no photos. In dataset.yaml, "
                f"give `photos: FOLDER` and {line(labels='.')}; "
                f"or {line(format='photos')} if they are photos."
            )
        if masks := [file for file in pictures if listing.place(file).role == "mask"]:
            raise InputError(
                f"{masks[0]} lies in a folder for masks, and no photo has its name. Name each mask after its "
                f"photo; or put {line(exclude=str(masks[0].parent))} in dataset.yaml to use the photos alone."
            )
        refuse_unnamed_masks(listing, otherwise="photos")
    return pictures


def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
    draft = draft.filled(photos=cover(listing.pictures, listing.pictures))
    photos = Selection(draft.photos).of(listing.pictures)
    return usual_splits(listing, draft.filled(unlabelled=draft.photos), findings, photos, [])


def read(listing: Listing, description: Description, findings: Findings) -> Contents:
    return Contents([Item(photo) for photo in Selection(description.photos).of(listing.pictures)])


FORMAT = Format("photos", evidence, propose, read)
