"""Choosing the format that a folder has evidence for, and completing its description."""

from sgr_keras.data.class_lists import is_void
from sgr_keras.data.colours import found_colours
from sgr_keras.data.contents import Findings
from sgr_keras.data.description import FILE_NAME, Description, line
from sgr_keras.data.formats import BY_NAME, GENERAL, UNANNOTATED
from sgr_keras.data.formats.unread import refuse_unread_exports
from sgr_keras.data.leftovers import shown
from sgr_keras.data.listing import Files, Listing
from sgr_keras.data.selecting import Selection, cover
from sgr_keras.errors import InputError
from sgr_keras.lists import listed


def propose(listing: Listing, stated: Description, findings: Findings) -> Description:
    """`stated`, with all that it leaves out filled in from the files."""
    tables = [str(file) for file in listing.ending(".csv", ".tsv") if file.stem.lower() == "tags"]
    # Deleting a bad draft leaves a photo with no mask.
    draft = stated.filled(tags=tables, unlabelled=stated.photos if stated.drafts else [])
    name, labels = _choose(listing, draft, findings)
    if name not in UNANNOTATED and not draft.labels:
        among = listing.pictures if set(labels) <= set(listing.pictures) else listing.files
        draft = draft.changed(labels=cover(labels, among))
    description = BY_NAME[name].propose(listing, draft, findings).filled(format=name)
    names = description.classes.values() if isinstance(description.classes, dict) else ()
    changed = description.new_names()
    void = [name for name in dict.fromkeys(names) if is_void(name) and name not in changed]
    description = description.filled(colours=found_colours(listing, description))
    return description.changed(ignore=[*description.ignore, *void])


def _choose(listing: Listing, stated: Description, findings: Findings) -> tuple[str, Files]:
    selection = Selection(stated.labels)

    def evidence(name: str) -> Files:
        found = BY_NAME[name].evidence(listing, stated)
        return selection.of(found) if stated.labels else found

    if stated.format:
        found = [] if stated.labels else evidence(stated.format)
        if not found and not stated.labels:
            raise InputError(
                f"For the format {stated.format}, {listing.root} needs {BY_NAME[stated.format].needs}."
            )
        return stated.format, found
    for name in BY_NAME:
        if name == UNANNOTATED[0]:
            refuse_unread_exports(listing)
        if found := evidence(name):
            later_formats = GENERAL[GENERAL.index(name) + 1 :] if name in GENERAL else []
            for other in later_formats:
                if rival := evidence(other):
                    findings.problems.append(
                        f"There are labels of two formats: {shown(found, listing.files)}, and "
                        f"{shown(rival, listing.files)}. Choose in {FILE_NAME}: "
                        f"{line(format=name)} or {line(format=other)}."
                    )
            return name, found
    tops = sorted({f"{file.parts[0]}/" if len(file.parts) > 1 else file.name for file in listing.files})
    raise InputError(
        f"Found no labelled photos in {listing.root}, "
        f"which holds {listed(tops, 5, quoted=False) or 'nothing'}.\n"
        "For segmentation, put photos in images/, masks of the same names in masks/, and the class names in "
        "classes.txt. For classification, make a folder for each class. For any other layout, give `photos` "
        f"and `labels` in {FILE_NAME}. All formats: {', '.join(BY_NAME)}."
    )
